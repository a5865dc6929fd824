//! The order of a rollout: each stage on every node, and what must follow it, before the next.

use super::difference::after;
use super::fleet::Node;
use super::pass::{Job, Work};
use super::target::{AT_ONCE, STAGES, Step};
use super::{Notice, PlannedNode, Preview, Run, Stopped};
use crate::apimodel::{TABLE, ca};
use crate::definition::{Machine, Process};
use crate::nodes::{Change, Progress, Stage};

pub(super) const RENEWAL: &str = "renewal";
pub(super) const REVIVAL: &str = "revival";
/// Rounds for one step. The second and later are for nodes that joined meanwhile.
const MOST_ROUNDS: usize = 12;

impl<'a> Run<'a> {
    pub(super) fn preview_forward(&mut self) -> Result<Preview, Stopped> {
        let steps = self.remaining_steps()?;
        let last = &steps[steps.len() - 1];
        self.changes_ca = self.stages()?.iter().any(|stage| *stage < last.stage);
        let first_jobs = self.jobs(&self.fleet.nodes, &steps[0])?;
        let touches_masters = self.changes_ca || first_jobs.iter().any(|job| job.node.host.is_master());
        let is_revival = touches_masters && self.needs_revival()?;
        let switches_masters =
            self.fleet.masters().any(|master| self.target.place(master).is_ok_and(|stage| stage < Stage::Switched))
                && last.stage >= Stage::Switched;
        self.has_announced_outage = is_revival || self.target.is_at_once && switches_masters;
        self.join_last_rollout();

        let (mut preview, mut nodes) = (Preview::default(), self.fleet.nodes.clone());
        for step in steps {
            let kubelets = self.kubelet_jobs(&nodes, step)?;
            preview.steps.extend(self.planned_step(&Stage::Reissued.to_string(), &kubelets));
            preview.steps.extend(self.planned_step(self.step_name(step.stage), &self.jobs(&nodes, step)?));
            let is_ahead = |node: &Node| self.target.place(node).is_ok_and(|stage| stage > step.stage);
            nodes = nodes.iter().map(|node| if is_ahead(node) { node.clone() } else { after(node, step) }).collect();
        }
        let ends_rotation = last.stage == Stage::Finished
            && self.fleet.masters().any(|master| self.target.place(master).is_ok_and(|stage| stage < last.stage));
        if self.front_proxy_is_due(ends_rotation)? {
            preview.steps.extend(self.planned_front_proxy());
        }
        preview.has_loose_ends =
            self.fleet.records().any(|record| record.is_open && record.progress != Progress::Failed)
                || self.options.restart_pods && self.fleet.is_listed() && self.has_pods_to_restart()?;
        self.refuse_the_unsafe(&preview, steps)?;
        self.add_notices(&mut preview, last.stage, switches_masters);
        Ok(preview)
    }

    pub(super) fn go_forward(&mut self) -> Result<(), Stopped> {
        let must_reach_agents = self.fleet.unreached.is_empty();
        // The operator may have taken a while to agree.
        if self.changes_ca {
            self.read_nodes_again()?;
        }
        let steps = self.remaining_steps()?;
        for (index, step) in steps.iter().enumerate() {
            self.reach(step, index + 1 == steps.len(), must_reach_agents)?;
        }
        Ok(())
    }

    /// Returns once a fresh look finds every node at this step, those that joined meanwhile included.
    fn reach(&mut self, step: &Step, is_last: bool, must_reach_agents: bool) -> Result<(), Stopped> {
        let (mut has_checked_pods, mut has_followed) = (false, false);
        for _ in 0..MOST_ROUNDS {
            if must_reach_agents {
                self.fleet.require_agents()?;
            }
            self.refuse_skipping(step.stage)?;
            let stages = self.stages()?;
            let (kubelets, jobs) = (self.kubelet_jobs(&self.fleet.nodes, step)?, self.jobs(&self.fleet.nodes, step)?);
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

    fn jobs<'n>(&self, nodes: &'n [Node], step: &Step) -> Result<Vec<Job<'n>>, Stopped> {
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
    fn kubelet_jobs<'n>(&self, nodes: &'n [Node], step: &Step) -> Result<Vec<Job<'n>>, Stopped> {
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

    fn step_name(&self, stage: Stage) -> &'static str {
        match stage.folder() {
            Some(_) if self.changes_ca && self.target.is_at_once => AT_ONCE,
            Some(folder) if self.changes_ca || stage < Stage::Finished => folder,
            _ if self.has_announced_outage => REVIVAL,
            _ => RENEWAL,
        }
    }

    /// The stage of each node, in order.
    fn stages(&self) -> Result<Vec<Stage>, Stopped> {
        self.fleet.nodes.iter().map(|node| self.target.place(node)).collect()
    }

    fn slowest_master(&self) -> Result<Stage, Stopped> {
        Ok(self.stages()?.into_iter().take(self.fleet.masters().count()).min().unwrap_or(Stage::Finished))
    }

    /// From the stage that all masters have. An agent that is further behind goes straight there.
    fn remaining_steps(&self) -> Result<&'a [Step], Stopped> {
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

    /// The stages of one rotation are one rollout, and so are a killed run and the next.
    fn join_last_rollout(&mut self) {
        let digests = [self.target.digest(true), self.target.digest(false)];
        let last = self
            .fleet
            .records()
            .max_by_key(|record| record.number)
            .filter(|record| record.progress != Progress::Undone);
        self.identity = match last {
            Some(last) if digests.contains(&last.purpose.target) && (last.is_open || self.changes_ca) => {
                (last.purpose.rollout, last.purpose.target.clone())
            }
            _ => (self.fleet.next_number(), self.target.digest(self.changes_ca)),
        };
    }

    fn refuse_the_unsafe(&self, preview: &Preview, steps: &[Step]) -> Result<(), Stopped> {
        let changes = |name: &str| {
            preview
                .steps
                .iter()
                .flat_map(|step| &step.nodes)
                .any(|node| node.files.iter().any(|file| file.starts_with(name)))
        };
        if self.target.site.has_cosmos_etcd && (self.changes_ca || changes("etcdclient") || changes("proxy")) {
            return Err(Stopped::CosmosEtcd);
        }
        // An agent that is out of reach need not hold up a change that concerns only the masters.
        let mut on_agents = TABLE.entries(0).flat_map(|entry| entry.parts()).filter(|part| part.is_on(Machine::Agent));
        if preview.steps.is_empty() || on_agents.any(|part| changes(&part.file_name())) {
            self.fleet.require_agents()?;
        }
        let certificates = steps[0].definition.profile().certificates();
        let first = certificates.iter().map(|own| own.not_before()).max();
        let last = certificates.iter().map(|own| own.not_after()).min();
        for node in self.fleet.nodes.iter().filter(|_| !preview.steps.is_empty()) {
            let clock = (self.access.now)().saturating_add(node.state.clock_offset).unwrap_or_default();
            if Some(clock) < first || Some(clock) > last {
                return Err(Stopped::Clock { node: node.name.clone(), clock });
            }
        }
        if changes(&self.target.token_entry().key().file_name()) { self.require_choice_about_tokens() } else { Ok(()) }
    }

    fn add_notices(&self, preview: &mut Preview, last: Stage, switches_masters: bool) {
        let nodes: Vec<&PlannedNode> = preview.steps.iter().flat_map(|step| &step.nodes).collect();
        let changes = |name: String| nodes.iter().any(|node| node.files.contains(&name));
        let masters = self
            .fleet
            .masters()
            .filter(|master| master.state.kubeconfig.is_some() && !master.state.has_plain_kubeconfig);
        let left_alone: Vec<String> = masters.map(|master| master.name.clone()).collect();
        let changes_profile =
            TABLE.stored_entries(self.fleet.masters().count()).any(|entry| changes(entry.certificate().file_name()));
        let must_move = switches_masters || self.changes_ca && last == Stage::Reissued;
        let is_old = !must_move
            && (changes("kubeconfig".to_owned()) || changes(ca().certificate().file_name()))
            && !self.changes_ca;
        let before = [
            must_move.then_some(Notice::KubeconfigsMustMove),
            changes(self.target.token_entry().key().file_name()).then_some(Notice::NewTokenKey),
        ];
        let afterwards = [
            must_move.then_some(Notice::KubeconfigsMustMove),
            is_old.then_some(Notice::KubeconfigsAreOld),
            (changes_profile && !left_alone.is_empty()).then_some(Notice::KubeconfigsLeftAlone(left_alone)),
            STAGES.into_iter().find(|stage| *stage > last).map(Notice::NextStage),
            (last == Stage::Finished && (changes_profile || preview.has_loose_ends)).then_some(Notice::FutureNodes),
        ];
        preview.notices.extend(before.into_iter().flatten());
        preview.afterwards.extend(afterwards.into_iter().flatten());
    }
}
