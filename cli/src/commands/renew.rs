//! `pki renew`.

mod tree;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use aks_pki::apimodel::folder::{self, Folder};
use aks_pki::apimodel::{ApiModel, Overrides};
use aks_pki::apimodel::{Cluster, OtherSecrets};
use aks_pki::check::Severity;
use aks_pki::definition::{Definition, Scope};
use aks_pki::plan::{Plan, Renewal, Step};
use aks_pki::x509::{Certificate, Issuer, Name};
use aks_pki::{Error, Period, Result};
use clap::Args;

use super::{Exit, Run};
use crate::args::{ClusterArg, Global, KeyArgs, Mode};
use crate::azure::AzureArgs;
use crate::input::Passwords;
use crate::new_ca::ParentArgs;
use crate::report::{Context, Receipt};
use crate::store::{Destination, OutputFile, Written, files};
use crate::{advice, input};

#[derive(Args)]
#[command(after_help = "\
Examples:
  pki renew _pki/mycluster --dry-run
  pki renew _pki/mycluster --san api.example.com
  pki renew _output/mycluster --only ca --all
  pki renew /etc/kubernetes --all
  pki renew _pki/mycluster --ca-cert renewed-intermediate.crt")]
pub(crate) struct Renew {
    #[command(flatten)]
    cluster: ClusterArg,
    /// Renew every leaf [default: those that fail verify or expire soon]
    #[arg(long)]
    all: bool,
    /// Renew this role; `ca` extends the CA under the same name and key
    #[arg(long, value_name = "ROLE", value_delimiter = ',')]
    only: Vec<String>,
    /// What counts as expiring soon [default: 30d]
    #[arg(long, value_name = "PERIOD")]
    expires_within: Option<Period>,
    /// Add a name or address for the API server, and record it in the apimodel
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    san: Vec<Name>,
    /// Drop a name or address, from the certificates and the apimodel
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    remove_san: Vec<Name>,
    /// A new certificate for the key of the cluster's CA; leaves that ended with the old one are extended
    #[arg(long, value_name = "FILE", conflicts_with = "parent_cert")]
    ca_cert: Option<PathBuf>,
    /// The key of a kubeadm tree's external CA, once for each; it signs and is written nowhere
    #[arg(long, value_name = "FILE")]
    ca_key: Vec<PathBuf>,
    #[command(flatten)]
    parent: ParentArgs,
    #[command(flatten)]
    passwords: Passwords,
    /// Replace the keys too; the API server's only when --only names it
    #[arg(long)]
    new_key: bool,
    #[command(flatten)]
    keys: KeyArgs,
    /// Write a cluster's folder here and leave TARGET alone
    #[arg(short, long, alias = "output-directory", value_name = "DIR")]
    output: Option<PathBuf>,
    #[command(flatten)]
    mode: Mode,
    #[command(flatten)]
    azure: AzureArgs,
}

impl Run for Renew {
    fn run(&self, global: &Global) -> Exit {
        self.azure.prepare()?;
        let (target, directory) = (self.cluster.path()?, self.directory()?);
        let parent = self.parent.issuer(&self.passwords, &self.mode, &self.azure, global)?;
        if let Some(extent) = files::kubeadm_extent(target) {
            return self.run_on_tree(target, extent, parent, global);
        } else if !self.ca_key.is_empty() {
            let error =
                Error::new("--ca-key is for the external CA of a kubeadm tree, and an apimodel has its CA's key");
            return Err(error.hint("leave it out").into());
        }
        let ca_certificates = input::certificates(self.ca_cert.as_slice(), &self.passwords)?;
        let Opened { before, beside, destination, file } = self.open(target, directory.as_deref())?;
        let mut model = before.clone();
        model.remove_names(&self.remove_san)?;
        model.apply(&Overrides { names: self.san.clone(), ..Overrides::default() })?;
        let mut cluster = Cluster::new(model).map_err(|error| error.within(files::name(target)))?;
        self.azure.resolve(&mut cluster, &Scope::All, OtherSecrets::None, global);
        let existing = match &self.output {
            Some(output) => input::existing(destination.as_ref(), output)?,
            None => beside.clone(),
        };
        cluster.take_over_files(&beside)?;
        if self.output.is_some() {
            existing.refuse_other_keys(&cluster, &"write to another folder".into())?;
        }
        let stray = existing.stray_files(&cluster);
        let renewal = self.renewal(cluster.definition(), parent, ca_certificates)?;
        let plan = Plan::renew(cluster.definition().clone(), &renewal, self.keys.settings(global.issue_time()))?;
        if self.output.as_ref().is_none_or(|output| input::is_cluster_in(target, output)) {
            before.refuse_inline_keys(&plan)?;
        } else {
            existing.refuse_inline_keys(&plan)?;
        }
        let (cluster, mut warnings) = cluster.after(self.mode.carry_out(&plan)?);
        let mut receipt = if self.mode.dry_run {
            Receipt { warnings, ..Receipt::of_steps(plan.steps()) }
        } else {
            let written = match (&destination, &file) {
                _ if cluster.apimodel() == before && stray.is_empty() && self.output.is_none() => {
                    destination.as_ref().map(Destination::repair_gitignore).transpose()?.unwrap_or_default()
                }
                (Some(destination), _) => destination.write_cluster(&existing.updates(&cluster)?)?,
                (_, Some(file)) => file.write(cluster.apimodel().to_json()?.expose().as_bytes())?,
                (None, None) => Written::default(),
            };
            warnings.extend(
                existing.findings(&cluster).into_iter().filter(|finding| finding.severity == Severity::Warning),
            );
            let next = (plan.changes_anything() && cluster.definition().profile().has_references()).then(|| {
                format!(
                    "pki push {} --vault VAULT_ID -o FILE",
                    crate::terminal::shell_word(self.output.as_deref().unwrap_or(target))
                )
            });
            Receipt { warnings, next, ..Receipt::of_cluster(cluster.definition(), plan.steps(), written) }
        };
        receipt.notes.extend(
            stray.iter().map(|file| format!("{file} disagreed with the apimodel, and is written anew from it.")),
        );
        receipt.notes.extend(plan.notes().into_iter().map(advice::note));
        // What was changed in the apimodel by hand has not reached the nodes either.
        let edited = stray.iter().filter_map(|file| folder::part_in(file));
        let changed = Vec::from_iter(BTreeSet::from_iter(plan.steps().iter().flat_map(Step::changed).chain(edited)));
        receipt.note_nodes("", &changed);
        if !self.mode.dry_run && !changed.is_empty() {
            let written = crate::terminal::shell_word(self.output.as_deref().unwrap_or(target));
            receipt.notes.push(format!("`pki rollout {written} --ssh USER@MASTER` does that on a running cluster."));
        }
        receipt.print(&self.context())
    }

    fn context(&self) -> Context {
        Context {
            input: self.cluster.given().cloned(),
            output: self.directory().ok().flatten(),
            format: self.mode.format,
        }
    }
}

/// TARGET as it was read, and the locked folder or file to write. A dry run has neither.
struct Opened {
    before: ApiModel,
    /// The files of TARGET's folder.
    beside: Folder,
    destination: Option<Destination>,
    file: Option<OutputFile>,
}

impl Renew {
    fn renewal(
        &self,
        definition: &Definition,
        parent: Option<Issuer>,
        ca_certificates: Vec<Certificate>,
    ) -> Result<Renewal> {
        Ok(Renewal {
            all: self.all,
            only: definition.select(&self.only)?,
            expires_within: self.expires_within,
            new_key: self.new_key,
            remove_names: self.remove_san.clone(),
            parent,
            ca_certificates,
        })
    }

    /// What changes in place is read under its lock, so that no other run's change is lost.
    fn open(&self, target: &Path, directory: Option<&Path>) -> Result<Opened> {
        let (mut destination, mut file) = (None, None);
        let (before, beside) = match directory {
            _ if self.mode.dry_run => input::with_files(target)?,
            None => (file.insert(OutputFile::open(target)?).parse(ApiModel::parse)?, Folder::default()),
            Some(directory) if input::is_cluster_in(target, directory) => {
                input::with_files_in(destination.insert(Destination::open(directory)?).view(), target)?
            }
            Some(directory) => {
                let cluster = input::with_files(target)?;
                destination = Some(Destination::open(directory)?);
                cluster
            }
        };
        Ok(Opened { before, beside, destination, file })
    }

    /// The folder to write, or `None` for an apimodel that stands alone and is rewritten in place.
    fn directory(&self) -> Result<Option<PathBuf>> {
        let target = self.cluster.path()?;
        let folder = match (&self.output, input::folder_of(target)) {
            (Some(output), _) => return Ok(Some(output.clone())),
            _ if (files::is_stdin(target) || files::is_stream(target)) && !self.mode.dry_run => {
                return Err(Error::new("standard input or a pipe cannot be renewed in place").hint("give -o DIR"));
            }
            (None, Some(folder)) => folder,
            (None, None) => return Ok(None),
        };
        // A link to the cluster's own folder leads nowhere new.
        let plain: PathBuf = folder.components().collect();
        Ok(Some(if plain.is_symlink() { plain.canonicalize().unwrap_or(plain) } else { plain }))
    }
}
