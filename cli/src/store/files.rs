//! Paths, and reading one file or standard input within the size limit.

use std::io::Read;
use std::path::Path;

use aks_pki::{Error, Result, Secret, SecretBytes, limits};

use super::system;

pub(crate) fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

/// A file's name for messages.
pub(crate) fn name(path: &Path) -> String {
    if is_stdin(path) { "standard input".to_owned() } else { path.to_string_lossy().into_owned() }
}

/// The folder that holds `path`, which is `.` for a bare name.
pub(crate) fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The content of a file or of standard input. The error does not name it.
pub(crate) fn read(path: &Path) -> Result<SecretBytes> {
    let read = || {
        let (source, length): (Box<dyn Read>, u64) = if is_stdin(path) {
            (Box::new(std::io::stdin().lock()), 0)
        } else {
            let file = system::open_to_read(path)?;
            let length = file.metadata()?.len();
            (Box::new(file), length)
        };
        // Room for all of it, so that growing leaves no copy behind.
        let mut bytes = Vec::with_capacity(length.min(limits::FILE_BYTES) as usize + 1);
        if length <= limits::FILE_BYTES {
            source.take(limits::FILE_BYTES + 1).read_to_end(&mut bytes)?;
        }
        std::io::Result::Ok((length.max(bytes.len() as u64), Secret::new(bytes)))
    };
    match read() {
        Ok((..=limits::FILE_BYTES, bytes)) => Ok(bytes),
        Ok(_) => Err(Error::new(format!("it is past the limit of {} MiB", limits::FILE_BYTES >> 20))),
        Err(error) => Err(Error::new(format!("cannot read it: {error}")).hint("check the path and its permissions")),
    }
}

/// Reads a file and parses it, naming it in any error.
pub(crate) fn parse<T>(path: &Path, parse: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    read(path).and_then(|bytes| parse(bytes.expose())).map_err(|error| error.within(name(path)))
}

/// Refuses an output that is the file which it is made from.
pub(crate) fn refuse_same(source: &Path, output: &Path) -> Result<()> {
    if !is_stdin(output) && source.canonicalize().is_ok_and(|source| output.canonicalize().ok() == Some(source)) {
        return Err(Error::new("the output would replace the input").hint("name another output").within(name(output)));
    }
    Ok(())
}
