//! `pki init`.

use std::path::{Path, PathBuf};

use aks_pki::apimodel::folder;
use aks_pki::apimodel::{ApiModel, Gathering, Overrides, Source};
use aks_pki::x509::{Authority, Name};
use aks_pki::{Error, Result};
use clap::Args;

use super::{Exit, Run};
use crate::args::{Global, KeyArgs, Mode};
use crate::azure::AzureArgs;
use crate::new_ca::NewCaArgs;
use crate::report::{Context, Receipt};
use crate::running;
use crate::ssh::SshArgs;
use crate::store::{self, Destination, files, tree};
use crate::{advice, input, terminal};

#[derive(Args)]
#[command(after_help = "\
Examples:
  pki init --dns-prefix demo --location westeurope --key-type p256
  pki init cluster.json --parent-cert issuing-ca.pfx --password-file password.txt
  pki init cluster.json --from master0/ master1/ master2/")]
pub(crate) struct Init {
    /// The apimodel, or - for standard input [default: the output folder's, or a built-in starter]
    apimodel: Option<PathBuf>,
    /// The same as APIMODEL
    #[arg(short = 'm', long, value_name = "APIMODEL", conflicts_with = "apimodel")]
    api_model: Option<PathBuf>,
    /// The cluster's folder [default: _pki/<dnsPrefix>]
    #[arg(short, long, alias = "output-directory", value_name = "DIR")]
    output: Option<PathBuf>,
    /// Set masterProfile.dnsPrefix
    #[arg(long, value_name = "NAME")]
    dns_prefix: Option<String>,
    /// Set the region
    #[arg(long, value_name = "REGION")]
    location: Option<String>,
    /// Set the number of masters: 1, 3 or 5
    #[arg(long, value_name = "N")]
    masters: Option<u32>,
    /// Add a name or address for the API server
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    san: Vec<Name>,
    /// Recover from copies of nodes' /etc/kubernetes/certs, exported Secrets, or azuredeploy.parameters.json
    #[arg(long, value_name = "PATH", num_args = 1..)]
    from: Vec<PathBuf>,
    /// Recover from the running masters, with --ssh
    #[arg(long, requires = "ssh")]
    from_nodes: bool,
    #[command(flatten)]
    keys: KeyArgs,
    #[command(flatten)]
    ca: NewCaArgs,
    #[command(flatten)]
    mode: Mode,
    #[command(flatten)]
    ssh: SshArgs,
    #[command(flatten)]
    azure: AzureArgs,
}

impl Run for Init {
    fn run(&self, global: &Global) -> Exit {
        self.azure.prepare()?;
        let mut given =
            self.input().map(|path| files::parse(&input::apimodel_path(path), ApiModel::parse)).transpose()?;
        let directory = self.directory(given.clone())?;
        let (ca, ca_chain) = self.ca.authority()?;
        let mut sources = self.sources(ca)?;
        let parent = self.ca.parent(&self.mode, &self.azure, global)?;
        let mut beside = None;
        let in_place = self.input().filter(|target| input::is_cluster_in(target, &directory));
        if let Some(target) = in_place {
            // Another run may change it before the folder is locked, so it is taken from there.
            store::release(&input::apimodel_path(target));
            given = None;
        } else if let Some(target) = self.input().filter(|target| input::folder_of(target).is_some()) {
            let (model, files) = input::with_files(target)?;
            (given, beside) = (Some(model), Some(files));
        }
        let destination = (!self.mode.dry_run).then(|| Destination::open(&directory)).transpose()?;
        let existing = input::existing(destination.as_ref(), &directory)?;
        let model = match given {
            Some(model) => model,
            None => existing
                .apimodel()
                .map_err(|error| error.within(files::name(&directory)))?
                .unwrap_or_else(ApiModel::starter),
        };
        match (self.from_nodes, self.ssh.is_given()) {
            (true, _) => sources.extend(running::masters_secrets(self.shaped(model.clone())?, &self.ssh)?),
            (false, true) => return Err(Error::new("--ssh goes with --from-nodes").into()),
            (false, false) => {}
        }
        let now = global.issue_time();
        let beside = beside.or_else(|| in_place.map(|_| existing.clone())).unwrap_or_default();
        let gathered =
            Gathering::new(self.shaped(model)?, &beside, sources, &existing, &self.azure.source(global), now)?;
        let mut plan = gathered.plan(self.ca.settings(self.keys.settings(now)))?.within(ca_chain);
        if let Some(parent) = parent {
            plan = plan.under(parent)?;
        }
        existing.refuse_inline_keys(&plan)?;
        let Gathering { cluster, mut notes, is_recovery } = gathered;
        notes.extend(plan.notes().into_iter().map(advice::note).chain(self.ca.note()));
        let (cluster, warnings) = cluster.after(self.mode.carry_out(&plan)?);
        let Some(destination) = destination else {
            return Receipt { warnings, notes, ..Receipt::of_steps(plan.steps()) }.print(&self.context());
        };
        let written = destination.write_cluster(&existing.updates(&cluster)?)?;
        if cluster.definition().profile().has_references() {
            notes.push(
                "Keys that live in Key Vault were not written to disk. `pki push` stores the others there too."
                    .to_owned(),
            );
        }
        let may_be_running = is_recovery || cluster.apimodel().lacks_encryption_key()?;
        if !may_be_running {
            let record = format!("_output/{}", cluster.addresses().dns_prefix());
            notes
                .push(format!("After the deployment, the cluster's record is {record}: renew and upgrade from there."));
        }
        let needs_fetch = cluster.apimodel().needs_fetch();
        if needs_fetch {
            notes.push(
                "aks-engine cannot take some of its secrets by reference: fetch them, and give it the result."
                    .to_owned(),
            );
        }
        let next = Some(match may_be_running {
            true => format!("pki verify {}", terminal::shell_word(&directory)),
            false if needs_fetch => format!("pki fetch {} -o FOLDER", terminal::shell_word(&directory)),
            false => format!("aks-engine deploy -m {}", terminal::shell_word(&directory.join(folder::APIMODEL))),
        });
        Receipt { notes, next, warnings, ..Receipt::of_cluster(cluster.definition(), plan.steps(), written) }
            .print(&self.context())
    }

    fn context(&self) -> Context {
        Context { input: self.input().cloned(), output: self.output.clone(), format: self.mode.format }
    }
}

impl Init {
    fn input(&self) -> Option<&PathBuf> {
        self.apimodel.as_ref().or(self.api_model.as_ref())
    }

    fn shaped(&self, mut model: ApiModel) -> Result<ApiModel> {
        let (dns_prefix, location) = (self.dns_prefix.clone(), self.location.clone());
        model.apply(&Overrides { dns_prefix, location, masters: self.masters, names: self.san.clone() })?;
        Ok(model)
    }

    fn directory(&self, model: Option<ApiModel>) -> Result<PathBuf> {
        if let Some(directory) = self.output.as_ref().or(self.input().filter(|input| input.is_dir())) {
            return Ok(directory.clone());
        }
        let parent = Path::new("_pki");
        store::refuse_link(parent)?;
        Ok(parent.join(self.shaped(model.unwrap_or_else(ApiModel::starter))?.dns_prefix()?))
    }

    fn sources(&self, ca: Option<Authority>) -> Result<Vec<Source>> {
        let mut sources = Vec::from_iter(ca.map(|ca| Source::authority("--ca-cert", &ca)).transpose()?);
        for path in &self.from {
            let file_name = |file: &Path| file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
            let is_wanted = |file: &PathBuf| Source::is_wanted(&file_name(file));
            let files: Vec<PathBuf> = if path.is_dir() {
                tree::files_under(path)?.into_iter().filter(is_wanted).collect()
            } else {
                vec![path.clone()]
            };
            let read = |file: &PathBuf| {
                files::parse(file, |bytes| match Source::secrets(&files::name(file), bytes)? {
                    secrets if secrets.is_empty() => {
                        Ok(vec![Source::file(&files::name(file), &file_name(file), bytes)?])
                    }
                    secrets => Ok(secrets),
                })
            };
            let mut found: Vec<Source> = Vec::new();
            for together in files.chunk_by(|one, next| one.parent() == next.parent()) {
                let read_all = |_: &_| together.iter().map(read).collect::<Result<Vec<_>>>();
                found.extend(store::read_folder(files::parent(&together[0]), read_all)?.into_iter().flatten());
            }
            if found.iter().all(Source::is_empty) {
                let hint = "give a copy of /etc/kubernetes/certs, or azuredeploy.parameters.json";
                return Err(Error::new("there is nothing in it to recover").hint(hint).within(files::name(path)));
            }
            sources.extend(found);
        }
        Ok(sources)
    }
}
