//! The report of `inspect`, as text or JSON.

use aks_pki::check::Summary;
use aks_pki::formats::CertificateSet;
use aks_pki::x509::{Certificate, as_tree};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Checked, JSON_VERSION, TargetKind, date, json_with_lists};
use crate::status::Status;
use crate::terminal::Page;

const FRONT_PROXY: &str =
    "The front-proxy certificates are made on the masters and are not in an apimodel: add --ssh to see them.";
/// A file with more chains than this, such as all the Secrets of a cluster, is shown in the table alone.
const MOST_TREES: usize = 10;

/// One target. `checked` lists every certificate, and `chains` has the details of those outside a cluster.
pub(crate) struct Seen {
    pub(crate) checked: Checked,
    pub(crate) chains: Vec<CertificateSet>,
}

impl Seen {
    pub(crate) fn add(&mut self, set: CertificateSet) {
        let summaries = set.distinct().into_iter().map(|certificate| Summary::new(set.field.clone(), certificate));
        self.checked.report.certificates.extend(summaries);
        self.chains.push(set);
    }
}

pub(crate) struct Inventory(pub(crate) Vec<Seen>);

impl Inventory {
    pub(crate) fn status(&self) -> Status {
        Status::of(self.0.iter().flat_map(|seen| &seen.checked.report.findings), false)
    }

    pub(crate) fn text(&self, at: Timestamp, verbose: bool) -> Page {
        let mut page = Page::default();
        for seen in self.0.iter().filter(|seen| verbose || seen.chains.len() <= MOST_TREES) {
            seen.chains.iter().for_each(|set| write_tree(&mut page, &seen.checked.name, set, at));
        }
        let row = |(checked, summary): (&Checked, &Summary)| {
            let days = summary.not_after.duration_since(at).as_secs().div_euclid(86_400);
            vec![
                date(summary.not_after),
                days.to_string(),
                checked.name.clone(),
                summary.field.clone().unwrap_or_else(|| "-".to_owned()),
                summary.key.to_string(),
                summary.subject.clone(),
            ]
        };
        let expiries = self.expiries();
        if !expiries.is_empty() {
            page.table(&["expires", "days", "target", "certificate", "key", "subject"], expiries.into_iter().map(row));
        }
        let is_apimodel = |seen: &Seen| matches!(seen.checked.kind, TargetKind::ClusterFolder | TargetKind::Apimodel);
        if self.0.iter().any(is_apimodel) && self.0.iter().all(|seen| seen.checked.node().is_none()) {
            page.line("");
            page.line(FRONT_PROXY);
        }
        page
    }

    pub(crate) fn problems(&self) -> Page {
        let mut page = Page::default();
        self.0.iter().flat_map(|seen| seen.checked.findings()).for_each(|located| located.write(&mut page));
        page
    }

    pub(crate) fn json(&self) -> Page {
        let chain = |seen: &Seen, set: &CertificateSet| {
            let certificates: Value = as_tree(&set.with_issuers()).into_iter().map(certificate_json).collect();
            json!({"file": seen.checked.name, "field": set.field, "certificates": certificates})
        };
        let mut chains = self.0.iter().flat_map(|seen| seen.chains.iter().map(|set| chain(seen, set)));
        let mut certificates = self.expiries().into_iter().map(|(checked, summary)| checked.certificate_json(summary));
        let mut findings = self.0.iter().flat_map(|seen| seen.checked.findings()).map(|located| located.to_json());
        json_with_lists(
            &json!({"version": JSON_VERSION, "result": self.status().as_str()}),
            &mut [("chains", &mut chains), ("certificates", &mut certificates), ("findings", &mut findings)],
        )
    }

    /// Soonest first.
    fn expiries(&self) -> Vec<(&Checked, &Summary)> {
        let all = self.0.iter().map(|seen| &seen.checked);
        let mut expiries: Vec<_> =
            all.flat_map(|checked| checked.report.certificates.iter().map(move |summary| (checked, summary))).collect();
        expiries.sort_by_key(|(_, summary)| summary.not_after);
        expiries
    }
}

fn write_tree(page: &mut Page, file: &str, set: &CertificateSet, at: Timestamp) {
    page.line(format_args!("{file}{}", set.field.as_ref().map(|field| format!(": {field}")).unwrap_or_default()));
    for (depth, certificate) in as_tree(&set.with_issuers()) {
        let indent = "   ".repeat(depth.min(16));
        page.line(format_args!("{indent}└─ {}", certificate.subject()));
        let issuer = if certificate.is_self_signed() { "itself".to_owned() } else { certificate.issuer().to_string() };
        let state = if at > certificate.not_after() {
            " (expired)"
        } else if at < certificate.not_before() {
            " (not yet valid)"
        } else {
            ""
        };
        let details = [
            ("issuer", if depth == 0 { issuer } else { String::new() }),
            ("names", names(certificate).join(", ")),
            ("usage", usage(certificate).join(", ")),
            ("key", certificate.public_key().kind().to_string()),
            ("valid", format!("{} to {}{state}", certificate.not_before(), certificate.not_after())),
            ("sha256", certificate.fingerprint()),
            ("thumbprint", certificate.thumbprint()),
        ];
        for (label, value) in details.iter().filter(|(_, value)| !value.is_empty()) {
            page.line(format_args!("{indent}     {label:<11}{value}"));
        }
    }
    page.line("");
}

fn certificate_json((depth, certificate): (usize, &Certificate)) -> Value {
    json!({
        "depth": depth, "subject": certificate.subject().to_string(), "issuer": certificate.issuer().to_string(),
        "names": names(certificate), "usage": usage(certificate), "key": certificate.public_key().kind().to_string(),
        "notBefore": certificate.not_before().to_string(), "notAfter": certificate.not_after().to_string(),
        "sha256": certificate.fingerprint(), "thumbprint": certificate.thumbprint(),
    })
}

fn usage(certificate: &Certificate) -> Vec<String> {
    let ca =
        certificate.path_length().map_or_else(|| "CA".to_owned(), |length| format!("CA with path length {length}"));
    let purposes = match certificate.purposes() {
        None => vec!["any purpose".to_owned()],
        Some([]) => vec!["no TLS purpose".to_owned()],
        Some(purposes) => purposes.iter().map(ToString::to_string).collect(),
    };
    certificate.is_ca().then_some(ca).into_iter().chain(purposes).collect()
}

fn names(certificate: &Certificate) -> Vec<String> {
    certificate.names().iter().map(ToString::to_string).collect()
}
