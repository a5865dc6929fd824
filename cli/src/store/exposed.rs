//! Finding the keys that other users can read.

use std::path::{Path, PathBuf};

use super::{files, system, tree};

/// The files that hold a private key and that others may read: `target`, the key beside it, or those below it.
pub(crate) fn exposed_keys(target: &Path) -> Vec<PathBuf> {
    const LARGEST: u64 = 16 << 20;
    let mut paths = if target.is_dir() {
        tree::entries(target).into_iter().flatten().collect()
    } else {
        vec![target.to_owned(), target.with_extension("key")]
    };
    paths.retain(|path| {
        path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() <= LARGEST)
            && system::is_exposed(path)
            && files::read_unprotected(path).is_ok_and(|content| files::holds_key(content.expose()))
    });
    paths
}
