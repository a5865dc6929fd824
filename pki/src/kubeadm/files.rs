//! Which files make up a tree, and reading them.

use std::collections::BTreeMap;

use super::kubeconfig::Kubeconfig;
use super::settings::{MANIFESTS, Settings};
use super::table::{TABLE, is_kubeconfig};
use super::{Home, Tree, names};
use crate::check::{Finding, Problem};
use crate::definition::{Definition, Entry, EntryPart, Profile, Value};
use crate::{Result, SecretBytes};

const ETCD_FOLDER: &str = "etcd/";

/// A tree's files by their paths within it, each with its content or the reason why that cannot be read.
pub type Files = BTreeMap<String, Result<SecretBytes>>;

/// How much of `/etc/kubernetes` a folder is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// All of it, with the kubeconfigs and manifests.
    Whole,
    /// Its `pki` folder alone.
    Pki,
    /// Its `pki/etcd` folder alone.
    Etcd,
}

impl Extent {
    /// What a folder is, if it is kubeadm's. `has` tells whether there is a file at a path within it.
    pub fn of(has: impl Fn(&str) -> bool) -> Option<Self> {
        let is_pki = |prefix: &str| {
            let any = |names: &[&str]| names.iter().any(|name| has(&format!("{prefix}{name}")));
            // aks-engine has an apiserver.crt too, and MicroK8s a front-proxy-ca.crt.
            let is_master = any(&["apiserver.crt", "sa.pub"])
                && any(&["front-proxy-ca.crt", "front-proxy-client.crt", "apiserver-kubelet-client.crt"]);
            is_master || any(&["etcd/healthcheck-client.crt"])
        };
        if is_pki("pki/") || has("pki/ca.crt") && has("kubelet.conf") {
            Some(Self::Whole)
        } else if is_pki("") {
            Some(Self::Pki)
        } else {
            (has("healthcheck-client.crt") && has("ca.crt")).then_some(Self::Etcd)
        }
    }

    /// Where it is on a node.
    pub fn home(self) -> &'static str {
        match self {
            Self::Whole => "/etc/kubernetes",
            Self::Pki => "/etc/kubernetes/pki",
            Self::Etcd => "/etc/kubernetes/pki/etcd",
        }
    }

    /// The files that a tree may have under names of kubeadm's choosing.
    pub fn own_files(self) -> Vec<String> {
        let manifests = MANIFESTS.iter().filter(|_| self == Self::Whole).map(ToString::to_string);
        let mut files: Vec<String> = self.parts().map(|part| self.path(part)).chain(manifests).collect();
        files.dedup();
        files
    }

    pub(super) fn path(self, part: EntryPart) -> String {
        let name = part.file_name();
        match self {
            Self::Whole if !is_kubeconfig(part.entry) => format!("pki/{name}"),
            Self::Etcd => name.trim_start_matches(ETCD_FOLDER).to_owned(),
            _ => name,
        }
    }

    pub(super) fn parts(self) -> impl Iterator<Item = EntryPart> {
        TABLE.entries(1).flat_map(Entry::parts).filter(move |part| match self {
            Self::Whole => true,
            Self::Pki => !is_kubeconfig(part.entry),
            Self::Etcd => part.file_name().starts_with(ETCD_FOLDER),
        })
    }
}

impl Tree {
    /// Reads [`Extent::own_files`] as the node itself does. Any other file among `files` is a kubeadm configuration.
    pub fn read(extent: Extent, files: &Files) -> Self {
        let content = |name: &str| {
            let file = files.get(name)?.as_ref();
            Some(file.map(|bytes| bytes.expose().as_slice()).map_err(Clone::clone))
        };
        let (mut profile, mut kubeconfigs, mut noticed) = (Profile::default(), BTreeMap::new(), Vec::new());
        let mut unreadable =
            |name: &str, error| noticed.push(Finding::from(Problem::Unreadable { error }).in_file(name));
        for part in extent.parts() {
            let name = extent.path(part);
            let Some(bytes) = content(&name) else { continue };
            if !is_kubeconfig(part.entry) {
                profile.set(Value::exact(part, bytes));
            } else if !part.is_key() {
                match bytes.and_then(|bytes| Kubeconfig::read(part.entry, bytes, &mut profile)) {
                    Ok(kubeconfig) => drop(kubeconfigs.insert(part.entry, kubeconfig)),
                    Err(error) => unreadable(&name, error),
                }
            }
        }
        let mut settings = Settings::default();
        for name in files.keys().filter(|name| !extent.parts().any(|part| extent.path(part) == **name)) {
            if let Some(Err(error)) = content(name).map(|bytes| settings.add(name, bytes?)) {
                unreadable(name, error);
            }
        }
        let names = names::of(&profile, &kubeconfigs, &settings);
        let definition = Definition { table: &TABLE, names, profile };
        Self { definition, home: Home::Folder(extent), kubeconfigs, settings, noticed, borrowed: Vec::new() }
    }
}
