//! The formats of `pki export`, and the flags of each.

use std::path::{Path, PathBuf};

use aks_pki::Error;
use aks_pki::formats::KubernetesName;
use clap::{Args, Subcommand, ValueEnum};

use crate::args::{self, CaArgs, ClusterArg};
use crate::azure::AzureArgs;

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
    pub(super) format: Format,
}

#[derive(Args)]
pub(super) struct Common {
    #[command(flatten)]
    pub(super) cluster: ClusterArg,
    /// Where to write it, or - for standard output
    #[arg(short, long, alias = "output-directory", value_name = "PATH")]
    pub(super) output: Option<PathBuf>,
    #[command(flatten)]
    pub(super) azure: AzureArgs,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub(super) enum Format {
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
        only: Vec<String>,
        /// The exact name of a single Secret
        #[arg(long)]
        name: Option<KubernetesName>,
        /// The namespace
        #[arg(long, value_parser = KubernetesName::namespace)]
        namespace: Option<KubernetesName>,
        #[command(flatten)]
        pair: Box<CaArgs>,
        #[command(flatten)]
        common: Common,
    },
    /// One node's files, with the script that installs them and rolls them back
    #[command(after_help = "Example:\n  pki export node _pki/mycluster --master 0 -o master0")]
    Node {
        /// For the master with this index, counted from 0
        #[arg(long, value_name = "N", required_unless_present = "agent")]
        master: Option<usize>,
        /// For an agent
        #[arg(long, conflicts_with = "master")]
        agent: bool,
        /// The node's name, which stages 1 and 2 of a rotation need for its kubelet's own certificate
        #[arg(long, value_name = "NAME")]
        node: Option<String>,
        #[command(flatten)]
        common: Common,
    },
    /// Environment variables, for a POSIX shell, PowerShell or GitHub Actions
    #[command(after_help = "\
Examples:
  pki export env cluster.json --only client --github -o \"$GITHUB_ENV\"
  pki export env cluster.json --only client --powershell -o - | Invoke-Expression")]
    Env {
        /// Only this role [default: every leaf; the CA's key only when named]
        #[arg(long, value_name = "ROLE", value_delimiter = ',')]
        only: Vec<String>,
        /// Append in the format of $GITHUB_ENV
        #[arg(long)]
        github: bool,
        /// Write commands for PowerShell
        #[arg(long, conflicts_with = "github")]
        powershell: bool,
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
pub(super) enum Form {
    /// A PEM bundle
    #[default]
    Pem,
    /// The value of customCloudRootCertificates
    Value,
    /// A #cloud-config document
    CloudInit,
}

impl Common {
    pub(super) fn output(&self) -> Result<&Path, Error> {
        self.output.as_deref().ok_or_else(|| {
            Error::new("this output holds secrets, so it needs a destination")
                .hint("give -o PATH, or -o - for standard output")
        })
    }
}

impl Export {
    pub(super) fn common(&self) -> &Common {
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
}
