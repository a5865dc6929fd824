//! Listing the files below a folder.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{fs, io};

use aks_pki::apimodel::folder;
use aks_pki::{Error, Result};

use super::{BACKUP, READY, UNFINISHED, files, interrupted, lock};

/// A regular file, or a path with the reason why it cannot be read.
type Entry = Result<PathBuf, (PathBuf, Error)>;

/// The regular files below `directory`. Links are followed, each to its target once; pipes and devices are passed over.
pub(crate) fn entries(directory: &Path) -> Vec<Entry> {
    let mut found = Vec::new();
    let mut followed = HashSet::new();
    let mut pending = vec![directory.to_owned()];
    while let Some(current) = pending.pop() {
        let listed = match list(&current) {
            Ok(listed) => listed,
            Err(error) => {
                found.push(Err(unreadable(current, &error)));
                continue;
            }
        };
        let has = |name: &str| listed.iter().any(|(path, _)| path.file_name() == Some(OsStr::new(name)));
        // In a cluster's folder, this is a finding about the cluster.
        if has(READY) && !has(folder::APIMODEL) {
            found.push(Err((current, interrupted())));
        }
        // In a mounted Secret, each file is a link into `..data`, which is a link to a dated folder.
        let is_mounted = has("..data");
        let is_wanted = |path: &Path| !(is_passed_over(path) || is_mounted && starts_with(path, ".."));
        for (path, own_kind) in listed.into_iter().filter(|(path, _)| is_wanted(path)) {
            let kind =
                if own_kind.is_symlink() { path.metadata().map(|target| target.file_type()) } else { Ok(own_kind) };
            match kind {
                Err(error) => found.push(Err(unreadable(path, &error))),
                Ok(kind) if kind.is_file() => found.push(Ok(path)),
                Ok(kind) if !kind.is_dir() => {}
                Ok(_) if own_kind.is_symlink() && !is_new_target(&path, directory, &mut followed) => {}
                Ok(_) => pending.push(path),
            }
        }
    }
    found
}

/// One folder's entries, between two writes. Only one folder is open at a time, however large the tree.
fn list(directory: &Path) -> io::Result<Vec<(PathBuf, fs::FileType)>> {
    let _lock = lock::shared(directory);
    fs::read_dir(directory)?.map(|entry| entry.and_then(|entry| Ok((entry.path(), entry.file_type()?)))).collect()
}

fn is_passed_over(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    name == BACKUP || name == ".git" || starts_with(path, UNFINISHED)
}

fn starts_with(path: &Path, prefix: &str) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
}

/// Whether a link to a folder leads neither back up the tree nor where another link has led.
fn is_new_target(link: &Path, top: &Path, followed: &mut HashSet<PathBuf>) -> bool {
    let Ok(target) = link.canonicalize() else { return true };
    let mut above = link.ancestors().skip(1).take_while(|above| above.starts_with(top));
    !above.any(|above| above.canonicalize().is_ok_and(|above| above == target)) && followed.insert(target)
}

fn unreadable(path: PathBuf, error: &io::Error) -> (PathBuf, Error) {
    (path, Error::new(format!("cannot read it: {error}")))
}

/// The files below `directory` that an aks-engine profile is to be recovered from, in order.
pub(crate) fn files_under(directory: &Path) -> Result<BTreeSet<PathBuf>> {
    files::refuse_kubeadm(directory).map_err(|error| error.within(files::name(directory)))?;
    all_files_under(directory)
}

/// The files below any `directory`, in order.
pub(crate) fn all_files_under(directory: &Path) -> Result<BTreeSet<PathBuf>> {
    entries(directory)
        .into_iter()
        .map(|entry| entry.map_err(|(path, error)| error.within(files::name(&path))))
        .collect()
}

pub(crate) fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|extension| own.eq_ignore_ascii_case(extension)))
}

/// Content decides what a file is. The name only decides whether one that cannot be read is worth a finding.
pub(crate) fn is_named_like_certificate(path: &Path) -> bool {
    has_extension(path, &["crt", "cer", "pfx", "p12", "p7b"])
}
