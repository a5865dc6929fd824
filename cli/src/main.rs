//! The `pki` command: arguments, files and the terminal. The library decides everything else.

mod args;
mod azure;
mod commands;
mod input;
mod mask;
mod report;
mod store;
mod terminal;
mod walk;

use std::process::ExitCode;

use aks_pki::check::{Finding, Severity, Stop};
use clap::Parser;

/// How a run ended. The numbers are the exit codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Status {
    Fine = 0,
    Wrong = 1,
    NotChecked = 2,
}

impl Status {
    /// What was found wrong outranks what could not be checked.
    fn of<'a>(findings: impl IntoIterator<Item = &'a Finding>, strict: bool) -> Self {
        let weigh = |finding: &Finding| {
            if strict && finding.severity == Severity::Warning { Severity::Error } else { finding.severity }
        };
        match findings.into_iter().map(weigh).max() {
            Some(Severity::Error) => Self::Wrong,
            Some(Severity::Unchecked) => Self::NotChecked,
            _ => Self::Fine,
        }
    }
}

fn main() -> ExitCode {
    let status = match args::Cli::try_parse() {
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

fn run(cli: &args::Cli) -> Status {
    match cli.command.run(&cli.global) {
        Ok(status) => status,
        Err(Stop::Error(error)) => {
            terminal::error(&error);
            Status::NotChecked
        }
        Err(Stop::Findings(findings)) => {
            report::refusal(&findings, &cli.command.context());
            Status::of(&findings, false)
        }
    }
}
