//! Name constraints: OpenSSL's verdict, and the places where Go's differs from it.

use super::Fault;
use crate::x509::{Certificate, Name};

/// The fault of an anchored path, given the depth at which OpenSSL found a name out of bounds, if it did.
pub(super) fn fault(path: &[Certificate], violation: Option<usize>) -> Option<(usize, Fault)> {
    let undecided = |depth, what: &str| Some((depth, Fault::Undecided(format!("name constraints on {what}"))));
    for (depth, certificate) in path.iter().enumerate() {
        let above = || path[depth + 1..].iter().map(Certificate::extensions);
        for name in certificate.names() {
            if above().flat_map(|ca| &ca.excluded_hosts).any(|host| name.covers(host)) {
                // Go refuses a wildcard that would match an excluded host.
                return Some((depth, Fault::NameConstraints));
            } else if above().flat_map(|ca| &ca.constrained_domains).any(|domain| is_below(name, domain)) {
                return undecided(depth, "a mailbox or URI in a subdomain, which Go and OpenSSL read differently");
            }
        }
        let is_self_issued = depth > 0 && certificate.subject() == certificate.issuer();
        if violation.is_none()
            && is_self_issued
            && !certificate.names().is_empty()
            && above().any(|ca| ca.constrains_names)
        {
            return undecided(depth, "a self-issued CA, which Go checks and OpenSSL does not");
        }
    }
    // OpenSSL also holds subjects to the constraints, and Go alternative names only.
    let depth = violation?;
    let has_host_in_subject = !path[0].names().iter().any(|name| matches!(name, Name::Dns(_)))
        && path[0].subject().common_name().is_some_and(|name| name.contains('.') && name.parse::<Name>().is_ok());
    if path.iter().map(Certificate::extensions).any(|ca| ca.constrains_other_forms && ca.refusal.is_none()) {
        undecided(depth, "directory names, which Go ignores and OpenSSL finds violated")
    } else if depth == 0 && has_host_in_subject {
        undecided(depth, "a host name in the subject, which Go ignores")
    } else {
        Some((depth, Fault::NameConstraints))
    }
}

/// Whether a mailbox or URI lies strictly below a constraint of its own kind.
fn is_below(name: &Name, constraint: &Name) -> bool {
    let (host, domain) = match (name, constraint) {
        (Name::Email(mailbox), Name::Email(domain)) => (mailbox.clone(), domain),
        (Name::Uri(uri), Name::Uri(domain)) => {
            (url::Url::parse(uri).ok().and_then(|url| url.host_str().map(str::to_owned)).unwrap_or_default(), domain)
        }
        _ => return false,
    };
    host.to_ascii_lowercase().ends_with(&format!(".{}", domain.to_ascii_lowercase()))
}
