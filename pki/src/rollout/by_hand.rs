//! One node's files with the script that a rollout runs, for those who carry them there themselves.

use jiff::Timestamp;

use super::Target;
use super::difference::kubeconfig_values;
use super::forward::RENEWAL;
use crate::Result;
use crate::definition::{EntryPart, Machine};
use crate::formats::File;
use crate::nodes::{Change, Host, KubeletAction, Os, Stage};
use crate::plan::AT_ONCE;

/// What goes to one node.
#[derive(Debug)]
pub struct NodeExport {
    /// The certificates and keys, the manifest, and the install script.
    pub files: Vec<File>,
    /// Those of them that belong in the node's folder of certificates.
    pub parts: Vec<EntryPart>,
    /// Whether this stage needs a certificate in the kubelet's name, which could not be issued. The script then refuses
    /// a node whose kubelet has one of its own.
    pub lacks_kubelet_certificate: bool,
}

/// `name` is the node's, for its kubelet's own certificate. The script finds out on the node which files differ.
pub(crate) fn export_node(target: &Target, machine: Machine, name: Option<&str>, now: Timestamp) -> Result<NodeExport> {
    let step = &target.steps[target.steps.len() - 1];
    let (profile, parts) = (step.definition.profile(), step.definition.parts_on(machine)?);
    let name = name.map(|name| Host::agent(name, false)).transpose()?;
    let name = name.as_ref().map(Host::address);
    // At the last stage, a kubelet can ask for a certificate by itself.
    let kubelet = match name.filter(|_| step.stage < Stage::Finished) {
        Some(name) => target
            .issue_for_kubelet(name, step.stage, now)?
            .map_or(KubeletAction::MustBeReplaced, KubeletAction::Replace),
        None if step.stage < Stage::Finished => KubeletAction::MustBeReplaced,
        None => KubeletAction::RemoveIfStale,
    };
    let lacks_kubelet_certificate = matches!(kubelet, KubeletAction::MustBeReplaced);
    let change = Change {
        parts: parts.iter().map(|part| Ok((*part, profile.file(*part)?))).collect::<Result<_>>()?,
        kubeconfig: (machine != Machine::Agent).then(|| kubeconfig_values(profile)).transpose()?,
        kubelet: Some(kubelet),
        restarts: None,
    };
    let step_name = if target.is_at_once { Some(AT_ONCE) } else { step.stage.folder().filter(|_| target.is_one_stage) };
    let mut files = change.files(&target.site, machine, name, step_name.unwrap_or(RENEWAL));
    files.push(Change::script(Os::Linux));
    files.extend((machine == Machine::Agent).then(|| Change::script(Os::Windows)));
    Ok(NodeExport { files, parts, lacks_kubelet_certificate })
}
