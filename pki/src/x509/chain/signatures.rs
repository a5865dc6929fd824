//! Checking the signatures of many chains under the same CAs. Nothing here changes an answer, only its cost.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::x509::signature::PreparedRsaKey;
use crate::x509::{Algorithm, Certificate};

/// About as many checks as it takes for a prepared key to earn back the start of OpenSSL.
const CHECKS_BEFORE_PREPARING: usize = 32;

#[derive(Debug, Default)]
pub(super) struct Signatures {
    /// Each CA whose signature was found good, with its signer.
    good_links: Mutex<HashSet<(Certificate, Certificate)>>,
    rsa_issuers: Mutex<HashMap<Certificate, RsaIssuer>>,
}

/// How many good RSA signatures an issuer has made, and its key once they are many.
type RsaIssuer = (usize, Option<Arc<PreparedRsaKey>>);

impl Signatures {
    /// Whether `issuer` signed `child`. Many leaves share one CA, so a CA's signature is checked once.
    pub(super) fn is_signed_by(&self, child: &Certificate, issuer: &Certificate) -> bool {
        if !child.is_ca() {
            return self.check(child, issuer);
        }
        let link = (child.clone(), issuer.clone());
        if lock(&self.good_links).contains(&link) {
            return true;
        }
        let is_good = self.check(child, issuer);
        if is_good {
            lock(&self.good_links).insert(link);
        }
        is_good
    }

    fn check(&self, child: &Certificate, issuer: &Certificate) -> bool {
        let Algorithm::Rsa(hash) = child.signature_algorithm() else { return child.is_issued_by(issuer) };
        let prepared = lock(&self.rsa_issuers).get(issuer).and_then(|(_, key)| key.clone());
        if let Some(is_good) = prepared.and_then(|key| key.made(child.signed(), hash)) {
            return is_good;
        }
        let is_good = child.is_issued_by(issuer);
        if is_good {
            let mut issuers = lock(&self.rsa_issuers);
            let (count, key) = issuers.entry(issuer.clone()).or_default();
            *count += 1;
            if *count == CHECKS_BEFORE_PREPARING {
                *key = PreparedRsaKey::new(issuer.public_key()).map(Arc::new);
            }
        }
        is_good
    }
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Period;
    use crate::x509::testing::NOW;
    use crate::x509::{Authority, PrivateKey, Subject, Template, Validity};

    #[test]
    fn a_prepared_key_gives_the_same_answers() {
        let (subject, validity) = (Subject::new("ca", &["test"]), Validity::new(NOW, Period::days(1)));
        let [ca, namesake] = [(); 2].map(|()| {
            let key = openssl::rsa::Rsa::generate(2048).and_then(openssl::pkey::PKey::from_rsa).unwrap();
            Authority::self_signed(&Template::ca(subject.clone(), validity), PrivateKey::generated(key).unwrap())
                .unwrap()
        });
        let template = Template::leaf(subject, Vec::new(), Vec::new(), validity);
        let [ours, theirs] =
            [&ca, &namesake].map(|signer| signer.sign(&template, ca.certificate().public_key()).unwrap());
        let signatures = Signatures::default();
        for _ in 0..2 * CHECKS_BEFORE_PREPARING {
            assert!(signatures.is_signed_by(&ours, ca.certificate()));
            assert!(!signatures.is_signed_by(&theirs, ca.certificate()));
        }
        assert!(lock(&signatures.rsa_issuers)[ca.certificate()].1.is_some());
    }
}
