//! Turning the targets of `verify` and `inspect` into things to look at, and loading each.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use aks_pki::azure::net::Endpoint;
use aks_pki::check::{Code, Finding};
use aks_pki::definition::Definition;
use aks_pki::folder;
use aks_pki::profile::Profile;
use aks_pki::target::{self, Holding, Target};
use aks_pki::{Error, Result};
use rayon::prelude::*;

use crate::input::Passwords;
use crate::store::tree::{entries, has_extension, is_named_like_certificate};
use crate::store::{self, Snapshot, View, files};

pub(crate) struct Item {
    path: PathBuf,
    kind: Kind,
}

enum Kind {
    Endpoint(Endpoint),
    ClusterFolder,
    NodeFolder,
    /// Named by the user, so it must hold something to check.
    Named,
    InTree,
    /// In a copy of a node's certificate folder, without a role.
    OnNode,
    /// In or below a cluster's folder, without being part of it.
    BesideCluster,
    Failed(Error),
}

pub(crate) enum Loaded {
    Endpoint(Endpoint),
    /// With the rest of its folder, if it is one. That is empty unless [`Wanted::cluster_files`] is set.
    Cluster(Box<Definition>, Option<Result<Snapshot>>),
    Node(Profile),
    Chains(Vec<Holding>),
    Skipped,
    Failed(Box<Finding>),
}

/// What is loaded of a cluster's folder, beside its apimodel.
#[derive(Clone, Copy)]
pub(crate) struct Wanted {
    pub(crate) cluster_files: bool,
    /// The certificates that lie there without being part of the cluster, and so have no known root.
    pub(crate) other_certificates: bool,
}

/// Loads each of `targets` and hands it to `work` with its name, on all cores. The results keep the targets' order.
pub(crate) fn each<T: Send>(
    targets: &[&PathBuf],
    passwords: &Passwords,
    wanted: Wanted,
    work: impl Fn(String, Loaded) -> T + Sync,
) -> Vec<T> {
    let items: Vec<Item> = targets.iter().flat_map(|target| expand(target)).collect();
    let run = |item: &Item| work(item.name(), item.load(passwords, wanted));
    // A single file is not worth starting threads for.
    if items.len() == 1 { items.iter().map(run).collect() } else { items.par_iter().map(run).collect() }
}

fn expand(target: &Path) -> Vec<Item> {
    let single = |path: PathBuf, kind| vec![Item { path, kind }];
    if let Some(url) = target.to_str().filter(|text| text.contains("://") && !target.exists()) {
        return single("the URL".into(), url.parse().map_or_else(Kind::Failed, Kind::Endpoint));
    } else if !target.is_dir() {
        return single(target.to_owned(), Kind::Named);
    }
    let mut items = Vec::new();
    let mut folders: BTreeMap<PathBuf, BTreeSet<std::ffi::OsString>> = BTreeMap::new();
    for entry in entries(target) {
        match entry {
            Ok(path) => drop(
                folders
                    .entry(path.parent().unwrap_or(target).to_owned())
                    .or_default()
                    .insert(path.file_name().unwrap_or_default().to_owned()),
            ),
            Err((path, error)) => items.push(Item { path, kind: Kind::Failed(error) }),
        }
    }
    let mut cluster: Option<&Path> = None;
    for (directory, names) in &folders {
        let has = |name: &str| names.contains(std::ffi::OsStr::new(name));
        cluster = if has(folder::APIMODEL) {
            Some(directory)
        } else {
            cluster.filter(|cluster| directory.starts_with(cluster))
        };
        items.extend(has(folder::APIMODEL).then(|| Item { path: directory.clone(), kind: Kind::ClusterFolder }));
        let is_node = !has(folder::APIMODEL) && target::is_node_folder(has, &|name| files::read(&directory.join(name)));
        items.extend(is_node.then(|| Item { path: directory.clone(), kind: Kind::NodeFolder }));
        for path in names.iter().map(|name| directory.join(name)) {
            let within = cluster
                .and_then(|cluster| path.strip_prefix(cluster).ok())
                .map(|within| within.to_string_lossy().replace('\\', "/"));
            let kind = match within {
                Some(within) if folder::is_own_file(&within) => continue,
                _ if path.ends_with("apimodel.redacted.json") => continue,
                _ if is_node && (has_extension(&path, &["key"]) || has_role(&path)) => continue,
                _ if is_node => Kind::OnNode,
                Some(_) => Kind::BesideCluster,
                None => Kind::InTree,
            };
            items.push(Item { path, kind });
        }
    }
    items
}

fn has_role(path: &Path) -> bool {
    path.file_name().and_then(|name| folder::place_of(name.to_str()?)).is_some()
}

impl Item {
    fn name(&self) -> String {
        if let Kind::Endpoint(endpoint) = &self.kind { endpoint.to_string() } else { files::name(&self.path) }
    }

    fn load(&self, passwords: &Passwords, wanted: Wanted) -> Loaded {
        let loaded = match &self.kind {
            Kind::Endpoint(endpoint) => Ok(Loaded::Endpoint(endpoint.clone())),
            Kind::Failed(error) => Err(error.clone()),
            Kind::NodeFolder => store::read_folder(&self.path, |view| {
                let read = |name: &str| self.path.join(name).exists().then(|| view.read(name));
                Ok(Loaded::Node(Profile::on_node(read)))
            }),
            Kind::ClusterFolder => return self.load_cluster(wanted),
            Kind::BesideCluster if !wanted.other_certificates => {
                match has_extension(&self.path, &["json"]).then(|| self.load_file(passwords)) {
                    None | Some(Ok(Loaded::Chains(_))) => Ok(Loaded::Skipped),
                    Some(loaded) => loaded,
                }
            }
            // Its key and its CA are read with it.
            Kind::OnNode => store::read_folder(files::parent(&self.path), |_| self.load_file(passwords)),
            _ => self.load_file(passwords),
        };
        loaded.unwrap_or_else(|error| Loaded::Failed(Box::new(Finding::unreadable(&error))))
    }

    fn load_cluster(&self, wanted: Wanted) -> Loaded {
        let rest = |view: &View| if wanted.cluster_files { view.snapshot() } else { Ok(Snapshot::default()) };
        let (apimodel, rest) = store::read_folder(&self.path, |view| (view.read(folder::APIMODEL), rest(view)));
        let model = apimodel.and_then(|bytes| aks_pki::apimodel::ApiModel::parse(bytes.expose()));
        match model.and_then(Definition::new) {
            Ok(definition) => Loaded::Cluster(Box::new(definition), Some(rest)),
            Err(error) => Loaded::Failed(Box::new(Finding::unreadable(&error).in_file(folder::APIMODEL))),
        }
    }

    fn load_file(&self, passwords: &Passwords) -> Result<Loaded> {
        let path = &self.path;
        let must_count = matches!(self.kind, Kind::Named) || is_named_like_certificate(path);
        let is_large = || path.metadata().is_ok_and(|metadata| metadata.len() > aks_pki::limits::FILE_BYTES);
        let bytes = match files::read(path) {
            Err(_) if !must_count && !has_extension(path, &["pem", "json"]) && is_large() => {
                return Ok(Loaded::Skipped);
            }
            other => other?,
        };
        let sibling = |name: &str| files::read(&files::parent(path).join(name));
        let is_relevant = || target::seems_relevant(bytes.expose());
        match Target::read(bytes.expose(), &|| passwords.get(), &sibling) {
            Ok(Target::ApiModel(model)) => Ok(Loaded::Cluster(Box::new(Definition::new(model)?), None)),
            Ok(Target::Chains(mut holdings)) => {
                if let (Kind::OnNode, [holding @ Holding { field: None, .. }]) = (&self.kind, holdings.as_mut_slice()) {
                    holding.on_node(&path.file_name().unwrap_or_default().to_string_lossy(), &sibling)?;
                    let key = path.with_extension("key");
                    key.is_file().then(|| files::parse(&key, |bytes| holding.add_key(bytes))).transpose()?;
                }
                Ok(Loaded::Chains(holdings))
            }
            Ok(Target::Other) if must_count || has_extension(path, &["pem", "der"]) && !is_relevant() => {
                let found = if bytes.expose().is_empty() { "an empty file" } else { "something else" };
                Ok(Loaded::Failed(Box::new(Finding::new(Code::NothingToCheck, "there is no certificate in it", found))))
            }
            Err(error) if must_count || is_relevant() => Err(error),
            _ => Ok(Loaded::Skipped),
        }
    }
}
