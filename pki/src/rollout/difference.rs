//! What one node lacks of one step, and what must restart for it.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::fleet::Node;
use super::target::Step;
use super::{Run, Target};
use crate::apimodel::{administrator, ca};
use crate::definition::{Entry, EntryPart, Holders, Machine, Process, Profile};
use crate::formats::File;
use crate::nodes::{Change, HeldFile, HeldKey, KubeletAction, NodeState, Os, Ownership, PORTS, Stage, readers_on};
use crate::x509::{Certificate, KeyType, Purpose, Subject, Template, Validity, generate_keys};
use crate::{Period, Result, Secret};

impl Run<'_> {
    pub(super) fn difference(&self, node: &Node, step: &Step) -> Result<Change> {
        let (profile, state, machine) = (step.definition.profile(), &node.state, node.host.machine);
        let (mut change, mut restarts) = (Change::default(), BTreeSet::new());
        // After aks-engine's `rotate-certs`, each master holds every peer's pair.
        let is_spare = |part: EntryPart| {
            node.host.is_master() && part.distribution().holders == Holders::OwnMaster && state.file(part).is_some()
        };
        for part in
            step.definition.entries().flat_map(Entry::parts).filter(|part| part.is_on(machine) || is_spare(*part))
        {
            let is_embedded_wrong =
                node.host.os == Os::Windows && part.entry == ca() && state.kubeconfig_roots != profile.chain(ca());
            if !state.holds(profile, part) || is_embedded_wrong {
                restarts.extend(self.restarts_for(machine, part));
            } else if !part.is_on(machine) || has_right_owner(state, part) {
                continue;
            }
            change.parts.push((part, profile.file(part)?));
        }
        let is_current = |file: &HeldFile| {
            file.certificates == profile.chain(administrator())
                && state.kubeconfig_roots == profile.chain(ca())
                && file
                    .ownership
                    .as_ref()
                    .is_none_or(|own| own.mode == 0o600 && Some(&own.user) == self.target.site.linux_user.as_ref())
        };
        if state.has_plain_kubeconfig && !state.kubeconfig.as_ref().is_some_and(is_current) {
            change.kubeconfig = Some(kubeconfig_values(profile)?);
        }
        let extends_ca = !state.holds(profile, ca().certificate());
        change.kubelet = self.kubelet_certificate(node, step.stage, extends_ca)?;
        restarts.extend(change.kubelet.as_ref().map(|_| Process::Kubelet));

        // What serves an old certificate is restarted. What is down is too, if the node is changed anyway.
        for (_, process, served, held) in served_and_held(node.host.machine, &node.state) {
            if served.is_empty() && !change.is_empty() {
                restarts.extend([process, Process::Kubelet]);
            } else if !served.is_empty() && served != held {
                restarts.insert(process);
            }
        }
        Ok(Change { restarts: Some(restarts), ..change })
    }

    /// Since Kubernetes 1.23 the API server notices a new serving certificate or front proxy at once.
    pub(super) fn restarts_for(&self, machine: Machine, part: EntryPart) -> BTreeSet<Process> {
        let is_reloaded = part.entry.row().is_made_on_nodes || part == self.target.token_entry().certificate();
        if is_reloaded && self.minor_version.is_some_and(|minor| minor >= 23) {
            return BTreeSet::new();
        }
        readers_on(&self.target.site, machine, part)
    }

    /// A new certificate for the kubelet, if its own will not do at this stage. Left to ask for one in the middle of a
    /// rotation, it could get one from the old CA, and be locked out by the first master to switch.
    pub(super) fn kubelet_certificate(
        &self,
        node: &Node,
        stage: Stage,
        extends_ca: bool,
    ) -> Result<Option<KubeletAction>> {
        let Some(file) = &node.state.kubelet_certificate else { return Ok(None) };
        let (now, new_ca) = ((self.access.now)(), &self.target.new_ca);
        let fits = file.certificates.split_first().is_some_and(|(own, rest)| {
            // A kubelet renews before nine tenths of the life are over, and no later than its CA ends.
            let is_overdue =
                own.not_after().duration_since(now) < own.not_after().duration_since(own.not_before()) / 10;
            let ends_with_ca = node.state.chain(ca()).first().is_some_and(|ca| ca.not_after() <= own.not_after());
            let can_last_longer =
                self.target.signer.as_ref().is_some_and(|signer| signer.certificate().not_after() > own.not_after());
            let is_short = can_last_longer && (is_overdue || extends_ca && ends_with_ca && stage == Stage::Finished);
            let has_right_chain = if stage == Stage::Finished { rest.is_empty() } else { rest.first() == Some(new_ca) };
            own.is_issued_by(new_ca) && has_right_chain && !is_short
        });
        if fits {
            Ok(None)
        } else {
            Ok(self.target.issue_for_kubelet(&node.name, stage, now)?.map(KubeletAction::Replace))
        }
    }
}

impl Target {
    /// What the kubelet would obtain by itself, with the cross-certificate while a rotation needs it.
    pub(super) fn issue_for_kubelet(&self, node: &str, stage: Stage, now: Timestamp) -> Result<Option<Secret>> {
        let Some(signer) = &self.signer else { return Ok(None) };
        let key = generate_keys(&[KeyType::P256], &|_, _| {})?.remove(0);
        let subject = Subject::new(&format!("system:node:{node}"), &["system:nodes"]);
        let template = Template::leaf(subject, Vec::new(), vec![Purpose::Client], Validity::new(now, Period::years(1)));
        let cross_certificate = if stage == Stage::Finished { String::new() } else { self.new_ca.to_pem() };
        let certificate = signer.sign(&template, key.public_key())?.to_pem();
        Ok(Some(Secret::new([&certificate, &cross_certificate, key.to_pem()?.expose()].map(String::as_str).concat())))
    }
}

pub(super) fn kubeconfig_values(profile: &Profile) -> Result<File> {
    let [root, certificate, key] = [ca().certificate(), administrator().certificate(), administrator().key()]
        .map(|part| profile.content(part).map(|pem| pem.to_base64()));
    let (root, certificate, key) = (root?, certificate?, key?);
    let lines = [
        "certificate-authority-data ",
        root.expose(),
        "\nclient-certificate-data ",
        certificate.expose(),
        "\nclient-key-data ",
        key.expose(),
        "\n",
    ];
    Ok(File::secret("kubeconfig-values", Secret::new(lines.concat())))
}

pub(super) fn has_right_owner(state: &NodeState, part: EntryPart) -> bool {
    let owner = part.distribution().owner;
    let is_right = |own: &Ownership| own.user == owner && own.group == owner && own.mode == part.mode();
    state.file(part).and_then(|file| file.ownership.as_ref()).is_none_or(is_right)
}

/// For each port that was asked: the port, its process, what it serves, and what is in that process's file.
pub(super) fn served_and_held(
    machine: Machine,
    state: &NodeState,
) -> impl Iterator<Item = (u16, Process, &[Certificate], &[Certificate])> {
    PORTS.into_iter().filter_map(move |(port, process, name)| {
        let index = if let Machine::Master(index) = machine { index } else { 0 };
        let entry = crate::apimodel::TABLE.entry(name).map(|entry| entry.on_master(index));
        let file = entry.map_or_else(|| format!("{name}.crt"), |entry| entry.certificate().file_name());
        let served = state.served.get(&port)?.as_slice();
        // A kubelet without that file serves a certificate that it made itself.
        Some((port, process, served, state.files.get(&file).map_or(served, |file| &file.certificates)))
    })
}

/// The node as a step would leave it, for planning the step after.
pub(super) fn after(node: &Node, step: &Step) -> Node {
    let (mut node, profile) = (node.clone(), step.definition.profile());
    let chain_file = |entry: Entry| HeldFile { certificates: profile.chain(entry).to_vec(), ..HeldFile::default() };
    for part in step.definition.entries().flat_map(Entry::parts) {
        let key = profile.key(part.entry).map(|key| HeldKey::Public(key.public_key().clone()));
        if part.is_on(node.host.machine) || node.state.file(part).is_some() {
            let file = if part.is_key() { HeldFile { key, ..HeldFile::default() } } else { chain_file(part.entry) };
            node.state.files.insert(part.file_name(), file);
        }
    }
    node.state.kubeconfig = Some(chain_file(administrator()));
    node.state.kubeconfig_roots = profile.chain(ca()).to_vec();
    // Any client's chain is like the one that the kubelet gets.
    node.state.kubelet_certificate = node.state.kubelet_certificate.map(|_| chain_file(administrator()));
    node.state.served.clear();
    node.state.records.clear();
    node
}
