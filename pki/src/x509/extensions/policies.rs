//! The four extensions about certificate policies.

use std::collections::BTreeSet;

use crate::x509::der::{Der, INTEGER, OID, SEQUENCE, primitive};

pub(in crate::x509) const ANY_POLICY: &[u8] = &[0x55, 0x1d, 32, 0];

/// Policies are object identifiers, kept as encoded. Each number says after how many more certificates its rule applies.
#[derive(Debug, Default)]
pub(in crate::x509) struct Policies {
    pub(in crate::x509) listed: BTreeSet<Vec<u8>>,
    /// A policy of the issuer, and what it is called below this CA.
    pub(in crate::x509) mappings: Vec<(Vec<u8>, Vec<u8>)>,
    pub(in crate::x509) require_explicit: Option<usize>,
    pub(in crate::x509) inhibit_mapping: Option<usize>,
    pub(in crate::x509) inhibit_any: Option<usize>,
}

impl Policies {
    pub(super) fn take_list(&mut self, mut value: Der<'_>) -> Option<()> {
        let policies = value.field(SEQUENCE)?.each(|list| list.field(SEQUENCE)?.big_oid())?;
        self.listed = policies.iter().map(|policy| policy.to_vec()).collect();
        (self.listed.len() == policies.len()).then_some(())
    }

    pub(super) fn take_mappings(&mut self, mut value: Der<'_>) -> Option<()> {
        self.mappings = value.field(SEQUENCE)?.each(|list| {
            let mut pair = list.field(SEQUENCE)?;
            Some((pair.field(OID)?.0.to_vec(), pair.field(OID)?.0.to_vec()))
        })?;
        Some(())
    }

    pub(super) fn take_constraints(&mut self, mut value: Der<'_>) -> Option<()> {
        let mut fields = value.field(SEQUENCE)?;
        for (tag, rule) in [(primitive(0), &mut self.require_explicit), (primitive(1), &mut self.inhibit_mapping)] {
            if fields.is_next(tag) {
                *rule = count(fields.integer(tag)?);
            }
        }
        Some(())
    }

    pub(super) fn take_inhibit_any(&mut self, mut value: Der<'_>) -> Option<()> {
        self.inhibit_any = count(value.integer(INTEGER)?);
        Some(())
    }
}

/// Go ignores a negative count.
fn count(number: i64) -> Option<usize> {
    usize::try_from(number).ok()
}
