//! Locks on folders: shared among readers, and exclusive for a writer. A lock ends with its process, however that ends.
//!
//! Runs cannot deadlock, since a writer waits for nothing once it has its lock, and holds none while it waits for it.
//! So a command reads its other inputs first, and locks its one output last.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, io};

use super::files;
use super::owner::Owner;
use super::system::{self, Lock, Purpose};
use crate::terminal;

static IS_WRITING: AtomicBool = AtomicBool::new(false);

/// Waits until nobody writes to `directory`, and keeps it so while the result lives.
///
/// A folder that cannot be locked is read all the same, as no run can write to it as a folder either.
pub(super) fn shared(directory: &Path) -> Option<Lock> {
    Lock::take(directory, Purpose::Read, || !IS_WRITING.load(Ordering::Relaxed) && say_waiting(directory)).ok()
}

/// A folder that exists, and that no other run reads or writes.
pub(super) struct Exclusive {
    /// The directories made for it, innermost first. They go again if nothing is written.
    pub(super) created: Vec<PathBuf>,
    /// The lock, or why the file system gives none.
    pub(super) held: io::Result<Lock>,
}

impl Exclusive {
    pub(super) fn take(directory: &Path) -> io::Result<Self> {
        system::refuse_special_name(directory)?;
        loop {
            let created = system::create_directories(directory, Owner::of(directory))?;
            let held = Lock::take(directory, Purpose::Write, || say_waiting(directory));
            // The run before may have given up and removed the folder.
            let is_gone = match &held {
                Ok(lock) => !lock.is_current(directory)?,
                Err(error) => error.kind() == io::ErrorKind::NotFound && !directory.exists(),
            };
            if !is_gone {
                IS_WRITING.store(true, Ordering::Relaxed);
                return Ok(Self { created, held });
            }
        }
    }
}

impl Drop for Exclusive {
    fn drop(&mut self) {
        // This fails, as it should, on a directory with anything in it.
        let remove_created = || drop(self.created.iter().try_for_each(fs::remove_dir));
        match std::mem::replace(&mut self.held, Err(io::ErrorKind::NotFound.into())) {
            Ok(lock) => lock.end_with(remove_created),
            Err(_) => remove_created(),
        }
        IS_WRITING.store(false, Ordering::Relaxed);
    }
}

/// The answer to whether to wait, which is yes.
fn say_waiting(directory: &Path) -> bool {
    terminal::note(format!("Waiting for another run that is using {}.", files::name(directory)));
    true
}
