//! `pki export`.

use std::path::{Path, PathBuf};

use aks_pki::check::Stop;
use aks_pki::emit::{EnvStyle, KubernetesName, TrustForm};
use aks_pki::export::{self, Exporter, Naming};
use aks_pki::profile::{Machine, Place, Selector};
use aks_pki::{Error, Secret};
use clap::{Args, Subcommand, ValueEnum};

use super::{Outcome, Run};
use crate::args::{self, CaArgs, ClusterArg, Global};
use crate::azure::AzureArgs;
use crate::report::{Context, Receipt};
use crate::store::{self, Destination};
use crate::{Status, input, mask, terminal};

#[derive(Args)]
#[command(
    subcommand_value_name = "FORMAT",
    subcommand_help_heading = "Formats",
    after_help = "\
Example:
  pki export kubeconfig _pki/mycluster -o admin.kubeconfig"
)]
pub(crate) struct Export {
    #[command(subcommand)]
    format: Format,
}

#[derive(Args)]
struct Common {
    #[command(flatten)]
    cluster: ClusterArg,
    /// Where to write it, or - for standard output
    #[arg(short, long, alias = "output-directory", value_name = "PATH")]
    output: Option<PathBuf>,
    #[command(flatten)]
    azure: AzureArgs,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum Format {
    /// Parameters for `az deployment`; references stay references
    #[command(
        after_help = "Example:\n  pki export arm-parameters cluster.json --merge azuredeploy.parameters.json -o azuredeploy.parameters.json"
    )]
    ArmParameters {
        /// Update the parameters of this file
        #[arg(long, value_name = "FILE")]
        merge: Option<PathBuf>,
        #[command(flatten)]
        common: Common,
    },
    /// The file for `aks-engine rotate-certs --certificate-profile`
    #[command(after_help = "Example:\n  pki export certificate-profile _pki/mycluster -o profile.json")]
    CertificateProfile(Common),
    /// The administrator's kubeconfig
    #[command(
        after_help = "Example:\n  pki export kubeconfig _pki/mycluster --server https://127.0.0.1:6443 -o admin.kubeconfig"
    )]
    Kubeconfig {
        /// The API server's URL [default: the cluster's own]
        #[arg(long, value_name = "URL", value_parser = args::server)]
        server: Option<String>,
        #[command(flatten)]
        common: Common,
    },
    /// TLS Secrets for `kubectl apply`, from a cluster, a bare pair or an existing Secret
    #[command(after_help = "\
Examples:
  pki export secrets _pki/mycluster --only etcdclient --namespace monitoring -o - | kubectl apply -f -
  pki export secrets --ca-cert mesh.crt --ca-key mesh.key --name awx-receptor-ca -o secret.yaml")]
    Secrets {
        /// Only this role [default: every leaf; the CA only when named]
        #[arg(long, value_name = "ROLE", value_delimiter = ',')]
        only: Vec<Selector>,
        /// The exact name of a single Secret
        #[arg(long)]
        name: Option<KubernetesName>,
        /// The namespace
        #[arg(long, value_parser = KubernetesName::namespace)]
        namespace: Option<KubernetesName>,
        #[command(flatten)]
        pair: CaArgs,
        #[command(flatten)]
        common: Common,
    },
    /// The files for one node's /etc/kubernetes/certs
    #[command(after_help = "Example:\n  pki export node _pki/mycluster --master 0 -o master0")]
    Node {
        /// For the master with this index, counted from 0
        #[arg(long, value_name = "N", required_unless_present = "agent")]
        master: Option<usize>,
        /// For an agent
        #[arg(long, conflicts_with = "master")]
        agent: bool,
        #[command(flatten)]
        common: Common,
    },
    /// Environment variables, for a POSIX shell or GitHub Actions
    #[command(after_help = "Example:\n  pki export env cluster.json --only client --github -o \"$GITHUB_ENV\"")]
    Env {
        /// Only this role [default: every leaf; the CA's key only when named]
        #[arg(long, value_name = "ROLE", value_delimiter = ',')]
        only: Vec<Selector>,
        /// Append in the format of $GITHUB_ENV
        #[arg(long)]
        github: bool,
        #[command(flatten)]
        common: Common,
    },
    /// The custom cloud's roots, from --cloud-root or the apimodel
    #[command(
        after_help = "Example:\n  pki export trust cluster.json --cloud-root hub-root.pem --as cloud-init --master"
    )]
    Trust {
        /// The form to write
        #[arg(long = "as", value_name = "FORM", value_enum, default_value_t)]
        form: Form,
        /// cloud-init for a master, which also mounts the roots into the controller manager
        #[arg(long)]
        master: bool,
        /// cloud-init for an agent [default]
        #[arg(long, conflicts_with = "master")]
        agent: bool,
        #[command(flatten)]
        common: Common,
    },
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Form {
    /// A PEM bundle
    #[default]
    Pem,
    /// The value of customCloudRootCertificates
    Value,
    /// A #cloud-config document
    CloudInit,
}

const IMMUTABLE_TYPE: &str = "A Secret's type cannot be changed in place. If the old one is Opaque, use `kubectl replace --force -f`, \
which deletes it and creates this one. The certificate and key are the same bytes.";

impl Run for Export {
    fn run(&self, global: &Global) -> Outcome {
        let common = self.common();
        let content = match &self.format {
            Format::ArmParameters { merge, .. } => {
                let existing = merge
                    .as_ref()
                    .map(|path| input::read(path).map_err(|error| error.within(input::name(path))))
                    .transpose()?;
                self.export(global, |exporter| {
                    exporter.arm_parameters(existing.as_ref().map(|bytes| bytes.expose().as_slice()))
                })?
            }
            Format::CertificateProfile(_) => self.export(global, |exporter| exporter.certificate_profile())?,
            Format::Kubeconfig { server, .. } => {
                self.export(global, |exporter| exporter.kubeconfig(server.as_deref()))?
            }
            Format::Secrets { only, name, namespace, pair, .. } => {
                self.secrets(only, &Naming { name: name.clone(), namespace: namespace.clone() }, pair, global)?
            }
            Format::Node { master, .. } => return self.node(master.map_or(Machine::Agent, Machine::Master), global),
            Format::Env { only, github, .. } => {
                return self.env(only, if *github { EnvStyle::GitHub } else { EnvStyle::Shell }, global);
            }
            Format::Trust { form, master, agent, .. } => return self.trust(*form, *master, *agent, global),
        };
        store::write_file(common.output()?, content.expose().as_bytes())?.say_aside();
        Ok(Status::Fine)
    }

    fn context(&self) -> Context {
        Context { input: self.common().cluster.given().cloned(), ..Context::default() }
    }
}

impl Common {
    fn output(&self) -> Result<&Path, Error> {
        self.output.as_deref().ok_or_else(|| {
            Error::new("this output holds secrets, so it needs a destination")
                .hint("give -o PATH, or -o - for standard output")
        })
    }
}

impl Export {
    fn common(&self) -> &Common {
        match &self.format {
            Format::CertificateProfile(common)
            | Format::ArmParameters { common, .. }
            | Format::Kubeconfig { common, .. }
            | Format::Secrets { common, .. }
            | Format::Node { common, .. }
            | Format::Env { common, .. }
            | Format::Trust { common, .. } => common,
        }
    }

    fn export<T>(&self, global: &Global, work: impl FnOnce(&mut Exporter<'_>) -> Result<T, Stop>) -> Result<T, Stop> {
        self.common().output()?;
        self.export_from(input::definition(self.common().cluster.path()?)?, global, work)
    }

    fn export_from<T>(
        &self,
        definition: aks_pki::definition::Definition,
        global: &Global,
        work: impl FnOnce(&mut Exporter<'_>) -> Result<T, Stop>,
    ) -> Result<T, Stop> {
        let common = self.common();
        let [source, output] = [input::apimodel_path(common.cluster.path()?).as_path(), common.output()?]
            .map(|path| path.canonicalize().ok());
        if source.is_some() && source == output {
            return Err(Error::new("the output would replace the apimodel").hint("name another file").into());
        }
        let mut exporter =
            Exporter { definition, vaults: &common.azure.source(global), at: global.at(), warnings: Vec::new() };
        let result = work(&mut exporter)?;
        self.context().warn(&exporter.warnings);
        Ok(result)
    }

    fn secrets(&self, only: &[Selector], naming: &Naming, pair: &CaArgs, global: &Global) -> Result<Secret, Stop> {
        let common = self.common();
        common.output()?;
        if let Some(bundle) = pair.bundle()? {
            if common.cluster.given().is_some() {
                return Err(Error::new("give either a TARGET or --ca-cert, not both").into());
            }
            return export::secret_from_pair(&bundle, naming, global.at());
        }
        let target = common.cluster.path()?;
        if target.is_dir() {
            return self.export(global, |exporter| exporter.secrets(only, naming));
        }
        // Read once, as it may be standard input.
        let bytes = input::read(target).map_err(|error| error.within(input::name(target)))?;
        if let Some(converted) = export::convert_secret(bytes.expose(), naming, global.at())? {
            terminal::note(IMMUTABLE_TYPE);
            return Ok(converted);
        }
        let definition =
            aks_pki::apimodel::ApiModel::parse(bytes.expose()).and_then(aks_pki::definition::Definition::new);
        self.export_from(definition.map_err(|error| error.within(input::name(target)))?, global, |exporter| {
            exporter.secrets(only, naming)
        })
    }

    fn node(&self, machine: Machine, global: &Global) -> Outcome {
        let files = self.export(global, |exporter| exporter.node(machine))?;
        let (directory, places) = (self.common().output()?, machine.places());
        let destination = Destination::open(directory)?;
        // The folder is copied to the node as a whole.
        let foreign = Place::all(Place::MOST_MASTERS).filter(|place| !places.contains(place)).map(Place::file_name);
        if let Some(name) =
            foreign.chain([aks_pki::folder::APIMODEL.to_owned()]).find(|name| directory.join(name).exists())
        {
            let error = Error::new(format!("it holds {name}, which does not belong on this node"))
                .hint("give each kind of node a folder of its own");
            return Err(error.within(input::name(directory)).into());
        }
        let row = |place: &Place| {
            let (owner, mode) = Machine::ownership(*place);
            vec![place.file_name(), owner.to_owned(), mode.to_owned()]
        };
        let notes = vec![
            "Copy them into /etc/kubernetes/certs with these owners and modes. Leave the node's other files there."
                .to_owned(),
        ];
        let written = Some(destination.write(&files)?);
        Receipt {
            columns: &["file", "owner", "mode"],
            rows: places.iter().map(row).collect(),
            written,
            notes,
            ..Receipt::default()
        }
        .print(&self.context())
    }

    fn env(&self, only: &[Selector], style: EnvStyle, global: &Global) -> Outcome {
        let (content, secrets) = self.export(global, |exporter| exporter.env(only, style))?;
        let (masked, output) = (secrets.iter().try_for_each(mask::register), self.common().output()?);
        match style {
            // The runner prints these variables at the head of every later step.
            EnvStyle::GitHub => masked.and_then(|()| store::append(output, content.expose().as_bytes()))?,
            EnvStyle::Shell => store::write_file(output, content.expose().as_bytes())?,
        }
        .say_aside();
        Ok(Status::Fine)
    }

    fn trust(&self, form: Form, master: bool, agent: bool, global: &Global) -> Outcome {
        let common = self.common();
        let form = match form {
            Form::CloudInit if master => TrustForm::MasterCloudInit,
            Form::CloudInit => TrustForm::AgentCloudInit,
            _ if master || agent => return Err(Error::new("--master and --agent go with --as cloud-init").into()),
            Form::Pem => TrustForm::Pem,
            Form::Value => TrustForm::Value,
        };
        let model = common.cluster.given().map(|target| input::apimodel(target)).transpose()?;
        match export::trust(model.as_ref(), common.azure.cloud_roots()?, form, global.at())? {
            Some(roots) => {
                store::write_file(common.output.as_deref().unwrap_or(Path::new("-")), roots.expose().as_bytes())?
                    .say_aside()
            }
            None => terminal::note(
                "This cluster is in one of Microsoft's clouds, which need no extra root. Nothing was written.",
            ),
        }
        Ok(Status::Fine)
    }
}
