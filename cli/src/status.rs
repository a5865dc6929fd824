//! Exit codes.

use aks_pki::check::{Finding, Severity};

/// How a run ended. The numbers are the exit codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Fine = 0,
    Wrong = 1,
    NotChecked = 2,
}

impl Status {
    /// What was found wrong outranks what could not be checked.
    pub(crate) fn of<'a>(findings: impl IntoIterator<Item = &'a Finding>, strict: bool) -> Self {
        let weigh = |finding: &Finding| {
            if strict && finding.severity == Severity::Warning { Severity::Error } else { finding.severity }
        };
        match findings.into_iter().map(weigh).max() {
            Some(Severity::Error) => Self::Wrong,
            Some(Severity::Unchecked) => Self::NotChecked,
            _ => Self::Fine,
        }
    }

    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Fine => "pass",
            Self::Wrong => "fail",
            Self::NotChecked => "unchecked",
        }
    }
}
