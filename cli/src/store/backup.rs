//! Keeping what is about to be replaced.

use std::io;
use std::path::{Path, PathBuf};

use super::files::parent;
use super::owner::Owner;
use super::{BACKUP, ignore, system};

/// Copies `names` from `directory` into a new folder under its `.backup`, durably, and gives that folder.
pub(super) fn keep(directory: &Path, names: &[PathBuf]) -> io::Result<Option<PathBuf>> {
    if names.is_empty() {
        return Ok(None);
    }
    let backups = directory.join(BACKUP);
    super::refuse_link(&backups).map_err(io::Error::other)?;
    let owner = Owner::of(directory).or(Owner::of(&directory.join(&names[0])));
    system::create_directories(&backups, owner)?;
    let folder = new_folder(&backups, owner)?;
    // A single file's backup may lie in the user's own repository.
    ignore::everything_in(&folder, owner)?;
    let copies: Vec<PathBuf> = names
        .iter()
        .map(|name| folder.join(if name == Path::new(ignore::FILE) { Path::new("gitignore") } else { name }))
        .collect();
    copies.iter().try_for_each(|copy| system::create_directories(parent(copy), owner).map(drop))?;
    system::at_once(&names.iter().zip(&copies).collect::<Vec<_>>(), |(name, copy)| {
        let original = directory.join(name);
        let mut file = system::create(copy, Owner::of(&original))?;
        io::copy(&mut system::open_to_read(&original)?.0, &mut file)?;
        file.sync_all()
    })?;
    system::sync_directories(
        copies
            .iter()
            .flat_map(|copy| copy.ancestors().skip(1).take_while(|above| above.starts_with(&backups)))
            .chain([directory]),
    )?;
    Ok(Some(folder))
}

fn new_folder(backups: &Path, owner: Owner) -> io::Result<PathBuf> {
    let stamp = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ").to_string();
    let mut folder = backups.join(&stamp);
    let mut attempt = 1;
    while let Err(error) = system::create_directory(&folder, owner) {
        if error.kind() != io::ErrorKind::AlreadyExists {
            return Err(error);
        }
        attempt += 1;
        folder = backups.join(format!("{stamp}-{attempt}"));
    }
    Ok(folder)
}
