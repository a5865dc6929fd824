//! `pki completions`, and the man pages.

use std::path::PathBuf;

use aks_pki::Error;
use clap::{Args, CommandFactory};
use clap_complete::Shell;

use super::{Cli, Exit, Run};
use crate::args::Global;
use crate::status::Status;
use crate::terminal;

#[derive(Args)]
#[command(after_help = "Example:\n  pki completions bash > ~/.local/share/bash-completion/completions/pki")]
pub(crate) struct Completions {
    /// The shell
    shell: Shell,
}

impl Run for Completions {
    fn run(&self, _: &Global) -> Exit {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "pki", &mut script);
        terminal::data(&script)?;
        Ok(Status::Fine)
    }
}

#[derive(Args)]
#[command(after_help = "Example:\n  pki manpages share/man/man1")]
pub(crate) struct Manpages {
    /// An existing folder
    directory: PathBuf,
}

impl Run for Manpages {
    fn run(&self, _: &Global) -> Exit {
        clap_mangen::generate_to(Cli::command(), &self.directory)
            .map_err(|error| Error::new(format!("cannot write the man pages: {error}")))?;
        Ok(Status::Fine)
    }
}
