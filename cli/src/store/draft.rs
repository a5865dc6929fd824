//! Replacing one file in one step.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::files::parent;
use super::owner::Owner;
use super::{UNFINISHED, ignore, system};

/// A file's next content, durable but not in place. It lies in a folder that git ignores, since a kill leaves it behind.
pub(super) struct Draft {
    folder: PathBuf,
}

impl Draft {
    pub(super) fn write(path: &Path, content: &[u8]) -> io::Result<Self> {
        let owner = Owner::of(path);
        let draft = Self { folder: system::create_temporary_directory(parent(path), UNFINISHED, owner)? };
        ignore::everything_in(&draft.folder, owner)?;
        let mut file = system::create(&draft.path(), owner)?;
        file.write_all(content)?;
        file.sync_all()?;
        Ok(draft)
    }

    /// For a file that holds no secret, and that others may need to read.
    pub(super) fn keep_access_of(&self, old: &Path) -> io::Result<()> {
        system::copy_access(&self.path(), old)
    }

    pub(super) fn move_to(self, path: &Path) -> io::Result<()> {
        system::rename(&self.path(), path)
    }

    fn path(&self) -> PathBuf {
        self.folder.join("draft")
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        // The secret goes before the file that hides it.
        fs::remove_file(self.path()).ok();
        system::remove_directory(&self.folder).ok();
    }
}
