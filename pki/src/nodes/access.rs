//! The caller's way to the nodes, and why one may not be reached.

use std::net::IpAddr;
use std::sync::Mutex;
use std::time::Duration;

use jiff::Timestamp;

use super::{Os, Reply, Request};
use crate::definition::Machine;

use crate::{Error, Result, Secret};

pub(crate) const POLL: Duration = Duration::from_millis(700);

/// The caller's connections and clock.
#[derive(Clone, Copy)]
pub struct Access<'a> {
    /// Sends a request and waits for its reply. Each host has one connection, which is never opened a second time.
    pub send: &'a (dyn Fn(&Host, &Request) -> Result<Reply, Unreached> + Sync),
    /// The time.
    pub now: &'a (dyn Fn() -> Timestamp + Sync),
}

/// A node to connect to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Host {
    address: String,
    /// A host is a master only if the apimodel gives its address. What a node says of itself does not count.
    pub machine: Machine,
    /// Its operating system.
    pub os: Os,
}

/// Why a node gave no usable reply.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem}{}{detail}", if detail.is_empty() { "" } else { ": " })]
pub struct Unreached {
    /// The kind of failure.
    pub problem: Problem,
    /// What `ssh` or the node said.
    pub detail: String,
}

/// A kind of failure to reach a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each variant is described by its message")]
pub enum Problem {
    #[error("its host key is not known")]
    UnknownHostKey,
    #[error("its host key has changed")]
    ChangedHostKey,
    #[error("it refused the login")]
    LoginRefused,
    #[error("sudo does not work there without a password")]
    NoSudo,
    #[error("the connection failed")]
    NoConnection,
    #[error("it did not answer in time")]
    TimedOut,
    #[error("another rollout is at work there")]
    Locked,
    #[error("it could not do what was asked")]
    Failed,
}

impl Access<'_> {
    /// The output of a request that must succeed.
    pub(crate) fn ask(&self, host: &Host, request: &Request) -> Result<Secret, Unreached> {
        let reply = (self.send)(host, request)?;
        if reply.status == 0 { Ok(reply.output) } else { Err(Problem::Failed.because(reply.last_line())) }
    }

    /// Keeps other rollouts off a node for as long as the connection lasts. It waits that long for a dead run's last step.
    pub(crate) fn lock(&self, host: &Host, seconds: u64) -> Result<(), Unreached> {
        let answer = self.ask(host, &Request::new("take_lock", seconds + 60).with(seconds))?;
        if answer.expose().trim() == "locked" { Ok(()) } else { Err(Problem::Locked.because("")) }
    }

    /// Repeats `attempt` until it succeeds or the time is up.
    pub(crate) fn retry<T, E>(&self, seconds: i64, mut attempt: impl FnMut() -> Result<T, E>) -> Result<T, E> {
        let start = (self.now)();
        loop {
            match attempt() {
                Err(_) if (self.now)().duration_since(start).as_secs() < seconds => std::thread::sleep(POLL),
                result => return result,
            }
        }
    }
}

impl Host {
    pub(crate) fn master(index: usize, address: IpAddr) -> Self {
        Self { address: address.to_string(), machine: Machine::Master(index), os: Os::Linux }
    }

    /// A node chooses its own name, so only a host name or an address may reach a command line.
    pub(crate) fn agent(name: &str, is_windows: bool) -> Result<Self> {
        let name = name.trim().to_ascii_lowercase();
        if !is_host_name(&name) {
            return Err(Error::new(format!("{name:?} is neither a host name nor an IPv4 address")));
        }
        // aks-engine begins a Windows agent's name with four digits of the cluster's ID.
        let looks_like_windows =
            name.split_once("k8s").is_some_and(|(id, _)| id.len() >= 4 && id.parse::<u32>().is_ok());
        let os = if is_windows || looks_like_windows { Os::Windows } else { Os::Linux };
        Ok(Self { address: name, machine: Machine::Agent, os })
    }

    /// A master's address or an agent's name. It has only letters, digits, dots and inner dashes.
    pub fn address(&self) -> &str {
        &self.address
    }

    pub(super) fn is_by_address(&self) -> bool {
        self.address.parse::<IpAddr>().is_ok()
    }

    /// Whether it is a master.
    pub fn is_master(&self) -> bool {
        self.machine != Machine::Agent
    }
}

pub(super) fn is_host_name(name: &str) -> bool {
    name.len() <= 253
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte))
}

impl Problem {
    /// With what `ssh` or the node said, cut to a length that a message can hold.
    pub fn because(self, detail: &str) -> Unreached {
        Unreached { problem: self, detail: detail.chars().take(400).collect() }
    }
}

/// Maps `items` on up to `width` threads, in order. The work is waiting, so the number of cores does not matter.
pub(crate) fn in_parallel<T: Sync, R: Send>(items: &[T], width: usize, work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let queue = Mutex::new(items.iter().enumerate());
    let next = || queue.lock().ok()?.next();
    let worker = || std::iter::from_fn(next).map(|(index, item)| (index, work(item))).collect::<Vec<_>>();
    let mut results: Vec<(usize, R)> = std::thread::scope(|scope| {
        let workers: Vec<_> = (0..width.min(items.len())).map(|_| scope.spawn(worker)).collect();
        workers.into_iter().flat_map(joined).collect()
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

pub(super) fn joined<T>(thread: std::thread::ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_name_becomes_a_host() {
        for name in ["-oProxyCommand=x", "a b", "a;b", "$(x)", "%h", "user@host", "", "a\nb"] {
            assert!(Host::agent(name, false).is_err(), "{name}");
        }
        assert_eq!(Host::agent(" K8s-Pool-1 ", false).unwrap().address(), "k8s-pool-1");
        assert_eq!(Host::agent("1234k8s010", false).unwrap().os, Os::Windows);
        assert_eq!(Host::agent("k8s-pool-12345678-0", false).unwrap().os, Os::Linux);
    }
}
