//! The run's inputs, which no output may replace.
//!
//! Every file that is read is one, unless it is read through the locked output itself. That is how a command changes a
//! file in place.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use aks_pki::apimodel::folder;
use aks_pki::{Error, Result};

use super::{files, system};

/// Paths and not inodes, since an inode that another run frees can come back as any file.
fn inputs() -> MutexGuard<'static, Vec<PathBuf>> {
    static INPUTS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    INPUTS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Makes `path` an input, even if the run turns out not to need it.
pub(crate) fn protect(path: &Path) {
    inputs().push(path.to_owned());
}

/// Makes the keys and certificates in a cluster's folder inputs, also when only its apimodel is read.
pub(crate) fn protect_cluster(directory: &Path) {
    for entry in std::fs::read_dir(directory).into_iter().flatten().flatten() {
        if entry.file_name().to_str().and_then(folder::part_in).is_some() {
            protect(&entry.path());
        }
    }
}

/// Takes back one reading of `path`, whose content goes into no output.
pub(crate) fn release(path: &Path) {
    let mut inputs = inputs();
    if let Some(index) = inputs.iter().rposition(|input| input == path) {
        inputs.swap_remove(index);
    }
}

/// Refuses an output that is an input under any name.
pub(super) fn refuse(outputs: &[&Path]) -> Result<()> {
    let files = outputs.iter().filter(|output| !files::is_stdin(output));
    let existing: Vec<_> = files.filter_map(|output| Some((system::identity(output)?, output))).collect();
    if existing.is_empty() {
        return Ok(());
    }
    for input in inputs().iter() {
        let Some(own) = system::identity(input) else { continue };
        if let Some((_, output)) = existing.iter().find(|(other, _)| *other == own) {
            let error = Error::new(format!("the output would replace the input {}", files::name(input)));
            return Err(error.hint("name another output").within(files::name(output)));
        }
    }
    Ok(())
}
