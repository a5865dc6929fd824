//! The parts of a file that were not checked.

use super::{Finding, Problem, Severity};
use crate::formats::{Obstacle, Unreadable};

/// One finding for each part that cannot be read, and one that counts and names all that were passed over.
pub fn unread_parts(parts: impl IntoIterator<Item = Unreadable>, is_whole_file: bool) -> Vec<Finding> {
    let (mut findings, mut places) = (Vec::new(), Vec::new());
    for Unreadable { field, error, obstacle } in parts {
        match obstacle {
            Obstacle::Damage => findings.push(Finding::from(Problem::Unreadable { error }).in_field(field)),
            Obstacle::Reference => findings.push(Finding::from(Problem::ReferenceAsValue { error }).in_field(field)),
            Obstacle::PassedOver => places.push(format!("{field} ({error})")),
        }
    }
    // A file of which nothing was checked is no pass.
    let severity = if is_whole_file { Severity::Unchecked } else { Severity::Warning };
    findings.extend((!places.is_empty()).then(|| Finding::from(Problem::PassedOver { places }).severity(severity)));
    findings
}
