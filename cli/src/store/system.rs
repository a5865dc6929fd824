//! The file operations that differ between platforms. On Windows, files inherit their folder's access list.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io;
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

#[cfg(unix)]
use rustix::fs::OFlags;

use super::owner::Owner;

/// Opens a file and gives its length, without waiting for a writer to a FIFO. One that has no writer reads as empty.
pub(super) fn open_to_read(path: &Path) -> io::Result<(File, u64)> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    options.custom_flags(OFlags::NONBLOCK.bits().cast_signed());
    let file = options.read(true).open(path)?;
    let metadata = file.metadata()?;
    #[cfg(unix)]
    if !metadata.is_file() {
        rustix::fs::fcntl_setfl(&file, OFlags::empty())?;
    }
    Ok((file, metadata.len()))
}

/// What all names of one file have in common.
#[cfg(unix)]
pub(super) fn identity(path: &Path) -> Option<(u64, u64)> {
    fs::metadata(path).ok().map(|metadata| (metadata.dev(), metadata.ino()))
}

#[cfg(not(unix))]
pub(super) fn identity(path: &Path) -> Option<PathBuf> {
    path.canonicalize().ok()
}

/// A new private file. Whatever is at `path`, a link included, makes it fail.
pub(super) fn create(path: &Path, owner: Owner) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    options.mode(0o600);
    let file = options.write(true).create_new(true).open(path)?;
    owner.give(&file)?;
    Ok(file)
}

/// An existing file, made private before anything is added.
pub(super) fn open_to_append(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    options.custom_flags(OFlags::NOFOLLOW.bits().cast_signed());
    let file = options.append(true).open(path)?;
    #[cfg(unix)]
    file.set_permissions(fs::Permissions::from_mode(0o600))?;
    Ok(file)
}

/// Lets the users who can read `old` read the file that replaces it. Programs on a node need that of a CA's certificate.
pub(super) fn keep_readers(new: &File, old: &Path) -> io::Result<()> {
    #[cfg(unix)]
    if let Ok(old) = fs::symlink_metadata(old)
        && old.is_file()
        && old.mode() & 0o044 != 0
    {
        new.set_permissions(fs::Permissions::from_mode(0o600 | old.mode() & 0o044))?;
    }
    #[cfg(not(unix))]
    let _ = (new, old);
    Ok(())
}

/// Whether other users may read a file.
pub(super) fn is_exposed(path: &Path) -> bool {
    #[cfg(unix)]
    return fs::metadata(path).is_ok_and(|metadata| metadata.mode() & 0o044 != 0);
    #[cfg(not(unix))]
    return {
        let _ = path;
        false
    };
}

pub(super) fn make_private(path: &Path) -> io::Result<()> {
    #[cfg(unix)]
    if is_exposed(path) {
        fs::set_permissions(path, fs::Permissions::from_mode(0o600))?;
    }
    fs::metadata(path).map(drop)
}

/// A new private directory.
pub(super) fn create_directory(path: &Path, owner: Owner) -> io::Result<()> {
    let builder = &mut DirBuilder::new();
    #[cfg(unix)]
    builder.mode(0o700);
    builder.create(path)?;
    give_directory(path, owner)
}

/// A new private directory within `directory`, which is removed when the result is dropped.
pub(super) fn create_temporary_directory(
    directory: &Path,
    prefix: &str,
    owner: Owner,
) -> io::Result<tempfile::TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(fs::Permissions::from_mode(0o700));
    let made = builder.prefix(prefix).tempdir_in(directory)?;
    give_directory(made.path(), owner)?;
    Ok(made)
}

fn give_directory(path: &Path, owner: Owner) -> io::Result<()> {
    let mut options = OpenOptions::new();
    // The owner of the folder above could have put a link in its place.
    #[cfg(unix)]
    options.custom_flags((OFlags::DIRECTORY | OFlags::NOFOLLOW).bits().cast_signed());
    if cfg!(unix) { owner.give(&options.read(true).open(path)?) } else { Ok(()) }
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

/// What is locked for a directory. Windows cannot lock the directory itself, so there a writer makes a file for it.
pub(super) fn open_lock(directory: &Path, is_writer: bool) -> io::Result<File> {
    if cfg!(unix) {
        // The slash refuses anything but a directory, such as a FIFO, which would block.
        File::open(directory.join(""))
    } else {
        OpenOptions::new().read(true).append(is_writer).create(is_writer).open(directory.join(".pki-lock"))
    }
}

/// Whether the directory that was locked is still the one at `path`.
pub(super) fn is_lock_current(lock: &File, path: &Path) -> io::Result<bool> {
    let held = lock.metadata()?;
    #[cfg(unix)]
    return Ok(fs::metadata(path).is_ok_and(|now| (now.dev(), now.ino()) == (held.dev(), held.ino())));
    #[cfg(not(unix))]
    return Ok(held.is_file() && path.is_dir());
}

/// Makes the names in directories durable.
pub(super) fn sync_directories<'a>(directories: impl IntoIterator<Item = &'a Path>) -> io::Result<()> {
    let mut directories: Vec<&Path> = directories.into_iter().filter(|_| cfg!(unix)).collect();
    directories.sort_unstable();
    directories.dedup();
    at_once(&directories, |directory| match File::open(directory)?.sync_all() {
        // Some network file systems have no such operation.
        Err(error) if matches!(error.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported) => Ok(()),
        other => other,
    })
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
