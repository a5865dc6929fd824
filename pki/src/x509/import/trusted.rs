//! OpenSSL's `TRUSTED CERTIFICATE`: a certificate, and after it the uses for which it is trusted and rejected.

use std::collections::HashSet;

use crate::x509::der::{Der, SEQUENCE, constructed};
use crate::x509::extensions::purposes_among;
use crate::x509::{Certificate, Purpose};
use crate::{Error, Result};

pub(super) const LABEL: &str = "TRUSTED CERTIFICATE";

pub(super) fn read(der: &[u8]) -> Result<Certificate> {
    let mut fields = Der(der);
    let damaged = || Error::new("the certificate or its trust settings are damaged");
    let certificate = fields.whole().ok_or_else(damaged)?;
    Certificate::with_trust_settings(certificate, Some(trusted_for(fields).ok_or_else(damaged)?))
}

/// As in OpenSSL, a rejection wins, and a list of trusted uses rules out the others.
fn trusted_for(mut fields: Der<'_>) -> Option<Vec<Purpose>> {
    let mut settings = fields.optional(SEQUENCE)?;
    let trusted = settings.optional(SEQUENCE)?.each(Der::big_oid)?;
    let rejected = settings.optional(constructed(0))?.each(Der::big_oid)?;
    let names = |uses: &[&[u8]], purpose: &Purpose| purposes_among(uses).is_none_or(|named| named.contains(purpose));
    let is_allowed =
        |purpose: &Purpose| names(&trusted, purpose) && (rejected.is_empty() || !names(&rejected, purpose));
    fields.is_empty().then(|| [Purpose::Server, Purpose::Client].into_iter().filter(is_allowed).collect())
}

/// Leaves out every copy of a CA that is not trusted for servers. Connections and exported bundles know no trust
/// settings, and would trust it in full.
pub(super) fn drop_rejected(certificates: &mut Vec<Certificate>) -> Result<()> {
    let is_rejected = |ca: &&Certificate| ca.trusted_for().is_some_and(|uses| !uses.contains(&Purpose::Server));
    let rejected: HashSet<Certificate> = certificates.iter().filter(is_rejected).cloned().collect();
    certificates.retain(|certificate| !rejected.contains(certificate));
    if certificates.is_empty() && !rejected.is_empty() {
        return Err(Error::new("its trust settings rule out TLS servers")
            .hint("use another CA, or drop the settings with `openssl x509 -in FILE -out NEW_FILE`"));
    }
    Ok(())
}
