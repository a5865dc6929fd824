//! Locking a directory on Windows, which has no call for it.
//!
//! A writer holds a file in the directory that nobody else can open. Readers must change nothing on disk, so they hold a
//! named object of the kernel. Windows removes both when their holders end, however they end. Each side takes its own
//! first and then looks for the other's, so they never both go ahead.

use std::fs::{File, OpenOptions};
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::OwnedHandle;
use std::path::Path;
use std::time::Duration;

use windows_sys::Win32::Foundation::ERROR_SHARING_VIOLATION;
use windows_sys::Win32::Storage::FileSystem::{
    FILE_ATTRIBUTE_HIDDEN, FILE_FLAG_DELETE_ON_CLOSE, FILE_FLAG_OPEN_REPARSE_POINT,
};

use super::{identity, win32};
use crate::store::system::Purpose;

const WRITERS_FILE: &str = ".pki-lock";
const PAUSE: Duration = Duration::from_millis(10);

/// A lock on a directory, which ends when this is dropped.
pub(crate) struct Lock {
    _held: OwnedHandle,
}

impl Lock {
    /// If another run is in the way, `should_wait` is asked once. If it says no, the error is `WouldBlock`.
    pub(crate) fn take(directory: &Path, purpose: Purpose, should_wait: impl FnOnce() -> bool) -> io::Result<Self> {
        let attempt = if purpose == Purpose::Write { try_to_write } else { try_to_read };
        let mut should_wait = Some(should_wait);
        loop {
            if let Some(held) = attempt(directory)? {
                return Ok(Self { _held: held });
            } else if should_wait.take().is_some_and(|should_wait| !should_wait()) {
                return Err(io::ErrorKind::WouldBlock.into());
            }
            std::thread::sleep(PAUSE);
        }
    }

    /// The directory cannot be removed or renamed while it holds the writer's file.
    pub(crate) fn is_current(&self, _: &Path) -> io::Result<bool> {
        Ok(true)
    }

    /// Ends the lock. `clean_up` removes the directory, which fails as it should once another writer has its file there.
    pub(crate) fn end_with(self, clean_up: impl FnOnce()) {
        drop(self);
        clean_up();
    }
}

fn try_to_write(directory: &Path) -> io::Result<Option<OwnedHandle>> {
    match create_writers_file(directory) {
        Ok(file) => Ok((!win32::has_marker(&readers_marker(directory)?)).then(|| file.into())),
        Err(error) if is_in_use(&error) => Ok(None),
        Err(error) => Err(error),
    }
}

fn try_to_read(directory: &Path) -> io::Result<Option<OwnedHandle>> {
    let marker = win32::hold_marker(&readers_marker(directory)?)?;
    let has_writer = File::open(directory.join(WRITERS_FILE)).is_err_and(|error| is_in_use(&error));
    Ok((!has_writer).then_some(marker))
}

/// One that a power cut left behind is taken over, and so removed.
fn create_writers_file(directory: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options.write(true).create(true).truncate(false).share_mode(0).attributes(FILE_ATTRIBUTE_HIDDEN);
    options.custom_flags(FILE_FLAG_DELETE_ON_CLOSE | FILE_FLAG_OPEN_REPARSE_POINT);
    // Access is also denied for the moment in which the last writer's file is being deleted.
    for _ in 0..50 {
        match options.open(directory.join(WRITERS_FILE)) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => std::thread::sleep(PAUSE),
            other => return other,
        }
    }
    options.open(directory.join(WRITERS_FILE))
}

fn readers_marker(directory: &Path) -> io::Result<String> {
    let (volume, index) = identity(&directory.join("")).ok_or(io::ErrorKind::NotFound)?;
    Ok(format!(r"Global\pki-readers-{volume:x}-{index:x}"))
}

pub(super) fn is_in_use(error: &io::Error) -> bool {
    error.raw_os_error() == Some(ERROR_SHARING_VIOLATION.cast_signed())
}
