//! A finding, and the outcome of checking one target.

use std::collections::HashSet;

use jiff::Timestamp;

use super::Code;
use crate::Error;
use crate::profile::Place;
use crate::x509::{Certificate, KeyKind};

/// How much a finding weighs. Later variants outrank earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// It works today.
    Warning,
    /// It could not be checked, and so is not known to work.
    Unchecked,
    /// It was checked and is wrong.
    Error,
}

impl Severity {
    /// The word that reports use.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Warning => "warning",
            Self::Unchecked => "unchecked",
            Self::Error => "error",
        }
    }
}

/// One thing that is wrong, or that could not be checked. It never holds a secret.
#[derive(Clone, Debug)]
pub struct Finding {
    /// The stable code.
    pub code: Code,
    /// How much it weighs.
    pub severity: Severity,
    /// The file inside a cluster's folder, when it is not the apimodel, or an endpoint.
    pub file: Option<String>,
    /// The field, such as `etcdPeerPrivateKeys[2]`.
    pub field: Option<String>,
    /// What is wrong, in a sentence.
    pub message: String,
    /// What should be there.
    pub expected: String,
    /// What is there.
    pub found: String,
    /// What to do.
    pub next: String,
    pub(crate) place: Option<Place>,
}

impl Finding {
    /// A finding with its code's usual severity, expectation and next step.
    pub fn new(code: Code, message: impl Into<String>, found: impl Into<String>) -> Self {
        let (severity, expected, next) = code.defaults();
        let (message, found, expected, next) = (message.into(), found.into(), expected.to_owned(), next.to_owned());
        Self { code, severity, file: None, field: None, message, expected, found, next, place: None }
    }

    /// A finding whose evidence and next step come from an error.
    pub fn from_error(code: Code, message: impl Into<String>, error: &Error) -> Self {
        let finding = Self::new(code, message, &error.message);
        Self { next: error.hint.clone().unwrap_or(finding.next), ..finding }
    }

    /// The finding for a file or entry that cannot be read.
    pub fn unreadable(error: &Error) -> Self {
        Self::from_error(Code::Unreadable, "it cannot be read", error)
    }

    /// Names the file inside a folder that it is about.
    #[must_use]
    pub fn in_file(self, file: impl Into<String>) -> Self {
        Self { file: Some(file.into()), ..self }
    }

    pub(crate) fn expected(self, expected: impl Into<String>) -> Self {
        Self { expected: expected.into(), ..self }
    }

    pub(crate) fn next(self, next: impl Into<String>) -> Self {
        Self { next: next.into(), ..self }
    }

    pub(crate) fn severity(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    pub(crate) fn in_field(self, field: impl Into<String>) -> Self {
        Self { field: Some(field.into()), ..self }
    }

    pub(crate) fn at(self, place: Place) -> Self {
        Self { place: Some(place), ..self.in_field(place.field()) }
    }

    pub(crate) fn blocks(&self) -> bool {
        self.severity > Severity::Warning
    }
}

/// Removes repeats, which arise when several leaves share an issuer.
pub(crate) fn without_repeats(mut findings: Vec<Finding>) -> Vec<Finding> {
    let mut seen = HashSet::new();
    findings.retain(|finding| {
        seen.insert((
            finding.code,
            finding.file.clone(),
            finding.field.clone(),
            finding.message.clone(),
            finding.found.clone(),
        ))
    });
    findings
}

/// The little that a report keeps of a certificate.
#[derive(Clone, Debug)]
pub struct Summary {
    /// Where in its file it is.
    pub field: Option<String>,
    /// Whom it names.
    pub subject: String,
    /// Its key's kind.
    pub key: KeyKind,
    /// When it expires.
    pub not_after: Timestamp,
    /// Its SHA-256 fingerprint.
    pub fingerprint: String,
}

impl Summary {
    /// Summarizes a certificate.
    pub fn new(field: Option<String>, certificate: &Certificate) -> Self {
        Self {
            field,
            subject: certificate.subject().to_string(),
            key: certificate.public_key().kind(),
            not_after: certificate.not_after(),
            fingerprint: certificate.fingerprint(),
        }
    }
}

/// What checking one target gave.
#[derive(Debug, Default)]
pub struct Outcome {
    /// Every finding.
    pub findings: Vec<Finding>,
    /// The certificates that were checked.
    pub certificates: Vec<Summary>,
}

impl From<Finding> for Outcome {
    fn from(finding: Finding) -> Self {
        Self { findings: vec![finding], certificates: Vec::new() }
    }
}

impl FromIterator<Self> for Outcome {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        parts.into_iter().fold(Self::default(), |mut all, part| {
            all.findings.extend(part.findings);
            all.certificates.extend(part.certificates);
            all
        })
    }
}

/// Why a command did nothing.
#[derive(Debug)]
pub enum Stop {
    /// Its input or its result failed a check.
    Findings(Vec<Finding>),
    /// It could not run.
    Error(Error),
}

impl Stop {
    /// Stops on any finding worse than a warning. Otherwise hands the warnings back.
    pub fn unless_sound(findings: Vec<Finding>) -> Result<Vec<Finding>, Self> {
        if findings.iter().any(Finding::blocks) { Err(Self::Findings(findings)) } else { Ok(findings) }
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl std::fmt::Display for Stop {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Findings(findings) => {
                f.write_str(&crate::text::list(findings.iter().map(|finding| &finding.message)))
            }
            Self::Error(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for Stop {}
