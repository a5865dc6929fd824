//! Files that git tracks, for which a `.gitignore` does nothing.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use aks_pki::{Error, Result, Secret, SecretBytes};

use super::files::{self, holds_key};
use crate::terminal::shell_word;

/// Refuses to put the first private key into a tracked file. One that has a key already is tracked on purpose.
///
/// `outputs` are the paths, each with its new content.
pub(super) fn refuse_first_keys(outputs: &[(&Path, &[u8])]) -> Result<()> {
    // Git is asked once for each folder, since a subfolder may be a repository of its own.
    let mut by_folder: BTreeMap<&Path, Vec<(&Path, &[u8])>> = BTreeMap::new();
    for &(path, content) in outputs {
        let nearest = path.ancestors().skip(1).find(|above| above.is_dir()).unwrap_or(Path::new("."));
        by_folder.entry(nearest).or_default().push((path, content));
    }
    for (nearest, mut outputs) in by_folder.into_iter().filter(|(nearest, _)| is_in_repository(nearest)) {
        outputs.retain(|(path, _)| !files::read_unprotected(path).is_ok_and(|old| holds_key(old.expose())));
        if !outputs.iter().any(|(_, content)| holds_key(content)) {
            continue;
        }
        let names: Vec<&Path> = outputs.iter().map(|(path, _)| path.strip_prefix(nearest).unwrap_or(path)).collect();
        if !tracks_any(nearest, &names) {
            continue;
        }
        for ((path, content), name) in outputs.into_iter().zip(names) {
            if holds_key(content) && is_tracked_without_key(nearest, name) {
                return Err(refusal(path));
            }
        }
    }
    Ok(())
}

fn refusal(path: &Path) -> Error {
    Error::new("git tracks it, so the next commit would hold a private key")
        .hint(format!("name another output, or stop tracking it with `git rm --cached {}`", shell_word(path)))
        .within(files::name(path))
}

/// Starting git takes as long as a small write, so it is left out where it could find nothing.
fn is_in_repository(folder: &Path) -> bool {
    let is_below_one = |real: PathBuf| real.ancestors().any(|above| above.join(".git").exists());
    std::env::var_os("GIT_DIR").is_some() || folder.canonicalize().map_or(true, is_below_one)
}

fn tracks_any(folder: &Path, names: &[&Path]) -> bool {
    output_of(git(folder).args(["ls-files", "--"]).args(names)).is_some_and(|listed| !listed.expose().is_empty())
}

/// A file that was deleted or emptied is still tracked, and git has what it held.
fn is_tracked_without_key(folder: &Path, name: &Path) -> bool {
    let object = format!(":./{}", name.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"));
    let staged = || output_of(git(folder).args(["cat-file", "blob", &object]));
    tracks_any(folder, &[name]) && !staged().is_some_and(|staged| holds_key(staged.expose()))
}

fn git(folder: &Path) -> Command {
    let mut git = Command::new("git");
    // A repository's own configuration can name a program to run as its file monitor.
    git.args(["-c", "core.fsmonitor=false", "--literal-pathspecs"]).current_dir(folder);
    git
}

/// `None` without git, or outside a repository.
fn output_of(git: &mut Command) -> Option<SecretBytes> {
    let output = git.stdin(Stdio::null()).stderr(Stdio::null()).output().ok()?;
    output.status.success().then(|| Secret::new(output.stdout))
}
