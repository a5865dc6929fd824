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
mod shell;
mod ssh;
mod stages;
mod status;
mod store;
mod terminal;
mod typed_paths;
mod walk;

use std::ffi::OsString;
use std::process::ExitCode;

use aks_pki::Error;
use aks_pki::check::Refusal;
use clap::{CommandFactory, Parser};

use commands::Cli;
use status::Status;
use store::files;

fn main() -> ExitCode {
    let status = match arguments().map(Cli::try_parse_from) {
        Ok(Ok(cli)) => run(&cli),
        Ok(Err(error)) if error.use_stderr() => {
            error.to_string().lines().for_each(terminal::note);
            Status::NotChecked
        }
        Ok(Err(help)) => {
            // A closed pipe is not an error.
            help.print().ok();
            Status::Fine
        }
        Err(error) => {
            terminal::error(&error);
            Status::NotChecked
        }
    };
    ExitCode::from(status as u8)
}

fn arguments() -> Result<Vec<OsString>, Error> {
    let words: Vec<OsString> = std::env::args_os().collect();
    if has_content_for_a_path(&words) {
        let error = Error::new("an argument holds a private key or a whole document, where a path belongs");
        return Err(error.hint("put it in a file and give that file's path"));
    }
    typed_paths::resolve(words, Cli::command)
}

/// Any other message about such an argument would repeat it.
fn has_content_for_a_path(words: &[OsString]) -> bool {
    const SHORTEST_KEY: usize = 64;
    words.iter().filter(|argument| argument.len() >= SHORTEST_KEY).any(|argument| {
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
