//! Paths, and reading one file or standard input.
//!
//! A file is only ever replaced whole, so reading one needs no lock.

use std::io::{self, Read};
use std::path::Path;

use aks_pki::{Error, Result, Secret, SecretBytes, limits};

use super::{inputs, system};

pub(crate) fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

/// Whether `path` is a pipe, a device, or a name for an open descriptor, such as `/dev/stdout`.
pub(crate) fn is_stream(path: &Path) -> bool {
    let is_descriptor = ["/dev/stdin", "/dev/stdout", "/dev/stderr"].iter().any(|name| path == Path::new(name))
        || parent(path).ends_with("fd") && (path.starts_with("/dev") || path.starts_with("/proc"));
    is_descriptor || path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}

/// A file's name for messages.
pub(crate) fn name(path: &Path) -> String {
    if is_stdin(path) { "standard input".to_owned() } else { path.to_string_lossy().into_owned() }
}

/// The folder that holds `path`, which is `.` for a bare name.
pub(crate) fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Whether writing to `output` changes the very file that `input` leads to. Another hard link to it does not count.
pub(crate) fn is_in_place(input: &Path, output: &Path) -> bool {
    let is_file = !is_stdin(input) && !is_stdin(output);
    is_file && input.canonicalize().is_ok_and(|input| output.canonicalize().ok() == Some(input))
}

/// Refuses an output that is `source` under any name, before the work of reading it.
pub(crate) fn refuse_same(source: &Path, output: &Path) -> Result<()> {
    inputs::protect(source);
    if source.ends_with(aks_pki::apimodel::folder::APIMODEL) {
        inputs::protect_cluster(parent(source));
    }
    inputs::refuse(&[output])
}

/// Reads a file and parses it, naming it in any error.
pub(crate) fn parse<T>(path: &Path, parse: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    read(path).and_then(|bytes| parse(bytes.expose())).map_err(|error| error.within(name(path)))
}

/// The content of a file or of standard input, which no output may then replace. The error does not name it.
pub(crate) fn read(path: &Path) -> Result<SecretBytes> {
    inputs::protect(path);
    read_unprotected(path)
}

pub(super) fn read_unprotected(path: &Path) -> Result<SecretBytes> {
    let read = || {
        let (source, length): (Box<dyn Read>, u64) = if is_stdin(path) {
            (Box::new(io::stdin().lock()), 0)
        } else {
            let (file, length) = system::open_to_read(path)?;
            (Box::new(file), length)
        };
        // Room for all of it, so that growing leaves no copy behind.
        let mut bytes = Vec::with_capacity(length.min(limits::FILE_BYTES) as usize + 1);
        if length <= limits::FILE_BYTES {
            source.take(limits::FILE_BYTES + 1).read_to_end(&mut bytes)?;
        }
        io::Result::Ok((length.max(bytes.len() as u64), Secret::new(bytes)))
    };
    match read() {
        Ok((..=limits::FILE_BYTES, bytes)) => Ok(bytes),
        Ok(_) => Err(Error::new(format!("it is past the limit of {} MiB", limits::FILE_BYTES >> 20))),
        Err(error) => Err(Error::new(format!("cannot read it: {error}")).hint("check the path and its permissions")),
    }
}
