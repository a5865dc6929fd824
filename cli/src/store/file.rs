//! Writing one file.

use std::io::Write;
use std::path::{Path, PathBuf};

use aks_pki::{Error, Result, Secret, SecretBytes};

use super::draft::Draft;
use super::files::{self, parent};
use super::lock::Exclusive;
use super::{Occupant, View, Written, backup, cannot_write, inputs, occupant, system, tracked};
use crate::{mask, terminal};

/// Writes one file, or standard output for `-`.
pub(crate) fn write_file(path: &Path, content: &[u8]) -> Result<Written> {
    OutputFile::open(path)?.write(content)
}

/// Refuses now an output that would be refused after the work.
pub(crate) fn check_output(path: &Path) -> Result<()> {
    if files::is_stdin(path) {
        return Ok(());
    }
    occupant(path, &[])?;
    inputs::refuse(&[path])
}

/// An output file, whose folder is locked against other runs; or standard output.
pub(crate) struct OutputFile {
    path: PathBuf,
    /// Standard output has none.
    lock: Option<Exclusive>,
}

impl OutputFile {
    /// Other inputs must be read before, as nothing waits for a writer after this.
    pub(crate) fn open(path: &Path) -> Result<Self> {
        if files::is_stdin(path) {
            return Ok(Self { path: path.to_owned(), lock: None });
        }
        if path.to_string_lossy().ends_with(std::path::is_separator) {
            return Err(Error::new("this output is one file, not a folder").within(files::name(path)));
        }
        // Without a lock, one rename is still atomic, and what it replaces is still backed up.
        let lock = Exclusive::take(parent(path)).map_err(|error| cannot_write(path, &error))?;
        Ok(Self { path: path.to_owned(), lock: Some(lock) })
    }

    /// Parses what the file holds, in order to change it in place.
    pub(crate) fn parse<T>(&self, parse: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
        if self.path.ends_with(aks_pki::apimodel::folder::APIMODEL) {
            View { path: parent(&self.path).to_owned(), is_output: true }.refuse_interrupted()?;
        }
        parse(self.read()?.expose()).map_err(|error| error.within(files::name(&self.path)))
    }

    pub(crate) fn read(&self) -> Result<SecretBytes> {
        files::read_unprotected(&self.path).map_err(|error| error.within(files::name(&self.path)))
    }

    /// As [`Self::write`], but only `force` lets it replace other content.
    pub(crate) fn write_new(&self, content: &[u8], force: bool) -> Result<Written> {
        if !force {
            Self::refuse_taken(&self.path, content)?;
        }
        self.write(content)
    }

    /// Refuses a path that holds something other than `content`.
    pub(crate) fn refuse_taken(path: &Path, content: &[u8]) -> Result<()> {
        if !files::is_stdin(path) && occupant(path, content)? == Occupant::Different {
            let error = Error::new("it exists, and it holds something else");
            return Err(error
                .hint("name another output, or pass --force, which keeps a backup")
                .within(files::name(path)));
        }
        Ok(())
    }

    pub(crate) fn write(&self, content: &[u8]) -> Result<Written> {
        mask::register_within(content)?;
        let Some(lock) = &self.lock else { return terminal::data(content).map(|()| Written::default()) };
        let (path, directory) = (self.path.as_path(), parent(&self.path));
        let occupant = occupant(path, content)?;
        inputs::refuse(&[path])?;
        if occupant != Occupant::Same {
            tracked::refuse_first_keys(&[(path, content)])?;
        }
        let write = || {
            if occupant == Occupant::Same {
                return system::make_private(path).map(|()| Written::default());
            }
            let draft = Draft::write(path, content)?;
            let replaced = path.file_name().filter(|_| occupant == Occupant::Different).map(PathBuf::from);
            let backup = backup::keep(directory, replaced.as_slice())?;
            draft.move_to(path)?;
            system::sync_directories(lock.created.iter().map(|new| parent(new)).chain([directory]))?;
            Ok(Written { files: vec![path.to_owned()], backup })
        };
        write().map_err(|error| cannot_write(path, &error))
    }

    /// Adds to a file that another program owns and may have written to, such as `$GITHUB_ENV`.
    pub(crate) fn append(&self, content: &[u8]) -> Result<Written> {
        let path = self.path.as_path();
        if self.lock.is_none() || !path.exists() {
            return self.write(content);
        }
        check_output(path)?;
        tracked::refuse_first_keys(&[(path, content)])?;
        mask::register_within(content)?;
        let old = self.read()?;
        if old.expose().starts_with(b"\xff\xfe") {
            let error =
                Error::new("it is UTF-16, and what is added is UTF-8").hint("save it as UTF-8, or name a new file");
            return Err(error.within(files::name(path)));
        }
        let separator: &[u8] = if old.expose().last().is_none_or(|last| *last == b'\n') { b"" } else { b"\n" };
        let write = || {
            let mut file = system::open_to_append(path)?;
            let added = Secret::new([separator, content].concat());
            let written = file.write_all(added.expose()).and_then(|()| file.sync_all());
            written.inspect_err(|_| drop(file.set_len(old.expose().len() as u64)))
        };
        write().map_err(|error| cannot_write(path, &error))?;
        Ok(Written { files: vec![path.to_owned()], backup: None })
    }
}
