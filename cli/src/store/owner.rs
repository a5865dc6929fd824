//! Who owns what is written. When root writes for a user, that user must still be able to read it.

use std::fs::File;
use std::io;
#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::Path;

/// The user and group that new files go to. It is empty for root's own places.
#[derive(Clone, Copy)]
pub(crate) struct Owner(Option<(u32, u32)>);

impl Owner {
    /// This owner, or `other` in place of root.
    pub(super) fn or(self, other: Self) -> Self {
        Self(self.0.or(other.0))
    }
}

#[cfg(unix)]
impl Owner {
    /// The owner of what is at `path`, or else of the nearest folder above it.
    pub(super) fn of(path: &Path) -> Self {
        let nearest = path.ancestors().chain([Path::new(".")]).find_map(|path| path.metadata().ok());
        Self(nearest.map(|metadata| (metadata.uid(), metadata.gid())).filter(|(user, _)| *user != 0))
    }

    /// Hands over a file or directory that this run has just made, if it made it as root.
    pub(super) fn give(self, made: &File) -> io::Result<()> {
        use io::ErrorKind::{InvalidInput, PermissionDenied, Unsupported};
        static SAID: std::sync::Once = std::sync::Once::new();

        let Some((user, group)) = self.0 else { return Ok(()) };
        if made.metadata()?.uid() != 0 {
            return Ok(());
        }
        match fchown(made, Some(user), Some(group)) {
            // Root in a container may lack the right, or know no such user.
            Err(error) if matches!(error.kind(), PermissionDenied | InvalidInput | Unsupported) => {
                SAID.call_once(|| crate::terminal::note(format!("New files cannot be given to user {user}: {error}.")));
                Ok(())
            }
            other => other,
        }
    }
}

#[cfg(not(unix))]
impl Owner {
    pub(super) fn of(_: &Path) -> Self {
        Self(None)
    }

    pub(super) fn give(self, _: &File) -> io::Result<()> {
        Ok(())
    }
}
