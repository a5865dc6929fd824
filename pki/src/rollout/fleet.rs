//! The nodes of a rollout, as they were last read.

use jiff::Timestamp;

use super::{Event, Options, Stopped, Target};
use crate::nodes::api::Api;
use crate::nodes::{Access, Host, Listing, NodeState, Problem, Progress, Record, Site, Survey, Unreached, in_parallel};

/// How long a dead run's last step may take.
const LOCK_SECONDS: u64 = 900;

pub(super) struct Fleet {
    /// The masters, all of which were reached, and then the agents that were.
    pub(super) nodes: Vec<Node>,
    pub(super) unreached: Vec<(Host, Unreached)>,
    listing: Listing,
    masters: Vec<Host>,
}

#[derive(Clone)]
pub(super) struct Node {
    pub(super) host: Host,
    pub(super) name: String,
    pub(super) state: NodeState,
}

impl Fleet {
    /// Each node is locked before it is read, and master 0 before the others, so two runs cannot each get a part.
    pub(super) fn read(
        target: &Target,
        options: &Options,
        access: Access<'_>,
        report: &(dyn Fn(Event) + Sync),
    ) -> Result<Self, Stopped> {
        let site = &target.site;
        let lock = |host: &Host| match (!options.dry_run).then(|| access.lock(host, 0)) {
            Some(Err(failure)) if failure.problem == Problem::Locked => {
                report(Event::Waiting("another run's lock"));
                access.lock(host, LOCK_SECONDS)
            }
            other => other.unwrap_or(Ok(())),
        };
        if let Some((first, Err(failure))) = site.masters.first().map(|first| (first, lock(first)))
            && failure.problem == Problem::Locked
        {
            return Err(Stopped::Unreached(vec![(first.clone(), failure)]));
        }
        let read = |host: &Host| lock(host).and_then(|()| NodeState::read(site, host, access));
        let Survey { nodes: surveyed, listing, skipped } =
            Survey::take_with(site, &options.also, &options.skip, access, read)?;

        let (mut nodes, mut unreached) = (Vec::new(), Vec::new());
        for node in surveyed {
            let name = node.name().to_owned();
            match node.state {
                Ok(state) => nodes.push(Node { host: node.host, name, state }),
                Err(failure) => unreached.push((node.host, failure)),
            }
        }
        if unreached.iter().any(|(host, failure)| host.is_master() || failure.problem == Problem::Locked) {
            return Err(Stopped::Unreached(unreached));
        }
        let is_skipped = |name: &&String| skipped.iter().any(|host| host.address() == *name);
        let is_master = |name: &&String| nodes.iter().any(|node| node.name == **name || node.host.address() == *name);
        let is_listed = !matches!(listing, Listing::Remembered(_));
        match options.skip.iter().find(|name| is_master(name) || !is_skipped(name) && is_listed) {
            Some(name) => Err(Stopped::CannotSkip(name.clone())),
            None => Ok(Self { nodes, unreached, listing, masters: site.masters.clone() }),
        }
    }

    pub(super) fn read_masters_again(&mut self, site: &Site, access: Access<'_>) -> Result<(), Stopped> {
        let states = in_parallel(&self.masters, self.masters.len(), |host| NodeState::read(site, host, access));
        for (master, state) in self.nodes.iter_mut().zip(states) {
            master.state = state.map_err(|failure| Stopped::Unreached(vec![(master.host.clone(), failure)]))?;
        }
        Ok(())
    }

    pub(super) fn api<'a>(&'a self, access: Access<'a>) -> Api<'a> {
        Api { access, masters: &self.masters }
    }

    pub(super) fn masters(&self) -> impl Iterator<Item = &Node> + Clone {
        self.nodes.iter().filter(|node| node.host.is_master())
    }

    /// Whether the API listed the agents.
    pub(super) fn is_listed(&self) -> bool {
        self.require_listing().is_ok()
    }

    pub(super) fn require_listing(&self) -> Result<(), Stopped> {
        match &self.listing {
            // Each node's gate reads its Lease anew.
            Listing::Complete | Listing::WithoutLeases(_) => Ok(()),
            Listing::Remembered(failure) => Err(failure.clone().into()),
        }
    }

    /// An agent that only etcd's file mentions may be long gone.
    pub(super) fn require_agents(&self) -> Result<(), Stopped> {
        if self.unreached.is_empty() || !self.is_listed() {
            Ok(())
        } else {
            Err(Stopped::Unreached(self.unreached.clone()))
        }
    }

    pub(super) fn records(&self) -> impl Iterator<Item = &Record> {
        self.nodes.iter().flat_map(|node| &node.state.records)
    }

    pub(super) fn last_rollout(&self) -> impl Iterator<Item = &Record> {
        let last = self.records().map(|record| record.purpose.rollout).max();
        self.records().filter(move |record| Some(record.purpose.rollout) == last)
    }

    /// Whether pods, tokens or ConfigMaps have yet to follow a change.
    pub(super) fn has_loose_ends(&self) -> bool {
        self.records().any(|record| record.is_open && record.progress != Progress::Failed)
    }

    pub(super) fn next_number(&self) -> u32 {
        self.records().map(|record| record.number).max().unwrap_or_default() + 1
    }

    /// Whether a file whose name begins so has changed somewhere, and the cluster has yet to follow.
    pub(super) fn has_open_change(&self, name: &str) -> bool {
        self.records().any(|record| record.is_open && has_changed(record, name))
    }

    /// When the last master changed this file.
    pub(super) fn last_change(&self, name: &str) -> Option<Timestamp> {
        self.masters().filter_map(|master| master.last_change(name)).max()
    }
}

impl Node {
    pub(super) fn last_change(&self, name: &str) -> Option<Timestamp> {
        self.state.records.iter().filter(|record| has_changed(record, name)).map(|record| record.time).max()
    }

    pub(super) fn unfinished(&self) -> Option<&Record> {
        self.state.records.iter().rfind(|record| record.is_unfinished())
    }
}

fn has_changed(record: &Record, name: &str) -> bool {
    record.progress != Progress::Failed && record.changed.iter().any(|changed| changed.starts_with(name))
}
