//! How far a node has come in a change of CA.

use std::fmt;

use super::NodeState;
use crate::apimodel::{TABLE, ca};
use crate::definition::Table;
use crate::x509::Certificate;

/// A stage of a rotation. Nodes at neighbouring stages trust each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// It trusts the old CA, and has a leaf that the new one did not sign.
    NotStarted,
    /// It trusts the old CA. Its leaves are from the new one, and carry the cross-certificate.
    Reissued,
    /// It trusts the new CA, and still has the cross-certificate.
    Switched,
    /// It has the new CA alone.
    Finished,
}

impl Stage {
    /// The stage that a node's files have reached, or `None` if it trusts neither CA. `new` is the new CA as the old one
    /// signed it, which follows each leaf of stages 1 and 2. Given the new CA's own certificate, this can tell only the
    /// stages from 1 on.
    pub fn of(node: &NodeState, new: &Certificate) -> Option<Self> {
        let trusted = node.chain(ca()).first()?;
        let leaves = TABLE.stored_entries(Table::MOST_MASTERS).filter(|entry| !entry.is_ca());
        let chains: Vec<&[Certificate]> =
            leaves.map(|leaf| node.chain(leaf)).filter(|chain| !chain.is_empty()).collect();
        let is_new = |certificate: &Certificate| certificate.public_key() == new.public_key();
        if is_new(trusted) {
            let is_cross_signed = |other: &Certificate| is_new(other) && other.issuer() != trusted.issuer();
            let has_cross_certificate = chains.iter().any(|chain| chain[1..].iter().any(is_cross_signed));
            return Some(if has_cross_certificate { Self::Switched } else { Self::Finished });
        }
        let is_reissued =
            |chain: &&[Certificate]| matches!(chain, [_, signer, ..] if is_new(signer) && signer.is_issued_by(trusted));
        if !chains.is_empty() && chains.iter().all(is_reissued) {
            Some(Self::Reissued)
        } else {
            new.is_issued_by(trusted).then_some(Self::NotStarted)
        }
    }

    /// The name of its folder, if it has one.
    pub fn folder(self) -> Option<&'static str> {
        [None, Some("1-reissue"), Some("2-switch"), Some("3-finish")][self as usize]
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.folder().unwrap_or("not started"))
    }
}
