//! Undoing the last rollout from the nodes' own backups, its last step first. No key is sent.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::fleet::Node;
use super::forward::REVIVAL;
use super::pass::{Job, Work};
use super::target::STAGES;
use super::{Notice, Preview, Run, Stopped, front_proxy};
use crate::apimodel::ca;
use crate::nodes::{Progress, Record, Stage};
use crate::plan::AT_ONCE;

/// The records that are undone together.
struct Round {
    step: String,
    numbers: BTreeSet<u32>,
}

impl Run<'_> {
    pub(super) fn preview_rollback(&mut self) -> Result<Preview, Stopped> {
        if let Some(master) = self.fleet.masters().find(|master| !self.target.is_own_master(&master.state)) {
            return Err(Stopped::Foreign {
                node: master.name.clone(),
                reason: "it has neither this API server's key nor its name",
            });
        }
        self.fleet.require_agents()?;
        let rounds = self.rounds();
        let has_step = |name: &str| rounds.iter().any(|round| round.step == name);
        if has_step(REVIVAL) {
            return Err(Stopped::RevivalCannotBeUndone);
        }
        self.changes_ca = rounds.iter().any(|round| round.step == AT_ONCE || stage_named(&round.step).is_some());
        self.has_announced_outage = !rounds.is_empty() && (self.needs_revival()? || has_step(AT_ONCE));
        self.refuse_stranding(&rounds)?;

        let mut preview = Preview::default();
        for round in &rounds {
            preview.steps.extend(self.planned_step(&format!("undo {}", round.step), &self.undo_jobs(round)));
        }
        preview.has_loose_ends =
            self.fleet.records().any(|record| record.is_open && record.progress == Progress::Undone);
        if preview.changes(&self.target.token_entry().key().file_name()) {
            self.require_choice_about_tokens()?;
            preview.notices.push(Notice::NewTokenKey);
        }
        Ok(preview)
    }

    pub(super) fn roll_back(&mut self) -> Result<(), Stopped> {
        let rounds = self.rounds();
        let had_switched = self.fleet.last_rollout().any(|record| is_switch(&record.purpose.step));
        for (index, round) in rounds.iter().enumerate() {
            let step = round.step.as_str();
            if stage_named(step) == Some(Stage::Reissued) && had_switched {
                // Only a pod that started since stage 1 can have had the new root.
                let records = self.fleet.masters().flat_map(|master| self.undone_in(round, master));
                let since = records.map(|record| record.time).min();
                self.follow_up(false)?;
                self.clear_old_root(since)?;
            } else if step == front_proxy::PAIR {
                let now = (self.access.now)();
                let cas = self.fleet.nodes[0].state.chain(front_proxy::entries().0);
                cas.iter().filter(|ca| ca.not_after() > now).try_for_each(|ca| self.await_admitted(ca))?;
            }
            let together = self.has_announced_outage && (step == AT_ONCE || self.needs_revival()?);
            // If the API was down, the first round reaches only the masters.
            for _ in 0..2 {
                let jobs = self.undo_jobs(round);
                if !jobs.is_empty() {
                    self.pass(&format!("undo {step}"), &jobs, together)?;
                    self.read_nodes_again()?;
                    self.fleet.require_agents()?;
                }
            }
            // Pods that read the host's files must keep up with each stage.
            if stage_named(step).is_some() && index + 1 < rounds.len() {
                self.follow_up(false)?;
            }
        }
        self.fleet.require_listing()?;
        self.follow_up(true).map(drop)
    }

    /// What is still installed of the last rollout. Once that is nothing, earlier rollouts stay as they are.
    fn rounds(&self) -> Vec<Round> {
        let lowest = self.target.steps.first().map(|step| step.stage).filter(|_| self.target.is_one_stage);
        // The front proxy comes after the last stage.
        let rank = |record: &Record| stage_named(&record.purpose.step).map_or(usize::MAX, |stage| stage as usize);
        let is_wanted =
            |record: &&Record| record.is_in_effect() && lowest.is_none_or(|stage| rank(record) >= stage as usize);
        let mut records: Vec<&Record> = self.fleet.last_rollout().filter(is_wanted).collect();
        records.sort_by_key(|record| Reverse((rank(record), record.number)));
        let round = |records: &[&Record]| Round {
            step: records[0].purpose.step.clone(),
            numbers: records.iter().map(|record| record.number).collect(),
        };
        records.chunk_by(|one, other| one.purpose.step == other.purpose.step).map(round).collect()
    }

    fn undo_jobs(&self, round: &Round) -> Vec<Job<'_>> {
        let job = |node| {
            let records = self.undone_in(round, node);
            (!records.is_empty()).then_some(Job { node, work: Work::Undo(records) })
        };
        self.fleet.nodes.iter().filter_map(job).collect()
    }

    fn undone_in<'n>(&self, Round { step, numbers }: &Round, node: &'n Node) -> Vec<&'n Record> {
        let is_part = |record: &&Record| {
            record.purpose.step == *step && numbers.contains(&record.number) && record.is_in_effect()
        };
        node.state.records.iter().rev().filter(is_part).collect()
    }

    /// A node that trusts the new CA and has no record of getting it would be locked out.
    fn refuse_stranding(&self, rounds: &[Round]) -> Result<(), Stopped> {
        for round in rounds.iter().filter(|round| is_switch(&round.step)) {
            let has_switched =
                |node: &&Node| self.undone_in(round, node).iter().any(|record| record.progress == Progress::Installed);
            let Some(master) = self.fleet.masters().find(has_switched) else { continue };
            let is_stranded = |node: &&Node| {
                node.state.chain(ca()) == master.state.chain(ca()) && self.undone_in(round, node).is_empty()
            };
            if let Some(node) = self.fleet.nodes.iter().find(is_stranded) {
                return Err(Stopped::NoBackup { node: node.name.clone() });
            }
        }
        Ok(())
    }
}

/// Whether this step makes the nodes trust the new CA.
fn is_switch(step: &str) -> bool {
    step == AT_ONCE || stage_named(step) == Some(Stage::Switched)
}

fn stage_named(step: &str) -> Option<Stage> {
    STAGES.into_iter().find(|stage| stage.folder() == Some(step))
}
