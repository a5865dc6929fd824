//! What the fuzz targets share.

use aks_pki::check::{Checker, Criteria, Report};

pub fn now() -> jiff::Timestamp {
    aks_pki::parse_moment("2030-01-01").expect("the date is valid")
}

pub fn checker(criteria: Criteria) -> Checker {
    Checker::new(now(), criteria)
}

/// Words every finding, since that reads the input too.
pub fn word(report: &Report) {
    for finding in &report.findings {
        std::hint::black_box((finding.problem.message(), finding.problem.expected(), finding.problem.found()));
    }
}
