//! Paths as they are typed on Windows and macOS.
//!
//! Windows' shells leave `*`, `?` and `~` to the program. Both systems ignore case, whereas git and the names in a
//! cluster's folder do not. Other arguments stay as they are, since PowerShell drops the quotes that would protect a name
//! such as `*.example.com`.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use aks_pki::{Error, Result};
use clap::ArgMatches;
use glob::{MatchOptions, Pattern};

/// Replaces each argument that `command` takes as a path with the files that it stands for.
pub(crate) fn resolve(words: Vec<OsString>, command: impl FnOnce() -> clap::Command) -> Result<Vec<OsString>> {
    if !cfg!(any(windows, target_os = "macos")) {
        return Ok(words);
    }
    let Ok(parsed) = command().try_get_matches_from(&words) else { return Ok(words) };
    let paths = paths_in(&parsed);
    let mut resolved = Vec::new();
    for word in words {
        match word
            .to_str()
            .map(split_flag)
            .filter(|(_, value)| paths.contains(Path::new(value)) && !value.contains("://"))
        {
            Some((flag, path)) => {
                let files =
                    if cfg!(windows) { expand(path).map_err(|error| error.within(path))? } else { vec![path.into()] };
                resolved.extend(
                    files.into_iter().map(|file| OsString::from_iter([flag.into(), as_on_disk(file).into_os_string()])),
                );
            }
            None => resolved.push(word),
        }
    }
    Ok(resolved)
}

fn paths_in(parsed: &ArgMatches) -> HashSet<&Path> {
    let own = parsed.ids().filter_map(|id| parsed.try_get_many::<PathBuf>(id.as_str()).ok()?).flatten();
    own.map(PathBuf::as_path).chain(parsed.subcommand().into_iter().flat_map(|(_, inner)| paths_in(inner))).collect()
}

/// `--flag=` if the word begins so, and the rest.
fn split_flag(word: &str) -> (&str, &str) {
    word.split_at(word.find('=').filter(|_| word.starts_with('-')).map_or(0, |index| index + 1))
}

/// What a Unix shell would have made of it.
fn expand(typed: &str) -> Result<Vec<PathBuf>> {
    if typed.contains('"') {
        let error = Error::new("a path cannot hold a double quote");
        return Err(error.hint("remove the backslash before the closing quote, which Windows takes as an escape"));
    }
    let path = match (Path::new(typed).strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => typed.into(),
    };
    // The prefix of a long path has a `?` of its own.
    if !typed.trim_start_matches(r"\\?\").contains(['*', '?']) {
        return Ok(vec![path]);
    }
    let found = matches(&path.to_string_lossy())
        .map_err(|reason| Error::new(reason).hint("check the path and its permissions"))?;
    // A file's name must not become a flag.
    Ok(found
        .into_iter()
        .map(|path| if path.to_string_lossy().starts_with('-') { Path::new(".").join(path) } else { path })
        .collect())
}

fn matches(pattern: &str) -> Result<Vec<PathBuf>, String> {
    // Windows gives no meaning to brackets, nor to `**`.
    let mut characters: Vec<char> = Pattern::escape(pattern).replace("[*]", "*").replace("[?]", "?").chars().collect();
    characters.dedup_by(|one, other| *one == '*' && *other == '*');
    let options =
        MatchOptions { case_sensitive: false, require_literal_separator: true, require_literal_leading_dot: true };
    let found = glob::glob_with(&String::from_iter(characters), options).map_err(|error| error.msg)?;
    let found = found.collect::<Result<Vec<_>, _>>().map_err(|error| error.to_string())?;
    if found.is_empty() { Err("no file matches it".to_owned()) } else { Ok(found) }
}

/// With its last part in the case that it has on disk.
fn as_on_disk(path: PathBuf) -> PathBuf {
    let real = path.canonicalize().unwrap_or_default();
    let lower_case = |path: &Path| path.file_name().map(|name| name.to_string_lossy().to_lowercase());
    match real.file_name() {
        Some(name) if Some(name) != path.file_name() && lower_case(&real) == lower_case(&path) => {
            path.with_file_name(name)
        }
        _ => path,
    }
}
