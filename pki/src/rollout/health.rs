//! Whether a master may be restarted.

use super::difference::{has_right_owner, served_and_held};
use super::fleet::Node;
use super::{Run, Stopped};
use crate::apimodel::{TABLE, ca};
use crate::definition::{Entry, Process};
use crate::nodes::{HeldKey, Request, in_parallel};
use crate::x509::Certificate;

/// What is wrong on one master.
#[derive(Default)]
pub(super) struct Health {
    pub(super) name: String,
    etcd: Option<String>,
    api_server: Option<String>,
}

impl Health {
    pub(super) fn fault(&self) -> Option<&String> {
        self.etcd.as_ref().or(self.api_server.as_ref())
    }

    fn refusal(&self) -> Stopped {
        Stopped::Unhealthy { node: self.name.clone(), reason: self.fault().cloned().unwrap_or_default() }
    }
}

impl Run<'_> {
    pub(super) fn health(&self) -> Result<Vec<Health>, Stopped> {
        let ask = |master: &&Node| {
            let request = Request::new("health", 60).with(master.host.address());
            let output = self
                .access
                .ask(&master.host, &request)
                .map_err(|failure| Stopped::Unreached(vec![(master.host.clone(), failure)]))?;
            let fault =
                |prefix: &str| output.expose().lines().find_map(|line| line.strip_prefix(prefix)).map(str::to_owned);
            Ok(Health {
                name: master.name.clone(),
                etcd: fault("etcd ").filter(|_| !self.target.site.has_cosmos_etcd),
                api_server: fault("api "),
            })
        };
        let masters: Vec<&Node> = self.fleet.masters().collect();
        in_parallel(&masters, masters.len(), ask).into_iter().collect()
    }

    /// Whether the masters can only come back together. A master that is down for another reason than its certificates
    /// is the operator's to mend first.
    pub(super) fn needs_revival(&self) -> Result<bool, Stopped> {
        let is_majority = |count: usize| 2 * count > self.fleet.masters().count();
        let is_explained = self.fleet.masters().any(|master| self.has_certificate_trouble(master));
        let health = self.access.retry(10, || {
            let health = self.health()?;
            health
                .iter()
                .find(|master| !is_explained && master.fault().is_some())
                .map(Health::refusal)
                .map_or(Ok(health), Err)
        })?;
        // Members keep the connections that they have, but one that restarts cannot join peers that have expired.
        let has_expired_peer = |master: &&Node| {
            self.own_entries(master)
                .any(|entry| (entry.is_ca() || entry.master().is_some()) && self.has_expired(master, entry))
        };
        let is_down = health.iter().all(|master| master.api_server.is_some())
            && is_majority(health.iter().filter(|master| master.etcd.is_some()).count());
        Ok(is_down || is_majority(self.fleet.masters().filter(has_expired_peer).count()))
    }

    pub(super) fn has_expired_master(&self) -> bool {
        self.fleet.masters().any(|master| self.own_entries(master).any(|entry| self.has_expired(master, entry)))
    }

    /// Waits until the other masters can do without this one. What is down on it already costs nothing to restart.
    pub(super) fn await_room_for(
        &self,
        master: &Node,
        restarts: &std::collections::BTreeSet<Process>,
    ) -> Result<(), Stopped> {
        self.access.retry(60, || {
            let (own, others): (Vec<Health>, Vec<Health>) =
                self.health()?.into_iter().partition(|health| health.name == master.name);
            let (Some(own), Some(sick)) = (own.first(), others.iter().find(|other| other.fault().is_some())) else {
                return Ok(());
            };
            let has_quorum = 2 * others.iter().filter(|other| other.etcd.is_none()).count() > others.len() + 1;
            let costs_quorum = own.etcd.is_none() && restarts.contains(&Process::Etcd) && !has_quorum;
            let costs_api = own.api_server.is_none() && others.iter().all(|other| other.api_server.is_some());
            if costs_quorum || costs_api { Err(sick.refusal()) } else { Ok(()) }
        })
    }

    fn has_certificate_trouble(&self, master: &Node) -> bool {
        let state = &master.state;
        let is_sound = |entry: Entry| {
            let chain = state.chain(entry);
            let key = state.file(entry.key()).and_then(|file| file.key.clone());
            let is_trusted = |last: &Certificate| {
                entry.is_ca()
                    || state.chain(ca()).iter().any(|ca| last.is_issued_by(ca) || last.public_key() == ca.public_key())
            };
            chain.first().is_some_and(|own| key == Some(HeldKey::Public(own.public_key().clone())))
                && chain.last().is_some_and(is_trusted)
                && !self.has_expired(master, entry)
                && entry.parts().into_iter().all(|part| has_right_owner(state, part))
        };
        master.unfinished().is_some()
            || !self.own_entries(master).all(is_sound)
            || served_and_held(master.host.machine, &master.state)
                .any(|(_, _, served, held)| !served.is_empty() && served != held)
            || self.fleet.masters().any(|other| self.target.is_at_once && other.state.chain(ca()) != state.chain(ca()))
    }

    fn own_entries(&self, master: &Node) -> impl Iterator<Item = Entry> {
        TABLE
            .stored_entries(self.fleet.masters().count())
            .filter(|entry| entry.certificate().is_on(master.host.machine))
    }

    fn has_expired(&self, node: &Node, entry: Entry) -> bool {
        node.state.chain(entry).first().is_some_and(|own| own.not_after() < (self.access.now)())
    }
}
