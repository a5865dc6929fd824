//! Writing a folder: what is due, and what must hold before it is written.

use std::path::{Path, PathBuf};

use aks_pki::formats;
use aks_pki::{Error, Result};
use walkdir::WalkDir;

use super::draft::Draft;
use super::lock::Exclusive;
use super::staging::Staging;
use super::{BACKUP, Occupant, READY, STAGING, View, Written};
use super::{cannot_write, files, ignore, inputs, occupant, refuse_link, system, tracked};
use crate::{mask, terminal};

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
        destination.staging().discard().map_err(|error| cannot_write(destination.path(), &error))?;
        Ok(destination)
    }

    /// Opens the folder only if a write to it was interrupted, since until that is finished no input in it can be read.
    pub(crate) fn open_if_interrupted(path: &Path) -> Result<Option<Self>> {
        let is_interrupted = super::read_folder(path, View::is_interrupted);
        is_interrupted.then(|| Self::open(path)).transpose()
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
    pub(crate) fn write(&self, files: &[formats::File]) -> Result<Written> {
        self.write_all(files, false)
    }

    /// The same for a cluster's folder, where secrets that are not among `files` are kept out of git too.
    pub(crate) fn write_cluster(&self, files: &[formats::File]) -> Result<Written> {
        self.write_all(files, true)
    }

    /// For a cluster's folder that needs no write: if it has a `.gitignore`, that must still hide the secrets.
    pub(crate) fn repair_gitignore(&self) -> Result<Written> {
        if self.path().join(ignore::FILE).is_file() { self.write_cluster(&[]) } else { Ok(Written::default()) }
    }

    fn write_all(&self, files: &[formats::File], is_cluster: bool) -> Result<Written> {
        let mut patterns = ignore::patterns(files, is_cluster);
        let own_patterns = patterns.remove("").unwrap_or_default();
        let mut ignore_files = Vec::new();
        for (subfolder, patterns) in patterns {
            let name = format!("{subfolder}/{}", ignore::FILE);
            let content = ignore::updated(&self.path().join(&name), &patterns)?.map(String::from_utf8).transpose();
            let content = content.map_err(|_| Error::new("it is not UTF-8").within(&name))?;
            ignore_files.extend(content.map(|content| formats::File::public(name, content)));
        }
        let due = self.due(ignore_files.iter().chain(files))?;
        for secret in files.iter().filter(|file| file.is_secret()) {
            mask::register_within(secret.content.expose().as_bytes())?;
        }
        let ignore_file = self.keep_out_of_git(&own_patterns)?;
        let mut written = if due.is_empty() {
            Written::default()
        } else {
            let staged = self.staging().stage(&due).inspect_err(|_| drop(self.staging().discard()));
            staged.and_then(|()| self.staging().move_into_place()).map_err(|error| cannot_write(self.path(), &error))?
        };
        written.files.splice(..0, ignore_file);
        Ok(written)
    }

    /// The files that are not there yet, if all of them may be written.
    fn due<'a>(&self, files: impl Iterator<Item = &'a formats::File>) -> Result<Vec<&'a formats::File>> {
        let mut due = Vec::new();
        for file in files {
            let path = self.path().join(&file.name);
            self.staging().refuse_links_above(Path::new(&file.name))?;
            match occupant(&path, file.content.expose().as_bytes())? {
                Occupant::Same if file.is_secret() => {
                    system::make_private(&path).map_err(|error| cannot_write(&path, &error))?
                }
                Occupant::Same => {}
                Occupant::Nothing | Occupant::Different => due.push(file),
            }
        }
        let paths: Vec<PathBuf> = due.iter().map(|file| self.path().join(&file.name)).collect();
        let secrets = paths.iter().zip(&due).filter(|(_, file)| file.is_secret());
        let secrets: Vec<_> = secrets.map(|(path, file)| (path.as_path(), file.content.expose().as_bytes())).collect();
        tracked::refuse_first_keys(&secrets)?;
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
            draft.keep_access_of(&path)?;
            draft.move_to(&path)
        };
        write().map_err(|error| cannot_write(&path, &error))?;
        Ok(Some(path))
    }

    fn finish_interrupted(&mut self) -> Result<()> {
        self.finished_same_run = self.staging().is_from_this_command();
        // The interrupted run named its secrets there, but a line that was added since may take that back.
        self.keep_out_of_git(&[])?;
        let written = self.staging().move_into_place().map_err(|error| cannot_write(self.path(), &error))?;
        terminal::note(format!("Finished a write to {} that had been interrupted.", files::name(self.path())));
        if let Some(backup) = written.backup {
            terminal::note(format!("What it replaced is in {}.", files::name(&backup)));
        }
        Ok(())
    }

    fn staging(&self) -> Staging<'_> {
        Staging { folder: self.path(), created: &self.lock.created }
    }

    fn path(&self) -> &Path {
        &self.view.path
    }
}
