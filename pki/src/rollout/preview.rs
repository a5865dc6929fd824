//! Working out a rollout before it starts, and refusing what cannot be done safely.

use std::collections::BTreeSet;

use super::difference::after;
use super::fleet::Node;
use super::target::{STAGES, Step};
use super::{Notice, Preview, Run, Stopped};
use crate::apimodel::TABLE;
use crate::definition::Machine;
use crate::nodes::{Record, Stage};
use crate::x509::{Certificate, Name};

impl Run<'_> {
    pub(super) fn preview_forward(&mut self) -> Result<Preview, Stopped> {
        let steps = self.remaining_steps()?;
        let last = &steps[steps.len() - 1];
        self.changes_ca = self.stages()?.iter().any(|stage| *stage < last.stage);
        let first_jobs = self.jobs(&self.fleet.nodes, &steps[0])?;
        let touches_masters = self.changes_ca || first_jobs.iter().any(|job| job.node.host.is_master());
        let is_revival = touches_masters && self.needs_revival()?;
        let slowest = self.slowest_master()?;
        let switches_masters = slowest < Stage::Switched && last.stage >= Stage::Switched;
        self.has_announced_outage = is_revival || self.target.is_at_once && switches_masters;
        self.revives = is_revival && self.has_expired_master();
        self.join_last_rollout();

        let (mut preview, mut nodes) = (Preview::default(), self.fleet.nodes.clone());
        for step in steps {
            let kubelets = self.kubelet_jobs(&nodes, step)?;
            preview.steps.extend(self.planned_step(&Stage::Reissued.to_string(), &kubelets));
            preview.steps.extend(self.planned_step(self.step_name(step.stage), &self.jobs(&nodes, step)?));
            let is_ahead = |node: &Node| self.target.place(node).is_ok_and(|stage| stage > step.stage);
            nodes = nodes.iter().map(|node| if is_ahead(node) { node.clone() } else { after(node, step) }).collect();
        }
        let ends_rotation = last.stage == Stage::Finished && slowest < Stage::Finished;
        if self.front_proxy_is_due(ends_rotation)? {
            preview.steps.extend(self.planned_front_proxy());
        }
        preview.has_loose_ends = self.fleet.has_loose_ends()
            || self.options.restart_pods && self.fleet.is_listed() && self.has_pods_to_restart()?;
        self.refuse_the_unsafe(&preview, steps)?;
        self.add_notices(&mut preview, last.stage, switches_masters);
        preview.notices.extend(self.signs_of_an_old_copy(last));
        Ok(preview)
    }

    /// The stages of one rotation are one rollout, and so are a killed run and the next.
    fn join_last_rollout(&mut self) {
        let digests = [self.target.digest(true), self.target.digest(false)];
        let is_rotation = self.changes_ca || self.target.steps[0].stage < Stage::Finished;
        let is_ours = |record: &&Record| {
            record.is_in_effect() && digests.contains(&record.purpose.target) && (record.is_open || is_rotation)
        };
        self.identity = match self.fleet.last_rollout().find(is_ours) {
            Some(record) => (record.purpose.rollout, record.purpose.target.clone()),
            None => (self.fleet.next_number(), self.target.digest(is_rotation)),
        };
    }

    fn refuse_the_unsafe(&self, preview: &Preview, steps: &[Step]) -> Result<(), Stopped> {
        let changes = |name: &str| preview.changes(name);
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

    /// Both can be meant, but they are also what happens when a cluster has two folders and only one was renewed.
    fn signs_of_an_old_copy(&self, step: &Step) -> impl Iterator<Item = Notice> {
        let (profile, api_server) = (step.definition.profile(), self.target.token_entry());
        let held = self.fleet.masters().filter_map(|master| master.state.chain(api_server).first());
        let is_dropped = |name: &&Name| {
            profile.certificate(api_server).is_some_and(|new| !new.names().contains(name) && !new.covers(name))
        };
        let dropped: BTreeSet<String> =
            held.flat_map(Certificate::names).filter(is_dropped).map(Name::to_string).collect();
        let has_newer = |master: &Node| step.definition.entries().any(|entry| master.state.has_newer(profile, entry));
        let is_older = !self.changes_ca && self.fleet.masters().any(has_newer);
        let dropped = (!dropped.is_empty()).then(|| Notice::NamesDropped(dropped.into_iter().collect()));
        dropped.into_iter().chain(is_older.then_some(Notice::OlderThanNodes))
    }

    fn add_notices(&self, preview: &mut Preview, last: Stage, switches_masters: bool) {
        let changes = |name: String| preview.changes(&name);
        let has_own_kubeconfig =
            |master: &&Node| master.state.kubeconfig.is_some() && !master.state.has_plain_kubeconfig;
        let left_alone: Vec<String> =
            self.fleet.masters().filter(has_own_kubeconfig).map(|master| master.name.clone()).collect();
        let changes_profile =
            TABLE.stored_entries(self.fleet.masters().count()).any(|entry| changes(entry.certificate().file_name()));
        let kubeconfigs = if switches_masters || self.changes_ca && last == Stage::Reissued {
            Some(Notice::KubeconfigsMustMove)
        } else {
            (changes("kubeconfig".to_owned()) && !self.changes_ca).then_some(Notice::KubeconfigsAreOld)
        };
        let has_new_token_key = changes(self.target.token_entry().key().file_name());
        let before = [kubeconfigs.clone(), has_new_token_key.then_some(Notice::NewTokenKey)];
        let afterwards = [
            if switches_masters { Some(Notice::KubeconfigsStopped) } else { kubeconfigs },
            (changes_profile && !left_alone.is_empty()).then_some(Notice::KubeconfigsLeftAlone(left_alone)),
            STAGES.into_iter().find(|stage| *stage > last).map(Notice::NextStage),
            (last == Stage::Finished && (changes_profile || preview.has_loose_ends)).then_some(Notice::FutureNodes),
        ];
        preview.notices.extend(before.into_iter().flatten());
        preview.afterwards.extend(afterwards.into_iter().flatten());
    }
}
