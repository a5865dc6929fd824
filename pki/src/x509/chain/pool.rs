//! Certificates by subject, in an order that does not depend on how they were given.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::OnceLock;

use crate::x509::{Certificate, Subject};

/// A set of possible issuers.
#[derive(Clone, Debug, Default)]
pub(crate) struct Pool {
    /// Each list is sorted by [`order`].
    by_subject: HashMap<Subject, Vec<Certificate>>,
    /// By subject as lower-case text. Only a failure needs it.
    by_spelling: OnceLock<HashMap<String, Certificate>>,
}

/// What key identifiers say of a possible issuer. Go tries all three, in this order.
#[derive(Clone, Copy)]
pub(super) enum Hint {
    Agrees,
    OneIsMissing,
    Differs,
}

impl Hint {
    pub(super) const ALL: [Self; 3] = [Self::Agrees, Self::OneIsMissing, Self::Differs];
}

impl Pool {
    pub(crate) fn new<'a>(certificates: impl IntoIterator<Item = &'a Certificate>) -> Self {
        let mut pool = Self::default();
        for certificate in certificates {
            pool.by_subject.entry(certificate.subject().clone()).or_default().push(certificate.clone());
        }
        for namesakes in pool.by_subject.values_mut() {
            namesakes.sort_by(|a, b| order(a).cmp(&order(b)));
            namesakes.dedup();
        }
        pool
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Certificate> {
        self.by_subject.values().flatten()
    }

    pub(super) fn named(&self, subject: &Subject) -> &[Certificate] {
        self.by_subject.get(subject).map_or(&[], Vec::as_slice)
    }

    /// Its own copy of a certificate, which may carry trust settings.
    pub(super) fn get(&self, certificate: &Certificate) -> Option<&Certificate> {
        let namesakes = self.named(certificate.subject());
        let first_copy = namesakes.partition_point(|other| identity(other) < identity(certificate));
        namesakes.get(first_copy).filter(|found| *found == certificate)
    }

    /// Those with the name of `child`'s issuer, the likeliest first.
    pub(super) fn possible_issuers(&self, child: &Certificate) -> impl Iterator<Item = &Certificate> {
        Hint::ALL.into_iter().flat_map(|hint| self.hinted(child, hint))
    }

    /// Those with the name of `child`'s issuer, of which key identifiers say `hint`.
    pub(super) fn hinted<'a>(
        &'a self,
        child: &Certificate,
        hint: Hint,
    ) -> impl Iterator<Item = &'a Certificate> + use<'a> {
        let (all, wanted) = (self.named(child.issuer()), child.extensions().issuer_key_identifier.as_slice());
        let unmarked = all.partition_point(|ca| key_identifier(ca).is_empty());
        let start = all.partition_point(|ca| key_identifier(ca) < wanted);
        let end = all.partition_point(|ca| key_identifier(ca) <= wanted);
        let ranges = match hint {
            Hint::Agrees => [start..end, 0..0],
            Hint::OneIsMissing if wanted.is_empty() => [unmarked..all.len(), 0..0],
            Hint::OneIsMissing => [0..unmarked, 0..0],
            Hint::Differs if wanted.is_empty() => [0..0, 0..0],
            Hint::Differs => [unmarked..start, end..all.len()],
        };
        ranges.into_iter().flat_map(move |range| &all[range])
    }

    /// A certificate whose subject differs from `subject` at most in letter case or string type.
    pub(super) fn lookalike(&self, subject: &Subject) -> Option<&Certificate> {
        let spelling = |subject: &Subject| subject.to_string().to_lowercase();
        let index = self.by_spelling.get_or_init(|| {
            let mut firsts: Vec<&Certificate> = self.by_subject.values().map(|namesakes| &namesakes[0]).collect();
            firsts.sort_by_key(|certificate| certificate.der());
            firsts.into_iter().map(|certificate| (spelling(certificate.subject()), certificate.clone())).collect()
        });
        index.get(&spelling(subject))
    }
}

/// Of two copies of one certificate, the less trusted comes first and is kept.
pub(super) fn order(certificate: &Certificate) -> impl Ord {
    let purposes = certificate.trusted_for().map(|purposes| (purposes.len(), purposes.first().map(|it| *it as u8)));
    (identity(certificate), purposes.is_none(), purposes)
}

/// Of two issues of one CA, the one that lasts longer comes first.
fn identity(certificate: &Certificate) -> impl Ord {
    (key_identifier(certificate), Reverse(certificate.not_after()), certificate.der())
}

fn key_identifier(certificate: &Certificate) -> &[u8] {
    certificate.extensions().key_identifier.as_deref().unwrap_or_default()
}
