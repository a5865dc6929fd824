//! What is in the way of an output.

use std::path::Path;
use std::{fs, io};

use aks_pki::{Error, Result};

use super::{cannot_write, files, system};

/// What is at a path, compared with what is to be written there.
#[derive(PartialEq)]
pub(crate) enum Occupant {
    Nothing,
    Same,
    Different,
}

/// Fails for what may never be replaced: a link, a folder or a device.
pub(crate) fn occupant(path: &Path, content: &[u8]) -> Result<Occupant> {
    system::refuse_special_name(path).map_err(|error| cannot_write(path, &error))?;
    match fs::symlink_metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Occupant::Nothing),
        Err(error) => Err(cannot_write(path, &error)),
        Ok(metadata) if !metadata.is_file() && files::is_stream(path) => {
            Err(Error::new("it is a stream or a device, not a regular file")
                .hint("name a file, or give -o - for standard output")
                .within(files::name(path)))
        }
        Ok(metadata) if metadata.is_symlink() => Err(through_link(path)),
        Ok(metadata) if !metadata.is_file() => Err(Error::new("it is not a regular file")
            .hint("move it away, or name another output")
            .within(files::name(path))),
        Ok(_) if files::read_unprotected(path).is_ok_and(|old| old.expose() == content) => Ok(Occupant::Same),
        Ok(metadata) if metadata.len() == 0 => Ok(Occupant::Nothing),
        Ok(_) => Ok(Occupant::Different),
    }
}

pub(crate) fn refuse_link(path: &Path) -> Result<()> {
    if path.is_symlink() { Err(through_link(path)) } else { Ok(()) }
}

fn through_link(path: &Path) -> Error {
    Error::new(format!("{} is a symbolic link, and secrets are not written through one", files::name(path)))
        .hint("remove it, or name the real path")
}
