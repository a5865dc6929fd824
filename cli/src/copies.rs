//! The copies of nodes' folders among the targets of one `verify`, shared between its threads.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use aks_pki::definition::Definition;
use aks_pki::nodes::NodeCopy;

use crate::report::Checked;

#[derive(Default)]
pub(crate) struct Copies(Mutex<BTreeMap<String, NodeCopy>>);

impl Copies {
    pub(crate) fn add(&self, name: &str, copy: &Definition) {
        self.lock().insert(name.to_owned(), NodeCopy::new(copy.profile()));
    }

    pub(crate) fn compare(&self, name: &str, cluster: &Definition) {
        self.lock().values_mut().for_each(|copy| copy.compare(name, cluster));
    }

    /// Adds each copy's differences to its own report.
    pub(crate) fn report_in(&self, all: &mut [Checked]) {
        for checked in all {
            checked
                .report
                .findings
                .extend(self.lock().remove(&checked.name).into_iter().flat_map(NodeCopy::into_findings));
        }
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<String, NodeCopy>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
