//! `pki rollout`.

mod report;
mod wording;

use std::io::{BufRead, IsTerminal};
use std::num::NonZeroUsize;

use aks_pki::rollout::{self, Options};
use aks_pki::{Error, Result};
use clap::Args;

use super::{Exit, Run};
use crate::args::{ClusterArg, Format, Global};
use crate::azure::AzureArgs;
use crate::report::Context;
use crate::ssh::SshArgs;
use crate::{stages, terminal};
use report::Report;

#[derive(Args)]
#[command(mut_arg("ssh", |ssh| ssh.required(true)), after_help = "\
Examples:
  pki rollout _pki/mycluster --ssh azureuser@mycluster.westus2.cloudapp.azure.com
  pki rollout rotation --ssh jump --restart-pods --yes
  pki rollout rotation/1-reissue --ssh jump
  pki rollout rotation --ssh jump --rollback

TARGET may also be the folder that `pki rotate-ca` wrote, or one stage in it.")]
pub(crate) struct Rollout {
    #[command(flatten)]
    cluster: ClusterArg,
    /// Start without asking
    #[arg(short, long)]
    yes: bool,
    /// Reach the nodes and show the plan, but change nothing
    #[arg(long)]
    dry_run: bool,
    /// Undo the last rollout from the nodes' backups, its last stage first
    #[arg(long)]
    rollback: bool,
    /// How many agents to change at once, after the first
    #[arg(long, value_name = "N", default_value = "10")]
    parallel: NonZeroUsize,
    /// Renew the front proxy even if it is not expiring
    #[arg(long, conflicts_with = "rollback")]
    front_proxy: bool,
    /// Leave this agent out; may be repeated
    #[arg(long, value_name = "NAME")]
    skip_node: Vec<String>,
    /// Restart the pods outside kube-system that hold an old root or token
    #[arg(long)]
    restart_pods: bool,
    /// Go on even though such pods remain; they lose the API until you restart them
    #[arg(long)]
    leave_pods: bool,
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    ssh: SshArgs,
    #[command(flatten)]
    azure: AzureArgs,
}

impl Run for Rollout {
    fn run(&self, global: &Global) -> Exit {
        self.azure.prepare()?;
        let path = self.cluster.path()?;
        let target = stages::target(path, &self.azure, global)?;
        if !self.rollback {
            target.check(global.at())?;
        }
        let options = self.options();
        let ssh = self.ssh.connect(&target.site)?;
        let mut report = Report::new(path, self.format, self.dry_run, &ssh);
        let progress = report::progress();
        ssh.with_access(|access| {
            let rollout = match rollout::Rollout::prepare(&target, &options, access, &progress) {
                Ok(rollout) => rollout,
                Err(stopped) => return Ok(report.stopped(&stopped, &[])?),
            };
            let asks = !self.yes && !self.dry_run && !rollout.preview.is_empty();
            report.plan(&rollout.preview, asks)?;
            if self.dry_run || rollout.preview.is_empty() {
                return Ok(report.unchanged()?);
            } else if asks {
                confirm()?;
            }
            match rollout.carry_out() {
                (Ok(()), left_to_do) => Ok(report.done(self.rollback, &left_to_do)?),
                (Err(stopped), left_to_do) => Ok(report.stopped(&stopped, &left_to_do)?),
            }
        })
    }

    fn context(&self) -> Context {
        Context { input: self.cluster.given().cloned(), output: None, format: self.format }
    }
}

impl Rollout {
    fn options(&self) -> Options {
        Options {
            rollback: self.rollback,
            dry_run: self.dry_run,
            parallel: self.parallel.get(),
            front_proxy: self.front_proxy,
            also: self.ssh.nodes.clone(),
            skip: self.skip_node.iter().map(|name| name.trim().to_ascii_lowercase()).collect(),
            restart_pods: self.restart_pods,
            leave_pods: self.leave_pods,
        }
    }
}

fn confirm() -> Result<()> {
    if !std::io::stdin().is_terminal() {
        return Err(
            Error::new("nothing was changed, since there is no terminal to ask on").hint("add --yes to go ahead")
        );
    }
    terminal::note("Go ahead? [y/N]");
    let answer = std::io::stdin().lock().lines().next().and_then(|line| line.ok()).unwrap_or_default();
    if ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()) {
        Ok(())
    } else {
        Err(Error::new("nothing was changed"))
    }
}
