//! A rollout's notices and refusals, in terms of this command's flags.

use std::path::Path;

use aks_pki::nodes::{Host, Problem, Unreached};
use aks_pki::plan::STAGES;
use aks_pki::rollout::{Notice, Stopped};
use aks_pki::text::list;

use crate::ssh::Ssh;
use crate::stages;
use crate::status::Status;
use crate::terminal::shell_word;

const RERUN: &str = "run the same command again, which goes on from what the nodes hold";

pub(super) fn notice(notice: &Notice, target: &Path) -> String {
    let stage = |name: &str| shell_word(&stages::sibling(target, name));
    let last = shell_word(&stages::last(target));
    match notice {
        Notice::Outage => "There will be a short outage: the masters cannot work with each other until all have restarted, so they restart together.".to_owned(),
        Notice::OnlyMaster => "The cluster has one master, so the API is away while that restarts. Pods keep running.".to_owned(),
        Notice::AgentsNotConfirmed => "The API does not answer, so the agents are listed again once the masters are back.".to_owned(),
        Notice::WindowsRestart => "Windows agents go one at a time, since aks-engine's kubelet service may recreate a node's containers when it starts.".to_owned(),
        Notice::Autoscaler => "The cluster autoscaler is paused until the run ends.".to_owned(),
        Notice::AutoscalerMayBePaused => "If the cluster has an autoscaler, it is still paused. The next run of this command restores it.".to_owned(),
        Notice::NodesLeftOut { names, will_be_locked_out } => format!(
            "Neither checked nor changed: {}. {}When they can be reached, run this again with no node left out.",
            names.join(", "),
            if *will_be_locked_out { "They are locked out once the masters change their CA. " } else { "" }
        ),
        Notice::NamesDropped(names) => format!(
            "The API server will no longer be valid for {}. If you did not remove that, this is not the folder that was last rolled out.",
            list(names)
        ),
        Notice::OlderThanNodes => "The masters have newer certificates than these. Check that this is the folder that was last renewed.".to_owned(),
        Notice::KubeconfigsMustMove => format!(
            "Other kubeconfigs, such as the jump box's and those in CI, stop working when the masters change their CA. \
            `pki export kubeconfig {0} -o FILE` and `pki issue user NAME --from {0} --allow-etcd-access -o FILE` give new ones.{1}",
            stage(STAGES[1]),
            if stage(STAGES[1]) == last { "" } else { " Hand them out between stages 1 and 2, which can be rolled out alone." }
        ),
        Notice::KubeconfigsStopped => format!(
            "Replace any other kubeconfig from the old CA, such as the jump box's: `pki export kubeconfig {0} -o FILE` or `pki issue user NAME --from {0} --allow-etcd-access -o FILE`.",
            if stages::own_stage(target).is_some() { shell_word(target) } else { last }
        ),
        Notice::KubeconfigsAreOld => format!(
            "Other copies of the administrator's kubeconfig, such as the jump box's, keep the old certificates. `pki export kubeconfig {last} -o FILE` gives a new one."
        ),
        Notice::KubeconfigsLeftAlone(masters) => format!(
            "On {}, ~/.kube/config does not have just one cluster and one user, and was left alone. Update it from `pki export kubeconfig {last} -o FILE`.",
            list(masters)
        ),
        Notice::NewTokenKey => "The API server's key changes, which invalidates every service-account token. Token Secrets get new ones.".to_owned(),
        Notice::TokensReplaced(secrets) => format!("Whoever copied a token from these Secrets needs the new one: {}.", secrets.join(", ")),
        Notice::PodsLeft(pods) => format!(
            "Restart these pods, which hold an old root or token: {}. --restart-pods does it for those that have a controller, Jobs aside.",
            pods.join(", ")
        ),
        Notice::NextStage(next) => format!("Roll out the next stage: pki rollout {} with the same flags.", stage(&next.to_string())),
        Notice::FutureNodes => format!(
            "Nodes that are added or reimaged get the certificates that were last deployed. \
            Run `aks-engine upgrade --force` with {}, if that comes from the cluster's record, _output/<dnsPrefix>/apimodel.json. \
            If not, copy its certificateProfile into the record, and upgrade with the record.",
            shell_word(&stages::apimodel(target))
        ),
    }
}

/// The exit status, and each message with its next step.
pub(super) fn stop(stopped: &Stopped, target: &Path, ssh: &Ssh) -> (Status, Vec<(String, String)>) {
    let rotation = shell_word(&stages::rotation(target));
    let (status, next) = match stopped {
        Stopped::Unreached(nodes) => return (Status::NotChecked, nodes.iter().map(|(host, why)| unreached(host, why, ssh)).collect()),
        Stopped::Error(_) | Stopped::Api(_) => (Status::NotChecked, format!("look at the masters with `pki verify --ssh`, and then {RERUN}")),
        Stopped::CannotSkip(_) => (Status::NotChecked, "give --skip-node a name that `kubectl get nodes` lists".to_owned()),
        Stopped::CosmosEtcd => (Status::NotChecked, "renew only the other certificates, with `pki renew --only`".to_owned()),
        Stopped::NoFrontProxy => (Status::NotChecked, "leave out --front-proxy".to_owned()),
        Stopped::NotChanged { .. } => (Status::NotChecked, format!("mend that, and {RERUN}")),
        Stopped::Foreign { .. } => (Status::Wrong, "check that TARGET and --ssh are of the same cluster; --skip-node leaves out an agent".to_owned()),
        Stopped::OtherCa { .. } => (Status::Wrong, "give the whole folder that `pki rotate-ca` wrote; to undo a rotation, add --rollback".to_owned()),
        Stopped::NoKeptKey { .. } => (Status::Wrong, "run `pki rotate-ca --at-once` on a folder with the keys that the nodes have; `pki init --from-nodes` recovers one".to_owned()),
        Stopped::SkippedStage { .. } => (Status::Wrong, format!("roll out the stages in order, or give the whole rotation's folder, such as {rotation}")),
        Stopped::PastStage { .. } => (Status::Wrong, format!("give the whole rotation's folder, such as {rotation}, to go on; add --rollback to go back")),
        Stopped::Clock { .. } => (Status::Wrong, "set that node's clock".to_owned()),
        Stopped::Unhealthy { .. } => (Status::Wrong, format!("bring that master back, and {RERUN}")),
        Stopped::Gate { still_wrong: None, .. } => (Status::Wrong, format!("find the cause in the node's logs, and {RERUN}; --rollback undoes the other nodes")),
        Stopped::Gate { still_wrong: Some(reason), .. } => {
            (Status::Wrong, format!("it fails with those too ({reason}), so mend the node or leave it out with --skip-node, and {RERUN}"))
        }
        Stopped::PodsUnderOldRoot(_) => (
            Status::Wrong,
            "restart them and run this again, or add --restart-pods, which restarts all but Jobs and pods without a controller; --leave-pods goes on without them".to_owned(),
        ),
        Stopped::PodsWithTokens(_) => (Status::Wrong, "add --restart-pods to restart them, or --leave-pods to do that yourself".to_owned()),
        Stopped::Stuck { .. } => (Status::Wrong, format!("find out why with `kubectl describe`, and {RERUN}")),
        Stopped::RevivalCannotBeUndone => (Status::Wrong, "roll out another folder of valid certificates instead".to_owned()),
        Stopped::DamagedBackup { .. } => (Status::Wrong, "roll out a folder of valid certificates instead; --skip-node leaves out an agent".to_owned()),
        Stopped::NoBackup { .. } => (Status::Wrong, "delete that node, or leave it out with --skip-node".to_owned()),
    };
    (status, vec![(stopped.to_string(), next)])
}

fn unreached(host: &Host, why: &Unreached, ssh: &Ssh) -> (String, String) {
    if why.problem == Problem::Locked {
        return (format!("{}: {why}", host.address()), ssh.advice(host, why));
    }
    let skip = if !host.is_master() {
        format!("; or leave it out with --skip-node {}", host.address())
    } else {
        String::new()
    };
    (format!("{} was not reached: {why}", host.address()), format!("{}{skip}. Then {RERUN}", ssh.advice(host, why)))
}
