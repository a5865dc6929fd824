//! Windows, where an access list makes a file private.

mod lock;
mod win32;

use std::fs::{File, OpenOptions};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, Seek};
use std::os::windows::fs::OpenOptionsExt;
use std::path::{Component, Path};
use std::time::{Duration, Instant};

use aks_pki::text;
use winapi_util::{HandleRef, file};
use windows_sys::Win32::Foundation::ERROR_INVALID_OWNER;
use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_BACKUP_SEMANTICS, FILE_FLAG_OPEN_REPARSE_POINT, FILE_GENERIC_WRITE, READ_CONTROL, WRITE_DAC,
};

pub(crate) use lock::Lock;
use win32::Security;

use super::Owner;
use crate::store::files::{is_stdin, name};

/// Accounts that can read every file anyway, or that stand for its owner: SYSTEM, Administrators, CREATOR OWNER and
/// OWNER RIGHTS.
const NOT_OTHER_USERS: [&str; 4] = ["S-1-5-18", "S-1-5-32-544", "S-1-3-0", "S-1-3-4"];

const EVERYONE: &str = "S-1-1-0";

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
    match found.ok().map(|found| (found.volume_serial_number(), found.file_index()))? {
        // Some network file systems number no file.
        (volume, 0) => Some((volume, BuildHasherDefault::<DefaultHasher>::new().hash_one(path.canonicalize().ok()?))),
        numbered => Some(numbered),
    }
}

/// A new private file. Whatever is at `path`, a link included, makes it fail.
pub(crate) fn create(path: &Path, owner: Owner) -> io::Result<File> {
    let file = private(&[])?.create_file(path).map_err(explain_owner)?;
    owner.give(&file)?;
    Ok(file)
}

/// A new private directory. Files that other programs make in it are private too.
pub(crate) fn create_directory(path: &Path, _: Owner) -> io::Result<()> {
    private(&[])?.create_directory(path).map_err(explain_owner)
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
    // Where the old list cannot be read, there is nothing to keep.
    let readers = other_readers(old).unwrap_or_default();
    if readers.is_empty() { Ok(()) } else { private(&readers)?.apply_to(new) }
}

/// The same for a file that is not open.
pub(crate) fn copy_access(new: &Path, old: &Path) -> io::Result<()> {
    keep_readers(&open(new, READ_CONTROL | WRITE_DAC)?, old)
}

/// Whether anyone but its owner, this user and the administrators may read a file.
pub(crate) fn is_exposed(path: &Path) -> bool {
    // A file system without access lists keeps nobody out.
    other_readers(path).map_or_else(|_| File::open(path).is_ok(), |readers| !readers.is_empty())
}

fn other_readers(path: &Path) -> io::Result<Vec<String>> {
    let security = Security::of(&open(path, READ_CONTROL)?)?;
    let known = [security.owner()?, win32::current_user()?];
    let mut readers = security.readers()?.unwrap_or_else(|| vec![EVERYONE.to_owned()]);
    readers.retain(|reader| !known.contains(reader) && !NOT_OTHER_USERS.contains(&reader.as_str()));
    Ok(readers)
}

pub(crate) fn make_private(path: &Path) -> io::Result<()> {
    if is_exposed(path) { private(&[])?.apply_to(&open(path, READ_CONTROL | WRITE_DAC)?) } else { Ok(()) }
}

/// Refuses a path that Windows would take for a device, for a stream within a file, or for another name.
pub(crate) fn refuse_special_name(path: &Path) -> io::Result<()> {
    let names = path.components().filter(|part| matches!(part, Component::Normal(_)));
    match names.map(|name| name.as_os_str().to_string_lossy()).find(|name| !text::is_windows_file_name(name)) {
        Some(name) => Err(io::Error::other(format!("Windows does not allow {name:?} as the name of a file or folder"))),
        None => Ok(()),
    }
}

/// Windows cannot replace or move what another program has open, and a virus scanner opens each new file for a moment.
pub(super) fn when_not_in_use(path: &Path, change: impl Fn() -> io::Result<()>) -> io::Result<()> {
    const PATIENCE: Duration = Duration::from_secs(5);
    let start = Instant::now();
    loop {
        match change() {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied || lock::is_in_use(&error) => {
                if start.elapsed() > PATIENCE {
                    return Err(io::Error::other(format!("another program may have {} open: {error}", name(path))));
                }
                std::thread::sleep(Duration::from_millis(20));
            }
            other => return other,
        }
    }
}

/// Not every file system can do this, and NTFS keeps its changes of names in order without it. So a failure is no error.
pub(super) fn sync_directory(directory: &Path) -> io::Result<()> {
    open(directory, FILE_GENERIC_WRITE).and_then(|directory| directory.sync_all()).ok();
    Ok(())
}

/// This user is the owner and has full access, and `readers` may read. Nothing is inherited from above, now or later.
fn private(readers: &[String]) -> io::Result<Security> {
    let user = win32::current_user()?;
    let readers: String = readers.iter().map(|reader| format!("(A;;FR;;;{reader})")).collect();
    Security::parse(&format!("O:{user}D:P(A;OICI;FA;;;{user}){readers}"))
}

fn explain_owner(error: io::Error) -> io::Error {
    if error.raw_os_error() != Some(ERROR_INVALID_OWNER.cast_signed()) {
        return error;
    }
    io::Error::other("this share knows you by another account, so nothing on it can be made private; use a local drive")
}

/// Opens a file or a directory with just these rights.
fn open(path: &Path, rights: u32) -> io::Result<File> {
    OpenOptions::new().access_mode(rights).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path)
}

/// Whether standard error is a pipe that standard output does not share.
pub(crate) fn is_stderr_a_pipe_of_its_own() -> bool {
    file::typ(HandleRef::stderr()).is_ok_and(|kind| kind.is_pipe()) && !win32::are_outputs_merged()
}
