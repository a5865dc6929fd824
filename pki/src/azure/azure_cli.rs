//! A token from the Azure CLI, and what to say when there is none.

use std::ffi::OsStr;
use std::io;
use std::process::{Output, Stdio};
use std::sync::Arc;

use azure_core::credentials::TokenCredential;
use azure_identity::{AzureCliCredential, AzureCliCredentialOptions, Executor};

use super::transport::Transport;
use crate::{Cause, Error, Input, Remedy, Result, Secret};

/// The first whose tokens have `expires_on`, which the SDK insists on.
const LEAST_VERSION: &str = "2.54.0";

pub(super) async fn token(transport: &Transport, scope: &str, tenant: Option<String>) -> Result<Secret> {
    let executor = cfg!(windows).then(|| Arc::new(WithoutCmd) as Arc<dyn Executor>);
    let options = AzureCliCredentialOptions { tenant_id: tenant, executor, ..Default::default() };
    let request = async { AzureCliCredential::new(Some(options))?.get_token(&[scope], None).await };
    match transport.before_deadline(request).await {
        Some(Ok(token)) => Ok(token.token.secret().into()),
        Some(Err(error)) => Err(refusal(&error)),
        None => {
            let waiting_for = "no token from the Azure CLI".to_owned();
            let remedy = Remedy::manual("see what `az account get-access-token --output none` waits for");
            Err(Cause::TimedOut { waiting_for, limit: transport.time_limit() }.hint(remedy.or(Input::LongerTimeout)))
        }
    }
}

/// Runs the SDK's line, `cd SYSTEMROOT && az ...`, without `cmd`.
///
/// There, `cd` stays on the current drive, so an `az` in the current folder would run. `cmd` also prints the output of the
/// user's AutoRun commands before the token, and says in the user's language that `az` is missing.
#[derive(Debug)]
struct WithoutCmd;

#[async_trait::async_trait]
impl Executor for WithoutCmd {
    async fn run(&self, _: &OsStr, arguments: &[&OsStr]) -> io::Result<Output> {
        let line = arguments.last().and_then(|line| line.to_str()?.strip_prefix("cd ")?.split_once(" && az "));
        let (folder, arguments) = line.ok_or_else(|| io::Error::other("the SDK gave an unknown command"))?;
        // Microsoft's installer gives the first, and pip the second.
        for program in ["az.cmd", "az.bat", "az.exe"] {
            let mut command = tokio::process::Command::new(program);
            command.args(arguments.split(' ')).current_dir(folder).stdin(Stdio::null()).kill_on_drop(true);
            match command.output().await {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                other => return other,
            }
        }
        Err(io::Error::other("az not found on PATH"))
    }
}

fn refusal(error: &azure_core::Error) -> Error {
    let said = error.to_string();
    let upgrade = format!("install the Azure CLI {LEAST_VERSION} or later");
    // A parser's message could quote the token.
    let (reason, remedy) = if super::net::causes(error).any(<dyn std::error::Error>::is::<serde_json::Error>) {
        ("its reply is not the JSON that was expected".to_owned(), upgrade)
    } else if said.contains("expires_on field not found") {
        ("it is too old".to_owned(), upgrade)
    } else if said.contains("not found on PATH") {
        ("`az` is not on PATH".to_owned(), format!("{upgrade} and run `az login`"))
    } else {
        (error_line(&said).chars().take(300).collect(), "run `az login`".to_owned())
    };
    Error::new(format!("no other credential is in use, and the Azure CLI gave no token: {reason}"))
        .hint(Remedy::manual(remedy).or(Input::Credential))
}

/// `said` is the CLI's standard error between lines of the SDK's. Warnings come first there, its own and Python's, and
/// a crash has its cause last.
fn error_line(said: &str) -> &str {
    let said = said.split_once("authentication failed. ").map_or(said, |(_, rest)| rest);
    let lines = || said.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("To troubleshoot"));
    let marked = lines().find_map(|line| line.strip_prefix("ERROR:"));
    marked.or_else(|| lines().rfind(|line| !line.starts_with("WARNING:"))).unwrap_or("it gave no reason").trim()
}
