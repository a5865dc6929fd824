//! Finding kubeadm's trees among the targets, and comparing those of one cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use aks_pki::apimodel::folder::APIMODEL;
use aks_pki::kubeadm::{self, Extent, SharedKeys, Tree};
use aks_pki::target::Neighbours;

use crate::report::Checked;
use crate::store::tree::has_extension;
use crate::store::{self, files};

/// The trees at and below `top`. `folders` has the names of the files in each folder there.
pub(crate) fn trees(top: &Path, folders: &BTreeMap<PathBuf, BTreeSet<OsString>>) -> BTreeMap<PathBuf, Extent> {
    let has = |path: PathBuf| {
        let names = path.parent().and_then(|folder| folders.get(folder));
        names.zip(path.file_name()).is_some_and(|(names, name)| names.contains(name))
    };
    // A tree may have no file at its own top.
    let candidates: BTreeSet<&Path> = folders.keys().flat_map(|folder| folder.ancestors().take(3)).collect();
    let mut trees = BTreeMap::new();
    for folder in candidates.into_iter().filter(|folder| folder.starts_with(top)) {
        let is_part_of_whole = ["pki", "etcd", "pki/etcd"].iter().any(|part| {
            let above = folder.ancestors().nth(Path::new(part).components().count());
            folder.ends_with(part) && above.is_some_and(|above| trees.contains_key(above))
        });
        if let Some(extent) =
            Extent::of(|name| has(folder.join(name))).filter(|_| !is_part_of_whole && !has(folder.join(APIMODEL)))
        {
            trees.insert(folder.to_owned(), extent);
        }
    }
    trees
}

/// The tree that `folder` is one of kubeadm's own folders in. Any other folder below a tree stands for itself.
pub(crate) fn tree_of<'a>(folder: &Path, trees: &'a BTreeMap<PathBuf, Extent>) -> Option<(&'a Path, Extent)> {
    let mut above = folder.ancestors().take(3).filter_map(|top| trees.get_key_value(top));
    let has_files_there = |(top, extent): &(&PathBuf, &Extent)| {
        extent.own_files().iter().any(|name| top.join(name).parent() == Some(folder))
    };
    above.find(has_files_there).map(|(top, extent)| (top.as_path(), *extent))
}

/// Reads a tree between two writes, with the `configurations` that were given beside it.
pub(crate) fn load(folder: &Path, extent: Extent, configurations: &[PathBuf]) -> Tree {
    let mut tree = store::read_folder(folder, |view| view.kubeadm_files(extent));
    for path in configurations {
        // An absolute path stays as it is when a report puts the tree's path before it.
        let name = std::path::absolute(path).unwrap_or_else(|_| path.clone());
        tree.insert(files::name(&name), files::read(path));
    }
    Tree::read(extent, &tree)
}

/// Cluster API's Secrets in those of `paths` that may be a saved Secret or two. A single file needs no such first look.
pub(crate) fn neighbours<'a>(paths: impl Iterator<Item = &'a Path>) -> Neighbours {
    const LARGEST: u64 = 1 << 20;
    let is_small = |path: &&Path| path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() <= LARGEST);
    let paths: Vec<&Path> =
        paths.filter(|path| has_extension(path, &["yaml", "yml", "json"])).filter(is_small).collect();
    let mut neighbours = Neighbours::default();
    for path in paths.iter().filter(|_| paths.len() > 1) {
        neighbours.add(&files::name(files::parent(path)), files::read(path).unwrap_or_default().expose());
    }
    neighbours
}

/// The shared keys of each tree in a run, by its name.
#[derive(Default)]
pub(crate) struct Masters(Mutex<BTreeMap<String, SharedKeys>>);

impl Masters {
    pub(crate) fn add(&self, name: &str, tree: &Tree) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(name.to_owned(), tree.shared_keys());
    }

    /// Adds a finding to each tree that differs from an earlier one of its cluster.
    pub(crate) fn compare(self, checked: &mut [Checked]) {
        let keys = self.0.into_inner().unwrap_or_else(PoisonError::into_inner);
        let (reports, trees): (Vec<_>, Vec<_>) = checked
            .iter_mut()
            .filter_map(|checked| {
                let (name, keys) = keys.get_key_value(&checked.name)?;
                Some((&mut checked.report, (name.as_str(), keys)))
            })
            .unzip();
        for (report, findings) in reports.into_iter().zip(kubeadm::disagreements(&trees)) {
            report.findings.extend(findings);
        }
    }
}
