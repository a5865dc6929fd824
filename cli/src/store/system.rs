//! The file operations that differ between platforms. On Windows, files inherit their folder's access list.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io;
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// Opens a file without waiting for a writer to a FIFO. One that has no writer reads as empty.
pub(crate) fn open_to_read(path: &Path) -> io::Result<File> {
    #[cfg(unix)]
    {
        use rustix::fs::{OFlags, fcntl_setfl};
        let file = OpenOptions::new().read(true).custom_flags(OFlags::NONBLOCK.bits().cast_signed()).open(path)?;
        fcntl_setfl(&file, OFlags::empty())?;
        Ok(file)
    }
    #[cfg(not(unix))]
    File::open(path)
}

/// A new private file. Whatever is at `path`, a link included, makes it fail.
pub(crate) fn create(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    options.mode(0o600);
    options.write(true).create_new(true).open(path)
}

/// An existing file, made private before anything is added.
pub(crate) fn open_to_append(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    options.custom_flags(rustix::fs::OFlags::NOFOLLOW.bits().cast_signed());
    let file = options.append(true).open(path)?;
    #[cfg(unix)]
    file.set_permissions(fs::Permissions::from_mode(0o600))?;
    Ok(file)
}

/// Whether other users may read a file.
pub(crate) fn is_exposed(path: &Path) -> bool {
    #[cfg(unix)]
    return fs::metadata(path).is_ok_and(|metadata| metadata.mode() & 0o044 != 0);
    #[cfg(not(unix))]
    return {
        let _ = path;
        false
    };
}

pub(crate) fn make_private(path: &Path) -> io::Result<()> {
    #[cfg(unix)]
    if is_exposed(path) {
        fs::set_permissions(path, fs::Permissions::from_mode(0o600))?;
    }
    fs::metadata(path).map(drop)
}

/// A new private directory.
pub(crate) fn create_directory(path: &Path) -> io::Result<()> {
    let builder = &mut DirBuilder::new();
    #[cfg(unix)]
    builder.mode(0o700);
    builder.create(path)
}

/// Creates a directory and its missing parents, and lists the new ones, innermost first.
pub(crate) fn create_directories(path: &Path) -> io::Result<Vec<PathBuf>> {
    let missing: Vec<PathBuf> = path
        .ancestors()
        .take_while(|path| !path.as_os_str().is_empty() && !path.exists())
        .map(Path::to_owned)
        .collect();
    for directory in missing.iter().rev() {
        create_directory(directory).or_else(|error| if directory.is_dir() { Ok(()) } else { Err(error) })?;
    }
    Ok(missing)
}

/// What is locked while a directory is written to. The lock ends with the process, however that ends.
pub(crate) fn open_lock(directory: &Path) -> io::Result<File> {
    if cfg!(unix) {
        File::open(directory)
    } else {
        OpenOptions::new().append(true).create(true).open(directory.join(".pki-lock"))
    }
}

/// Whether the directory that was locked is still the one at `path`.
pub(crate) fn is_lock_current(lock: &File, path: &Path) -> io::Result<bool> {
    let held = lock.metadata()?;
    #[cfg(unix)]
    return Ok(fs::metadata(path).is_ok_and(|now| (now.dev(), now.ino()) == (held.dev(), held.ino())));
    #[cfg(not(unix))]
    return Ok(held.is_file() && path.is_dir());
}

/// Makes the names in directories durable.
pub(crate) fn sync_directories<'a>(directories: impl IntoIterator<Item = &'a Path>) -> io::Result<()> {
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
pub(crate) fn at_once<T: Sync>(items: &[T], work: impl Fn(&T) -> io::Result<()> + Sync) -> io::Result<()> {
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
