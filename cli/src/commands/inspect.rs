//! `pki inspect`.

use std::path::PathBuf;

use aks_pki::apimodel::OtherSecrets;
use aks_pki::check::{self, Finding, Problem, Report, Summary};
use aks_pki::definition::Scope;
use aks_pki::formats::CertificateSet;
use aks_pki::x509::{Certificate, as_tree};
use clap::Args;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Exit, Run};
use crate::args::{Format, Global};
use crate::azure::AzureArgs;
use crate::input;
use crate::input::Passwords;
use crate::report::{Checked, JSON_VERSION, TargetKind, date};
use crate::running;
use crate::ssh::SshArgs;
use crate::status::Status;
use crate::store::files;
use crate::terminal::Page;
use crate::walk::{self, Loaded, Wanted};

#[derive(Args)]
#[command(after_help = "\
Examples:
  pki inspect _pki
  pki inspect https://portal.local.azurestack.external")]
pub(crate) struct Inspect {
    /// The same targets as for verify
    #[arg(value_name = "TARGET", required_unless_present = "api_model")]
    targets: Vec<PathBuf>,
    /// The same as TARGET
    #[arg(short = 'm', long, value_name = "TARGET")]
    api_model: Vec<PathBuf>,
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    passwords: Passwords,
    #[command(flatten)]
    ssh: SshArgs,
    #[command(flatten)]
    azure: AzureArgs,
}

const FRONT_PROXY: &str =
    "The front-proxy certificates are made on the masters and are not in an apimodel: add --ssh to see them.";

/// One target. A cluster's certificates are in `checked`, and all others in `chains`.
struct Seen {
    checked: Checked,
    chains: Vec<CertificateSet>,
}

impl Run for Inspect {
    fn run(&self, global: &Global) -> Exit {
        self.azure.prepare()?;
        let targets: Vec<&PathBuf> = self.targets.iter().chain(&self.api_model).collect();
        let wanted = Wanted { cluster_files: false, other_certificates: true };
        let mut seen = walk::each(&targets, &self.passwords, wanted, |name, loaded| self.look(name, loaded, global));
        let nodes = running::nodes(&targets, None, &self.ssh, &self.azure, global)?;
        seen.extend(nodes.into_iter().map(|checked| Seen { checked, chains: Vec::new() }));
        if seen.iter().all(|seen| {
            seen.chains.is_empty()
                && seen.checked.report.certificates.is_empty()
                && seen.checked.report.findings.is_empty()
        }) {
            let problem = Problem::NothingToCheck { wanted: "certificate", found: "none".to_owned() };
            seen.push(Seen { checked: Checked::other(files::name(targets[0]), problem), chains: Vec::new() });
        }
        let mut expiries: Vec<(&Checked, &Summary)> = seen
            .iter()
            .flat_map(|seen| seen.checked.report.certificates.iter().map(|summary| (&seen.checked, summary)))
            .collect();
        expiries.sort_by_key(|(_, summary)| summary.not_after);
        let status = Status::of(seen.iter().flat_map(|seen| &seen.checked.report.findings), false);
        if self.format == Format::Json {
            Page::json(&to_json(&seen, &expiries, status)).print()?;
        } else {
            to_text(&seen, &expiries, global.at()).print()?;
            let mut problems = Page::default();
            seen.iter().flat_map(|seen| seen.checked.findings()).for_each(|located| located.write(&mut problems));
            problems.print_aside();
        }
        Ok(status)
    }
}

impl Inspect {
    fn look(&self, name: String, loaded: Loaded, global: &Global) -> Seen {
        let mut seen = Seen { checked: Checked::other(name, Report::default()), chains: Vec::new() };
        match loaded {
            Loaded::Skipped => {}
            Loaded::Failed(finding) => seen.checked.report = (*finding).into(),
            Loaded::Node(copy) => {
                seen.chains.push(CertificateSet::presented(copy.profile().certificates()));
                seen.checked.report.findings =
                    check::inventory(copy.profile()).findings.into_iter().map(Finding::in_own_file).collect();
            }
            Loaded::Certificates(sets) => {
                for set in sets {
                    match set {
                        Ok(set) => seen.chains.push(set),
                        Err(unreadable) => seen.checked.report.findings.push(unreadable.into()),
                    }
                }
            }
            Loaded::Endpoint(endpoint) => {
                let roots = || [self.azure.cloud_roots().unwrap_or_default(), &input::system_roots()].concat();
                match self.azure.network().and_then(|network| network.presented_chain(&endpoint, &roots)) {
                    Ok(chain) => seen.chains.push(CertificateSet::presented(chain)),
                    Err(error) => seen.checked.report = Problem::Unreachable { error }.into(),
                }
            }
            Loaded::Cluster(mut cluster, directory) => {
                self.azure.resolve(&mut cluster, &Scope::Certificates, OtherSecrets::None, global);
                seen.checked.kind = if directory.is_some() { TargetKind::ClusterFolder } else { TargetKind::Apimodel };
                seen.checked.report = check::inventory(cluster.definition().profile());
            }
        }
        seen
    }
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

fn to_text(seen: &[Seen], expiries: &[(&Checked, &Summary)], at: Timestamp) -> Page {
    let mut page = Page::default();
    for (seen, set) in seen.iter().flat_map(|seen| seen.chains.iter().map(move |set| (seen, set))) {
        page.line(format_args!(
            "{}{}",
            seen.checked.name,
            set.field.as_ref().map(|field| format!(": {field}")).unwrap_or_default()
        ));
        for (depth, certificate) in as_tree(&set.with_issuers()) {
            let indent = "   ".repeat(depth.min(16));
            page.line(format_args!("{indent}└─ {}", certificate.subject()));
            let issuer =
                if certificate.is_self_signed() { "itself".to_owned() } else { certificate.issuer().to_string() };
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
            details
                .iter()
                .filter(|(_, value)| !value.is_empty())
                .for_each(|(label, value)| page.line(format_args!("{indent}     {label:<11}{value}")));
        }
        page.line("");
    }
    if !expiries.is_empty() {
        let row = |(checked, summary): &(&Checked, &Summary)| {
            let days = summary.not_after.duration_since(at).as_secs().div_euclid(86_400);
            vec![
                date(summary.not_after),
                days.to_string(),
                checked.name.clone(),
                summary.field.clone().unwrap_or_default(),
                summary.key.to_string(),
            ]
        };
        page.table(&["expires", "days", "cluster", "certificate", "key"], expiries.iter().map(row));
        if expiries.iter().all(|(checked, _)| checked.node().is_none()) {
            page.line("");
            page.line(FRONT_PROXY);
        }
    }
    page
}

fn to_json(seen: &[Seen], expiries: &[(&Checked, &Summary)], status: Status) -> Value {
    let certificate = |(depth, certificate): (usize, &Certificate)| {
        json!({
            "depth": depth, "subject": certificate.subject().to_string(), "issuer": certificate.issuer().to_string(),
            "names": names(certificate), "usage": usage(certificate), "key": certificate.public_key().kind().to_string(),
            "notBefore": certificate.not_before().to_string(), "notAfter": certificate.not_after().to_string(),
            "sha256": certificate.fingerprint(), "thumbprint": certificate.thumbprint(),
        })
    };
    let chain = |seen: &Seen, set: &CertificateSet| json!({"file": seen.checked.name, "field": set.field, "certificates": as_tree(&set.with_issuers()).into_iter().map(certificate).collect::<Value>()});
    let mut report = json!({"version": JSON_VERSION, "result": status.as_str()});
    report["chains"] = seen.iter().flat_map(|seen| seen.chains.iter().map(|set| chain(seen, set))).collect();
    report["certificates"] = expiries.iter().map(|(checked, summary)| checked.certificate_json(summary)).collect();
    report["findings"] =
        seen.iter().flat_map(|seen| seen.checked.findings()).map(|located| located.to_json()).collect();
    report
}
