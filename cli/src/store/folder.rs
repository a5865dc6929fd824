//! Writing many files as one step.
//!
//! They are written to `.pki-staging`, which is renamed to `.pki-ready` once all are durable. Until that rename nothing
//! but `.gitignore` has changed; after it, this run or the next moves them into place.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use aks_pki::{Error, Result, Secret, emit};
use walkdir::WalkDir;

use super::draft::Draft;
use super::files::{self, parent};
use super::lock::Exclusive;
use super::owner::Owner;
use super::{BACKUP, Occupant, READY, STAGING, View, Written};
use super::{backup, cannot_write, ignore, inputs, occupant, refuse_link, system};
use crate::{mask, terminal};

/// Among the staged files: the arguments of the run that wrote them.
const COMMAND: &str = ".pki-command";

/// An output folder, locked against other runs.
pub(crate) struct Destination {
    view: View,
    lock: Exclusive,
    /// Whether opening finished an interrupted run of this very command.
    pub(crate) finished_same_run: bool,
}

impl Destination {
    /// Creates and locks the folder, and finishes any write that was interrupted there.
    ///
    /// Other inputs must be read before, as nothing waits for a writer after this.
    pub(crate) fn open(path: &Path) -> Result<Self> {
        if files::is_stdin(path) || files::is_stream(path) {
            return Err(Error::new("this command writes a folder, which cannot go to standard output or a device")
                .hint("name a folder"));
        }
        // Without its trailing slash, a link is seen as one.
        let path: PathBuf = path.components().collect();
        [path.clone(), path.join(READY), path.join(STAGING)].iter().try_for_each(|path| refuse_link(path))?;
        if path.exists() && !path.is_dir() {
            return Err(Error::new("it is not a folder").within(files::name(&path)));
        }
        let lock = Exclusive::take(&path).map_err(|error| cannot_write(&path, &error))?;
        // Two runs without a lock would mix their staged keys.
        lock.held.as_ref().map_err(|error| cannot_write(&path, error))?;
        let mut destination = Self { view: View { path, is_output: true }, lock, finished_same_run: false };
        if destination.view.is_interrupted() {
            destination.finish_interrupted()?;
        }
        destination.discard_staging().map_err(|error| cannot_write(destination.path(), &error))?;
        Ok(destination)
    }

    /// What the folder holds now. A file that is read through this may be replaced.
    pub(crate) fn view(&self) -> &View {
        &self.view
    }

    /// A file with a name that `is_sought`, in the folder or its backups.
    pub(crate) fn find(&self, is_sought: impl Fn(&str) -> bool) -> Option<PathBuf> {
        let mut entries = WalkDir::new(self.path()).max_depth(3).into_iter().flatten();
        entries.find(|entry| entry.file_name().to_str().is_some_and(&is_sought)).map(walkdir::DirEntry::into_path)
    }

    /// Writes all of `files` or none. Those that are there already stay untouched.
    pub(crate) fn write(&self, files: &[emit::File]) -> Result<Written> {
        self.write_all(files, false)
    }

    /// The same for a cluster's folder, where secrets that are not among `files` are kept out of git too.
    pub(crate) fn write_cluster(&self, files: &[emit::File]) -> Result<Written> {
        self.write_all(files, true)
    }

    fn write_all(&self, files: &[emit::File], is_cluster: bool) -> Result<Written> {
        let mut patterns = ignore::patterns(files, is_cluster);
        let own_patterns = patterns.remove("").unwrap_or_default();
        let mut ignore_files = Vec::new();
        for (subfolder, patterns) in patterns {
            let name = format!("{subfolder}/{}", ignore::FILE);
            let content = ignore::updated(&self.path().join(&name), &patterns)?.map(Secret::new);
            ignore_files.extend(content.map(|content| emit::File { name, content, is_secret: false }));
        }
        let due = self.due(ignore_files.iter().chain(files))?;
        for secret in files.iter().filter(|file| file.is_secret) {
            mask::register_within(secret.content.expose())?;
        }
        let ignore_file = self.keep_out_of_git(&own_patterns)?;
        let mut written = if due.is_empty() {
            Written::default()
        } else {
            let staged = self.stage(&due).inspect_err(|_| drop(self.discard_staging()));
            staged.and_then(|()| self.move_into_place()).map_err(|error| cannot_write(self.path(), &error))?
        };
        written.files.splice(..0, ignore_file);
        Ok(written)
    }

    /// The files that are not there yet, if all of them may be written.
    fn due<'a>(&self, files: impl Iterator<Item = &'a emit::File>) -> Result<Vec<&'a emit::File>> {
        let mut due = Vec::new();
        for file in files {
            let path = self.path().join(&file.name);
            self.refuse_links_above(Path::new(&file.name))?;
            match occupant(&path, file.content.expose())? {
                Occupant::Same if file.is_secret => {
                    system::make_private(&path).map_err(|error| cannot_write(&path, &error))?
                }
                Occupant::Same => {}
                Occupant::Nothing | Occupant::Different => due.push(file),
            }
        }
        let paths: Vec<PathBuf> = due.iter().map(|file| self.path().join(&file.name)).collect();
        inputs::refuse(&paths.iter().map(PathBuf::as_path).collect::<Vec<_>>())?;
        if !due.is_empty() {
            refuse_link(&self.path().join(BACKUP))?;
        }
        Ok(due)
    }

    /// Brings the folder's own `.gitignore` up to date, and gives its path if it changed. It loses no line, so it needs
    /// no backup.
    fn keep_out_of_git(&self, patterns: &[String]) -> Result<Option<PathBuf>> {
        let path = self.path().join(ignore::FILE);
        let Some(content) = ignore::updated(&path, patterns)? else { return Ok(None) };
        let write = || {
            let draft = Draft::write(&path, &content)?;
            if let Ok(old) = path.metadata() {
                draft.set_permissions(old.permissions())?;
            }
            draft.move_to(&path)
        };
        write().map_err(|error| cannot_write(&path, &error))?;
        Ok(Some(path))
    }

    fn finish_interrupted(&mut self) -> Result<()> {
        let command = self.view.read(Path::new(READY).join(COMMAND));
        self.finished_same_run = command.is_ok_and(|earlier| *earlier.expose() == this_command());
        // The interrupted run named its secrets there, but a line that was added since may take that back.
        self.keep_out_of_git(&ignore::patterns(&[], false)[""])?;
        let written = self.move_into_place().map_err(|error| cannot_write(self.path(), &error))?;
        terminal::note(format!("Finished a write to {} that had been interrupted.", files::name(self.path())));
        if let Some(backup) = written.backup {
            terminal::note(format!("What it replaced is in {}.", files::name(&backup)));
        }
        Ok(())
    }

    fn stage(&self, files: &[&emit::File]) -> io::Result<()> {
        let (staging, owner) = (self.path().join(STAGING), Owner::of(self.path()));
        let mut directories = Vec::new();
        for file in files {
            directories.extend(system::create_directories(parent(&staging.join(&file.name)), owner)?);
        }
        let write = |file: &&emit::File| {
            let mut draft = system::create(&staging.join(&file.name), Owner::of(&self.path().join(&file.name)))?;
            draft.write_all(file.content.expose()).map(|()| draft)
        };
        system::create(&staging.join(COMMAND), owner)?.write_all(&this_command())?;
        for batch in files.chunks(128) {
            system::at_once(&batch.iter().map(write).collect::<io::Result<Vec<File>>>()?, File::sync_all)?;
        }
        system::sync_directories(directories.iter().map(PathBuf::as_path))?;
        fs::rename(staging, self.path().join(READY))?;
        system::sync_directories([self.path()])
    }

    fn move_into_place(&self) -> io::Result<Written> {
        let ready = self.path().join(READY);
        let names = staged_names(&ready)?;
        names.iter().try_for_each(|name| self.refuse_links_above(name)).map_err(io::Error::other)?;
        let is_occupied = |name: &&PathBuf| {
            fs::symlink_metadata(self.path().join(name)).is_ok_and(|old| old.is_file() && old.len() > 0)
        };
        let backup = backup::keep(self.path(), &names.iter().filter(is_occupied).cloned().collect::<Vec<_>>())?;
        let mut moved: Vec<&Path> = Vec::new();
        for name in &names {
            if !moved.iter().any(|moved| name.starts_with(moved)) {
                // A new subfolder arrives whole, since one who reads it does not take this folder's lock.
                let new_subfolders = name.ancestors().skip(1).take_while(|above| !self.path().join(above).exists());
                let whole = new_subfolders.last().unwrap_or(name);
                fs::rename(ready.join(whole), self.path().join(whole))?;
                moved.push(whole);
            }
        }
        let changed: Vec<PathBuf> = moved.iter().map(|name| self.path().join(name)).collect();
        system::sync_directories(changed.iter().chain(&self.lock.created).map(|changed| parent(changed)))?;
        fs::remove_dir_all(ready)?;
        Ok(Written { files: names.iter().map(|name| self.path().join(name)).collect(), backup })
    }

    fn refuse_links_above(&self, name: &Path) -> Result<()> {
        name.ancestors().skip(1).try_for_each(|above| refuse_link(&self.path().join(above)))
    }

    fn discard_staging(&self) -> io::Result<()> {
        let staging = self.path().join(STAGING);
        if staging.exists() { fs::remove_dir_all(staging) } else { Ok(()) }
    }

    fn path(&self) -> &Path {
        &self.view.path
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
