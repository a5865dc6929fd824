//! The one place that reads and writes files, so that no command can skip a guard.
//!
//! - A single file is read with [`files::parse`], and several files of a folder through a [`View`].
//! - A single file is written through an [`OutputFile`], and a folder through a [`Destination`].
//!
//! What is written is private from its creation, durable before it is in place, and hidden from git. It never goes
//! through a link, never replaces an input of the run, and never replaces anything else without a backup.

mod backup;
mod draft;
mod exposed;
mod file;
pub(crate) mod files;
mod folder;
mod ignore;
mod inputs;
mod lock;
mod occupant;
mod owner;
mod staging;
mod system;
mod tracked;
pub(crate) mod tree;
mod view;

use std::io;
use std::path::{Path, PathBuf};

use aks_pki::Error;

pub(crate) use exposed::exposed_keys;
pub(crate) use file::{OutputFile, check_output, write_file};
pub(crate) use folder::Destination;
pub(crate) use inputs::{protect, protect_cluster, release};
pub(crate) use occupant::{Occupant, occupant, refuse_link};
pub(crate) use system::is_stderr_a_pipe_of_its_own;
pub(crate) use view::{Snapshot, View, read_folder};

const BACKUP: &str = ".backup";
/// How the names of unfinished work begin.
const UNFINISHED: &str = ".pki-";
const STAGING: &str = ".pki-staging";
pub(crate) const READY: &str = ".pki-ready";

/// What a write changed.
#[derive(Default)]
pub(crate) struct Written {
    pub(crate) files: Vec<PathBuf>,
    /// Where the files that were replaced are now.
    pub(crate) backup: Option<PathBuf>,
}

fn cannot_write(path: &Path, error: &io::Error) -> Error {
    Error::new(format!("cannot write {}: {error}", files::name(path)))
        .hint("no key was lost; remove the cause and run the same command again")
}

fn interrupted() -> Error {
    Error::new("a write to this folder was interrupted").hint("run the interrupted command again")
}
