//! What a rollout tells its caller: the plan, the progress, and why it stopped.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::Error;
use crate::definition::Process;
use crate::nodes::{ApiFailure, Host, Os, Stage, Unreached};
use crate::text::list;

/// What a rollout will do.
#[derive(Clone, Debug, Default)]
pub struct Preview {
    /// In order.
    pub steps: Vec<PlannedStep>,
    /// Whether pods, tokens, ConfigMaps or the autoscaler are still to follow an earlier run.
    pub has_loose_ends: bool,
    /// What to know before agreeing.
    pub notices: Vec<Notice>,
    /// What will be left to do elsewhere.
    pub(super) afterwards: Vec<Notice>,
}

/// One round over the nodes.
#[derive(Clone, Debug)]
pub struct PlannedStep {
    /// A stage's folder, `renewal`, `revival`, or a step of the front proxy.
    pub name: String,
    /// The masters, and then the agents.
    pub nodes: Vec<PlannedNode>,
}

/// What one step does to one node.
#[derive(Clone, Debug)]
#[expect(missing_docs)]
pub struct PlannedNode {
    pub name: String,
    pub os: Os,
    pub files: Vec<String>,
    pub restarts: BTreeSet<Process>,
}

/// Something to know before a rollout, or to do after it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Notice {
    /// All masters restart together, so there is a short outage.
    Outage,
    /// There is one master, so the API is away while it restarts.
    OnlyMaster,
    /// The API is down, so the agents will be listed again once the masters are back.
    AgentsNotConfirmed,
    /// aks-engine's service for the Windows kubelet may recreate its node's containers when it starts.
    WindowsRestart,
    /// The cluster autoscaler is held still.
    Autoscaler,
    /// The API did not answer when the autoscaler was to be restored.
    AutoscalerMayBePaused,
    /// These agents are neither checked nor changed.
    NodesLeftOut {
        /// Their names.
        names: Vec<String>,
        /// Whether the CA changes without them.
        will_be_locked_out: bool,
    },
    /// The API server's certificate has these names now, and will lose them.
    NamesDropped(Vec<String>),
    /// The masters have certificates that were issued after the target's, which may be out of date.
    OlderThanNodes,
    /// Other kubeconfigs, the jump box's among them, stop working when the masters change their CA.
    KubeconfigsMustMove,
    /// They have stopped working, unless they were moved.
    KubeconfigsStopped,
    /// Copies of the administrator's kubeconfig still have the old certificates.
    KubeconfigsAreOld,
    /// The administrator's kubeconfig on these masters has more than one cluster or user, and is left alone.
    KubeconfigsLeftAlone(Vec<String>),
    /// Every service-account token stops working.
    NewTokenKey,
    /// These Secrets have new tokens, which whoever copied the old ones needs.
    TokensReplaced(Vec<String>),
    /// These pods still hold an old root or token.
    PodsLeft(Vec<String>),
    /// This stage is the next to roll out.
    NextStage(Stage),
    /// Nodes that are created later get the certificates that were last deployed.
    FutureNodes,
}

/// A rollout's progress.
#[derive(Clone, Debug)]
pub enum Event {
    /// The step of this name begins.
    Step(String),
    /// Work on this node begins.
    NodeStarted(String),
    /// This node has passed its gates.
    NodePassed(String),
    /// It waits for this.
    Waiting(&'static str),
    /// These pods are being restarted.
    RestartingPods(Vec<String>),
    /// The autoscaler has been scaled to nothing.
    AutoscalerPaused,
    /// It has its replicas back.
    AutoscalerResumed,
}

/// Why a rollout did not start, or did not finish.
#[derive(Clone, Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each variant is described by its message")]
pub enum Stopped {
    #[error(transparent)]
    Error(#[from] Error),
    #[error(transparent)]
    Api(#[from] ApiFailure),
    #[error("not reached: {}", list(.0.iter().map(|(host, _)| host.address())))]
    Unreached(Vec<(Host, Unreached)>),
    #[error("{0} is no agent of this cluster, and only an agent can be left out")]
    CannotSkip(String),
    #[error("{node} does not belong to this cluster: {reason}")]
    Foreign { node: String, reason: &'static str },
    #[error(
        "{node} has the cluster's keys but trusts another CA, so this folder would skip a rotation's stages, or go back on them"
    )]
    OtherCa { node: String },
    #[error("{node} has neither the CA nor any key of this folder, so it is not known to belong to this cluster")]
    NoKeptKey { node: String },
    #[error("{wanted} would skip a stage on {node}, whose stage is \"{reached}\"")]
    SkippedStage { node: String, reached: Stage, wanted: Stage },
    #[error("{node} has reached {reached}, which is past {wanted}")]
    PastStage { node: String, reached: Stage, wanted: Stage },
    #[error("by the clock of {node} it is {clock:.0}, when the new certificates are not valid")]
    Clock { node: String, clock: Timestamp },
    #[error(
        "with cosmosEtcd, the Cosmos DB account pins etcd's client certificate and holds the front proxy, so neither they nor the CA can be changed here"
    )]
    CosmosEtcd,
    #[error("the masters have no front proxy")]
    NoFrontProxy,
    #[error(
        "{node} is not healthy, so restarting a master could cost etcd its quorum or the cluster its API: {reason}"
    )]
    Unhealthy { node: String, reason: String },
    #[error("{node} failed its gate, and has the files back that it had before: {reason}")]
    Gate { node: String, reason: String, still_wrong: Option<String> },
    #[error("{node} could not be changed: {reason}")]
    NotChanged { node: String, reason: String },
    #[error("{} pod(s) started under the old root, and would lose the API at the next stage", .0.len())]
    PodsUnderOldRoot(Vec<String>),
    #[error("the new key of the API server invalidates the tokens of {} pod(s)", .0.len())]
    PodsWithTokens(Vec<String>),
    #[error("gave up waiting for {what}: {}", list(.names))]
    Stuck { what: &'static str, names: Vec<String> },
    #[error("undoing the last rollout would put expired certificates back")]
    RevivalCannotBeUndone,
    #[error("{node} stays as it is, since its backup is damaged or incomplete")]
    DamagedBackup { node: String },
    #[error("{node} joined under the new CA, and has no older files to go back to")]
    NoBackup { node: String },
}

impl Preview {
    /// Whether there is nothing to do.
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty() && !self.has_loose_ends
    }

    /// Whether any node gets a file whose name begins so.
    pub(super) fn changes(&self, name: &str) -> bool {
        let mut files = self.steps.iter().flat_map(|step| &step.nodes).flat_map(|node| &node.files);
        files.any(|file| file.starts_with(name))
    }
}

impl PlannedNode {
    pub(super) fn interrupts_api(&self) -> bool {
        self.restarts.contains(&Process::Etcd) || self.restarts.contains(&Process::ApiServer)
    }
}
