//! What the cluster itself must do once its nodes have changed: its ConfigMaps, tokens and pods.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;

use super::fleet::Node;
use super::front_proxy::{self, REQUEST_HEADER_CAS};
use super::{Event, Notice, Run, Stopped};
use crate::apimodel::{TABLE, ca};
use crate::definition::{Entry, Process};
use crate::nodes::pods::{self, Pod};
use crate::nodes::published::{self, Published};
use crate::nodes::{HeldKey, Request, in_parallel};
use crate::x509::Certificate;

/// A new leader of the controller manager must first be elected.
const CONTROLLER_SECONDS: i64 = 180;

/// The running pods, and which of them hold something old.
struct Pods {
    all: Vec<Pod>,
    /// Indices into `all`, each with whether it is restarted without asking.
    stale: Vec<(usize, bool)>,
}

impl Run<'_> {
    /// Follows the changes that are still open, and closes them. Returns whether that took any time.
    pub(super) fn follow_up(&mut self, is_last: bool) -> Result<bool, Stopped> {
        let has_new_root = self.fleet.has_open_change(&ca().certificate().file_name());
        let token_key = self.target.token_entry().key();
        let has_new_tokens = self.fleet.has_open_change(&token_key.file_name());
        let master = self.fleet.nodes[0].state.clone();
        if let Some(HeldKey::Public(key)) =
            master.file(token_key).and_then(|file| file.key.as_ref()).filter(|_| has_new_tokens)
        {
            let replaced = Published::read(self.api())?.clear_dead_tokens(self.api(), key)?;
            self.left_to_do.extend((!replaced.is_empty()).then_some(Notice::TokensReplaced(replaced)));
        }
        if let Some(root) = master.chain(ca()).first().filter(|_| has_new_root || has_new_tokens) {
            self.await_published(root)?;
        }
        if let Some(root) = master.chain(ca()).first().filter(|_| has_new_root) {
            published::update_cluster_info(self.api(), root)?;
            self.admit_only("client-ca-file", master.chain(ca()))?;
        }
        if self.fleet.has_open_change("proxy") {
            self.store_front_proxy()?;
            self.admit_only(REQUEST_HEADER_CAS, master.chain(front_proxy::entries().0))?;
        }

        let concerns_all = has_new_root || has_new_tokens || self.options.restart_pods;
        let mut has_restarted = false;
        if concerns_all || host_files().any(|name| self.fleet.has_open_change(&name)) {
            let pods = self.pods(concerns_all)?;
            let left;
            (has_restarted, left) = self.restart(&pods)?;
            // Before the last stage of a rotation they are listed in any case.
            if concerns_all && (is_last || has_new_tokens || self.options.leave_pods) {
                self.left_to_do.retain(|notice| !matches!(notice, Notice::PodsLeft(_)));
                self.left_to_do.extend((!left.is_empty()).then(|| Notice::PodsLeft(names(left))));
            }
        }
        self.settle()?;
        Ok(has_restarted || has_new_root || has_new_tokens)
    }

    /// Before the API server stops serving a chain to the other root. Pods that started by `since` never had that root.
    /// Returns whether any pod was restarted.
    pub(super) fn clear_old_root(&self, since: Option<Timestamp>) -> Result<bool, Stopped> {
        self.fleet.nodes[0].state.chain(ca()).first().map_or(Ok(()), |root| self.await_published(root))?;
        let mut pods = self.pods(true)?;
        pods.stale.retain(|(index, _)| !pods.all[*index].started_by(since));
        let (has_restarted, left) = self.restart(&pods)?;
        if left.is_empty() || self.options.leave_pods {
            Ok(has_restarted)
        } else {
            Err(Stopped::PodsUnderOldRoot(names(left)))
        }
    }

    /// A new token key takes effect with the first master, so the choice cannot wait.
    pub(super) fn require_choice_about_tokens(&self) -> Result<(), Stopped> {
        if self.options.restart_pods || self.options.leave_pods || !self.fleet.is_listed() {
            return Ok(());
        }
        let (pods, published) = (pods::running(self.api())?, Published::read(self.api())?);
        let copies = published.changes();
        let affected = names(pods.iter().filter(|pod| !pod.is_system() && has_token(pod, &copies)));
        if affected.is_empty() { Ok(()) } else { Err(Stopped::PodsWithTokens(affected)) }
    }

    pub(super) fn has_pods_to_restart(&self) -> Result<bool, Stopped> {
        let pods = self.pods(true)?;
        Ok(pods.stale.iter().any(|(index, _)| pods.all[*index].can_be_restarted()))
    }

    /// Without `with_mounts`, only the readers of the host's files are looked for.
    fn pods(&self, with_mounts: bool) -> Result<Pods, Stopped> {
        let published = with_mounts.then(|| Published::read(self.api())).transpose()?;
        let copies = published.as_ref().map(Published::changes).unwrap_or_default();
        let new_root = self.fleet.last_change(&ca().certificate().file_name());
        let new_tokens = self.fleet.last_change(&self.target.token_entry().key().file_name()).filter(|_| with_mounts);
        let host_change = |node: &Node| host_files().filter_map(|name| node.last_change(&name)).max();
        let hosts: HashMap<&str, Option<Timestamp>> =
            self.fleet.nodes.iter().map(|node| (node.name.as_str(), host_change(node))).collect();

        let all = pods::running(self.api())?;
        let judge = |(index, pod): (usize, &Pod)| {
            // A pod on a node that was left out could not come back.
            let host_change = *hosts.get(pod.node())?;
            let has_old_host_files = pod.reads_host_files() && pod.started_by(host_change);
            let mut mounted = pod.mounted().filter_map(|name| copies.get(&(pod.metadata.namespace.as_str(), name)));
            let has_old_copy = mounted.any(|change| pod.started_by(change.or(new_root)));
            let has_dead_token = has_token(pod, &copies) && pod.started_by(new_tokens);
            (has_old_host_files || has_old_copy || has_dead_token)
                .then_some((index, has_old_host_files || pod.is_system()))
        };
        Ok(Pods { stale: all.iter().enumerate().filter_map(judge).collect(), all })
    }

    /// Restarts what may be restarted. Returns whether there was any, and the pods that are left.
    fn restart<'p>(&self, pods: &'p Pods) -> Result<(bool, Vec<&'p Pod>), Stopped> {
        let (mut chosen, mut left) = (Vec::new(), Vec::new());
        for (index, is_ours) in &pods.stale {
            let pod = &pods.all[*index];
            if (*is_ours || self.options.restart_pods) && pod.can_be_restarted() {
                chosen.push(pod)
            } else {
                left.push(pod)
            }
        }
        if chosen.is_empty() {
            return Ok((false, left));
        }
        (self.report)(Event::RestartingPods(names(chosen.iter().copied())));
        // A pod that starts within the second of a change counts as older than it.
        std::thread::sleep(Duration::from_secs(1));
        let stuck = pods::restart(self.api(), &pods.all, &chosen, self.options.parallel.max(1))?;
        if stuck.is_empty() {
            Ok((true, left))
        } else {
            Err(Stopped::Stuck { what: "these workloads to restart", names: stuck })
        }
    }

    fn await_published(&self, root: &Certificate) -> Result<(), Stopped> {
        let mut has_said = false;
        self.access.retry(CONTROLLER_SECONDS, || {
            let names = Published::read(self.api())?.behind(root);
            if !names.is_empty() && !std::mem::replace(&mut has_said, true) {
                (self.report)(Event::Waiting("the controller manager to publish the root and tokens"));
            }
            if names.is_empty() {
                Ok(())
            } else {
                Err(Stopped::Stuck { what: "the controller manager to refresh", names })
            }
        })
    }

    /// An API server that has not yet reloaded its file adds the old CA again, so this ends with a look that finds it gone.
    fn admit_only(&self, key: &str, cas: &[Certificate]) -> Result<(), Stopped> {
        self.access.retry(CONTROLLER_SECONDS, || match published::admit_only(self.api(), key, cas)? {
            true => Ok(()),
            false => Err(Stopped::Stuck {
                what: "the old CA to leave extension-apiserver-authentication",
                names: vec![key.to_owned()],
            }),
        })
    }

    /// The masters go last, since their records are what makes the next run follow up.
    fn settle(&mut self) -> Result<(), Stopped> {
        let open = self.fleet.nodes.iter().filter(|node| node.state.records.iter().any(|record| record.is_open));
        let (masters, agents): (Vec<&Node>, Vec<&Node>) = open.partition(|node| node.host.is_master());
        let settle = |node: &&Node| {
            self.access.ask(&node.host, &Request::new("settle", 60)).err().map(|failure| (node.host.clone(), failure))
        };
        let failures: Vec<_> =
            [agents, masters].iter().flat_map(|nodes| in_parallel(nodes, 32, settle)).flatten().collect();
        self.fleet.nodes.iter_mut().flat_map(|node| &mut node.state.records).for_each(|record| record.is_open = false);
        if failures.is_empty() { Ok(()) } else { Err(Stopped::Unreached(failures)) }
    }
}

/// The names of the files that pods read from their node.
fn host_files() -> impl Iterator<Item = String> {
    let parts = TABLE.entries(0).flat_map(Entry::parts);
    parts.filter(|part| part.distribution().readers.contains(&Process::HostPods)).map(|part| part.file_name())
}

fn has_token(pod: &Pod, copies: &HashMap<(&str, &str), Option<Timestamp>>) -> bool {
    let is_token_secret = |name: &str| {
        name != published::ROOT_CONFIG_MAP && copies.contains_key(&(pod.metadata.namespace.as_str(), name))
    };
    pod.has_projected_token() || pod.mounted().any(is_token_secret)
}

fn names<'a>(pods: impl IntoIterator<Item = &'a Pod>) -> Vec<String> {
    pods.into_iter().map(|pod| pod.metadata.full_name()).collect()
}
