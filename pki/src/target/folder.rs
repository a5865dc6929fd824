//! Telling by its files what a folder is.

use crate::apimodel::{Addresses, TABLE, ca, folder};
use crate::definition::{ADMIN_GROUP, Definition, Entry, EntryPart, Holders, Table, Value};
use crate::formats::{CertificateSet, Issuers, Load};
use crate::x509::{Bundle, no_password};
use crate::{Result, SecretBytes};

/// Each Linux node signs this one for itself.
const KUBELET_SERVER: &str = "kubeletserver.crt";

/// What a folder is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FolderKind {
    /// A cluster's folder, with an apimodel.
    Cluster,
    /// A copy of a node's `/etc/kubernetes/certs`.
    Node,
    /// Its files stand for themselves.
    Plain,
}

impl FolderKind {
    /// `load` gives the content of one of the folder's files.
    pub fn of(has_file: impl Fn(&str) -> bool, load: Load<'_>) -> Self {
        let is_telling = |part: &EntryPart| part.distribution().holders != Holders::EveryNode;
        let mut telling = TABLE.stored_entries(1).map(Entry::certificate).filter(is_telling).map(EntryPart::file_name);
        // Many folders have a ca.crt and a client.crt. An agent's has aks-engine's subject in it.
        let is_agent = || {
            let client = load("client.crt").and_then(|bytes| Bundle::read_certificates(bytes.expose(), &no_password));
            client.is_ok_and(|chain| chain[0].subject().organizations().iter().any(|group| group == ADMIN_GROUP))
        };
        if has_file(folder::APIMODEL) {
            Self::Cluster
        } else if has_file(&ca().certificate().file_name())
            && (telling.any(|name| has_file(&name)) || has_file(KUBELET_SERVER) || has_file("client.crt") && is_agent())
        {
            Self::Node
        } else {
            Self::Plain
        }
    }
}

/// Reads a copy of a node's folder as the node itself does. `read` gives a file's content by name, if it exists.
pub fn node_copy(read: impl Fn(&str) -> Option<Result<SecretBytes>>) -> Definition {
    let value = |part: EntryPart| {
        let file = read(&part.file_name())?;
        Some(Value::exact(part, file.as_ref().map(|bytes| bytes.expose().as_slice()).map_err(Clone::clone)))
    };
    let profile = TABLE.entries(Table::MOST_MASTERS).flat_map(Entry::parts).filter_map(value).collect();
    Definition { table: &TABLE, names: Addresses::names_of_any_cluster(), profile }
}

/// Whether [`node_copy`] reads the file of this name, or it is a key, which is read with its certificate.
pub fn is_node_file(name: &str) -> bool {
    name.to_ascii_lowercase().ends_with(".key")
        || TABLE.entries(Table::MOST_MASTERS).any(|entry| entry.certificate().file_name() == name)
}

/// Adds the CA and the key that a node's folder has for a certificate of no entry. `sibling` reads a file there.
pub fn on_node(
    set: &mut CertificateSet,
    file_name: &str,
    sibling: impl Fn(&str) -> Option<Result<SecretBytes>>,
) -> Result<()> {
    let root = if file_name == KUBELET_SERVER { file_name.to_owned() } else { ca().certificate().file_name() };
    let roots = sibling(&root).map(|bytes| Bundle::read_certificates(bytes?.expose(), &no_password)).transpose();
    let roots = roots.map_err(|error| error.within(format!("its CA, {root}")))?.unwrap_or_default();
    set.issuers = if root == KUBELET_SERVER { Issuers::OnlyRoots(roots) } else { Issuers::DefaultRoots(roots) };
    let key_file = format!("{}.key", file_name.rsplit_once('.').map_or(file_name, |(stem, _)| stem));
    sibling(&key_file).map_or(Ok(()), |key| set.add_key(key?.expose())).map_err(|error| error.within(key_file))
}
