//! Registering secrets with a CI runner's log masker.

use std::io::Write;

use aks_pki::{Error, Result, Secret, text};

use crate::input::variable;

/// As [`register`], for secrets that we print nowhere. A failure is said once, and stops nothing.
pub(crate) fn offer(value: &Secret) {
    static SAID: std::sync::Once = std::sync::Once::new();
    if let Err(error) = register(value) {
        SAID.call_once(|| crate::terminal::note(format!("Note: {error}.")));
    }
}

/// Asks the runner, if there is one, to mask `value`, each of its lines, and the lines of any key that it encodes.
///
/// The command holds the secret, so it goes only to a standard error that can be the runner's own pipe.
pub(crate) fn register(value: &Secret) -> Result<()> {
    let is_on = |name| variable(name).is_some_and(|value| value.eq_ignore_ascii_case("true"));
    let (command, percent) = match (is_on("GITHUB_ACTIONS"), is_on("TF_BUILD")) {
        (true, _) => ("::add-mask::", "%25"),
        (_, true) => ("##vso[task.setsecret]", "%AZP25"),
        _ => return Ok(()),
    };
    if !is_stderr_a_pipe_of_its_own() {
        return Err(Error::new(
            "secrets cannot be registered with the log masker, because standard error is redirected",
        )
        .hint("remove the redirection, such as 2>&1"));
    }
    let decoded = text::from_base64(value.expose()).and_then(|bytes| text::decode(bytes.expose()).ok());
    let key = decoded.filter(|text| text.expose().contains("PRIVATE KEY-"));
    let mut commands = String::new();
    for text in [value].into_iter().chain(&key) {
        // A raw line break would end the command and print the rest. PEM's markers and a lone brace are no secret.
        let is_one_line = !text.expose().trim().contains(['\r', '\n']);
        let is_telling =
            |line: &&str| !line.is_empty() && (is_one_line || line.len() > 3 && !line.starts_with("-----"));
        for line in text.expose().split(['\r', '\n']).map(str::trim).filter(is_telling) {
            commands.extend([command, &line.replace('%', percent), "\n"]);
        }
    }
    std::io::stderr()
        .write_all(Secret::new(commands).expose().as_bytes())
        .map_err(|error| Error::new(format!("cannot reach the log masker: {error}")))
}

#[cfg(unix)]
fn is_stderr_a_pipe_of_its_own() -> bool {
    use rustix::fs::{FileType, fstat};
    let Ok(stderr) = fstat(std::io::stderr()) else { return false };
    let is_merged =
        fstat(std::io::stdout()).is_ok_and(|stdout| (stdout.st_dev, stdout.st_ino) == (stderr.st_dev, stderr.st_ino));
    matches!(FileType::from_raw_mode(stderr.st_mode), FileType::Fifo | FileType::Socket) && !is_merged
}

#[cfg(not(unix))]
fn is_stderr_a_pipe_of_its_own() -> bool {
    !std::io::IsTerminal::is_terminal(&std::io::stderr())
}
