//! One round over the nodes: the masters one at a time, then one agent, then the others.

use std::collections::BTreeSet;
use std::sync::OnceLock;
use std::time::Duration;

use super::fleet::Node;
use super::{Event, PlannedNode, PlannedStep, Run, Stopped};
use crate::apimodel::TABLE;
use crate::definition::{Entry, Process, Table};
use crate::nodes::{Change, KUBELET_FILE, Os, Progress, Purpose, Record, Request, in_parallel};

/// How long a node has to pass its gates.
const MASTER_SECONDS: u64 = 180;
const AGENT_SECONDS: u64 = 90;
const WINDOWS_SECONDS: u64 = 240;
/// Azure's load balancer takes a master back after two probes, five seconds apart.
const PROBE_TIME: Duration = Duration::from_secs(11);
/// The exit status of a script whose node failed a gate.
const GATE_FAILED: u8 = 3;
/// The exit status of a script that will not go back to certificates that have expired.
const BACKUP_EXPIRED: u8 = 4;
/// The same for a backup that is damaged or incomplete.
const BACKUP_DAMAGED: u8 = 5;

/// One node's part in a round.
pub(super) struct Job<'a> {
    pub(super) node: &'a Node,
    pub(super) work: Work<'a>,
}

pub(super) enum Work<'a> {
    /// With the name of the step that its record gets.
    Install(Change, &'a str),
    /// Take a change that was cut short to its end.
    Finish(&'a Record),
    /// The newest first.
    Undo(Vec<&'a Record>),
}

impl Run<'_> {
    /// `together` restarts all masters at once, for when none can come back alone.
    pub(super) fn pass(&self, name: &str, jobs: &[Job<'_>], together: bool) -> Result<(), Stopped> {
        (self.report)(Event::Step(name.to_owned()));
        let (mut masters, agents): (Vec<&Job<'_>>, Vec<&Job<'_>>) =
            jobs.iter().partition(|job| job.node.host.is_master());
        if together {
            self.in_batches(&masters, masters.len())?;
            self.await_load_balancer();
        } else {
            let health =
                if masters.iter().any(|job| self.planned(job).interrupts_api()) { self.health()? } else { Vec::new() };
            masters.sort_by_key(|job| {
                !health.iter().any(|health| health.name == job.node.name && health.fault().is_some())
            });
            masters.into_iter().try_for_each(|job| self.change_master(job))?;
        }
        // Until the API has listed the agents, some may be missing.
        if !self.fleet.is_listed() {
            return Ok(());
        }
        let (windows, linux): (Vec<&Job<'_>>, Vec<&Job<'_>>) =
            agents.into_iter().partition(|job| job.node.host.os == Os::Windows);
        let (canary, others) = linux.split_at(linux.len().min(1));
        self.in_batches(canary, 1)?;
        self.in_batches(others, self.options.parallel.max(1))?;
        // A Windows node may lose its containers when its kubelet's service starts.
        self.in_batches(&windows, 1)
    }

    fn change_master(&self, job: &Job<'_>) -> Result<(), Stopped> {
        let planned = self.planned(job);
        if planned.interrupts_api() {
            self.await_room_for(job.node, &planned.restarts)?;
        }
        self.change(job)?;
        if planned.restarts.contains(&Process::ApiServer) {
            self.await_load_balancer();
        }
        Ok(())
    }

    /// After a failure, what has begun is finished and nothing more begins.
    fn in_batches(&self, jobs: &[&Job<'_>], width: usize) -> Result<(), Stopped> {
        let failure = OnceLock::new();
        in_parallel(jobs, width, |job| {
            if let Some(Err(stopped)) = failure.get().is_none().then(|| self.change(job)) {
                failure.set(stopped).ok();
            }
        });
        failure.into_inner().map_or(Ok(()), Err)
    }

    fn change(&self, job: &Job<'_>) -> Result<(), Stopped> {
        let Node { host, name, .. } = job.node;
        let seconds = match host.os {
            Os::Windows => WINDOWS_SECONDS,
            Os::Linux if host.is_master() => MASTER_SECONDS,
            Os::Linux => AGENT_SECONDS,
        };
        let finish = |record: &Record, is_undoing: bool| {
            let direction = if is_undoing { "undoing" } else { "installing" };
            Request::new("finish", Change::limit(seconds)).with(record.number).with(direction).with(seconds)
        };
        let requests = match &job.work {
            Work::Install(change, step) => {
                let purpose =
                    Purpose { rollout: self.identity.0, step: (*step).to_owned(), target: self.identity.1.clone() };
                vec![change.request(&self.target.site, host, name, (self.fleet.next_number(), &purpose), seconds)]
            }
            Work::Finish(record) => vec![finish(record, record.progress == Progress::Undoing)],
            Work::Undo(records) => records.iter().map(|record| finish(record, true)).collect(),
        };
        (self.report)(Event::NodeStarted(name.clone()));
        for request in requests {
            let reply = (self.access.send)(host, &request)
                .map_err(|failure| Stopped::Unreached(vec![(host.clone(), failure)]))?;
            let said = |prefix: &str| {
                reply
                    .output
                    .expose()
                    .lines()
                    .find_map(|line| Some(line.strip_prefix(prefix)?.chars().take(400).collect()))
            };
            match reply.status {
                0 => {}
                BACKUP_EXPIRED => return Err(Stopped::RevivalCannotBeUndone),
                BACKUP_DAMAGED => return Err(Stopped::DamagedBackup { node: name.clone() }),
                GATE_FAILED => {
                    return Err(Stopped::Gate {
                        node: name.clone(),
                        reason: said("gate: ").unwrap_or_default(),
                        still_wrong: said("still: "),
                    });
                }
                _ => {
                    return Err(Stopped::NotChanged {
                        node: name.clone(),
                        reason: reply.last_line().chars().take(400).collect(),
                    });
                }
            }
        }
        (self.report)(Event::NodePassed(name.clone()));
        Ok(())
    }

    fn await_load_balancer(&self) {
        let answers = || {
            let linux: Vec<&Node> = self.fleet.nodes.iter().filter(|node| node.host.os == Os::Linux).take(6).collect();
            let request = Request::new("answers", 30).with(self.target.site.load_balancer);
            // In doubt, wait.
            let ask = |node: &&Node| {
                self.access.ask(&node.host, &request).map_or(true, |answer| answer.expose().contains("yes"))
            };
            in_parallel(&linux, linux.len(), ask).contains(&true)
        };
        if self.fleet.masters().count() > 1 && *self.has_load_balancer.get_or_init(answers) {
            (self.report)(Event::Waiting("the load balancer's probe"));
            std::thread::sleep(PROBE_TIME);
        }
    }

    pub(super) fn planned_step(&self, name: &str, jobs: &[Job<'_>]) -> Option<PlannedStep> {
        (!jobs.is_empty())
            .then(|| PlannedStep { name: name.to_owned(), nodes: jobs.iter().map(|job| self.planned(job)).collect() })
    }

    fn planned(&self, job: &Job<'_>) -> PlannedNode {
        let (files, restarts) = match &job.work {
            Work::Install(change, _) => (change.file_names(), change.restarts.clone().unwrap_or_default()),
            Work::Finish(record) => self.recorded(job.node, &[record]),
            Work::Undo(records) => self.recorded(job.node, records),
        };
        PlannedNode { name: job.node.name.clone(), os: job.node.host.os, files, restarts }
    }

    fn recorded(&self, node: &Node, records: &[&Record]) -> (Vec<String>, BTreeSet<Process>) {
        let files: BTreeSet<&String> = records.iter().flat_map(|record| &record.changed).collect();
        let parts =
            TABLE.entries(Table::MOST_MASTERS).flat_map(Entry::parts).filter(|part| files.contains(&part.file_name()));
        let mut restarts: BTreeSet<Process> =
            parts.flat_map(|part| self.restarts_for(node.host.machine, part)).collect();
        restarts.extend(files.iter().find(|name| **name == KUBELET_FILE).map(|_| Process::Kubelet));
        restarts.extend(records.iter().flat_map(|record| &record.restarts));
        (files.into_iter().cloned().collect(), restarts)
    }
}
