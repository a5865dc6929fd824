//! `pki renew` on a kubeadm tree.

use std::collections::BTreeSet;
use std::path::Path;

use aks_pki::check::{Checker, Criteria};
use aks_pki::definition::Process;
use aks_pki::kubeadm::{self, Extent, Given, Renewed, Tree};
use aks_pki::plan::{Note, Plan};
use aks_pki::x509::{Bundle, Issuer};
use aks_pki::{Error, Result};

use super::Renew;
use crate::args::Global;
use crate::commands::{Exit, Run};
use crate::report::Receipt;
use crate::store::{self, Destination, View, files};
use crate::{advice, input};

impl Renew {
    pub(super) fn run_on_tree(&self, target: &Path, extent: Extent, parent: Option<Issuer>, global: &Global) -> Exit {
        let ca = self.external_ca()?;
        let directory = self.directory()?.unwrap_or_else(|| target.to_owned());
        let is_in_place = files::is_in_place(target, &directory);
        refuse_other_part(target, extent, &directory).map_err(|error| error.within(files::name(&directory)))?;
        let open = || (!self.mode.dry_run).then(|| Destination::open(&directory)).transpose();
        // What changes in place is read under its lock, so that no other run's change is lost.
        let locked = if is_in_place { open()? } else { None };
        let read = |view: &View| view.refuse_interrupted().map(|()| view.kubeadm_files(extent));
        let mut files = match &locked {
            Some(destination) => read(destination.view())?,
            None => store::read_folder(target, read)?,
        };
        let tree = Tree::read(extent, &files);
        // Before `--only` is looked up, which would call an unreadable entry absent.
        tree.refuse_unusable_files()?;

        let now = global.issue_time();
        let renewal = self.renewal(tree.definition(), parent, ca.certificates)?;
        let given = Given { names: self.san.clone(), ca_keys: ca.keys };
        let plan = tree.plan(&renewal, &given, self.keys.settings(now))?;
        let done = self.mode.carry_out(&plan).map_err(|refusal| tree.explain(refusal))?;
        let renewed = tree.after(&done, extent, &mut files, &Checker::new(now, Criteria::default()))?;

        let mut receipt = match if is_in_place { locked } else { open()? } {
            None => Receipt::of_steps(plan.steps()),
            Some(destination) => {
                let written = if is_in_place {
                    // Some installers make `pki` a link to a folder beside it.
                    let mut changed = renewed.changed.clone();
                    for file in &mut changed {
                        file.name = files::real_name(target, &file.name).unwrap_or_else(|| file.name.clone());
                    }
                    destination.write(&changed)?
                } else {
                    let refusal = tree.refuse_other_keys(&Tree::read(extent, &read(destination.view())?));
                    refusal.map_err(|error| error.within(files::name(&directory)))?;
                    destination.write(&kubeadm::copy_of(&files)?)?
                };
                Receipt::of_cluster(renewed.tree.definition(), plan.steps(), written)
            }
        };
        receipt.notes = self.notes(&plan, &renewed, extent);
        receipt.warnings = renewed.warnings;
        receipt.print(&self.context())
    }

    /// Whatever `--ca-cert` and `--ca-key` hold. Either may be a PFX with both halves.
    fn external_ca(&self) -> Result<Bundle> {
        self.passwords.protect_file();
        let mut all = Bundle::default();
        for path in self.ca_cert.iter().chain(&self.ca_key) {
            let bundle = input::pair(path, None, &self.passwords)?;
            if bundle.keys.is_empty() && self.ca_key.contains(path) || bundle.is_empty() {
                return Err(Error::new("there is no CA's key in it").within(files::name(path)));
            }
            all.extend(bundle);
        }
        Ok(all)
    }

    fn notes(&self, plan: &Plan, renewed: &Renewed, extent: Extent) -> Vec<String> {
        let word = |note| match note {
            Note::NothingRevoked => "Nothing is revoked: an old key works until its certificate expires.".to_owned(),
            other => advice::note(other),
        };
        let mut notes: Vec<String> = plan.notes().into_iter().map(word).collect();
        if renewed.changed.is_empty() {
            return notes;
        }
        let names: Vec<&str> = renewed.changed.iter().map(|file| file.name.as_str()).collect();
        let home = extent.home();
        notes.push(format!("If this is a copy, put these in the node's {home}: {}", names.join(", ")));
        if renewed.parts.iter().any(|part| part.entry.is_ca()) {
            notes.push(
                "The other nodes need the new CA certificate too, as does the cluster-info ConfigMap.".to_owned(),
            );
        }
        let readers = renewed.parts.iter().flat_map(|part| part.distribution().readers).copied().collect();
        notes.extend(restarts(&readers));
        if extent == Extent::Pki {
            notes.push("The kubeconfigs were not renewed. For those, give all of /etc/kubernetes.".to_owned());
        }
        if !self.san.is_empty() || !self.remove_san.is_empty() {
            notes.push(
                "Make the same change on every master, and in apiServer.certSANs of the kubeadm-config ConfigMap."
                    .to_owned(),
            );
        }
        notes
    }
}

/// A copy that is written over another level of a tree would put each file in the wrong place.
fn refuse_other_part(target: &Path, extent: Extent, output: &Path) -> Result<()> {
    let holds_own_file = |name: &String| {
        Path::new(name)
            .ancestors()
            .skip(1)
            .any(|folder| folder != "" && files::is_in_place(&target.join(folder), output))
    };
    if extent.own_files().iter().any(holds_own_file)
        || files::kubeadm_extent(output).is_some_and(|other| other != extent)
    {
        let error = Error::new(format!("it is another level of a kubeadm tree than {}", files::name(target)));
        return Err(error.hint("write to a new folder, or leave out -o to renew in place"));
    }
    Ok(())
}

fn restarts(readers: &BTreeSet<Process>) -> Vec<String> {
    let pod = |process: &Process| match process {
        Process::Etcd => Some("etcd"),
        Process::ApiServer => Some("kube-apiserver"),
        Process::ControllerManager => Some("kube-controller-manager"),
        Process::Scheduler => Some("kube-scheduler"),
        Process::Kubelet | Process::HostPods | Process::Kubectl => None,
    };
    let pods: Vec<&str> = readers.iter().filter_map(pod).collect();
    let mut notes = Vec::new();
    if !pods.is_empty() {
        notes.push(format!("Restart, on one master at a time: {}", pods.join(", ")));
        notes.push("To restart one, move its file out of /etc/kubernetes/manifests for 20 seconds.".to_owned());
    }
    if readers.contains(&Process::Kubelet) {
        notes.push("Restart the kubelet: systemctl restart kubelet".to_owned());
    }
    if readers.contains(&Process::Kubectl) {
        notes.push("Replace your copies of the administrator's kubeconfig, such as ~/.kube/config.".to_owned());
    }
    notes
}
