//! Writing many files as one step.
//!
//! They are written to `.pki-staging`, which is renamed to `.pki-ready` once all are durable. Until that rename nothing
//! has changed; after it, this run or the next moves them into place.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use aks_pki::emit;
use aks_pki::{Error, Result};
use walkdir::WalkDir;

use super::files::{self, parent};
use super::system;
use super::{Occupant, Written, backup, cannot_write, occupant, refuse_link};
use crate::terminal;

pub(crate) const STAGING: &str = ".pki-staging";
pub(crate) const READY: &str = ".pki-ready";

/// Among the staged files: the arguments of the run that wrote them.
const COMMAND: &str = ".pki-command";

fn this_command() -> Vec<u8> {
    format!("{:?}", std::env::args_os().skip(1).collect::<Vec<_>>()).into_bytes()
}

/// Whether a write to `directory` is decided and not finished.
pub(crate) fn is_interrupted(directory: &Path) -> bool {
    directory.join(READY).exists()
}

/// An output folder, locked against other runs.
pub(crate) struct Destination {
    path: PathBuf,
    /// The directories made for it, which go again if nothing is written.
    created: Vec<PathBuf>,
    /// Whether opening finished an interrupted run of this very command.
    pub(crate) finished_same_run: bool,
    _lock: File,
}

impl Destination {
    /// Creates and locks the folder, and finishes any write that was interrupted there.
    pub(crate) fn open(path: &Path) -> Result<Self> {
        if files::is_stdin(path) {
            return Err(Error::new("this command writes a folder, which cannot go to standard output"));
        }
        // Without its trailing slash, a link is seen as one.
        let path: PathBuf = path.components().collect();
        [path.clone(), path.join(READY), path.join(STAGING)].iter().try_for_each(|path| refuse_link(path))?;
        if path.exists() && !path.is_dir() {
            return Err(Error::new("it is not a folder").within(files::name(&path)));
        }
        let (created, lock) = lock(&path).map_err(|error| cannot_write(&path, &error))?;
        let mut destination = Self { path, created, finished_same_run: false, _lock: lock };
        if is_interrupted(&destination.path) {
            let command = files::read(&destination.path.join(READY).join(COMMAND));
            destination.finished_same_run = command.is_ok_and(|earlier| *earlier.expose() == this_command());
            let written = destination.move_into_place().map_err(|error| cannot_write(&destination.path, &error))?;
            terminal::note(format!(
                "Finished a write to {} that had been interrupted.",
                files::name(&destination.path)
            ));
            written
                .backup
                .iter()
                .for_each(|backup| terminal::note(format!("What it replaced is in {}.", files::name(backup))));
        }
        destination.discard_staging().map_err(|error| cannot_write(&destination.path, &error))?;
        Ok(destination)
    }

    /// Writes all of `files` or none. Those that are there already stay untouched.
    pub(crate) fn write(&self, files: &[emit::File]) -> Result<Written> {
        let mut due = Vec::new();
        for file in files {
            let path = self.path.join(&file.name);
            self.refuse_links_above(Path::new(&file.name))?;
            match occupant(&path, file.content.expose())? {
                Occupant::Same if file.is_secret => {
                    system::make_private(&path).map_err(|error| cannot_write(&path, &error))?
                }
                Occupant::Same => {}
                Occupant::Nothing | Occupant::Different => due.push(file),
            }
        }
        if due.is_empty() {
            return Ok(Written::default());
        }
        refuse_link(&self.path.join(super::BACKUP))?;
        let staged = self.stage(&due).inspect_err(|_| drop(self.discard_staging()));
        staged.and_then(|()| self.move_into_place()).map_err(|error| cannot_write(&self.path, &error))
    }

    fn refuse_links_above(&self, name: &Path) -> Result<()> {
        name.ancestors().skip(1).try_for_each(|above| refuse_link(&self.path.join(above)))
    }

    fn discard_staging(&self) -> io::Result<()> {
        let staging = self.path.join(STAGING);
        if staging.exists() { fs::remove_dir_all(staging) } else { Ok(()) }
    }

    fn stage(&self, files: &[&emit::File]) -> io::Result<()> {
        let staging = self.path.join(STAGING);
        let mut directories = Vec::new();
        for file in files {
            directories.extend(system::create_directories(parent(&staging.join(&file.name)))?);
        }
        let write = |file: &&emit::File| {
            let mut draft = system::create(&staging.join(&file.name))?;
            draft.write_all(file.content.expose()).map(|()| draft)
        };
        system::create(&staging.join(COMMAND))?.write_all(&this_command())?;
        for batch in files.chunks(128) {
            system::at_once(&batch.iter().map(write).collect::<io::Result<Vec<File>>>()?, File::sync_all)?;
        }
        system::sync_directories(directories.iter().map(PathBuf::as_path))?;
        fs::rename(staging, self.path.join(READY))?;
        system::sync_directories([self.path.as_path()])
    }

    fn move_into_place(&self) -> io::Result<Written> {
        let ready = self.path.join(READY);
        let mut names = Vec::new();
        for entry in WalkDir::new(&ready).sort_by_file_name() {
            let entry = entry.map_err(io::Error::other)?;
            names.extend(
                entry
                    .path()
                    .strip_prefix(&ready)
                    .ok()
                    .filter(|name| entry.file_type().is_file() && *name != Path::new(COMMAND))
                    .map(Path::to_owned),
            );
        }
        names.iter().try_for_each(|name| self.refuse_links_above(name)).map_err(io::Error::other)?;
        let is_occupied = |name: &&PathBuf| {
            fs::symlink_metadata(self.path.join(name)).is_ok_and(|old| old.is_file() && old.len() > 0)
        };
        let backup = backup::keep(&self.path, &names.iter().filter(is_occupied).cloned().collect::<Vec<_>>())?;
        let files: Vec<PathBuf> = names.iter().map(|name| self.path.join(name)).collect();
        let mut created = self.created.clone();
        for (name, file) in names.iter().zip(&files) {
            created.extend(system::create_directories(parent(file))?);
            fs::rename(ready.join(name), file)?;
        }
        system::sync_directories(files.iter().chain(&created).map(|changed| parent(changed)))?;
        fs::remove_dir_all(ready)?;
        Ok(Written { files, backup })
    }
}

fn lock(path: &Path) -> io::Result<(Vec<PathBuf>, File)> {
    loop {
        let created = system::create_directories(path)?;
        let lock = system::open_lock(path)?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) => {
                terminal::note(format!("Waiting for another run that is writing to {}.", files::name(path)));
                lock.lock()?;
            }
        }
        // The other run may have given up and removed the folder.
        if system::is_lock_current(&lock, path)? {
            return Ok((created, lock));
        }
    }
}

impl Drop for Destination {
    fn drop(&mut self) {
        // This fails, as it should, on a directory with anything in it.
        self.created.iter().try_for_each(fs::remove_dir).ok();
    }
}
