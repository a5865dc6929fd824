//! Writing many files as one step.
//!
//! They are written to `.pki-staging`, which is renamed to `.pki-ready` once all are durable. Until that rename nothing
//! but `.gitignore` has changed; after it, this run or the next moves them into place.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use aks_pki::Result;
use aks_pki::formats;
use walkdir::WalkDir;

use super::files::{self, parent};
use super::owner::Owner;
use super::{READY, STAGING, Written, backup, ignore, refuse_link, system};

/// Among the staged files: the arguments of the run that wrote them.
const COMMAND: &str = ".pki-command";

/// The files on their way into a locked folder.
pub(super) struct Staging<'a> {
    pub(super) folder: &'a Path,
    /// The directories that were made for that folder.
    pub(super) created: &'a [PathBuf],
}

impl Staging<'_> {
    pub(super) fn is_from_this_command(&self) -> bool {
        let earlier = files::read_unprotected(&self.folder.join(READY).join(COMMAND));
        earlier.is_ok_and(|earlier| *earlier.expose() == this_command())
    }

    pub(super) fn stage(&self, files: &[&formats::File]) -> io::Result<()> {
        let (staging, owner) = (self.folder.join(STAGING), Owner::of(self.folder));
        let mut directories = Vec::new();
        for file in files {
            directories.extend(system::create_directories(parent(&staging.join(&file.name)), owner)?);
        }
        let write = |file: &&formats::File| {
            let old = self.folder.join(&file.name);
            let mut draft = system::create(&staging.join(&file.name), Owner::of(&old))?;
            if !file.is_secret() {
                system::keep_readers(&draft, &old)?;
            }
            draft.write_all(file.content.expose().as_bytes()).map(|()| draft)
        };
        system::create(&staging.join(COMMAND), owner)?.write_all(&this_command())?;
        for batch in files.chunks(128) {
            system::at_once(&batch.iter().map(write).collect::<io::Result<Vec<File>>>()?, File::sync_all)?;
        }
        system::sync_directories(directories.iter().map(PathBuf::as_path))?;
        system::rename(&staging, &self.folder.join(READY))?;
        system::sync_directories([self.folder])
    }

    pub(super) fn move_into_place(&self) -> io::Result<Written> {
        let ready = self.folder.join(READY);
        let names = staged_names(&ready)?;
        names.iter().try_for_each(|name| self.refuse_links_above(name)).map_err(io::Error::other)?;
        let is_occupied = |name: &&PathBuf| {
            fs::symlink_metadata(self.folder.join(name)).is_ok_and(|old| old.is_file() && old.len() > 0)
        };
        let backup = backup::keep(self.folder, &names.iter().filter(is_occupied).cloned().collect::<Vec<_>>())?;
        let mut moved: Vec<&Path> = Vec::new();
        for name in &names {
            if !moved.iter().any(|moved| name.starts_with(moved)) {
                // A new subfolder arrives whole, since one who reads it does not take this folder's lock.
                let new_subfolders = name.ancestors().skip(1).take_while(|above| !self.folder.join(above).exists());
                let whole = new_subfolders.last().unwrap_or(name);
                system::rename(&ready.join(whole), &self.folder.join(whole))?;
                moved.push(whole);
            }
        }
        let changed: Vec<PathBuf> = moved.iter().map(|name| self.folder.join(name)).collect();
        system::sync_directories(changed.iter().chain(self.created).map(|changed| parent(changed)))?;
        system::remove_directory(&ready)?;
        Ok(Written { files: names.iter().map(|name| self.folder.join(name)).collect(), backup })
    }

    pub(super) fn refuse_links_above(&self, name: &Path) -> Result<()> {
        name.ancestors().skip(1).try_for_each(|above| refuse_link(&self.folder.join(above)))
    }

    pub(super) fn discard(&self) -> io::Result<()> {
        let staging = self.folder.join(STAGING);
        if staging.exists() { system::remove_directory(&staging) } else { Ok(()) }
    }
}

fn this_command() -> Vec<u8> {
    format!("{:?}", std::env::args_os().skip(1).collect::<Vec<_>>()).into_bytes()
}

/// The files below `ready` in the order to move them: each `.gitignore` comes before what it hides.
fn staged_names(ready: &Path) -> io::Result<Vec<PathBuf>> {
    let mut names = Vec::new();
    let order = |entry: &walkdir::DirEntry| (entry.file_name() != ignore::FILE, entry.file_name().to_owned());
    for entry in WalkDir::new(ready).sort_by_key(order) {
        let entry = entry.map_err(io::Error::other)?;
        if entry.file_type().is_file() && entry.file_name() != COMMAND {
            names.extend(entry.path().strip_prefix(ready).map(Path::to_owned));
        }
    }
    Ok(names)
}
