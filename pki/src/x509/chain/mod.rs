//! Whether a certificate chains to a root, as Go's crypto/x509 would decide it.
//!
//! `search` walks the possible paths within one budget, and `rules` names every fault of each. The verdict depends on
//! the set of certificates alone: `pool` gives them a fixed order, and only signatures are remembered between leaves.

mod dead_end;
mod ends;
mod fault;
mod policy;
mod pool;
mod rules;
mod search;
mod signatures;
#[cfg(test)]
mod tests;

use jiff::Timestamp;

pub(crate) use ends::links_up;
pub use ends::{as_tree, chain_ends};
pub use fault::Fault;
pub(crate) use fault::Verdict;
pub(crate) use pool::Pool;
use signatures::Signatures;

use super::{Certificate, Purpose, RevocationList};

/// A set of roots. It may be shared between threads.
#[derive(Debug)]
pub struct Trust {
    roots: Pool,
    signatures: Signatures,
}

/// What a certificate is checked for.
#[derive(Clone, Copy)]
pub(crate) struct VerifyOptions<'a> {
    pub(crate) at: Timestamp,
    /// Each must be allowed by the whole path.
    pub(crate) purposes: &'a [Purpose],
    pub(crate) revocation_lists: &'a [RevocationList],
}

impl Trust {
    /// Trusts exactly these certificates.
    pub fn new(roots: &[Certificate]) -> Self {
        Self { roots: Pool::new(roots), signatures: Signatures::default() }
    }

    pub(crate) fn roots(&self) -> impl Iterator<Item = &Certificate> {
        self.roots.all()
    }

    /// Judges `leaf`, with `untrusted` as the possible intermediates.
    pub(crate) fn verify(&self, leaf: &Certificate, untrusted: &[&Pool], options: VerifyOptions<'_>) -> Verdict {
        match self.roots.get(leaf) {
            Some(root) => rules::judge(&[root], true, options),
            None => search::best_path(self, leaf, untrusted, options),
        }
    }
}

/// The faults of a path from a leaf to a trusted CA whose signatures are taken as good, each with its depth.
pub(crate) fn faults_of_path(path: &[&Certificate], options: VerifyOptions<'_>) -> Vec<(usize, Fault)> {
    rules::judge(path, true, options).faults
}
