//! Certificate policies, by RFC 5280, section 6.1, for a caller to whom any policy will do.
//!
//! Such a caller asks only whether the tree of policies is empty. So its lowest level is all that is kept, and mappings
//! cannot make it grow beyond the size of the certificates.

use std::collections::{BTreeMap, BTreeSet};

use crate::x509::Certificate;
use crate::x509::extensions::{ANY_POLICY, Policies};

/// Each policy that holds so far, with what the next certificate may call it.
type Level<'a> = BTreeMap<&'a [u8], Vec<&'a [u8]>>;

/// Whether the policies of a path allow it. `issued` starts at the leaf and leaves out the root.
pub(super) fn holds(issued: &[&Certificate]) -> bool {
    let Some((leaf, cas)) = issued.split_first() else { return true };
    let can_fail = |policies: &Policies| policies.require_explicit.is_some() || !policies.mappings.is_empty();
    if !issued.iter().any(|certificate| can_fail(&certificate.extensions().policies)) {
        return true;
    }
    // How many more certificates may come before each rule applies.
    let (mut until_explicit, mut until_no_mapping, mut until_no_any) = (usize::MAX, usize::MAX, usize::MAX);
    // `None` from the first certificate that lists no policy.
    let mut level = Some(Level::from([(ANY_POLICY, vec![ANY_POLICY])]));
    for ca in cas.iter().rev() {
        let policies = &ca.extensions().policies;
        level = level.and_then(|above| descend(&above, policies, until_no_any > 0 || ca.is_self_issued()));
        if let Some(level) = &mut level {
            if until_no_mapping == 0 {
                policies.mappings.iter().for_each(|(from, _)| drop(level.remove(from.as_slice())));
            } else if policies.mappings.iter().any(|(from, to)| from == ANY_POLICY || to == ANY_POLICY) {
                return false;
            } else {
                rename(level, policies);
            }
        }
        let count_down = |left: usize, own_limit: Option<usize>| {
            left.saturating_sub(usize::from(!ca.is_self_issued())).min(own_limit.unwrap_or(usize::MAX))
        };
        until_explicit = count_down(until_explicit, policies.require_explicit);
        until_no_mapping = count_down(until_no_mapping, policies.inhibit_mapping);
        until_no_any = count_down(until_no_any, policies.inhibit_any);
    }
    let policies = &leaf.extensions().policies;
    let needs_policy = until_explicit <= 1 || policies.require_explicit == Some(0);
    !needs_policy
        || level.and_then(|above| descend(&above, policies, until_no_any > 0)).is_some_and(|it| !it.is_empty())
}

/// The level of a certificate, from the one above it (section 6.1.3, steps d and e).
fn descend<'a>(above: &Level<'a>, policies: &'a Policies, allows_any: bool) -> Option<Level<'a>> {
    if policies.listed.is_empty() {
        return None;
    }
    let expected: BTreeSet<&[u8]> = above.values().flatten().copied().collect();
    let named = policies.listed.iter().map(Vec::as_slice).filter(|policy| *policy != ANY_POLICY);
    let mut valid: Vec<&[u8]> =
        named.filter(|policy| expected.contains(policy) || expected.contains(ANY_POLICY)).collect();
    if allows_any && policies.listed.contains(ANY_POLICY) {
        valid.extend(expected);
    }
    Some(valid.into_iter().map(|policy| (policy, vec![policy])).collect())
}

/// Applies a CA's mappings (section 6.1.4, step b).
fn rename<'a>(level: &mut Level<'a>, policies: &'a Policies) {
    let mut renamed = Level::new();
    for (from, to) in &policies.mappings {
        if level.contains_key(from.as_slice()) || level.contains_key(ANY_POLICY) {
            renamed.entry(from).or_default().push(to);
        }
    }
    level.extend(renamed);
}
