//! Judging what the nodes of a running cluster hold and serve.

use jiff::SignedDuration;

use super::Target;
use super::difference::served_and_held;
use crate::Remedy;
use crate::apimodel::{TABLE, administrator, ca};
use crate::check::{Checker, Finding, Problem, Report, Severity, Summary};
use crate::definition::{Definition, Entry, EntryPart, Holders, Profile, Table, Value};
use crate::nodes::{Acceptance, HeldFile, HeldKey, Listing, NodeState, Os, Ownership, Stage, Survey, Surveyed};
use crate::x509::Certificate;

const KUBELET_CERTIFICATE: &str = "/var/lib/kubelet/pki/kubelet-client-current.pem";
const KUBECONFIG: &str = "~/.kube/config";

/// A clock is read to about a second, and later on a busy node.
const CLOCK_WARNING: SignedDuration = SignedDuration::from_secs(30);
/// The controller manager starts a kubelet's certificate this much early. Past that, a new one is not yet valid.
const CLOCK_ERROR: SignedDuration = SignedDuration::from_mins(5);

/// What was found on one node.
#[derive(Debug)]
pub struct NodeReport<'a> {
    /// The node.
    pub node: &'a Surveyed,
    /// The stage that it has reached, if the target is a rotation or one of its stages.
    pub stage: Option<Stage>,
    /// Its certificates and findings, each with the path of its file.
    pub report: Report,
}

/// Each node's certificates, with no findings but for the nodes that were not reached.
pub fn inventory(survey: &Survey) -> Vec<NodeReport<'_>> {
    let report = |(index, node): (usize, _)| {
        let node: &Surveyed = node;
        let mut report = match &node.state {
            Ok(state) => {
                let summary =
                    |(path, file): (String, &HeldFile)| Some(Summary::new(Some(path), file.certificates.first()?));
                Report { findings: Vec::new(), certificates: files(node, state).filter_map(summary).collect() }
            }
            Err(unreached) => Problem::NodeUnreachable { reason: unreached.to_string() }.into(),
        };
        report.findings.extend(gap_in(&survey.listing).filter(|_| index == 0));
        NodeReport { node, stage: None, report }
    };
    survey.nodes.iter().enumerate().map(report).collect()
}

fn gap_in(listing: &Listing) -> Option<Finding> {
    let (problem, remedy) = match listing {
        Listing::Complete => return None,
        Listing::Remembered(failure) => (
            Problem::AgentsUnknown { reason: failure.to_string() },
            "mend the API server first; until then only the agents that etcd remembers, or that are named, can be read",
        ),
        Listing::WithoutLeases(failure) => (
            Problem::LeasesUnknown { reason: failure.to_string() },
            "run this again once `kubectl get leases -n kube-node-lease` works",
        ),
    };
    Some(Finding::from(problem).remedy(remedy))
}

/// Checks each node, and compares it with `target`. `cluster` gives the names that certificates must cover.
pub fn audit<'a>(
    survey: &'a Survey,
    cluster: &Definition,
    target: Option<&Target>,
    checker: &Checker,
) -> Vec<NodeReport<'a>> {
    let mut reports = inventory(survey);
    for NodeReport { node, stage, report } in &mut reports {
        let Ok(state) = &node.state else { continue };
        let reached = target.and_then(|target| target.stage_reached(state));
        let expected = target.and_then(|target| target.definition_for(reached));
        let mut findings = expected.map(|expected| state.compare(node.host.machine, expected)).unwrap_or_default();
        findings.extend(own_faults(state, cluster, expected, checker));
        findings.extend(permissions(state));
        findings.extend(disagreements(survey, node, state, expected.is_some()));
        for finding in &mut findings {
            (finding.file, finding.field) = (finding.part.map(|part| path(node, &part.file_name())), None);
        }
        findings.extend(outside_the_table(node, state, expected, checker));
        findings.extend(exposed_keys(node, state, expected.is_some()));
        findings.extend(processes(node, state));
        findings.extend(target.and_then(|target| target.unfinished(state, reached)));
        *stage = reached;
        report.findings.extend(findings);
    }
    reports
}

impl Target {
    /// A plain folder has no stages, unless the node turns out to be in the middle of a change to its CA.
    fn stage_reached(&self, node: &NodeState) -> Option<Stage> {
        let is_rotation = self.is_one_stage || self.steps.len() > 1;
        Stage::of(node, &self.new_ca).filter(|stage| is_rotation || *stage != Stage::Finished)
    }

    /// What a node at that stage should hold, if the target has it.
    fn definition_for(&self, stage: Option<Stage>) -> Option<&Definition> {
        self.steps.iter().rfind(|step| stage.is_none_or(|stage| stage == step.stage)).map(|step| &step.definition)
    }

    fn unfinished(&self, node: &NodeState, reached: Option<Stage>) -> Option<Finding> {
        let wanted = self.steps.last()?.stage;
        match reached.filter(|reached| *reached != wanted) {
            Some(reached) => {
                let finding =
                    Finding::from(Problem::OtherStage { reached: reached.to_string(), wanted: wanted.to_string() });
                let is_behind = reached < wanted && self.steps[0].stage as usize <= reached as usize + 1;
                Some(if is_behind {
                    finding
                } else {
                    finding.remedy("give the whole rotation's folder, and not this stage alone")
                })
            }
            None => node.has_unfinished_change().then(|| Problem::ChangeInterrupted.into()),
        }
    }
}

/// Dates, issuers, usage, names and keys. What equals the profile is checked there, once for all nodes.
fn own_faults(
    node: &NodeState,
    cluster: &Definition,
    expected: Option<&Definition>,
    checker: &Checker,
) -> Vec<Finding> {
    let held = || TABLE.entries(Table::MOST_MASTERS).filter(|entry| !node.chain(*entry).is_empty());
    let profile: Profile = held().map(|entry| Value::chain(entry, node.chain(entry).to_vec())).collect();
    let definition = Definition { table: cluster.table, names: cluster.names.clone(), profile };
    let is_own = |entry: &Entry| expected.is_none_or(|expected| !node.holds(expected.profile(), entry.certificate()));
    let mut findings = checker.entries(&definition, held().filter(is_own));
    for entry in held().filter(is_own) {
        let certificate = &node.chain(entry)[0];
        if let Some(HeldKey::Public(key)) = node.file(entry.key()).and_then(|file| file.key.as_ref())
            && key != certificate.public_key()
        {
            let problem = Problem::KeyOfOtherCertificate {
                subject: certificate.subject().clone(),
                kind: key.kind(),
                owner: None,
            };
            findings.push(Finding::from(problem).at(entry.key()));
        }
    }
    for finding in &mut findings {
        let is_made_on_nodes = finding.part.is_some_and(|part| part.entry.row().is_made_on_nodes);
        finding.remedy = if is_made_on_nodes {
            Remedy::RenewFrontProxy
        } else if expected.is_some() {
            Remedy::Rollout
        } else {
            Remedy::RecoverFromNodes
        };
    }
    findings
}

/// A key must be its owner's alone. A certificate must be readable by all, and writable only by its owner.
fn permissions(node: &NodeState) -> Vec<Finding> {
    let finding = |part: EntryPart| {
        let Ownership { user, group, mode } = node.file(part)?.ownership.as_ref()?;
        let owner = part.distribution().owner;
        let is_sound = match part.is_key() {
            true => user == owner && mode & 0o477 == 0o400,
            false => [owner, part.entry.key().distribution().owner].contains(&user.as_str()) && mode & 0o026 == 0o004,
        };
        let (found, wanted) = (format!("{user}:{group} {mode:04o}"), format!("{owner}:{owner} {:04o}", part.mode()));
        let remedy = if part.entry.row().is_made_on_nodes {
            Remedy::manual("set them with chown and chmod")
        } else {
            Remedy::Rollout
        };
        (!is_sound).then(|| Finding::from(Problem::WrongPermissions { found, wanted }).remedy(remedy).at(part))
    };
    TABLE.entries(Table::MOST_MASTERS).flat_map(Entry::parts).filter_map(finding).collect()
}

/// The certificates that every master must share, and that no profile settles.
fn disagreements(survey: &Survey, node: &Surveyed, state: &NodeState, has_profile: bool) -> Vec<Finding> {
    let masters = survey.nodes.iter().filter(|other| other.host.is_master() && node.host.is_master());
    let masters: Vec<(&str, &NodeState)> =
        masters.filter_map(|other| Some((other.name(), other.state.as_ref().ok()?))).collect();
    let finding = |entry: Entry| {
        let votes = |chain: &[Certificate]| masters.iter().filter(|(_, other)| other.chain(entry) == chain).count();
        let (name, usual) = masters.iter().rev().max_by_key(|(_, other)| votes(other.chain(entry)))?;
        let remedy = if entry.row().is_made_on_nodes {
            Remedy::RenewFrontProxy
        } else {
            Remedy::manual("copy the right file to it")
        };
        (usual.chain(entry) != state.chain(entry)).then(|| {
            Finding::from(Problem::MastersDisagree { other: (*name).to_owned() }).remedy(remedy).at(entry.certificate())
        })
    };
    let is_shared =
        |entry: &Entry| matches!(entry.certificate().distribution().holders, Holders::Masters | Holders::EveryNode);
    TABLE
        .entries(0)
        .filter(is_shared)
        .filter(|entry| !has_profile || entry.row().is_made_on_nodes)
        .filter_map(finding)
        .collect()
}

/// The kubelet's own two certificates, and the administrator's kubeconfig.
fn outside_the_table(
    node: &Surveyed,
    state: &NodeState,
    expected: Option<&Definition>,
    checker: &Checker,
) -> Vec<Finding> {
    let dates = |file: Option<&HeldFile>| checker.dates(file?.certificates.first()?);
    let mut findings = Vec::new();
    findings.extend(
        dates(state.kubelet_certificate.as_ref())
            .map(|finding| finding.remedy(Remedy::Rollout).in_file(KUBELET_CERTIFICATE)),
    );
    findings.extend(dates(state.files.get("kubeletserver.crt")).map(|finding| {
        finding
            .remedy("replace it with a new self-signed pair, and restart the kubelet")
            .in_file(path(node, "kubeletserver.crt"))
    }));
    if let (Some(file), Some(expected)) = (state.kubeconfig.as_ref().filter(|_| state.has_plain_kubeconfig), expected) {
        let profile = expected.profile();
        let is_current =
            file.certificates == profile.chain(administrator()) && state.kubeconfig_roots == profile.chain(ca());
        let stale = (!is_current).then_some(Problem::StaleFile { found: "another CA or administrator's certificate" });
        findings.extend(stale.map(|problem| Finding::from(problem).in_file(KUBECONFIG)));
    }
    findings
}

/// The keys outside the table that others can read. A rollout mends only a kubeconfig that it also writes.
fn exposed_keys(node: &Surveyed, state: &NodeState, has_profile: bool) -> Vec<Finding> {
    let keys = [
        (KUBELET_CERTIFICATE.to_owned(), state.kubelet_certificate.as_ref(), false),
        (path(node, "kubeletserver.key"), state.files.get("kubeletserver.key"), false),
        (KUBECONFIG.to_owned(), state.kubeconfig.as_ref(), has_profile && state.has_plain_kubeconfig),
    ];
    let finding = |(path, file, is_rolled_out): (String, Option<&HeldFile>, bool)| {
        let mode = file?.ownership.as_ref()?.mode;
        let problem = Problem::WrongPermissions { found: format!("{mode:04o}"), wanted: "0600".to_owned() };
        let remedy = if is_rolled_out { Remedy::Rollout } else { Remedy::manual("set its mode with chmod 600") };
        (mode & 0o077 != 0).then(|| Finding::from(problem).remedy(remedy).in_file(path))
    };
    keys.into_iter().filter_map(finding).collect()
}

/// What the ports serve, whether the kubelet gets in, and the clock.
fn processes(node: &Surveyed, state: &NodeState) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (port, process, served, held) in served_and_held(node.host.machine, state) {
        findings.extend(match served.first() {
            None => Some(Finding::from(Problem::NotServing { process, port }).remedy("read its log on the node")),
            Some(certificate) => {
                (served != held).then(|| Problem::StaleProcess { process, port, served: certificate.clone() }.into())
            }
        });
    }
    let found = match (state.kubelet, node.has_fresh_lease()) {
        (Acceptance::Refused, _) => Some("the API server answers 401 to its certificate"),
        (Acceptance::NoAnswer, _) => Some("it cannot reach its API server, or does not trust it"),
        (_, Some(false)) => Some("it has not renewed its Lease for 40 seconds"),
        (Acceptance::NotAsked, None) => Some("its Lease was not found"),
        _ => None,
    };
    findings.extend(found.map(|found| Problem::KubeletLockedOut { found }.into()));
    let offset = state.clock_offset;
    let severity = if offset.abs() > CLOCK_ERROR { Severity::Error } else { Severity::Warning };
    findings.extend(
        (offset.abs() > CLOCK_WARNING).then(|| Finding::from(Problem::ClockSkew { offset }).severity(severity)),
    );
    findings
}

/// Every file that holds a certificate, by its path.
fn files<'a>(node: &'a Surveyed, state: &'a NodeState) -> impl Iterator<Item = (String, &'a HeldFile)> {
    let others = [(KUBELET_CERTIFICATE, &state.kubelet_certificate), (KUBECONFIG, &state.kubeconfig)];
    let others = others.into_iter().filter_map(|(path, file)| Some((path.to_owned(), file.as_ref()?)));
    state.files.iter().map(|(name, file)| (path(node, name), file)).chain(others)
}

fn path(node: &Surveyed, name: &str) -> String {
    match node.host.os {
        Os::Linux => format!("/etc/kubernetes/certs/{name}"),
        Os::Windows if name == "ca.crt" => r"c:\k\ca.crt".to_owned(),
        Os::Windows => r"c:\k\config".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::apimodel::{ApiModel, Cluster};
    use crate::nodes::{Access, Host, Reply, Request, Site};

    #[test]
    fn a_windows_kubelet_passes_only_with_a_fresh_lease() {
        let faults = |seconds: Option<i64>| {
            let (host, state) = (Host::agent("1234k8s010", true).unwrap(), NodeState::default());
            let node = Surveyed { host, state: Ok(state.clone()), lease_age: seconds.map(SignedDuration::from_secs) };
            processes(&node, &state).len()
        };
        assert_eq!([Some(5), Some(50), None].map(faults), [0, 1, 1]);
    }

    #[test]
    fn a_list_that_the_api_withholds_is_named_and_no_pass() {
        let site = Site::of(&Cluster::new(ApiModel::starter()).unwrap()).unwrap();
        for (withheld, words) in [("/leases", "did not list the Leases"), ("/nodes", "did not list the agents")] {
            let send = |_: &Host, request: &Request| {
                let status = if request.line(Os::Linux).expose().contains(withheld) { 503 } else { 200 };
                Ok(Reply { output: format!("{{\"metadata\": {{}}}}\n{status}").as_str().into(), status: 0 })
            };
            let access = Access { send: &send, now: &|| jiff::Timestamp::UNIX_EPOCH };
            let survey = Survey::take_with(&site, &[], &[], access, |_| Ok(NodeState::default())).unwrap();
            let findings: Vec<Finding> = inventory(&survey).into_iter().flat_map(|node| node.report.findings).collect();
            assert_eq!(findings.len(), 1);
            assert!(findings[0].severity == Severity::Unchecked && findings[0].problem.message().contains(words));
        }
    }
}
