//! A finding, the report on one target, and the refusal to go on.

use std::collections::HashSet;

use jiff::Timestamp;

use super::{Code, Problem};
use crate::definition::EntryPart;
use crate::x509::{Certificate, KeyKind};
use crate::{Error, Remedy, text};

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
    /// What was found.
    pub problem: Problem,
    /// How much it weighs.
    pub severity: Severity,
    /// What to do.
    pub remedy: Remedy,
    /// The certificate or key of a cluster that it is about.
    pub part: Option<EntryPart>,
    /// The file inside a cluster's folder, when it is not the apimodel.
    pub file: Option<String>,
    /// The field, such as `etcdPeerPrivateKeys[2]`.
    pub field: Option<String>,
}

/// A finding with its code's usual severity and remedy.
impl From<Problem> for Finding {
    fn from(problem: Problem) -> Self {
        let code = problem.code();
        let remedy = problem.error().and_then(|error| error.remedy.clone()).unwrap_or_else(|| code.remedy());
        Self { problem, severity: code.severity(), remedy, part: None, file: None, field: None }
    }
}

impl Finding {
    /// The stable code.
    pub fn code(&self) -> Code {
        self.problem.code()
    }

    /// Names the file inside a folder that it is about.
    #[must_use]
    pub fn in_file(self, file: impl Into<String>) -> Self {
        Self { file: Some(file.into()), ..self }
    }

    pub(crate) fn in_field(self, field: impl Into<String>) -> Self {
        Self { field: Some(field.into()), ..self }
    }

    pub(crate) fn at(self, part: EntryPart) -> Self {
        let field = part.field();
        Self { part: Some(part), file: field.is_none().then(|| part.file_name()), field, ..self }
    }

    pub(crate) fn remedy(self, remedy: impl Into<Remedy>) -> Self {
        Self { remedy: remedy.into(), ..self }
    }

    pub(crate) fn severity(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    pub(crate) fn into_warning(self) -> Self {
        self.severity(Severity::Warning)
    }

    /// Whether it is worse than a warning.
    pub(crate) fn is_fault(&self) -> bool {
        self.severity > Severity::Warning
    }
}

/// Removes repeats, which arise when several leaves share an issuer.
pub(crate) fn without_repeats(mut findings: Vec<Finding>) -> Vec<Finding> {
    let mut seen = HashSet::new();
    findings.retain(|Finding { problem, file, field, .. }| {
        seen.insert((problem.code(), file.clone(), field.clone(), problem.message(), problem.found()))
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
            subject: certificate.subject_text().to_owned(),
            key: certificate.public_key().kind(),
            not_after: certificate.not_after(),
            fingerprint: certificate.fingerprint(),
        }
    }
}

/// What checking one target gave.
#[derive(Debug, Default)]
pub struct Report {
    /// Every finding.
    pub findings: Vec<Finding>,
    /// The certificates that were checked.
    pub certificates: Vec<Summary>,
}

impl<T: Into<Finding>> From<T> for Report {
    fn from(finding: T) -> Self {
        Self { findings: vec![finding.into()], certificates: Vec::new() }
    }
}

impl FromIterator<Self> for Report {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        parts.into_iter().fold(Self::default(), |mut all, part| {
            all.findings.extend(part.findings);
            all.certificates.extend(part.certificates);
            all
        })
    }
}

/// Why a piece of work was not done.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    /// Its input or its result failed a check.
    #[error("{}", text::list(.0.iter().map(|finding| finding.problem.message())))]
    Findings(Vec<Finding>),
    /// It could not run.
    #[error(transparent)]
    Error(#[from] Error),
}

/// Refuses to go on after any finding worse than a warning. Otherwise hands the warnings back.
pub fn refuse_faults(findings: impl IntoIterator<Item = Finding>) -> Result<Vec<Finding>, Refusal> {
    let findings = Vec::from_iter(findings);
    if findings.iter().any(Finding::is_fault) { Err(Refusal::Findings(findings)) } else { Ok(findings) }
}
