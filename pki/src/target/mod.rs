//! Telling what a file or a folder is, and which certificates in it are to be checked.

mod file;
mod folder;

pub use file::{Target, seems_relevant};
pub use folder::{FolderKind, is_node_file, node_copy, on_node};
