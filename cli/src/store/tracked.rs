//! Files that git tracks, for which a `.gitignore` does nothing.

use std::path::Path;
use std::process::{Command, Stdio};

use aks_pki::formats::redact::holds_private_key;
use aks_pki::{Error, Result};

use super::files;
use crate::terminal::shell_word;

/// Refuses to put the first private key into a tracked file. One that has a key already is tracked on purpose.
pub(super) fn refuse_first_key(path: &Path, content: &str) -> Result<()> {
    let had_key =
        || files::read_unprotected(path).is_ok_and(|old| holds_private_key(&String::from_utf8_lossy(old.expose())));
    if path.exists() && !had_key() && holds_private_key(content) && is_tracked(path) {
        let remedy =
            format!("write to another folder, or stop tracking it with `git rm --cached {}`", shell_word(path));
        return Err(Error::new("git tracks it, so the next commit would hold a private key")
            .hint(remedy)
            .within(files::name(path)));
    }
    Ok(())
}

/// Without git, or outside a repository, nothing is.
fn is_tracked(path: &Path) -> bool {
    let mut git = Command::new("git");
    // A repository's own configuration can name a program to run as its file monitor.
    git.args(["-c", "core.fsmonitor=false", "--literal-pathspecs", "ls-files", "--error-unmatch", "--"]);
    git.args(path.file_name()).current_dir(files::parent(path));
    git.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status().is_ok_and(|status| status.success())
}
