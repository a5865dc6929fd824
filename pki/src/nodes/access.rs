//! The requests that are sent to a node, and the caller's way of sending them.

use std::fmt::{self, Write as _};
use std::net::IpAddr;
use std::sync::Mutex;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;

use crate::definition::Machine;

use crate::{Error, Result, Secret};

/// How often an idle connection must send [`Os::heartbeat`]. A node ends one that has been silent for 30 seconds, so a
/// run that is cut off does not keep its lock.
pub const HEARTBEAT: Duration = Duration::from_secs(1);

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

/// An operating system.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs)]
pub enum Os {
    Linux,
    Windows,
}

/// A call of one function of the scripts.
#[derive(Debug)]
pub struct Request {
    function: &'static str,
    arguments: Vec<Secret>,
    /// How long to wait for the reply.
    pub limit: Duration,
}

/// What a function printed, and its exit status.
#[derive(Debug)]
#[expect(missing_docs)]
pub struct Reply {
    pub output: Secret,
    pub status: u8,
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

    /// Keeps other rollouts off a node for as long as the connection lasts. It waits for a dead run's last step.
    pub(crate) fn lock(&self, host: &Host) -> Result<(), Unreached> {
        const PATIENCE: u64 = 600;
        let answer = self.ask(host, &Request::new("take_lock", PATIENCE + 30).with(PATIENCE))?;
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

impl Os {
    /// The command that the connection runs. It reads requests from its standard input.
    pub fn remote_command(self) -> String {
        match self {
            // `read` fails on half a line, so a request that was cut short is never run.
            Self::Linux => r#"sudo -n bash -c 'while IFS= read -r -t 30 line; do eval "$line"; done'"#.to_owned(),
            Self::Windows => {
                let script: Vec<u8> =
                    include_str!("scripts/session.ps1").encode_utf16().flat_map(u16::to_le_bytes).collect();
                format!(
                    "powershell -NoProfile -NonInteractive -InputFormat None -EncodedCommand {}",
                    STANDARD.encode(script)
                )
            }
        }
    }

    /// The first line to send, which holds the scripts. It gets an empty reply.
    pub fn greeting(self) -> String {
        const LINUX: &str = concat!(
            include_str!("scripts/session.sh"),
            include_str!("scripts/probes.sh"),
            include_str!("scripts/survey.sh"),
            include_str!("scripts/install.sh"),
            include_str!("scripts/master.sh"),
            "reply 0 ''\n"
        );
        match self {
            Self::Linux => self.line("eval", [LINUX]),
            Self::Windows => self.line(include_str!("scripts/windows.ps1"), []),
        }
    }

    /// The line that shows that the caller is alive. It gets no reply.
    pub fn heartbeat(self) -> String {
        self.line("heartbeat", [])
    }

    /// One line in which every argument stays text.
    fn line<'a>(self, command: &'a str, arguments: impl IntoIterator<Item = &'a str> + Clone) -> String {
        // Enough room from the start, so that no copy of a key is left behind in memory.
        let room = arguments.clone().into_iter().chain([command]).map(|word| 4 * word.len() + 8).sum();
        let mut line = String::with_capacity(room);
        if self == Self::Windows {
            for word in [command].into_iter().chain(arguments) {
                STANDARD.encode_string(word, &mut line);
                line.push(' ');
            }
            return line + ".\n";
        }
        line.push_str(command);
        for argument in arguments {
            line.push_str(" $'");
            for byte in argument.bytes() {
                match byte {
                    b' '..=b'~' if !b"\\'".contains(&byte) => line.push(char::from(byte)),
                    _ => write!(line, "\\x{byte:02x}").unwrap_or_default(),
                }
            }
            line.push('\'');
        }
        line + "\n"
    }
}

impl fmt::Display for Os {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Linux { "Linux" } else { "Windows" })
    }
}

impl Request {
    pub(crate) fn new(function: &'static str, seconds: u64) -> Self {
        Self { function, arguments: Vec::new(), limit: Duration::from_secs(seconds) }
    }

    pub(crate) fn with(mut self, argument: impl ToString) -> Self {
        self.arguments.push(Secret::new(argument.to_string()));
        self
    }

    /// The line to send. It may hold keys.
    pub fn line(&self, os: Os) -> Secret {
        // The lock must belong to the connection's own shell, and not to a step's.
        let is_step = os == Os::Linux && self.function != "take_lock";
        let command = format!("{}{}", if is_step { "step " } else { "" }, self.function);
        Secret::new(os.line(&command, self.arguments.iter().map(|argument| argument.expose().as_str())))
    }
}

impl Reply {
    /// The most bytes that a reply may have.
    pub const MOST_BYTES: usize = 64 << 20;

    /// The exit status, if this line ends a reply.
    pub fn status_in(line: &[u8]) -> Option<u8> {
        str::from_utf8(line.strip_prefix(b"pki-end ")?).ok()?.trim_end().parse().ok()
    }

    pub(crate) fn last_line(&self) -> &str {
        self.output.expose().trim_end().lines().last().unwrap_or_default()
    }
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
        workers
            .into_iter()
            .flat_map(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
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

    #[test]
    fn an_argument_stays_on_its_line_and_inside_its_quotes() {
        let line = Request::new("api", 1).with("a'b\\\n$(x)é").line(Os::Linux);
        assert_eq!(line.expose(), "step api $'a\\x27b\\x5c\\x0a$(x)\\xc3\\xa9'\n");
    }
}
