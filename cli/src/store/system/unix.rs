//! Unix, where a mode makes a file private, and a directory can itself be locked.

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use rustix::fs::{FileType, OFlags, fstat};

use super::{Owner, Purpose};
use crate::store::files::is_stdin;

const PRIVATE: u32 = 0o600;
const OTHER_READERS: u32 = 0o044;

/// Opens a file and gives its length, without waiting for a writer to a FIFO. One that has no writer reads as empty.
pub(crate) fn open_to_read(path: &Path) -> io::Result<(File, u64)> {
    let file = with_flags(OFlags::NONBLOCK).read(true).open(path)?;
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        rustix::fs::fcntl_setfl(&file, OFlags::empty())?;
    }
    Ok((file, metadata.len()))
}

/// What all names of one file have in common. `-` is standard input.
pub(crate) fn identity(path: &Path) -> Option<(u64, u64)> {
    let metadata = fs::metadata(if is_stdin(path) { Path::new("/dev/stdin") } else { path }).ok()?;
    Some((metadata.dev(), metadata.ino()))
}

/// A new private file. Whatever is at `path`, a link included, makes it fail.
pub(crate) fn create(path: &Path, owner: Owner) -> io::Result<File> {
    let file = OpenOptions::new().mode(PRIVATE).write(true).create_new(true).open(path)?;
    owner.give(&file)?;
    Ok(file)
}

/// A new private directory.
pub(crate) fn create_directory(path: &Path, owner: Owner) -> io::Result<()> {
    DirBuilder::new().mode(0o700).create(path)?;
    // The owner of the folder above could have put a link in its place.
    owner.give(&with_flags(OFlags::DIRECTORY | OFlags::NOFOLLOW).read(true).open(path)?)
}

/// An existing file, made private before anything is added.
pub(crate) fn open_to_append(path: &Path) -> io::Result<File> {
    let file = with_flags(OFlags::NOFOLLOW).append(true).open(path)?;
    file.set_permissions(Permissions::from_mode(PRIVATE))?;
    Ok(file)
}

/// Lets the users who can read `old` read the file that replaces it. Programs on a node need that of a CA's certificate.
pub(crate) fn keep_readers(new: &File, old: &Path) -> io::Result<()> {
    match fs::symlink_metadata(old) {
        Ok(old) if old.is_file() && old.mode() & OTHER_READERS != 0 => {
            new.set_permissions(Permissions::from_mode(PRIVATE | old.mode() & OTHER_READERS))
        }
        _ => Ok(()),
    }
}

/// Gives `new` the mode of `old`, if that exists.
pub(crate) fn copy_access(new: &Path, old: &Path) -> io::Result<()> {
    old.metadata().map_or(Ok(()), |old| fs::set_permissions(new, old.permissions()))
}

/// Whether other users may read a file.
pub(crate) fn is_exposed(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|metadata| metadata.mode() & OTHER_READERS != 0)
}

pub(crate) fn make_private(path: &Path) -> io::Result<()> {
    if fs::metadata(path)?.mode() & OTHER_READERS != 0 {
        fs::set_permissions(path, Permissions::from_mode(PRIVATE))?;
    }
    Ok(())
}

/// Every name is an ordinary one here.
pub(crate) fn refuse_special_name(_: &Path) -> io::Result<()> {
    Ok(())
}

/// A file that is open can be replaced or removed all the same.
pub(super) fn when_not_in_use(_: &Path, change: impl Fn() -> io::Result<()>) -> io::Result<()> {
    change()
}

pub(super) fn sync_directory(directory: &Path) -> io::Result<()> {
    match File::open(directory)?.sync_all() {
        // Some network file systems have no such operation.
        Err(error) if matches!(error.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported) => Ok(()),
        other => other,
    }
}

/// Whether standard error is a pipe that standard output does not share.
pub(crate) fn is_stderr_a_pipe_of_its_own() -> bool {
    let Ok(stderr) = fstat(io::stderr()) else { return false };
    let is_merged =
        fstat(io::stdout()).is_ok_and(|stdout| (stdout.st_dev, stdout.st_ino) == (stderr.st_dev, stderr.st_ino));
    matches!(FileType::from_raw_mode(stderr.st_mode), FileType::Fifo | FileType::Socket) && !is_merged
}

fn with_flags(flags: OFlags) -> OpenOptions {
    let mut options = OpenOptions::new();
    options.custom_flags(flags.bits().cast_signed());
    options
}

/// A lock on a directory, which ends when this is dropped.
pub(crate) struct Lock(File);

impl Lock {
    /// If another run is in the way, `should_wait` is asked once. If it says no, the error is `WouldBlock`.
    pub(crate) fn take(directory: &Path, purpose: Purpose, should_wait: impl FnOnce() -> bool) -> io::Result<Self> {
        // The slash refuses anything but a directory, such as a FIFO, which would block.
        let file = File::open(directory.join(""))?;
        let is_writer = purpose == Purpose::Write;
        match if is_writer { file.try_lock() } else { file.try_lock_shared() } {
            Err(TryLockError::WouldBlock) if should_wait() => if is_writer { file.lock() } else { file.lock_shared() }?,
            other => other?,
        }
        Ok(Self(file))
    }

    /// Whether the directory that was locked is still the one at `path`.
    pub(crate) fn is_current(&self, path: &Path) -> io::Result<bool> {
        let held = self.0.metadata()?;
        Ok(identity(&path.join("")) == Some((held.dev(), held.ino())))
    }

    /// Ends the lock. `clean_up` removes the directory, and must come first so that no other run has begun to use it.
    pub(crate) fn end_with(self, clean_up: impl FnOnce()) {
        clean_up();
    }
}
