//! Windows, where an access list makes a file private.

mod lock;
mod win32;

use std::fs::{File, OpenOptions};
use std::io::{self, Seek};
use std::os::windows::fs::OpenOptionsExt;
use std::path::Path;

use winapi_util::{HandleRef, file};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_BACKUP_SEMANTICS, FILE_FLAG_OPEN_REPARSE_POINT, FILE_GENERIC_WRITE, READ_CONTROL, WRITE_DAC,
};

pub(crate) use lock::Lock;
use win32::Security;

use super::Owner;
use crate::store::files::is_stdin;

/// Accounts that can read every file anyway, or that stand for its owner: SYSTEM, Administrators, CREATOR OWNER and
/// OWNER RIGHTS.
const NOT_OTHER_USERS: [&str; 4] = ["S-1-5-18", "S-1-5-32-544", "S-1-3-0", "S-1-3-4"];

/// Opens a file and gives its length.
pub(crate) fn open_to_read(path: &Path) -> io::Result<(File, u64)> {
    // Windows would only say that access is denied.
    let file =
        File::open(path).map_err(|error| if path.is_dir() { io::ErrorKind::IsADirectory.into() } else { error })?;
    let length = if file::typ(&file)?.is_disk() { file.metadata()?.len() } else { 0 };
    Ok((file, length))
}

/// What all names of one file have in common. `-` is standard input.
pub(crate) fn identity(path: &Path) -> Option<(u64, u64)> {
    let found =
        if is_stdin(path) { file::information(HandleRef::stdin()) } else { file::information(open(path, 0).ok()?) };
    found.ok().map(|found| (found.volume_serial_number(), found.file_index()))
}

/// A new private file. Whatever is at `path`, a link included, makes it fail.
pub(crate) fn create(path: &Path, owner: Owner) -> io::Result<File> {
    let file = private()?.create_file(path)?;
    owner.give(&file)?;
    Ok(file)
}

/// A new private directory. Files that other programs make in it are private too.
pub(crate) fn create_directory(path: &Path, _: Owner) -> io::Result<()> {
    private()?.create_directory(path)
}

/// An existing file, made private before anything is added.
pub(crate) fn open_to_append(path: &Path) -> io::Result<File> {
    make_private(path)?;
    // A file that is opened only to append cannot be cut back after a failed write.
    let mut file = OpenOptions::new().write(true).custom_flags(FILE_FLAG_OPEN_REPARSE_POINT).open(path)?;
    file.seek(io::SeekFrom::End(0))?;
    Ok(file)
}

/// Lets the users who can read `old` read the file that replaces it.
pub(crate) fn keep_readers(new: &File, old: &Path) -> io::Result<()> {
    if old.is_file() && is_exposed(old) { Security::of(&open(old, READ_CONTROL)?)?.apply_to(new) } else { Ok(()) }
}

/// The same for a file that is not open.
pub(crate) fn copy_access(new: &Path, old: &Path) -> io::Result<()> {
    keep_readers(&open(new, READ_CONTROL | WRITE_DAC)?, old)
}

/// Whether anyone but its owner, this user and the administrators may read a file.
pub(crate) fn is_exposed(path: &Path) -> bool {
    let has_other_readers = || {
        let security = Security::of(&open(path, READ_CONTROL)?)?;
        let known = [security.owner()?, win32::current_user()?];
        let is_other = |reader: &String| !known.contains(reader) && !NOT_OTHER_USERS.contains(&reader.as_str());
        io::Result::Ok(security.readers()?.is_none_or(|readers| readers.iter().any(is_other)))
    };
    // A file system without access lists keeps nobody out.
    has_other_readers().unwrap_or_else(|_| File::open(path).is_ok())
}

pub(crate) fn make_private(path: &Path) -> io::Result<()> {
    if is_exposed(path) { private()?.apply_to(&open(path, READ_CONTROL | WRITE_DAC)?) } else { Ok(()) }
}

/// Not every file system can do this, and NTFS keeps its changes of names in order without it. So a failure is no error.
pub(super) fn sync_directory(directory: &Path) -> io::Result<()> {
    open(directory, FILE_GENERIC_WRITE).and_then(|directory| directory.sync_all()).ok();
    Ok(())
}

/// This user is the owner and has full access. Nothing is inherited from the folder above, now or later.
fn private() -> io::Result<Security> {
    let user = win32::current_user()?;
    Security::parse(&format!("O:{user}D:P(A;OICI;FA;;;{user})"))
}

/// Opens a file or a directory with just these rights.
fn open(path: &Path, rights: u32) -> io::Result<File> {
    OpenOptions::new().access_mode(rights).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path)
}

/// Whether standard error is a pipe that standard output does not share.
pub(crate) fn is_stderr_a_pipe_of_its_own() -> bool {
    file::typ(HandleRef::stderr()).is_ok_and(|kind| kind.is_pipe()) && !win32::are_outputs_merged()
}
