//! `*` and `?` in paths. Windows' shells leave them to the program.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use aks_pki::{Error, Result};
use clap::ArgMatches;
use glob::{MatchOptions, Pattern};

/// Replaces each path that has a wildcard with the files that it matches, as a Unix shell would have.
///
/// Other arguments stay, since PowerShell drops the quotes that would protect a name such as `*.example.com`.
pub(crate) fn expand(words: Vec<OsString>, command: impl FnOnce() -> clap::Command) -> Result<Vec<OsString>> {
    if !cfg!(windows) || !words.iter().any(|word| pattern(Path::new(word)).is_some()) {
        return Ok(words);
    }
    let Ok(parsed) = command().try_get_matches_from(&words) else { return Ok(words) };
    let paths = paths_in(&parsed);
    let mut expanded = Vec::new();
    for word in words {
        match pattern(Path::new(&word)).filter(|_| paths.contains(Path::new(&word))) {
            Some(pattern) => expanded.extend(matches(pattern)?),
            None => expanded.push(word),
        }
    }
    Ok(expanded)
}

/// A URL has its own use for `?`, and so has the prefix of a long path.
fn pattern(path: &Path) -> Option<&str> {
    let has_wildcard = |text: &&str| text.trim_start_matches(r"\\?\").contains(['*', '?']);
    path.to_str().filter(has_wildcard).filter(|text| !text.contains("://"))
}

fn paths_in(parsed: &ArgMatches) -> HashSet<&Path> {
    let own = parsed.ids().filter_map(|id| parsed.try_get_many::<PathBuf>(id.as_str()).ok()?).flatten();
    own.map(PathBuf::as_path).chain(parsed.subcommand().into_iter().flat_map(|(_, inner)| paths_in(inner))).collect()
}

fn matches(pattern: &str) -> Result<Vec<OsString>> {
    let refusal = |reason: String| Error::new(reason).hint("check the path and its permissions").within(pattern);
    // Brackets are ordinary characters in Windows' paths.
    let escaped = Pattern::escape(pattern).replace("[*]", "*").replace("[?]", "?");
    let options =
        MatchOptions { case_sensitive: false, require_literal_separator: true, require_literal_leading_dot: true };
    let mut found = Vec::new();
    for path in glob::glob_with(&escaped, options).map_err(|error| refusal(error.msg.to_owned()))? {
        let path = path.map_err(|error| refusal(error.to_string()))?;
        // A file's name must not become a flag.
        found.push(if path.to_string_lossy().starts_with('-') { Path::new(".").join(path) } else { path }.into());
    }
    if found.is_empty() { Err(refusal("no file matches it".to_owned())) } else { Ok(found) }
}
