//! File operations that differ between platforms, and the few that are built directly on them.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod platform;

use std::path::{Path, PathBuf};
use std::{fs, io};

pub(crate) use platform::is_stderr_a_pipe_of_its_own;
pub(super) use platform::{
    Lock, copy_access, create, create_directory, identity, is_exposed, keep_readers, make_private, open_to_append,
    open_to_read, refuse_special_name,
};

use super::owner::Owner;

/// What a folder is locked for. Any number of runs may read it, or one may write to it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Read,
    Write,
}

/// A new private directory within `directory`, whose name is `prefix` and a random ending.
pub(super) fn create_temporary_directory(directory: &Path, prefix: &str, owner: Owner) -> io::Result<PathBuf> {
    let mut builder = tempfile::Builder::new();
    let made = builder.prefix(prefix).disable_cleanup(true).make_in(directory, |path| create_directory(path, owner))?;
    Ok(made.path().to_owned())
}

/// Creates a directory and its missing parents, and lists the new ones, innermost first.
pub(super) fn create_directories(path: &Path, owner: Owner) -> io::Result<Vec<PathBuf>> {
    let missing: Vec<PathBuf> = path
        .ancestors()
        .take_while(|path| !path.as_os_str().is_empty() && !path.exists())
        .map(Path::to_owned)
        .collect();
    for directory in missing.iter().rev() {
        create_directory(directory, owner).or_else(|error| if directory.is_dir() { Ok(()) } else { Err(error) })?;
    }
    Ok(missing)
}

pub(super) fn rename(from: &Path, to: &Path) -> io::Result<()> {
    platform::when_not_in_use(to, || fs::rename(from, to))
}

pub(super) fn remove_directory(path: &Path) -> io::Result<()> {
    platform::when_not_in_use(path, || fs::remove_dir_all(path))
}

/// Makes the names in directories durable.
pub(super) fn sync_directories<'a>(directories: impl IntoIterator<Item = &'a Path>) -> io::Result<()> {
    let mut directories: Vec<&Path> = directories.into_iter().collect();
    directories.sort_unstable();
    directories.dedup();
    at_once(&directories, |directory| platform::sync_directory(directory))
}

/// Runs `work` on several threads. A sync mostly waits for the disk, and one flush serves all that wait together.
pub(super) fn at_once<T: Sync>(items: &[T], work: impl Fn(&T) -> io::Result<()> + Sync) -> io::Result<()> {
    const THREADS: usize = 12;
    let mut shares = items.chunks(items.len().div_ceil(THREADS).max(1));
    let own = shares.next().unwrap_or_default();
    std::thread::scope(|scope| {
        let others =
            shares.map(|share| std::thread::Builder::new().spawn_scoped(scope, || share.iter().try_for_each(&work)));
        let others: Vec<_> = others.collect::<io::Result<_>>()?;
        own.iter().try_for_each(&work)?;
        others.into_iter().try_for_each(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}
