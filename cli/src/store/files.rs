//! Paths, and reading one file or standard input.
//!
//! A file is only ever replaced whole, so reading one needs no lock.

use std::io::{self, Read, Seek};
use std::path::Path;

use aks_pki::apimodel::folder::APIMODEL;
use aks_pki::formats::redact::holds_private_key;
use aks_pki::kubeadm::{self, Extent};
use aks_pki::x509::{Bundle, no_password};
use aks_pki::{Cause, Error, Remedy, Result, Secret, SecretBytes, limits, target, text};

use super::{inputs, system};
use crate::shell::path_text;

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
    if is_stdin(path) { "standard input".to_owned() } else { path_text(path) }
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

/// Where a file of `folder` really lies, if links to folders lead to another place within it.
pub(crate) fn real_name(folder: &Path, name: &str) -> Option<String> {
    let path = folder.join(name);
    let real = path.parent()?.canonicalize().ok()?.join(path.file_name()?);
    Some(path_text(real.strip_prefix(folder.canonicalize().ok()?).ok()?))
}

/// Refuses an output that is `source` under any name, before the work of reading it.
pub(crate) fn refuse_same(source: &Path, output: &Path) -> Result<()> {
    inputs::protect(source);
    if source.ends_with(APIMODEL) {
        inputs::protect_cluster(parent(source));
    }
    inputs::refuse(&[output])
}

/// Reads a file and parses it, naming it in any error.
pub(crate) fn parse<T>(path: &Path, parse: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    if path.ends_with(APIMODEL) {
        refuse_kubeadm(parent(path)).map_err(|error| error.within(name(parent(path))))?;
    }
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
        if length > limits::FILE_BYTES {
            return Ok((length, SecretBytes::default()));
        }
        // Room for all of it, so that growing leaves no copy behind.
        let mut bytes = Vec::with_capacity(length as usize + 1);
        source.take(limits::FILE_BYTES + 1).read_to_end(&mut bytes)?;
        if length == 0 {
            // A stream's buffer grew by doubling, and wiping would touch all of it.
            bytes.shrink_to_fit();
        }
        io::Result::Ok((bytes.len() as u64, Secret::new(bytes)))
    };
    match read() {
        Ok((..=limits::FILE_BYTES, bytes)) => Ok(bytes),
        Ok(_) => Err(Error::new(format!("it is past the limit of {} MiB", limits::FILE_BYTES >> 20))),
        Err(error) => Err(cannot_read(&error)),
    }
}

/// Whether a file may hold certificates. A large one is looked at in pieces, and only as far as it takes to tell.
pub(crate) fn may_hold_certificates(path: &Path) -> Result<bool> {
    const LARGE: u64 = 16 << 20;
    const PIECE: u64 = 1 << 20;
    /// More than the longest sign of a certificate, so that none is lost between two pieces.
    const OVERLAP: i64 = 64;
    let search = || {
        let (mut file, length) = system::open_to_read(path)?;
        if length <= LARGE {
            return Ok(true);
        }
        let mut is_first = true;
        loop {
            let mut piece = Vec::with_capacity(PIECE as usize);
            let is_last = (&mut file).take(PIECE).read_to_end(&mut piece)? < PIECE as usize;
            let piece = Secret::new(piece);
            let verdict = if is_first {
                target::relevance_by_start(piece.expose())
            } else {
                target::seems_relevant(piece.expose()).then_some(true)
            };
            if verdict.is_some() || is_last {
                return Ok(verdict == Some(true));
            }
            file.seek_relative(-OVERLAP)?;
            is_first = false;
        }
    };
    search().map_err(|error| cannot_read(&error))
}

/// Whether content holds a private key, as text or in a binary form.
pub(super) fn holds_key(content: &[u8]) -> bool {
    let holds_binary_key = || match Bundle::read(content, &no_password) {
        Ok(bundle) => !bundle.keys.is_empty(),
        Err(error) => error.cause == Cause::Encrypted,
    };
    text::view(content).map_or_else(|_| holds_binary_key(), |text| holds_private_key(text.expose()))
}

/// How much of a kubeadm tree a folder is. One with an apimodel is none.
pub(crate) fn kubeadm_extent(folder: &Path) -> Option<Extent> {
    Extent::of(|name| folder.join(name).is_file()).filter(|_| !folder.join(APIMODEL).exists())
}

/// For the jobs that only aks-engine's layout has. The error does not name the folder.
pub(crate) fn refuse_kubeadm(folder: &Path) -> Result<()> {
    kubeadm_extent(folder).map_or(Ok(()), |_| Err(Error::from(Cause::KubeadmTree).hint(Remedy::KeepToKubeadmJobs)))
}

pub(crate) fn is_kubeadm_configuration(path: &Path) -> bool {
    const LARGEST: u64 = 1 << 20;
    let is_named_so = super::tree::has_extension(path, &["yaml", "yml", "json", "conf", "cfg", "config"]);
    is_named_so
        && path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() <= LARGEST)
        && read_unprotected(path).is_ok_and(|bytes| kubeadm::is_configuration(bytes.expose()))
}

fn cannot_read(error: &io::Error) -> Error {
    Error::new(format!("cannot read it: {error}")).hint("check the path and its permissions")
}
