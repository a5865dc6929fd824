//! The `pki` command: arguments, files and the terminal. The library decides everything else.

mod advice;
mod args;
mod azure;
mod commands;
mod copies;
mod input;
mod kubeadm;
mod mask;
mod new_ca;
mod report;
mod running;
mod ssh;
mod stages;
mod status;
mod store;
mod terminal;
mod walk;

use std::process::ExitCode;

use aks_pki::Error;
use aks_pki::check::Refusal;
use clap::Parser;

use commands::Cli;
use status::Status;
use store::files;

fn main() -> ExitCode {
    let status = match Cli::try_parse() {
        _ if has_content_for_a_path() => {
            let error = Error::new("an argument holds a private key or a whole document, where a path belongs");
            terminal::error(&error.hint("put it in a file and give that file's path"));
            Status::NotChecked
        }
        Ok(cli) => run(&cli),
        Err(error) if error.use_stderr() => {
            error.to_string().lines().for_each(terminal::note);
            Status::NotChecked
        }
        Err(help) => {
            // A closed pipe is not an error.
            help.print().ok();
            Status::Fine
        }
    };
    ExitCode::from(status as u8)
}

/// Any other message about such an argument would repeat it.
fn has_content_for_a_path() -> bool {
    const SHORTEST_KEY: usize = 64;
    std::env::args_os().filter(|argument| argument.len() >= SHORTEST_KEY).any(|argument| {
        let argument = argument.to_string_lossy();
        argument.contains("{\"") || argument.contains('\n') || aks_pki::formats::redact::holds_private_key(&argument)
    })
}

fn run(cli: &Cli) -> Status {
    match cli.command.run(&cli.global) {
        Ok(status) => status,
        Err(Refusal::Error(error)) => {
            terminal::error_about(&error, cli.command.context().target().as_deref());
            Status::NotChecked
        }
        Err(Refusal::Findings(findings)) => {
            report::refusal(&findings, &cli.command.context());
            Status::of(&findings, false)
        }
    }
}
