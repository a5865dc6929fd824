//! Reading a cluster's folder, or the stages of a rotation, for the commands that bring it to nodes.

use std::path::{Path, PathBuf};

use aks_pki::apimodel::{Cluster, OtherSecrets};
use aks_pki::check::Refusal;
use aks_pki::definition::Scope;
use aks_pki::rollout::{Target, stage_folders};

use crate::args::Global;
use crate::azure::AzureArgs;
use crate::input;
use crate::store::files;

/// A stage's folder is read with those beside it, since stage 1 lacks the new CA's key.
pub(crate) fn target(path: &Path, azure: &AzureArgs, global: &Global) -> Result<Target, Refusal> {
    let only = own_stage(path);
    let mut folders = stages_in(&rotation(path));
    // A folder with an apimodel of its own is a cluster's, whatever else it holds.
    if folders.is_empty() || only.is_none() && input::apimodel_path(path).is_file() {
        folders = vec![(String::new(), path.to_owned())];
    }
    let read = |(name, folder): (String, PathBuf)| Ok((name, cluster(&folder, azure, global)?));
    let clusters = folders.into_iter().map(read).collect::<Result<Vec<_>, Refusal>>()?;
    Ok(Target::new(&clusters, only).map_err(|error| error.within(files::name(path)))?)
}

/// One folder's cluster, with its whole profile at hand.
pub(crate) fn cluster(folder: &Path, azure: &AzureArgs, global: &Global) -> Result<Cluster, Refusal> {
    let (model, beside) = input::with_files(folder)?;
    let mut cluster = Cluster::new(model).map_err(|error| error.within(files::name(&input::apimodel_path(folder))))?;
    azure.resolve(&mut cluster, &Scope::All, OtherSecrets::None, global);
    cluster.take_over_files(&beside)?;
    Ok(cluster)
}

/// The folder that holds the stages, if `path` is one of them. Otherwise `path` itself.
pub(crate) fn rotation(path: &Path) -> PathBuf {
    match input::folder_of(path).filter(|_| own_stage(path).is_some()) {
        Some(folder) if folder.file_name().is_some_and(|name| stage_folders().any(|stage| name == stage)) => {
            files::parent(folder).to_owned()
        }
        Some(folder) => folder.join(".."),
        None => path.to_owned(),
    }
}

/// The folder of another stage, or of the last if there is none by that name.
pub(crate) fn sibling(path: &Path, name: &str) -> PathBuf {
    Some(rotation(path).join(name)).filter(|folder| folder.is_dir()).unwrap_or_else(|| last(path))
}

/// The cluster's folder, once everything is rolled out.
pub(crate) fn last(path: &Path) -> PathBuf {
    stages_in(&rotation(path)).pop().map_or_else(|| path.to_owned(), |(_, folder)| folder)
}

/// The apimodel in that folder.
pub(crate) fn apimodel(path: &Path) -> PathBuf {
    input::apimodel_path(&last(path))
}

/// The stage that `path` is, by its name.
pub(crate) fn own_stage(path: &Path) -> Option<&'static str> {
    let folder = input::folder_of(path)?.canonicalize().ok()?;
    stage_folders().find(|stage| folder.ends_with(stage)).filter(|_| input::apimodel_path(&folder).is_file())
}

fn stages_in(folder: &Path) -> Vec<(String, PathBuf)> {
    let stages = stage_folders().map(|name| (name.to_owned(), folder.join(name)));
    stages.filter(|(_, stage)| stage.is_dir()).collect()
}
