//! Turning the targets of `verify` and `inspect` into things to look at, and loading each.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use aks_pki::apimodel::Cluster;
use aks_pki::apimodel::folder;
use aks_pki::azure::net::Endpoint;
use aks_pki::check::{self, Finding, Problem};
use aks_pki::definition::Definition;
use aks_pki::formats::CertificateSet;
use aks_pki::kubeadm::{Extent, Tree};
use aks_pki::target::{self, FolderKind, Neighbours, Sets, Target};
use aks_pki::{Error, Result};
use rayon::prelude::*;

use crate::input::Passwords;
use crate::kubeadm;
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
    /// With the configurations that are targets of their own.
    Kubeadm(Extent, Vec<PathBuf>),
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
    Cluster(Box<Cluster>, Option<Result<Snapshot>>),
    Node(Definition),
    Kubeadm(Box<Tree>),
    /// With the clusters that Cluster API keeps in the same file.
    Certificates(Sets, Vec<Tree>),
    Skipped,
    Failed(Box<Finding>),
}

/// What is loaded beside a cluster's apimodel, or beside a certificate.
#[derive(Clone, Copy)]
pub(crate) struct Wanted {
    pub(crate) cluster_files: bool,
    /// The key of a mounted Secret.
    pub(crate) keys: bool,
    /// The certificates that lie there without being part of the cluster, and so have no known root.
    pub(crate) other_certificates: bool,
}

/// Loads each of `targets` and hands it to `work` with its name, on all cores. The results keep the targets' order.
///
/// Copies of nodes come first, so that each cluster can be compared with them and then forgotten.
pub(crate) fn each<T: Send>(
    targets: &[&PathBuf],
    passwords: &Passwords,
    wanted: Wanted,
    work: impl Fn(String, Loaded) -> T + Sync,
) -> Vec<T> {
    let items = with_configurations(on_all_cores(targets, |target| expand(target)).into_iter().flatten().collect());
    let lone_files = items.iter().filter(|item| matches!(item.kind, Kind::Named | Kind::InTree));
    let neighbours = kubeadm::neighbours(lone_files.map(|item| item.path.as_path()));
    let run = |item: &Item| work(item.name(), item.load(passwords, wanted, &neighbours));
    let run_all = |is_node: bool| -> Vec<(usize, T)> {
        let chosen: Vec<_> =
            items.iter().enumerate().filter(|(_, item)| matches!(item.kind, Kind::NodeFolder) == is_node).collect();
        on_all_cores(&chosen, |(position, item)| (*position, run(item)))
    };
    let mut results = run_all(true);
    results.extend(run_all(false));
    results.sort_by_key(|(position, _)| *position);
    results.into_iter().map(|(_, result)| result).collect()
}

/// A single item is not worth starting threads for.
fn on_all_cores<T: Sync, U: Send>(items: &[T], work: impl Fn(&T) -> U + Send + Sync) -> Vec<U> {
    if items.len() < 2 { items.iter().map(work).collect() } else { items.par_iter().map(work).collect() }
}

/// A kubeadm configuration that the user names applies to every tree, and is no target of its own.
fn with_configurations(mut items: Vec<Item>) -> Vec<Item> {
    if items.iter().any(|item| matches!(item.kind, Kind::Kubeadm(..))) {
        let is_one = |item: &mut Item| matches!(item.kind, Kind::Named) && files::is_kubeadm_configuration(&item.path);
        let named: Vec<PathBuf> = items.extract_if(.., is_one).map(|item| item.path).collect();
        for item in &mut items {
            if let Kind::Kubeadm(_, configurations) = &mut item.kind {
                configurations.clone_from(&named);
            }
        }
    }
    items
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
    let trees = kubeadm::trees(target, &folders);
    items
        .extend(trees.iter().map(|(top, extent)| Item { path: top.clone(), kind: Kind::Kubeadm(*extent, Vec::new()) }));
    let mut cluster: Option<&Path> = None;
    for (directory, names) in &folders {
        if let Some((top, extent)) = kubeadm::tree_of(directory, &trees) {
            items.extend(beside_tree(top, extent, names.iter().map(|name| directory.join(name))));
            continue;
        }
        let has = |name: &str| names.contains(std::ffi::OsStr::new(name));
        let kind = FolderKind::of(has, &|name| files::read(&directory.join(name)));
        cluster = cluster.filter(|cluster| directory.starts_with(cluster));
        match kind {
            FolderKind::Cluster => cluster = Some(directory),
            FolderKind::Node => items.push(Item { path: directory.clone(), kind: Kind::NodeFolder }),
            FolderKind::Plain => {}
        }
        items
            .extend((kind == FolderKind::Cluster).then(|| Item { path: directory.clone(), kind: Kind::ClusterFolder }));
        let is_node = kind == FolderKind::Node;
        for path in names.iter().map(|name| directory.join(name)) {
            let within = cluster
                .and_then(|cluster| path.strip_prefix(cluster).ok())
                .map(|within| within.to_string_lossy().replace('\\', "/"));
            let kind = match within {
                Some(within) if folder::is_own_file(&within) => continue,
                _ if path.ends_with(folder::REDACTED) => continue,
                _ if is_node && target::is_node_file(&file_name(&path)) => continue,
                _ if is_node => Kind::OnNode,
                Some(_) => Kind::BesideCluster,
                None => Kind::InTree,
            };
            items.push(Item { path, kind });
        }
    }
    items
}

/// Those of `paths` that lie in a kubeadm tree without being part of it.
fn beside_tree(top: &Path, extent: Extent, paths: impl Iterator<Item = PathBuf>) -> Vec<Item> {
    let own: Vec<PathBuf> = extent.own_files().iter().map(|name| top.join(name)).collect();
    let is_configuration = |path: &Path| path.parent() == Some(top) && files::is_kubeadm_configuration(path);
    let item = |path: PathBuf| {
        let is_in_pki = extent == Extent::Pki || path.starts_with(top.join("pki"));
        Item { path, kind: if is_in_pki { Kind::OnNode } else { Kind::InTree } }
    };
    paths.filter(|path| !own.contains(path) && !is_configuration(path)).map(item).collect()
}

/// The certificates of a file, and apart from them the findings about what could not be read.
pub(crate) fn split(sets: Sets, clusters: &[Tree]) -> (Vec<CertificateSet>, Vec<Finding>) {
    let mut unread = Vec::new();
    let sets: Vec<_> = sets.into_iter().filter_map(|set| set.map_err(|part| unread.push(part)).ok()).collect();
    let findings = check::unread_parts(unread, sets.is_empty() && clusters.is_empty());
    (sets, findings)
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

impl Item {
    fn name(&self) -> String {
        if let Kind::Endpoint(endpoint) = &self.kind { endpoint.to_string() } else { files::name(&self.path) }
    }

    fn load(&self, passwords: &Passwords, wanted: Wanted, neighbours: &Neighbours) -> Loaded {
        let load_file = || self.load_file(passwords, wanted, neighbours);
        let loaded = match &self.kind {
            Kind::Endpoint(endpoint) => Ok(Loaded::Endpoint(endpoint.clone())),
            Kind::Failed(error) => Err(error.clone()),
            Kind::NodeFolder => store::read_folder(&self.path, |view| {
                let read = |name: &str| self.path.join(name).exists().then(|| view.read(name));
                Ok(Loaded::Node(target::node_copy(read)))
            }),
            Kind::Kubeadm(extent, configurations) => {
                Ok(Loaded::Kubeadm(Box::new(kubeadm::load(&self.path, *extent, configurations))))
            }
            Kind::ClusterFolder => return self.load_cluster(wanted),
            Kind::BesideCluster if !wanted.other_certificates => {
                match has_extension(&self.path, &["json"]).then(load_file) {
                    None | Some(Ok(Loaded::Certificates(..))) => Ok(Loaded::Skipped),
                    Some(loaded) => loaded,
                }
            }
            // Its key and its CA are read with it.
            Kind::OnNode => store::read_folder(files::parent(&self.path), |_| load_file()),
            _ => load_file(),
        };
        loaded.unwrap_or_else(|error| Loaded::Failed(Box::new(Finding::from(Problem::Unreadable { error }))))
    }

    fn load_cluster(&self, wanted: Wanted) -> Loaded {
        let rest = |view: &View| if wanted.cluster_files { view.snapshot() } else { Ok(Snapshot::default()) };
        let (apimodel, rest) = store::read_folder(&self.path, |view| (view.read(folder::APIMODEL), rest(view)));
        let model = apimodel.and_then(|bytes| aks_pki::apimodel::ApiModel::parse(bytes.expose()));
        match model.and_then(Cluster::new) {
            Ok(cluster) => Loaded::Cluster(Box::new(cluster), Some(rest)),
            Err(error) => {
                Loaded::Failed(Box::new(Finding::from(Problem::Unreadable { error }).in_file(folder::APIMODEL)))
            }
        }
    }

    fn load_file(&self, passwords: &Passwords, wanted: Wanted, neighbours: &Neighbours) -> Result<Loaded> {
        let path = &self.path;
        let must_count = matches!(self.kind, Kind::Named) || is_named_like_certificate(path);
        if !must_count && !has_extension(path, &["pem"]) && !files::may_hold_certificates(path)? {
            return Ok(Loaded::Skipped);
        }
        let bytes = files::read(path)?;
        let sibling = |name: &str| files::read(&files::parent(path).join(name));
        let is_relevant = || target::seems_relevant(bytes.expose());
        let folder = files::name(files::parent(path));
        match Target::read_among(neighbours, &folder, bytes.expose(), &|| passwords.get(), &sibling) {
            Ok(Target::ApiModel(model)) => Ok(Loaded::Cluster(Box::new(Cluster::new(model)?), None)),
            Ok(Target::Certificates(mut sets)) => {
                if let [Ok(set @ CertificateSet { field: None, .. })] = sets.as_mut_slice() {
                    let beside = |name: &str| path.with_file_name(name).is_file().then(|| sibling(name));
                    if matches!(self.kind, Kind::OnNode) {
                        target::on_node(set, &file_name(path), beside)?;
                    } else if wanted.keys {
                        // The kubelet mounts each value as a link into `..data`.
                        let is_mounted = path.read_link().is_ok_and(|link| link.starts_with("..data"));
                        let unreadable = target::as_mounted(set, &file_name(path), is_mounted, beside);
                        sets.extend(unreadable.map(Err));
                    }
                }
                Ok(Loaded::Certificates(sets, Vec::new()))
            }
            Ok(Target::ClusterApi(clusters, sets)) => Ok(Loaded::Certificates(sets, clusters)),
            Ok(Target::Other) if must_count && aks_pki::kubeadm::is_configuration(bytes.expose()) => {
                let error =
                    Error::new("it is a kubeadm configuration, which counts only as a file beside a kubeadm tree");
                Err(error.hint("save it as kubeadm.yaml, and name both that and /etc/kubernetes or a copy of it"))
            }
            Ok(Target::Other) if must_count || has_extension(path, &["pem", "der"]) && !is_relevant() => {
                let found = if bytes.expose().is_empty() { "an empty file" } else { "something else" };
                Ok(Loaded::Failed(Box::new(
                    Problem::NothingToCheck { wanted: "certificate", found: found.to_owned() }.into(),
                )))
            }
            Err(error) if must_count || is_relevant() => Err(error),
            _ => Ok(Loaded::Skipped),
        }
    }
}
