//! Reading the nodes of a running cluster, for `verify`, `inspect` and `init --from-nodes`.

use std::path::{Path, PathBuf};

use aks_pki::apimodel::{ApiModel, Cluster, Source};
use aks_pki::check::{Checker, Problem, Refusal};
use aks_pki::nodes::{Site, read_secrets};
use aks_pki::rollout::{self, NodeReport};
use aks_pki::{Error, Remedy};

use crate::args::Global;
use crate::azure::AzureArgs;
use crate::report::{Checked, TargetKind};
use crate::ssh::{Ssh, SshArgs};
use crate::store::files;
use crate::{input, stages, terminal};

/// One report for each node. Without a `checker`, it only lists their certificates.
pub(crate) fn nodes(
    targets: &[&PathBuf],
    checker: Option<&Checker>,
    arguments: &SshArgs,
    azure: &AzureArgs,
    global: &Global,
) -> Result<Vec<Checked>, Refusal> {
    let path = match targets {
        _ if !arguments.is_given() => return Ok(Vec::new()),
        [path] if !files::is_stdin(path) && !files::is_stream(path) => path.as_path(),
        _ => {
            return Err(
                Error::new("--ssh takes one TARGET: an apimodel's file, a cluster's folder or a rotation's").into()
            );
        }
    };
    let cluster = input::cluster(&stages::last(path))?;
    let target = match checker.filter(|_| has_profile(&cluster)) {
        Some(_) => Some(stages::target(path, azure, global)?),
        None => None,
    };
    let ssh = arguments.connect(&Site::of(&cluster)?)?;
    let survey = ssh.survey(&arguments.nodes)?;
    let reports = match checker {
        Some(checker) => rollout::audit(&survey, cluster.definition(), target.as_ref(), checker),
        None => rollout::inventory(&survey),
    };
    Ok(reports.into_iter().map(|report| checked(report, path, arguments, &ssh)).collect())
}

/// The certificates and keys of every master. All must answer, since each alone has its peer's key.
pub(crate) fn masters_secrets(model: ApiModel, arguments: &SshArgs) -> Result<Vec<Source>, Refusal> {
    let site = Site::of(&Cluster::new(model)?)?;
    let ssh = arguments.connect(&site)?;
    let mut sources = Vec::new();
    for (master, reply) in site.masters.iter().zip(ssh.with_access(|access| read_secrets(&site, access))) {
        let name = format!("master {}", master.address());
        let secrets = reply.map_err(|unreached| {
            Error::new(unreached.to_string()).hint(ssh.advice(master, &unreached)).within(&name)
        })?;
        sources.push(secrets.into_source(&name)?);
    }
    Ok(sources)
}

fn has_profile(cluster: &Cluster) -> bool {
    cluster.definition().profile().entries().len() > 1
}

/// The advice is completed here, where the way to the nodes is known.
fn checked(
    NodeReport { node, stage, mut report }: NodeReport<'_>,
    path: &Path,
    arguments: &SshArgs,
    ssh: &Ssh,
) -> Checked {
    let target = format!("{} {}", terminal::shell_word(path), arguments.as_words());
    for finding in &mut report.findings {
        finding.remedy = match &node.state {
            Err(unreached) if matches!(finding.problem, Problem::NodeUnreachable { .. }) => {
                ssh.advice(&node.host, unreached).into()
            }
            _ => completed(&finding.remedy, &target),
        };
    }
    Checked { name: node.name().to_owned(), kind: TargetKind::Node { is_master: node.host.is_master(), stage }, report }
}

/// `target` is the cluster followed by the flags that lead to its nodes.
fn completed(remedy: &Remedy, target: &str) -> Remedy {
    match remedy {
        Remedy::Either(both) => completed(&both.0, target).or(completed(&both.1, target)),
        Remedy::Rollout => format!("run `pki rollout {target}`").into(),
        Remedy::RenewFrontProxy => format!("run `pki rollout {target} --front-proxy`").into(),
        Remedy::RecoverFromNodes => {
            format!("run `pki init {target} --from-nodes`, and renew the folder that it writes").into()
        }
        other => other.clone(),
    }
}
