//! Bringing the nodes of a running cluster to a [`Target`], or taking them back.
//!
//! [`Rollout::prepare`] locks and reads the nodes, refuses what is not safe, and gives a [`Preview`]. Nothing changes
//! until [`Rollout::carry_out`]. No state is kept here: each step is worked out from what the nodes hold, so the run
//! after a killed one goes on where that one stopped.

mod audit;
mod by_hand;
mod difference;
mod fleet;
mod follow_up;
mod forward;
mod front_proxy;
mod health;
mod outcome;
mod pass;
mod preview;
mod rollback;
mod target;

pub use audit::{NodeReport, audit, inventory};
pub use by_hand::NodeExport;
pub(crate) use by_hand::export_node;
pub use outcome::{Event, Notice, PlannedNode, PlannedStep, Preview, Stopped};
pub use target::{Target, stage_folders};

use std::sync::OnceLock;

use crate::nodes::Access;
use crate::nodes::autoscaler::Autoscaler;
use fleet::Fleet;

/// The operator's choices.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Undo the last rollout.
    pub rollback: bool,
    /// Only a preview is wanted, so no lock is taken.
    pub dry_run: bool,
    /// Agents, or a DaemonSet's pods, to restart at once.
    pub parallel: usize,
    /// Renew the front proxy even if it is not expiring.
    pub front_proxy: bool,
    /// Agents that the cluster cannot list.
    pub also: Vec<String>,
    /// Agents to leave out.
    pub skip: Vec<String>,
    /// Restart pods outside kube-system that hold an old root or token.
    pub restart_pods: bool,
    /// Go on even though such pods remain.
    pub leave_pods: bool,
}

/// A rollout that holds its locks and is ready to start.
pub struct Rollout<'a> {
    /// What it will do.
    pub preview: Preview,
    run: Run<'a>,
}

/// What the parts of a rollout share.
struct Run<'a> {
    target: &'a Target,
    options: &'a Options,
    access: Access<'a>,
    report: &'a (dyn Fn(Event) + Sync),
    fleet: Fleet,
    /// The first record's number and the target's digest, which mark the records of one rollout.
    identity: (u32, String),
    /// The Kubernetes 1.x that the API server reported at the start.
    minor_version: Option<u32>,
    changes_ca: bool,
    /// Whether the preview said that all masters would restart together.
    has_announced_outage: bool,
    /// Whether that is because their certificates have expired.
    revives: bool,
    has_load_balancer: OnceLock<bool>,
    left_to_do: Vec<Notice>,
}

impl<'a> Rollout<'a> {
    /// Checks the target, reaches and locks the nodes, and works out what to do. `report` hears of the progress.
    pub fn prepare(
        target: &'a Target,
        options: &'a Options,
        access: Access<'a>,
        report: &'a (dyn Fn(Event) + Sync),
    ) -> Result<Self, Stopped> {
        let fleet = Fleet::read(target, options, access, report)?;
        let mut run = Run {
            minor_version: fleet.is_listed().then(|| fleet.api(access).minor_version()).flatten(),
            identity: (fleet.next_number(), String::new()),
            changes_ca: false,
            has_announced_outage: false,
            revives: false,
            has_load_balancer: OnceLock::new(),
            left_to_do: Vec::new(),
            target,
            options,
            access,
            report,
            fleet,
        };
        let mut preview = if options.rollback { run.preview_rollback()? } else { run.preview_forward()? };
        match run.fleet.is_listed().then(|| Autoscaler::read(run.api())).transpose()? {
            Some(Autoscaler::Paused(_)) => preview.has_loose_ends = true,
            Some(Autoscaler::Running(_) | Autoscaler::Restarted(_)) if run.changes_ca => {
                preview.notices.push(Notice::Autoscaler)
            }
            _ => {}
        }
        run.add_general_notices(&mut preview)?;
        Ok(Self { preview, run })
    }

    /// Does it, and returns what is left to do elsewhere. The autoscaler is restored even if it stops.
    pub fn carry_out(self) -> (Result<(), Stopped>, Vec<Notice>) {
        let Self { mut run, preview } = self;
        let result =
            run.pause_autoscaler().and_then(|()| if run.options.rollback { run.roll_back() } else { run.go_forward() });
        match run.access.retry(if run.changes_ca { 60 } else { 0 }, || Autoscaler::resume(run.api())) {
            Ok(true) => (run.report)(Event::AutoscalerResumed),
            Err(_) if run.changes_ca => run.left_to_do.push(Notice::AutoscalerMayBePaused),
            _ => {}
        }
        if result.is_ok() {
            run.left_to_do.extend(preview.afterwards);
        }
        (result, run.left_to_do)
    }
}

impl Run<'_> {
    fn api(&self) -> crate::nodes::api::Api<'_> {
        self.fleet.api(self.access)
    }

    fn read_nodes_again(&mut self) -> Result<(), Stopped> {
        self.fleet = Fleet::read(self.target, self.options, self.access, self.report)?;
        Ok(())
    }

    fn pause_autoscaler(&self) -> Result<(), Stopped> {
        // It cannot add a node while the API is down.
        if self.changes_ca && self.fleet.is_listed() && Autoscaler::pause(self.api())? {
            (self.report)(Event::AutoscalerPaused);
        }
        Ok(())
    }

    fn add_general_notices(&self, preview: &mut Preview) -> Result<(), Stopped> {
        let changed = || preview.steps.iter().flat_map(|step| &step.nodes);
        let stops_only_api = self.fleet.masters().count() == 1 && changed().any(PlannedNode::interrupts_api);
        let restarts_windows = changed().any(|node| node.os == crate::nodes::Os::Windows);
        let notices = [
            self.has_announced_outage.then_some(Notice::Outage),
            (stops_only_api && !self.has_announced_outage).then_some(Notice::OnlyMaster),
            (!self.fleet.is_listed()).then_some(Notice::AgentsNotConfirmed),
            restarts_windows.then_some(Notice::WindowsRestart),
        ];
        preview.notices.splice(0..0, notices.into_iter().flatten());
        let unreached = self.fleet.unreached.iter().map(|(host, _)| host.address().to_owned());
        let left_out: Vec<String> =
            self.options.skip.iter().cloned().chain(unreached.filter(|_| self.fleet.is_listed())).collect();
        if !left_out.is_empty() {
            let notice = Notice::NodesLeftOut { names: left_out, will_be_locked_out: self.changes_ca };
            preview.notices.push(notice.clone());
            preview.afterwards.push(notice);
        }
        // Without the API, "nothing to do" could not be known.
        if preview.is_empty() { self.fleet.require_listing() } else { Ok(()) }
    }
}
