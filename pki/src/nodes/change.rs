//! A change to one node, as the install scripts take it: some files and a manifest.

use std::collections::BTreeSet;

use super::{Host, Os, Purpose, Request, Site};
use crate::definition::{EntryPart, Holders, Machine, Process};
use crate::formats::File;
use crate::{Secret, apimodel};

/// How a record names the kubelet's own certificate.
pub(crate) const KUBELET_FILE: &str = "kubelet-client-current.pem";

#[derive(Clone, Debug, Default)]
pub(crate) struct Change {
    /// Files for the node's folder of certificates.
    pub(crate) parts: Vec<(EntryPart, File)>,
    /// The values for the administrator's kubeconfig on a master.
    pub(crate) kubeconfig: Option<File>,
    pub(crate) kubelet: Option<KubeletAction>,
    /// `None` leaves it to the script, which then restarts the readers of each file that differs.
    pub(crate) restarts: Option<BTreeSet<Process>>,
}

/// What to do with the certificate that a kubelet obtained for itself.
#[derive(Clone, Debug)]
pub(crate) enum KubeletAction {
    /// With this chain and key.
    Replace(Secret),
    /// Remove it unless it is valid directly under `ca.crt`. The kubelet then asks for another.
    RemoveIfStale,
    /// Refuse the change if there is one.
    MustBeReplaced,
}

impl Change {
    pub(crate) fn is_empty(&self) -> bool {
        self.file_names().is_empty() && self.restarts.as_ref().is_none_or(BTreeSet::is_empty)
    }

    pub(crate) fn file_names(&self) -> Vec<String> {
        let parts = self.parts.iter().map(|(part, _)| part.file_name());
        let others = [self.kubeconfig.as_ref().map(|_| "kubeconfig"), self.kubelet.as_ref().map(|_| KUBELET_FILE)];
        parts.chain(others.into_iter().flatten().map(str::to_owned)).collect()
    }

    /// The request that installs it and waits this long for the node's gates.
    pub(crate) fn request(
        &self,
        site: &Site,
        host: &Host,
        name: &str,
        record: (u32, &Purpose),
        seconds: u64,
    ) -> Request {
        let (number, purpose) = record;
        let request = Request::new("install_sent", Self::limit(seconds)).with(number).with(purpose).with(seconds);
        let files = self.files(site, host.machine, Some(name), &purpose.step);
        files.iter().fold(request, |request, file| request.with(&file.name).with(file.content.expose()))
    }

    /// Room for the gates, for putting the old files back, and for systemd's own limits in both.
    pub(crate) fn limit(seconds: u64) -> u64 {
        2 * seconds + 600
    }

    /// What the install script reads.
    pub(crate) fn files(&self, site: &Site, machine: Machine, name: Option<&str>, step: &str) -> Vec<File> {
        let mut manifest = vec![format!("stage {step}")];
        manifest.extend(name.map(|name| format!("node {name}")));
        if let Machine::Master(index) = machine {
            let etcd = if site.has_cosmos_etcd { " external-etcd" } else { "" };
            manifest.push(format!("cluster {}", site.dns_prefix));
            manifest.push(format!("master {}{etcd}", site.masters[index].address()));
            let own = apimodel::TABLE.entries(index + 1).filter(|entry| entry.master() == Some(index));
            manifest.extend(own.map(|peer| format!("peer {}", peer.certificate().file_name())));
        }
        let mut files = Vec::new();
        for (part, file) in &self.parts {
            let readers = if self.restarts.is_some() { BTreeSet::new() } else { readers_on(site, machine, *part) };
            let owner = part.distribution().owner;
            manifest.push(format!("file {} {owner}:{owner} {:o}{}", file.name, part.mode(), script_names(&readers)));
            files.push(file.clone());
        }
        if let (Some(user), Some(values)) = (&site.linux_user, &self.kubeconfig) {
            manifest.push(format!("kubeconfig {user}"));
            files.push(values.clone());
        }
        if let Some(action) = &self.kubelet {
            let word = match action {
                KubeletAction::Replace(pem) => {
                    files.push(File::secret("kubelet-client.pem", pem.clone()));
                    "replace"
                }
                KubeletAction::RemoveIfStale => "remove-if-stale",
                KubeletAction::MustBeReplaced => "must-be-replaced",
            };
            manifest.push(format!("kubelet {word}"));
        }
        manifest.extend(
            self.restarts.iter().filter(|all| !all.is_empty()).map(|all| format!("restart{}", script_names(all))),
        );
        files.push(File::public("manifest", manifest.join("\n") + "\n"));
        files
    }

    /// The same install script with a command line of its own, for running by hand.
    pub(crate) fn script(os: Os) -> File {
        const LINUX: [&str; 5] = [
            "#!/usr/bin/env bash\n# Run this as root on the node: bash install.sh [install|rollback] [--no-wait]",
            include_str!("scripts/probes.sh"),
            include_str!("scripts/gates.sh"),
            include_str!("scripts/install.sh"),
            include_str!("scripts/by-hand.sh"),
        ];
        const WINDOWS: [&str; 2] = [include_str!("scripts/windows.ps1"), include_str!("scripts/by-hand.ps1")];
        match os {
            Os::Linux => File::public("install.sh", LINUX.join("\n")),
            Os::Windows => File::public("install.ps1", WINDOWS.join("\n")),
        }
    }
}

/// The running processes that read a file on that machine.
pub(crate) fn readers_on(site: &Site, machine: Machine, part: EntryPart) -> BTreeSet<Process> {
    let runs_there = |process: &Process| match process {
        Process::Kubectl => false,
        Process::Kubelet | Process::HostPods => true,
        Process::Etcd => machine != Machine::Agent && !site.has_cosmos_etcd,
        _ => machine != Machine::Agent,
    };
    // A master may hold the other masters' pairs too, which nothing there reads.
    let is_read = part.distribution().holders != Holders::OwnMaster || part.is_on(machine);
    part.distribution().readers.iter().copied().filter(runs_there).filter(|_| is_read).collect()
}

/// The reverse of [`script_names`].
pub(super) fn processes_named(words: &[&str]) -> BTreeSet<Process> {
    use Process::{ApiServer, ControllerManager, Etcd, HostPods, Kubelet, Scheduler};
    let is_named =
        |process: &Process| script_names(&[*process].into()).split_whitespace().any(|name| words.contains(&name));
    [Etcd, Kubelet, ApiServer, ControllerManager, Scheduler, HostPods].into_iter().filter(is_named).collect()
}

fn script_names(processes: &BTreeSet<Process>) -> String {
    let name = |process: &Process| match process {
        Process::Etcd => " etcd",
        Process::Kubelet => " kubelet",
        Process::ApiServer => " kube-apiserver",
        Process::ControllerManager => " kube-controller-manager",
        // Both read the node's kubeconfig, and nothing else.
        Process::Scheduler => " kube-scheduler cloud-controller-manager",
        Process::HostPods => " host-pods",
        Process::Kubectl => "",
    };
    processes.iter().map(name).collect()
}
