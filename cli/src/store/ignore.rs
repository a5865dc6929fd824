//! Keeping secrets out of git.
//!
//! Git follows the last line that matches in the nearest `.gitignore`. So a secret is named in its own folder, in a
//! block of lines that is moved to the end whenever a line that starts with `!` follows it.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use aks_pki::apimodel::folder;
use aks_pki::formats;
use aks_pki::{Result, text};

use super::owner::Owner;
use super::{files, system};

pub(super) const FILE: &str = ".gitignore";

const BEGIN: &[u8] = b"# pki keeps these secrets out of git";
const END: &[u8] = b"# end of pki's lines";

/// In every output folder with a secret: backups and unfinished writes.
const WORK: [&str; 2] = ["/.backup/", "/.pki-*"];
/// In a cluster's folder, where aks-engine writes secrets too.
const CLUSTER: [&str; 6] =
    ["/apimodel.json", "/azuredeploy.parameters.json", "*.key", "*.prv", "/kubeconfig/", "*_rsa"];

/// Hides a new folder of our own, whatever it will hold.
pub(super) fn everything_in(directory: &Path, owner: Owner) -> io::Result<()> {
    system::create(&directory.join(FILE), owner)?.write_all(b"*\n")
}

/// The patterns that hide the secrets among `files`, by the subfolder that needs them. The output folder itself is `""`.
pub(super) fn patterns(files: &[formats::File], is_cluster: bool) -> BTreeMap<&str, Vec<String>> {
    let mut clusters: Vec<&str> = Vec::from_iter(is_cluster.then_some(""));
    let paths = files.iter().map(|file| split(&file.name));
    clusters.extend(paths.filter(|(_, name)| *name == folder::APIMODEL).map(|(directory, _)| directory));

    let mut patterns = BTreeMap::new();
    if files.iter().any(|file| file.is_secret()) {
        patterns.insert("", WORK.map(String::from).to_vec());
    }
    for cluster in &clusters {
        patterns.insert(*cluster, CLUSTER.into_iter().chain(WORK).map(String::from).collect());
    }
    for (directory, name) in files.iter().filter(|file| file.is_secret()).map(|file| split(&file.name)) {
        let (above, subfolder) = split(directory);
        let is_listed = name == folder::APIMODEL || name.ends_with(".key") || name.ends_with(".prv");
        let is_covered =
            clusters.contains(&directory) && is_listed || clusters.contains(&above) && subfolder == folder::KUBECONFIGS;
        if !is_covered {
            patterns.entry(directory).or_default().push(exactly(name));
        }
    }
    patterns
}

fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// The pattern for one file and no other.
fn exactly(name: &str) -> String {
    let mut pattern = String::from("/");
    for character in name.chars() {
        if matches!(character, '\\' | '*' | '?' | '[' | ']' | ' ') {
            pattern.push('\\');
        }
        pattern.push(character);
    }
    pattern
}

/// What the `.gitignore` at `path` must become so that `patterns` hold, unless they hold already.
pub(super) fn updated(path: &Path, patterns: &[String]) -> Result<Option<Vec<u8>>> {
    let old = match super::occupant(path, &[])? {
        super::Occupant::Different => files::read_unprotected(path).map_err(|error| error.within(files::name(path)))?,
        // `git clean` spares what is ignored, and would otherwise remove this file and leave the keys.
        _ if !patterns.is_empty() => return Ok(with_block(&[], &[&[exactly(FILE)], patterns].concat(), true)),
        _ => return Ok(None),
    };
    // Git cannot read UTF-16, which PowerShell writes. Any other encoding is just bytes to it.
    if old.expose().starts_with(b"\xff\xfe") || old.expose().starts_with(b"\xfe\xff") {
        let decoded = text::decode(old.expose()).map_err(|error| error.within(files::name(path)))?;
        return Ok(with_block(decoded.expose().as_bytes(), patterns, true));
    }
    Ok(with_block(old.expose(), patterns, false))
}

fn with_block(old: &[u8], patterns: &[String], must_rewrite: bool) -> Option<Vec<u8>> {
    let mut users_lines = Vec::new();
    let mut block = Vec::new();
    // The lines that no later one can take back.
    let mut in_force = Vec::new();
    let mut is_in_block = false;
    for whole in old.split_inclusive(|byte| *byte == b'\n') {
        let line = whole.strip_suffix(b"\n").unwrap_or(whole);
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        let line = line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(line);
        let is_negation = line.starts_with(b"!");
        if is_negation {
            in_force.clear();
        } else {
            in_force.push(line);
        }
        match line {
            BEGIN => is_in_block = true,
            END => is_in_block = false,
            _ if is_in_block && !is_negation => block.push(line),
            _ => users_lines.extend_from_slice(whole),
        }
    }
    for pattern in patterns.iter().map(String::as_bytes) {
        if !block.contains(&pattern) {
            block.push(pattern);
        }
    }
    let holds = in_force.contains(&b"*".as_slice()) || block.iter().all(|pattern| in_force.contains(pattern));
    if block.is_empty() || holds && !must_rewrite {
        return None;
    }
    let mut new = users_lines;
    if new.last().is_some_and(|last| *last != b'\n') {
        new.push(b'\n');
    }
    for line in [BEGIN].into_iter().chain(block).chain([END]) {
        new.extend_from_slice(line);
        new.push(b'\n');
    }
    Some(new)
}
