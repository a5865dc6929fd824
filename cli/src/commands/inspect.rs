//! `pki inspect`.

use std::path::PathBuf;

use aks_pki::apimodel::OtherSecrets;
use aks_pki::check::{self, Problem, Report};
use aks_pki::definition::Scope;
use aks_pki::formats::CertificateSet;
use aks_pki::kubeadm::Tree;
use clap::Args;

use super::{Exit, Run};
use crate::args::{Format, Global};
use crate::azure::AzureArgs;
use crate::input;
use crate::input::Passwords;
use crate::report::{Checked, Inventory, Seen, TargetKind};
use crate::running;
use crate::ssh::SshArgs;
use crate::store::files;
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

impl Run for Inspect {
    fn run(&self, global: &Global) -> Exit {
        self.azure.prepare()?;
        let targets: Vec<&PathBuf> = self.targets.iter().chain(&self.api_model).collect();
        let wanted = Wanted { cluster_files: false, keys: false, other_certificates: true };
        let mut seen = walk::each(&targets, &self.passwords, wanted, |name, loaded| self.look(name, loaded, global));
        let nodes = running::nodes(&targets, None, &self.ssh, &self.azure, global)?;
        seen.extend(nodes.into_iter().map(|checked| Seen { checked, chains: Vec::new() }));
        let mut reports = seen.iter().map(|seen| &seen.checked.report);
        if reports.all(|report| report.certificates.is_empty() && report.findings.is_empty()) {
            let problem = Problem::NothingToCheck { wanted: "certificate", found: "none".to_owned() };
            seen.push(Seen { checked: Checked::other(files::name(targets[0]), problem), chains: Vec::new() });
        }
        let inventory = Inventory(seen);
        if self.format == Format::Json {
            inventory.json().print()?;
        } else {
            inventory.text(global.at(), global.verbose).print()?;
            inventory.problems().print_aside();
        }
        Ok(inventory.status())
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
                seen.checked.report = check::inventory_of_files(copy.profile());
            }
            Loaded::Kubeadm(tree) => (seen.checked.kind, seen.checked.report) = (TargetKind::Kubeadm, tree.inventory()),
            Loaded::Certificates(sets, clusters) => {
                let (sets, unread) = walk::split(sets, &clusters);
                seen.checked.report = clusters.iter().map(Tree::inventory).collect();
                seen.checked.report.findings.extend(unread);
                sets.into_iter().for_each(|set| seen.add(set));
            }
            Loaded::Endpoint(endpoint) => {
                let roots = || [self.azure.cloud_roots().unwrap_or_default(), &input::system_roots()].concat();
                match self.azure.network().and_then(|network| network.presented_chain(&endpoint, &roots)) {
                    Ok(chain) => seen.add(CertificateSet::presented(chain)),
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
