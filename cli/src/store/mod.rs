//! The one place that writes files. They are private from their creation, durable before they are in place, never
//! written through a link, and never replace anything without a backup.

mod backup;
pub(crate) mod files;
mod folder;
pub(crate) mod system;
pub(crate) mod tree;

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use aks_pki::{Error, Result};

pub(crate) use folder::{Destination, READY, STAGING, is_interrupted};

use crate::terminal;
use files::parent;

pub(crate) const BACKUP: &str = ".backup";

/// What a write changed.
#[derive(Default)]
pub(crate) struct Written {
    pub(crate) files: Vec<PathBuf>,
    /// Where the files that were replaced are now.
    pub(crate) backup: Option<PathBuf>,
}

/// What is at a path, compared with what is to be written there.
#[derive(PartialEq)]
pub(crate) enum Occupant {
    Nothing,
    Same,
    Different,
}

pub(crate) fn occupant(path: &Path, content: &[u8]) -> Result<Occupant> {
    match fs::symlink_metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Occupant::Nothing),
        Err(error) => Err(cannot_write(path, &error)),
        Ok(metadata) if metadata.is_symlink() => Err(through_link(path)),
        Ok(metadata) if !metadata.is_file() => Err(Error::new("it is not a regular file")
            .hint("move it away, or name another output")
            .within(files::name(path))),
        Ok(_) if files::read(path).is_ok_and(|old| old.expose() == content) => Ok(Occupant::Same),
        Ok(metadata) if metadata.len() == 0 => Ok(Occupant::Nothing),
        Ok(_) => Ok(Occupant::Different),
    }
}

/// Writes one file, or standard output for `-`.
pub(crate) fn write_file(path: &Path, content: &[u8]) -> Result<Written> {
    if files::is_stdin(path) {
        return terminal::data(content).map(|()| Written::default());
    }
    if path.to_string_lossy().ends_with(std::path::is_separator) {
        return Err(Error::new("this output is one file, not a folder").within(files::name(path)));
    }
    let occupant = occupant(path, content)?;
    let directory = parent(path);
    let write = || {
        if occupant == Occupant::Same {
            return system::make_private(path).map(|()| Written::default());
        }
        let created = system::create_directories(directory)?;
        let mut draft = tempfile::Builder::new().prefix(".pki-").tempfile_in(directory)?;
        draft.write_all(content)?;
        draft.as_file().sync_all()?;
        let replaced = path.file_name().filter(|_| occupant == Occupant::Different).map(PathBuf::from);
        let backup = backup::keep(directory, replaced.as_slice())?;
        draft.persist(path)?;
        system::sync_directories(created.iter().map(|new| parent(new)).chain([directory]))?;
        Ok(Written { files: vec![path.to_owned()], backup })
    };
    write().map_err(|error| cannot_write(path, &error))
}

/// Adds to a file that another program owns and may have written to, such as `$GITHUB_ENV`.
pub(crate) fn append(path: &Path, content: &[u8]) -> Result<Written> {
    if files::is_stdin(path) || !path.exists() {
        return write_file(path, content);
    }
    occupant(path, content)?;
    let old = files::read(path).map_err(|error| error.within(files::name(path)))?;
    let separator: &[u8] = if old.expose().last().is_none_or(|last| *last == b'\n') { b"" } else { b"\n" };
    let write = || {
        let mut file = system::open_to_append(path)?;
        let written =
            file.write_all(aks_pki::Secret::new([separator, content].concat()).expose()).and_then(|()| file.sync_all());
        written.inspect_err(|_| drop(file.set_len(old.expose().len() as u64)))
    };
    write().map_err(|error| cannot_write(path, &error))?;
    Ok(Written { files: vec![path.to_owned()], backup: None })
}

fn cannot_write(path: &Path, error: &io::Error) -> Error {
    Error::new(format!("cannot write {}: {error}", files::name(path)))
        .hint("no key was lost; remove the cause and run the same command again")
}

fn through_link(path: &Path) -> Error {
    Error::new(format!("{} is a symbolic link, and secrets are not written through one", files::name(path)))
        .hint("remove it, or name the real path")
}

pub(crate) fn refuse_link(path: &Path) -> Result<()> {
    if path.is_symlink() { Err(through_link(path)) } else { Ok(()) }
}
