//! The command line's top level, and the commands, one to a file.

mod completions;
mod export;
mod fetch;
mod init;
mod inspect;
mod issue;
mod push;
mod redact;
mod renew;
mod rollout;
mod rotate_ca;
mod verify;

use aks_pki::check::Refusal;
use clap::{Parser, Subcommand};

use crate::args::Global;
use crate::report::Context;
use crate::status::Status;

/// Certificates for Kubernetes clusters that an aks-engine apimodel defines
#[derive(Parser)]
#[command(
    name = "pki",
    bin_name = "pki",
    version,
    after_help = "\
Example:
  pki init cluster.json && pki verify _pki/mycluster

Exit codes: 0 fine, 1 checked and found wrong, 2 could not check or could not run."
)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    #[command(flatten)]
    pub(crate) global: Global,
}

/// The exit code, or why the command did nothing.
type Exit = Result<Status, Refusal>;

// Deferred, as building every command's flags would be a tenth of a short run.
#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// Issue whatever the certificate profile lacks, and write the cluster's folder
    Init(init::Init),
    /// Say whether it will work, and if not, why and what to do
    Verify(verify::Verify),
    /// Show what is there: a chain as a tree, a cluster as an expiry table
    Inspect(inspect::Inspect),
    /// Resolve an apimodel's Key Vault references into a cluster's folder, or get one secret
    Fetch(fetch::Fetch),
    /// Store a cluster's secrets in Key Vault, and write an apimodel of references
    Push(push::Push),
    /// Print a copy of an apimodel, ARM parameters file, kubeconfig or Secret that is safe to paste
    Redact(redact::Redact),
    /// Write what the next stage consumes
    Export(export::Export),
    /// Reissue certificates, keeping the CA and the keys
    Renew(renew::Renew),
    /// Write the three stages that move a running cluster to a new CA
    RotateCa(rotate_ca::RotateCa),
    /// Bring the running cluster to a folder, or through a rotation, over SSH
    Rollout(rollout::Rollout),
    /// Issue one more certificate: for a user, a server, a receptor node or a CA
    Issue(issue::Issue),
    /// Print shell completions
    Completions(completions::Completions),
    /// Write the man pages, for packaging
    #[command(hide = true)]
    Manpages(completions::Manpages),
}

trait Run {
    fn run(&self, global: &Global) -> Exit;

    /// For the findings that stop it.
    fn context(&self) -> Context {
        Context::default()
    }
}

impl Command {
    fn chosen(&self) -> &dyn Run {
        match self {
            Self::Init(command) => command,
            Self::Verify(command) => command,
            Self::Inspect(command) => command,
            Self::Fetch(command) => command,
            Self::Push(command) => command,
            Self::Redact(command) => command,
            Self::Export(command) => command,
            Self::Renew(command) => command,
            Self::RotateCa(command) => command,
            Self::Rollout(command) => command,
            Self::Issue(command) => command,
            Self::Completions(command) => command,
            Self::Manpages(command) => command,
        }
    }

    pub(crate) fn run(&self, global: &Global) -> Exit {
        self.chosen().run(global)
    }

    pub(crate) fn context(&self) -> Context {
        self.chosen().context()
    }
}
