//! Telling what a file or a folder is, and which certificates in it are to be checked.

mod file;
mod folder;
mod kubeconfig;
mod manifests;
mod neighbours;
mod values;

pub use file::{Target, relevance_by_start, seems_relevant};
pub use folder::{FolderKind, is_node_file, node_copy, on_node};
pub use neighbours::Neighbours;
pub use values::as_mounted;

use crate::formats::{CertificateSet, Unreadable};

/// The certificates of one file, and the parts of it that could not be read.
pub type Sets = Vec<Result<CertificateSet, Unreadable>>;
