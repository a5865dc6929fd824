//! Registering secrets with a CI runner's log masker.
//!
//! A mask command holds the secret itself, and any program that runs us can capture it. So none is sent unless the
//! user asks, whatever the environment says.

use std::collections::HashSet;
use std::hash::BuildHasher;
use std::io::Write;
use std::sync::{Mutex, OnceLock, PoisonError};

use aks_pki::formats::redact::redact;
use aks_pki::{Error, Result, Secret, text};
use serde_json::Value;

static MASKER: OnceLock<Masker> = OnceLock::new();

struct Masker {
    command: &'static str,
    /// How the runner wants `%` written.
    percent: &'static str,
    /// Hashes of the lines that it knows, as one key is in many files.
    sent: Mutex<HashSet<u64>>,
}

pub(crate) fn is_in_runner() -> bool {
    Masker::of_runner().is_some()
}

/// Turns masking on for the rest of the run, or says why the commands would not reach a runner.
pub(crate) fn start(is_stderr_a_pipe_of_its_own: bool) -> Result<()> {
    let masker = Masker::of_runner().ok_or_else(|| {
        Error::new("this is neither GitHub Actions nor Azure Pipelines, so nothing would mask the secrets")
            .hint("leave out --mask")
    })?;
    if !is_stderr_a_pipe_of_its_own {
        return Err(Error::new("secrets cannot reach the log masker, because standard error is redirected")
            .hint("remove the redirection, such as 2>&1"));
    }
    MASKER.get_or_init(|| masker);
    Ok(())
}

/// If masking is on, registers each line of `value`, and of any key that it encodes.
pub(crate) fn register(value: &Secret) -> Result<()> {
    let Some(masker) = MASKER.get() else { return Ok(()) };
    masker.send(value.expose())?;
    decoded_key(value.expose()).map_or(Ok(()), |key| masker.send(key.expose()))
}

/// If masking is on, registers the secrets in an output: its keys, and whatever `pki redact` would hide.
pub(crate) fn register_within(content: &[u8]) -> Result<()> {
    let (Some(masker), Ok(content)) = (MASKER.get(), str::from_utf8(content)) else { return Ok(()) };
    if let Ok(document) = serde_json::from_str::<Value>(content) {
        // If redaction fails, every string counts as a secret.
        let redacted = redact(content.as_bytes(), false).ok().and_then(|copy| serde_json::from_str(&copy.text).ok());
        let public: HashSet<&str> = redacted.iter().flat_map(strings).collect();
        for secret in strings(&document).into_iter().filter(|string| !public.contains(string)) {
            register(&secret.into())?;
            let quoted = Secret::new(Value::from(secret).to_string());
            masker.send(&quoted.expose()[1..quoted.expose().len() - 1])?;
        }
        return Ok(());
    }
    for block in content.split("-----BEGIN ").filter_map(|rest| Some(rest.split_once("-----END ")?.0)) {
        block.split_once("PRIVATE KEY-----").map_or(Ok(()), |(_, body)| masker.send(body))?;
    }
    let words = content.split(|c: char| !c.is_ascii_alphanumeric() && !"+/=".contains(c));
    words.filter(|word| decoded_key(word).is_some()).try_for_each(|word| register(&word.into()))
}

fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(string) => vec![string],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(fields) => fields.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

/// The PEM of a private key, if `text` is its base64.
fn decoded_key(text: &str) -> Option<Secret> {
    let decoded = text::decode(text::from_base64(text)?.expose()).ok()?;
    decoded.expose().contains("PRIVATE KEY-").then_some(decoded)
}

impl Masker {
    fn of_runner() -> Option<Self> {
        let is_on = |name| std::env::var(name).is_ok_and(|value| value.eq_ignore_ascii_case("true"));
        let (command, percent) = match (is_on("GITHUB_ACTIONS"), is_on("TF_BUILD")) {
            (true, _) => ("::add-mask::", "%25"),
            (_, true) => ("##vso[task.setsecret]", "%AZP25"),
            _ => return None,
        };
        Some(Self { command, percent, sent: Mutex::default() })
    }

    /// One command for each line, since a raw line break would end the command and print the rest.
    fn send(&self, secret: &str) -> Result<()> {
        // PEM's markers and a lone brace are no secret.
        let is_one_line = !secret.trim().contains(['\r', '\n']);
        let is_telling =
            |line: &&str| !line.is_empty() && (is_one_line || line.len() > 3 && !line.starts_with("-----"));
        let mut sent = self.sent.lock().unwrap_or_else(PoisonError::into_inner);
        for line in secret.split(['\r', '\n']).map(str::trim).filter(is_telling) {
            let hash = sent.hasher().hash_one(line);
            if !sent.contains(&hash) {
                let command = Secret::new([self.command, &line.replace('%', self.percent), "\n"].concat());
                let written = std::io::stderr().write_all(command.expose().as_bytes());
                written.map_err(|error| Error::new(format!("cannot reach the log masker: {error}")))?;
                sent.insert(hash);
            }
        }
        Ok(())
    }
}
