//! Reading several files of a folder in one state.

use std::path::{Path, PathBuf};
use std::{fs, io};

use aks_pki::apimodel::folder::{self, Folder};
use aks_pki::kubeadm::{self, Extent};
use aks_pki::{Error, Result, SecretBytes};

use super::{READY, files, interrupted, lock, system};

/// Waits for any run that is writing to `directory`, and lets none start until `read` returns.
pub(crate) fn read_folder<T>(directory: &Path, read: impl FnOnce(&View) -> T) -> T {
    let _lock = lock::shared(directory);
    read(&View { path: directory.to_owned(), is_output: false })
}

/// A folder that is locked, and need not exist.
pub(crate) struct View {
    pub(super) path: PathBuf,
    /// What is read from the run's own output may be replaced.
    pub(super) is_output: bool,
}

/// A cluster's folder at one moment, with whatever is wrong with it. The apimodel's content is left out.
#[derive(Default)]
pub(crate) struct Snapshot {
    pub(crate) files: Folder,
    pub(crate) unreadable: Vec<(String, Error)>,
    /// The files that other users may read, of those that can hold a secret.
    pub(crate) exposed: Vec<String>,
    pub(crate) is_interrupted: bool,
}

impl View {
    /// The content of a file within it. The error does not name the file.
    pub(crate) fn read(&self, name: impl AsRef<Path>) -> Result<SecretBytes> {
        let path = self.path.join(name);
        if self.is_output { files::read_unprotected(&path) } else { files::read(&path) }
    }

    /// Refuses a folder in which a write is decided and not finished, as it holds old and new files.
    pub(crate) fn refuse_interrupted(&self) -> Result<()> {
        if self.is_interrupted() { Err(interrupted().within(files::name(&self.path))) } else { Ok(()) }
    }

    /// The files that belong to a cluster's folder.
    pub(crate) fn cluster_files(&self) -> Result<Folder> {
        self.refuse_interrupted()?;
        files::refuse_kubeadm(&self.path).map_err(|error| error.within(files::name(&self.path)))?;
        let read = |name: String| match self.read(&name) {
            Ok(bytes) => Ok((name, bytes)),
            Err(error) => Err(error.within(files::name(&self.path.join(name)))),
        };
        self.own_files()?.into_iter().map(read).collect()
    }

    /// The files of a kubeadm tree, and the configurations at its top.
    pub(crate) fn kubeadm_files(&self, extent: Extent) -> kubeadm::Files {
        let own = extent.own_files().into_iter().filter(|name| self.path.join(name).exists());
        let others = self.names_in("").unwrap_or_default().into_iter();
        let names = own.chain(others.filter(|name| files::is_kubeadm_configuration(&self.path.join(name))));
        names.map(|name| (name.clone(), self.read(name))).collect()
    }

    pub(crate) fn snapshot(&self) -> Result<Snapshot> {
        let mut snapshot = Snapshot { is_interrupted: self.is_interrupted(), ..Snapshot::default() };
        let mut contents = Vec::new();
        for name in self.own_files()? {
            if !name.ends_with(".crt") && system::is_exposed(&self.path.join(&name)) {
                snapshot.exposed.push(name.clone());
            }
            if name != folder::APIMODEL {
                match self.read(&name) {
                    Ok(bytes) => contents.push((name, bytes)),
                    Err(error) => snapshot.unreadable.push((name, error)),
                }
            }
        }
        Ok(Snapshot { files: contents.into_iter().collect(), ..snapshot })
    }

    pub(super) fn is_interrupted(&self) -> bool {
        self.path.join(READY).exists()
    }

    fn own_files(&self) -> Result<Vec<String>> {
        let mut names = self.names_in("")?;
        names.extend(self.names_in(&format!("{}/", folder::KUBECONFIGS))?);
        // Git's file is the store's to read, and only when it writes.
        names.retain(|name| folder::is_own_file(name) && name != super::ignore::FILE);
        Ok(names)
    }

    fn names_in(&self, prefix: &str) -> Result<Vec<String>> {
        let listed = self.path.join(prefix);
        let name = |entry: io::Result<fs::DirEntry>| Ok(format!("{prefix}{}", entry?.file_name().to_string_lossy()));
        match fs::read_dir(&listed).and_then(|entries| entries.map(name).collect()) {
            Ok(names) => Ok(names),
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                Ok(Vec::new())
            }
            Err(error) => Err(Error::new(format!("cannot list {}: {error}", files::name(&listed)))),
        }
    }
}
