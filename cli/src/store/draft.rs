//! Replacing one file in one step.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::files::parent;
use super::owner::Owner;
use super::{UNFINISHED, ignore, system};

/// A file's next content, durable but not in place. It lies in a folder that git ignores, since a kill leaves it behind.
pub(super) struct Draft {
    folder: tempfile::TempDir,
}

impl Draft {
    pub(super) fn write(path: &Path, content: &[u8]) -> io::Result<Self> {
        let owner = Owner::of(path);
        let folder = system::create_temporary_directory(parent(path), UNFINISHED, owner)?;
        ignore::everything_in(folder.path(), owner)?;
        let draft = Self { folder };
        let mut file = system::create(&draft.path(), owner)?;
        file.write_all(content)?;
        file.sync_all()?;
        Ok(draft)
    }

    pub(super) fn set_permissions(&self, permissions: Permissions) -> io::Result<()> {
        fs::set_permissions(self.path(), permissions)
    }

    pub(super) fn move_to(self, path: &Path) -> io::Result<()> {
        fs::rename(self.path(), path)
    }

    fn path(&self) -> PathBuf {
        self.folder.path().join("draft")
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        // The secret goes before the file that hides it.
        fs::remove_file(self.path()).ok();
    }
}
