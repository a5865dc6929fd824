//! Listing the files below a folder.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use aks_pki::{Error, Result, folder};
use walkdir::WalkDir;

use super::files;
use crate::store;

/// The regular files below `directory`. Links are followed, each to its target once; pipes and devices are passed over.
pub(crate) fn entries(directory: &Path) -> impl Iterator<Item = Result<PathBuf, (PathBuf, Error)>> {
    let mut entered = HashSet::new();
    let is_wanted = move |entry: &walkdir::DirEntry| {
        let is_ours =
            entry.depth() > 0 && [store::BACKUP, store::STAGING, ".git"].iter().any(|name| entry.file_name() == *name);
        let is_repeat =
            entry.file_type().is_dir() && entry.path_is_symlink() && !entered.insert(entry.path().canonicalize().ok());
        !is_ours && !is_repeat
    };
    let walk = WalkDir::new(directory).follow_links(true).into_iter().filter_entry(is_wanted);
    walk.filter_map(move |entry| match entry {
        Ok(entry) if entry.file_name() == store::READY && !entry.path().with_file_name(folder::APIMODEL).exists() => {
            let error = Error::new("a write to this folder was interrupted").hint("run the interrupted command again");
            Some(Err((entry.path().parent()?.to_owned(), error)))
        }
        Ok(entry) => (entry.file_type().is_file() && !entry.path().iter().any(|part| part == store::READY))
            .then(|| Ok(entry.into_path())),
        Err(error) if error.loop_ancestor().is_some() => None,
        Err(error) => {
            let cause = error.io_error().map_or_else(|| error.to_string(), ToString::to_string);
            Some(Err((error.path().unwrap_or(directory).to_owned(), Error::new(format!("cannot read it: {cause}")))))
        }
    })
}

/// The files below `directory`, in order.
pub(crate) fn files_under(directory: &Path) -> Result<BTreeSet<PathBuf>> {
    entries(directory).map(|entry| entry.map_err(|(path, error)| error.within(files::name(&path)))).collect()
}

pub(crate) fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|extension| own.eq_ignore_ascii_case(extension)))
}

/// Content decides what a file is. The name only decides whether one that cannot be read is worth a finding.
pub(crate) fn is_named_like_certificate(path: &Path) -> bool {
    has_extension(path, &["crt", "cer", "pfx", "p12", "p7b"])
}
