//! The order of a rollout: each stage on every node, and what must follow it, before the next.

use super::fleet::Node;
use super::pass::{Job, Work};
use super::target::Step;
use super::{Run, Stopped};
use crate::definition::Process;
use crate::nodes::{Change, Stage};
use crate::plan::AT_ONCE;

pub(super) const RENEWAL: &str = "renewal";
pub(super) const REVIVAL: &str = "revival";
/// Rounds for one step. The second and later are for nodes that joined meanwhile.
const MOST_ROUNDS: usize = 12;

impl<'a> Run<'a> {
    pub(super) fn go_forward(&mut self) -> Result<(), Stopped> {
        // The preview has let through those that were out of reach then, unless it could not list them.
        let must_reach_agents = self.fleet.unreached.is_empty() || !self.fleet.is_listed();
        // The operator may have taken a while to agree.
        if self.changes_ca {
            self.read_nodes_again()?;
        }
        let steps = self.remaining_steps()?;
        self.complete_stage_before(steps[0].stage)?;
        for (index, step) in steps.iter().enumerate() {
            self.reach(step, index + 1 == steps.len(), must_reach_agents)?;
        }
        Ok(())
    }

    /// A stage's folder may be given after a run that had written the files of the stage before, and was then killed.
    fn complete_stage_before(&mut self, stage: Stage) -> Result<(), Stopped> {
        let is_ahead = |run: &Self| -> Result<bool, Stopped> {
            let has_begun = run.stages()?[..run.fleet.masters().count()].contains(&stage);
            Ok(stage > Stage::Reissued && !run.has_announced_outage && !has_begun)
        };
        let unfinished =
            self.fleet.nodes.iter().filter_map(|node| Some(Job { node, work: Work::Finish(node.unfinished()?) }));
        let unfinished: Vec<Job<'_>> = unfinished.collect();
        if !unfinished.is_empty() && is_ahead(self)? {
            self.pass("unfinished changes", &unfinished, false)?;
            self.read_nodes_again()?;
        }
        if self.fleet.has_loose_ends() && is_ahead(self)? && self.follow_up(false)? {
            self.read_nodes_again()?;
        }
        Ok(())
    }

    /// Returns once a fresh look finds every node at this step, those that joined meanwhile included.
    fn reach(&mut self, step: &Step, is_last: bool, must_reach_agents: bool) -> Result<(), Stopped> {
        let (mut has_checked_pods, mut has_followed) = (false, false);
        for round in 0..MOST_ROUNDS {
            if must_reach_agents {
                self.fleet.require_agents()?;
            }
            self.refuse_skipping(step.stage)?;
            let stages = self.stages()?;
            let (kubelets, mut jobs) =
                (self.kubelet_jobs(&self.fleet.nodes, step)?, self.jobs(&self.fleet.nodes, step)?);
            // What one restart did not mend, another will not.
            jobs.retain(|job| {
                round == 0 || !matches!(&job.work, Work::Install(change, _) if change.file_names().is_empty())
            });
            if !kubelets.is_empty() {
                self.pass(&Stage::Reissued.to_string(), &kubelets, false)?;
            } else if step.stage == Stage::Finished
                && stages[..self.fleet.masters().count()].contains(&Stage::Switched)
                && !has_checked_pods
            {
                has_checked_pods = true;
                if !self.clear_old_root(None)? {
                    continue;
                }
            } else if !jobs.is_empty() {
                let together = self.has_announced_outage
                    && jobs[0].node.host.is_master()
                    && (self.target.is_at_once || self.needs_revival()?);
                self.pass(self.step_name(step.stage), &jobs, together)?;
                has_followed = false;
            } else if has_followed
                || !is_last && stages.iter().take(self.fleet.masters().count()).any(|stage| *stage > step.stage)
            {
                return Ok(());
            } else {
                self.fleet.require_listing()?;
                if is_last && self.front_proxy_is_due(false)? {
                    self.renew_front_proxy()?;
                }
                has_followed = true;
                // Only a wait gives a node the time to join.
                if !self.follow_up(is_last)? || is_last {
                    return Ok(());
                }
            }
            self.read_nodes_again()?;
        }
        let names = self.jobs(&self.fleet.nodes, step)?.iter().map(|job| job.node.name.clone()).collect();
        Err(Stopped::Stuck { what: "these nodes to keep their new files", names })
    }

    pub(super) fn jobs<'n>(&self, nodes: &'n [Node], step: &Step) -> Result<Vec<Job<'n>>, Stopped> {
        let mut jobs = Vec::new();
        for node in nodes {
            let stage = self.target.place(node)?;
            if let Some(record) = node.unfinished() {
                jobs.push(Job { node, work: Work::Finish(record) });
            } else if stage <= step.stage {
                // A node that catches up in one leap is rolled back together with the switch.
                let leaps = stage < Stage::Switched && step.stage == Stage::Finished;
                let name = self.step_name(if leaps { Stage::Switched } else { step.stage });
                let change = self.difference(node, step)?;
                jobs.extend((!change.is_empty()).then_some(Job { node, work: Work::Install(change, name) }));
            }
        }
        Ok(jobs)
    }

    /// Before the switch, the kubelets that have a certificate from the old CA: they may have renewed since stage 1.
    pub(super) fn kubelet_jobs<'n>(&self, nodes: &'n [Node], step: &Step) -> Result<Vec<Job<'n>>, Stopped> {
        let mut jobs = Vec::new();
        let has_begun = nodes
            .iter()
            .any(|node| node.host.is_master() && self.target.place(node).is_ok_and(|stage| stage >= Stage::Switched));
        for node in
            nodes.iter().filter(|node| step.stage == Stage::Switched && !has_begun && node.unfinished().is_none())
        {
            if let Some(action) = self.kubelet_certificate(node, Stage::Reissued, false)? {
                let change =
                    Change { kubelet: Some(action), restarts: Some([Process::Kubelet].into()), ..Change::default() };
                jobs.push(Job { node, work: Work::Install(change, self.step_name(Stage::Reissued)) });
            }
        }
        Ok(jobs)
    }

    pub(super) fn step_name(&self, stage: Stage) -> &'static str {
        match stage.folder() {
            Some(_) if self.changes_ca && self.target.is_at_once => AT_ONCE,
            Some(folder) if self.changes_ca || stage < Stage::Finished => folder,
            _ if self.revives => REVIVAL,
            _ => RENEWAL,
        }
    }

    /// The stage of each node, in order.
    pub(super) fn stages(&self) -> Result<Vec<Stage>, Stopped> {
        self.fleet.nodes.iter().map(|node| self.target.place(node)).collect()
    }

    pub(super) fn slowest_master(&self) -> Result<Stage, Stopped> {
        Ok(self.stages()?.into_iter().take(self.fleet.masters().count()).min().unwrap_or(Stage::Finished))
    }

    /// From the stage that all masters have. An agent that is further behind goes straight there.
    pub(super) fn remaining_steps(&self) -> Result<&'a [Step], Stopped> {
        let (steps, slowest) = (self.target.steps.as_slice(), self.slowest_master()?);
        let wanted = steps[steps.len() - 1].stage;
        if let Some((master, reached)) = self.fleet.masters().zip(self.stages()?).find(|(_, stage)| *stage > wanted) {
            return Err(Stopped::PastStage { node: master.name.clone(), reached, wanted });
        }
        let steps = &steps[steps.iter().take_while(|step| step.stage < slowest).count()..];
        self.refuse_skipping(steps[0].stage).map(|()| steps)
    }

    fn refuse_skipping(&self, wanted: Stage) -> Result<(), Stopped> {
        let is_behind = |(_, stage): &(&Node, Stage)| *stage as usize + 1 < wanted as usize;
        match self.fleet.nodes.iter().zip(self.stages()?).find(is_behind) {
            Some((node, reached)) if !self.target.is_at_once && self.slowest_master()? < wanted => {
                Err(Stopped::SkippedStage { node: node.name.clone(), reached, wanted })
            }
            _ => Ok(()),
        }
    }
}
