//! `pki verify`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use aks_pki::apimodel::folder;
use aks_pki::apimodel::{Cluster, OtherSecrets};
use aks_pki::check::{Checker, Code, Criteria, Finding, Problem, Report};
use aks_pki::definition::Scope;
use aks_pki::x509::{Bundle, Name, Purpose, RevocationList};
use aks_pki::{Error, Period, Result};
use clap::{Args, ValueEnum};
use rayon::prelude::*;

use super::{Exit, Run};
use crate::args::Global;
use crate::azure::AzureArgs;
use crate::copies::Copies;
use crate::input::{self, Passwords};
use crate::kubeadm::Masters;
use crate::report::{Checked, TargetKind, Verification};
use crate::running;
use crate::ssh::SshArgs;
use crate::store::{self, Snapshot, files};
use crate::walk::{self, Loaded, Wanted};

#[derive(Args)]
#[command(after_help = "\
Examples:
  pki verify _pki/mycluster --expires-within 90d
  pki verify _pki/mycluster --ssh azureuser@mycluster.westus2.cloudapp.azure.com
  pki verify --root hub-root.pem https://management.local.azurestack.external
  pki verify cluster.json --endpoints --cloud-root hub-root.pem")]
pub(crate) struct Verify {
    /// An apimodel, cluster folder, kubeadm's /etc/kubernetes, certificate file, kubeconfig, Secret, https:// URL, a tree of these, or -
    #[arg(value_name = "TARGET", required_unless_present = "api_model")]
    targets: Vec<PathBuf>,
    /// The same as TARGET
    #[arg(short = 'm', long, value_name = "TARGET")]
    api_model: Vec<PathBuf>,
    /// Trust only these: a file, bundle or folder [default: the target's own CA, or the system's roots]
    #[arg(long, value_name = "PATH")]
    root: Vec<PathBuf>,
    /// More certificates to build the chain from
    #[arg(long, value_name = "PATH")]
    intermediate: Vec<PathBuf>,
    /// A host name or address that the certificate must have
    #[arg(long)]
    name: Vec<Name>,
    /// What the certificate must be good for [default: any, or server with --name; in a cluster, its role's]
    #[arg(long, value_enum)]
    purpose: Option<Use>,
    /// Fail what expires this soon, such as 90d [default: warn at 30d]
    #[arg(long, value_name = "PERIOD")]
    expires_within: Option<Period>,
    /// A revocation list to check against
    #[arg(long, value_name = "FILE")]
    crl: Vec<PathBuf>,
    /// Also check the custom cloud's management and sign-in endpoints
    #[arg(long)]
    endpoints: bool,
    /// Exit with 1 on a warning too
    #[arg(long)]
    strict: bool,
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

#[derive(Clone, Copy, ValueEnum)]
enum Use {
    Server,
    Client,
    Any,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Prometheus,
}

impl Run for Verify {
    fn run(&self, global: &Global) -> Exit {
        self.azure.prepare()?;
        let checker = Checker::new(global.at(), self.criteria()?);
        self.azure.cloud_roots()?;
        let targets: Vec<&PathBuf> = self.targets.iter().chain(&self.api_model).collect();
        let saw_cluster = AtomicBool::new(false);
        let copies = Copies::default();
        let wanted = Wanted { cluster_files: true, keys: true, other_certificates: !self.root.is_empty() };
        let masters = Masters::default();
        let results = walk::each(&targets, &self.passwords, wanted, |name, loaded| {
            saw_cluster.fetch_or(matches!(loaded, Loaded::Cluster(..)), Ordering::Relaxed);
            self.check(name, loaded, &checker, &copies, &masters, global)
        });
        let mut all = Verification { at: global.at(), checked: Vec::new(), skipped: Vec::new(), strict: self.strict };
        for result in results {
            match result {
                Ok(checked) => all.checked.extend(checked),
                Err(skipped) => all.skipped.push(skipped),
            }
        }
        copies.report_in(&mut all.checked);
        masters.compare(&mut all.checked);
        all.checked.extend(running::nodes(&targets, Some(&checker), &self.ssh, &self.azure, global)?);
        all.checked.extend(folders_without_result(&targets, &all.checked));
        // On Unix a copy keeps its mode, and Kubernetes mounts keys readable on purpose.
        if cfg!(windows) {
            all.checked.extend(other_exposed_keys(&targets, &all.checked));
        }
        if self.endpoints && !saw_cluster.into_inner() {
            let problem = Problem::NothingToCheck { wanted: "apimodel with endpoints", found: "none".to_owned() };
            all.checked.push(Checked::other("--endpoints", problem));
        }
        match self.format {
            Format::Text => all.text(global.verbose),
            Format::Json => all.json(),
            Format::Prometheus => all.prometheus(),
        }
        .print()?;
        let status = all.status();
        // The process ends here, and freeing thousands of reports one by one would only delay that.
        std::mem::forget(all);
        Ok(status)
    }
}

impl Verify {
    fn criteria(&self) -> Result<Criteria> {
        let certificates =
            |flag, paths| input::certificates(paths, &self.passwords).map_err(|error| error.within(flag));
        let lists = |bytes: &[u8]| match Bundle::read_unlocked(bytes, &|| self.passwords.get())?.revocation_lists {
            none if none.is_empty() => Err(Error::new("there is no revocation list in it")),
            lists => Ok(lists),
        };
        let lists: Vec<Vec<RevocationList>> =
            self.crl.iter().map(|path| files::parse(path, lists)).collect::<Result<_>>()?;
        Ok(Criteria {
            roots: (!self.root.is_empty()).then(|| certificates("--root", &self.root)).transpose()?,
            intermediates: certificates("--intermediate", &self.intermediate)?,
            revocation_lists: lists.concat(),
            names: self.name.clone(),
            purpose: match self.purpose {
                Some(Use::Client) => Some(Purpose::Client),
                Some(Use::Server) => Some(Purpose::Server),
                Some(Use::Any) => None,
                None => (!self.name.is_empty()).then_some(Purpose::Server),
            },
            expires_within: self.expires_within,
            system_roots: Some(input::system_roots),
        })
    }

    /// The outcomes for one target, or its name if it was skipped.
    fn check(
        &self,
        name: String,
        loaded: Loaded,
        checker: &Checker,
        copies: &Copies,
        masters: &Masters,
        global: &Global,
    ) -> Result<Vec<Checked>, String> {
        let offline = |error| Report::from(Problem::Unreachable { error });
        let cloud_roots = self.azure.cloud_roots().unwrap_or_default();
        let (mut endpoints, mut kind) = (Vec::new(), TargetKind::Other);
        let report = match loaded {
            Loaded::Skipped => return Err(name),
            Loaded::Failed(finding) => (*finding).into(),
            Loaded::Endpoint(endpoint) => {
                self.azure.network().map_or_else(offline, |network| checker.endpoint(&endpoint, &network, cloud_roots))
            }
            Loaded::Node(copy) => {
                copies.add(&name, &copy);
                checker.node(&copy)
            }
            Loaded::Kubeadm(tree) => {
                kind = TargetKind::Kubeadm;
                masters.add(&name, &tree);
                tree.check(checker)
            }
            Loaded::Certificates(sets, clusters) => {
                let (sets, unread) = walk::split(sets, &clusters);
                let check = |set| checker.certificates(&set);
                // A few chains are not worth starting threads for.
                let reports: Vec<Report> = if sets.len() > 8 {
                    sets.into_par_iter().map(check).collect()
                } else {
                    sets.into_iter().map(check).collect()
                };
                let mut report: Report = clusters.iter().map(|cluster| cluster.check(checker)).chain(reports).collect();
                report.findings.extend(unread);
                report
            }
            Loaded::Cluster(mut cluster, rest) => {
                self.azure.resolve(&mut cluster, &Scope::All, OtherSecrets::All, global);
                copies.compare(&name, cluster.definition());
                let mut report = cluster.check(checker);
                kind = if rest.is_some() { TargetKind::ClusterFolder } else { TargetKind::Apimodel };
                report.findings.extend(rest.into_iter().flat_map(|rest| folder_findings(rest, &cluster)));
                match self.azure.network() {
                    _ if !self.endpoints => {}
                    Ok(network) => endpoints = cluster.apimodel().check_endpoints(checker, &network, cloud_roots),
                    Err(error) => endpoints.push(("the cloud's endpoints".to_owned(), offline(error))),
                }
                report
            }
        };
        let endpoints = endpoints.into_iter().map(|(name, report)| Checked::other(name, report));
        Ok([Checked { name, kind, report }].into_iter().chain(endpoints).collect())
    }
}

/// A finding for each key among `targets` that others can read, unless its cluster's folder has one for it.
fn other_exposed_keys(targets: &[&PathBuf], checked: &[Checked]) -> Vec<Checked> {
    let findings = checked.iter().flat_map(Checked::findings);
    let mut reported: HashSet<String> =
        findings.filter(|located| located.finding.code() == Code::FileExposed).map(|located| located.file).collect();
    let names = targets.iter().flat_map(|target| store::exposed_keys(target)).map(|path| files::name(&path));
    names.filter(|name| reported.insert(name.clone())).map(|name| Checked::other(name, Problem::FileExposed)).collect()
}

/// A finding for each folder among `targets` in which nothing was checked.
fn folders_without_result(targets: &[&PathBuf], checked: &[Checked]) -> Vec<Checked> {
    let covered: HashSet<&Path> = checked.iter().flat_map(|checked| Path::new(&checked.name).ancestors()).collect();
    let without_result = |target: &&PathBuf| {
        let name = files::name(target);
        let problem = || Problem::NothingToCheck { wanted: "file in this folder", found: "none".to_owned() };
        (!covered.contains(Path::new(&name)) && target.is_dir()).then(|| Checked::other(name, problem()))
    };
    targets.iter().filter_map(without_result).collect()
}

fn folder_findings(snapshot: Result<Snapshot>, cluster: &Cluster) -> Vec<Finding> {
    let snapshot = match snapshot {
        Ok(snapshot) => snapshot,
        Err(error) => return vec![Problem::Unreadable { error }.into()],
    };
    let interrupted = snapshot
        .is_interrupted
        .then(|| (store::READY.to_owned(), Problem::WriteInterrupted { leftover: store::READY }));
    let exposed = snapshot.exposed.into_iter().filter(|name| folder::is_secret_file(name, cluster));
    let unreadable = snapshot.unreadable.into_iter().map(|(name, error)| (name, Problem::Unreadable { error }));
    let problems = interrupted.into_iter().chain(exposed.map(|name| (name, Problem::FileExposed))).chain(unreadable);
    problems
        .map(|(name, problem)| Finding::from(problem).in_file(name))
        .chain(snapshot.files.findings(cluster))
        .collect()
}
