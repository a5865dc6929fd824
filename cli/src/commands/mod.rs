//! The commands, one to a file.

mod completions;
mod export;
mod fetch;
mod init;
mod inspect;
mod issue;
mod push;
mod redact;
mod renew;
mod rotate_ca;
mod verify;

use aks_pki::check::Stop;
use clap::Subcommand;

use crate::Status;
use crate::args::Global;
use crate::report::Context;

type Outcome = Result<Status, Stop>;

#[derive(Subcommand)]
pub(crate) enum Command {
    Init(init::Init),
    Verify(verify::Verify),
    Inspect(inspect::Inspect),
    Fetch(fetch::Fetch),
    Push(push::Push),
    Redact(redact::Redact),
    Export(export::Export),
    Renew(renew::Renew),
    RotateCa(rotate_ca::RotateCa),
    Issue(issue::Issue),
    Completions(completions::Completions),
    #[command(hide = true)]
    Manpages(completions::Manpages),
}

trait Run {
    fn run(&self, global: &Global) -> Outcome;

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
            Self::Issue(command) => command,
            Self::Completions(command) => command,
            Self::Manpages(command) => command,
        }
    }

    pub(crate) fn run(&self, global: &Global) -> Outcome {
        self.chosen().run(global)
    }

    pub(crate) fn context(&self) -> Context {
        self.chosen().context()
    }
}
