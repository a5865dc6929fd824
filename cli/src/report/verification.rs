//! The report of `verify`, as text, JSON or Prometheus metrics.

use std::collections::BTreeSet;
use std::path::Path;

use aks_pki::apimodel::folder;
use aks_pki::check::{Code, Report, Severity, Summary};
use aks_pki::nodes::Stage;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{JSON_VERSION, Located, count, date, json_with_lists, with_node};
use crate::status::Status;
use crate::terminal::{self, Page, harmless};

/// The report for one file, folder or endpoint.
pub(crate) struct Checked {
    pub(crate) name: String,
    pub(crate) kind: TargetKind,
    pub(crate) report: Report,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum TargetKind {
    ClusterFolder,
    Apimodel,
    Kubeadm,
    /// A running node, with the stage of a rotation that it has reached.
    Node {
        is_master: bool,
        stage: Option<Stage>,
    },
    Other,
}

impl Checked {
    pub(crate) fn other(name: impl Into<String>, report: impl Into<Report>) -> Self {
        Self { name: name.into(), kind: TargetKind::Other, report: report.into() }
    }

    /// The file that a finding or certificate is in. In a folder, that is the apimodel unless another is named.
    pub(crate) fn file(&self, within: Option<&str>) -> String {
        match within.or((self.kind == TargetKind::ClusterFolder).then_some(folder::APIMODEL)) {
            Some(within) if self.node().is_some() => within.to_owned(),
            Some(within) => crate::shell::path_text(&Path::new(&self.name).join(within)),
            None => self.name.clone(),
        }
    }

    pub(crate) fn node(&self) -> Option<&str> {
        matches!(self.kind, TargetKind::Node { .. }).then_some(&self.name)
    }

    pub(crate) fn certificate_json(&self, summary: &Summary) -> Value {
        let certificate = json!({ "file": self.file(None), "field": summary.field,
        "node": self.node(), "subject": summary.subject, "key": summary.key.to_string(),
            "notAfter": summary.not_after.to_string(), "sha256": summary.fingerprint, });
        with_node(certificate, self.node())
    }

    pub(crate) fn findings(&self) -> impl Iterator<Item = Located<'_>> {
        let is_cluster = matches!(self.kind, TargetKind::ClusterFolder | TargetKind::Apimodel | TargetKind::Kubeadm);
        self.report.findings.iter().map(move |finding| {
            let file = self.file(finding.file.as_deref());
            let target =
                if finding.code() == Code::FileExposed { Some(&file) } else { is_cluster.then_some(&self.name) };
            let target = target.map(|target| terminal::shell_word(Path::new(target)));
            Located { file, finding, node: self.node(), target }
        })
    }
}

pub(crate) struct Verification {
    pub(crate) at: Timestamp,
    pub(crate) checked: Vec<Checked>,
    pub(crate) skipped: Vec<String>,
    pub(crate) strict: bool,
}

impl Verification {
    pub(crate) fn status(&self) -> Status {
        Status::of(self.checked.iter().flat_map(|checked| &checked.report.findings), self.strict)
    }

    fn findings(&self) -> impl Iterator<Item = Located<'_>> {
        self.checked.iter().flat_map(Checked::findings)
    }

    fn certificates(&self) -> impl Iterator<Item = (&Checked, &Summary)> {
        self.checked
            .iter()
            .flat_map(|checked| checked.report.certificates.iter().map(move |summary| (checked, summary)))
    }

    /// Each running node's name, whether it is a master, and its stage.
    fn nodes(&self) -> impl Iterator<Item = (&str, bool, Option<Stage>)> {
        self.checked.iter().filter_map(|checked| match checked.kind {
            TargetKind::Node { is_master, stage } => Some((checked.name.as_str(), is_master, stage)),
            _ => None,
        })
    }

    fn tally(&self) -> [(Severity, usize); 3] {
        let all = || self.checked.iter().flat_map(|checked| &checked.report.findings);
        [Severity::Error, Severity::Unchecked, Severity::Warning]
            .map(|severity| (severity, all().filter(|finding| finding.severity == severity).count()))
    }

    pub(crate) fn text(&self, verbose: bool) -> Page {
        let mut page = Page::default();
        for checked in &self.checked {
            checked.findings().for_each(|located| located.write(&mut page));
            if verbose && checked.report.findings.is_empty() {
                page.labelled(terminal::GOOD, "ok", &checked.name);
            }
        }
        self.skipped.iter().filter(|_| verbose).for_each(|name| page.labelled(terminal::DOUBTFUL, "skipped", name));
        let stages: Vec<Vec<String>> =
            self.nodes().filter_map(|(name, _, stage)| Some(vec![name.to_owned(), stage?.to_string()])).collect();
        if !stages.is_empty() {
            page.table(&["node", "stage"], stages);
        }
        let distinct: BTreeSet<&str> = self.certificates().map(|(_, summary)| summary.fingerprint.as_str()).collect();
        let mut parts =
            vec![format!("{} in {}", count(distinct.len(), "certificate"), count(self.checked.len(), "target"))];
        for (severity, number) in self.tally().into_iter().filter(|(_, number)| *number > 0) {
            parts.push(if severity == Severity::Unchecked {
                format!("{number} unchecked")
            } else {
                count(number, severity.as_str())
            });
        }
        let first_expiry = self.certificates().map(|(_, summary)| summary.not_after).min();
        parts.extend(
            first_expiry.filter(|_| self.status() == Status::Fine).map(|end| format!("valid until {}", date(end))),
        );
        parts
            .extend((!self.skipped.is_empty()).then(|| format!("{} skipped", count(self.skipped.len(), "other file"))));
        let (style, label) = match self.status() {
            Status::Fine => (terminal::GOOD, "ok:"),
            Status::Wrong => (terminal::BAD, "failed:"),
            Status::NotChecked => (terminal::DOUBTFUL, "not fully checked:"),
        };
        page.labelled(style, label, parts.join(", "));
        page
    }

    pub(crate) fn json(&self) -> Page {
        let mut findings = self.findings().map(|located| located.to_json());
        let mut certificates = self.certificates().map(|(checked, summary)| checked.certificate_json(summary));
        let mut head = json!({"version": JSON_VERSION, "result": self.status().as_str(), "at": self.at.to_string()});
        let nodes = self.nodes().map(|(name, is_master, stage)| {
            let role = if is_master { "master" } else { "agent" };
            json!({"name": name, "role": role, "stage": stage.map(|stage| stage.to_string())})
        });
        if self.nodes().next().is_some() {
            head["nodes"] = nodes.collect();
        }
        let mut skipped = self.skipped.iter().map(|name| json!(name));
        json_with_lists(
            &head,
            &mut [("findings", &mut findings), ("certificates", &mut certificates), ("skipped", &mut skipped)],
        )
    }

    pub(crate) fn prometheus(&self) -> Page {
        let label = |text: &str| harmless(text).replace('\\', r"\\").replace('"', "\\\"");
        // A set, because Prometheus rejects a scrape that repeats a series.
        let expiries: BTreeSet<String> = self
            .certificates()
            .map(|(checked, summary)| {
                let [file, field, subject] =
                    [&checked.file(None), summary.field.as_deref().unwrap_or_default(), &summary.subject].map(label);
                let node = checked.node().map(|node| format!(r#"node="{}","#, label(node))).unwrap_or_default();
                format!(
                    r#"{{{node}file="{file}",field="{field}",subject="{subject}",sha256="{}"}} {}"#,
                    summary.fingerprint,
                    summary.not_after.as_second()
                )
            })
            .collect();
        let findings =
            self.tally().map(|(severity, number)| format!(r#"{{severity="{}"}} {number}"#, severity.as_str()));
        let mut page = Page::default();
        for (name, help, samples) in [
            ("pki_certificate_not_after_timestamp_seconds", "When the certificate expires.", Vec::from_iter(expiries)),
            ("pki_findings", "The number of findings.", findings.to_vec()),
            (
                "pki_verify_success",
                "1 if everything was checked and passed.",
                vec![format!(" {}", u8::from(self.status() == Status::Fine))],
            ),
        ] {
            page.line(format_args!("# HELP {name} {help}"));
            page.line(format_args!("# TYPE {name} gauge"));
            samples.iter().for_each(|sample| page.line(format_args!("{name}{sample}")));
        }
        page
    }
}
