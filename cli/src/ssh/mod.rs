//! The way to a cluster's nodes: the system's `ssh`, through one master or jump box.

mod command;
mod connection;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};

use aks_pki::nodes::{Access, Host, Os, Problem, Reply, Request, Site, Survey, Unreached};
use aks_pki::{Error, Result};
use clap::Args;
use jiff::Timestamp;

use command::Route;
use connection::Connection;

/// Logins at once where each also logs in to the jump host. sshd's default `MaxStartups` drops some from the tenth on.
const UNSHARED_LOGINS: usize = 8;

// The flags of every command that reaches nodes. A doc comment here would become each command's help.
#[derive(Args, Default)]
#[command(next_help_heading = "Reaching the nodes")]
pub(crate) struct SshArgs {
    /// A master or jump box through which to reach the nodes, as `ssh` takes it
    #[arg(long, value_name = "DEST")]
    ssh: Option<String>,
    /// The configuration for `ssh`, in place of your own
    #[arg(long, value_name = "FILE", requires = "ssh")]
    ssh_config: Option<PathBuf>,
    /// The private key to log in with, there and on every node
    #[arg(long, value_name = "FILE", requires = "ssh")]
    identity: Option<PathBuf>,
    /// An agent that the cluster cannot list, by name or address; may be repeated
    #[arg(long = "node", value_name = "NAME", requires = "ssh")]
    pub(crate) nodes: Vec<String>,
}

/// Connections to the nodes of one cluster. Each is opened when it is first needed, and all close when this is dropped.
pub(crate) struct Ssh {
    connections: Mutex<HashMap<String, Arc<LazyConnection>>>,
    logins: (Mutex<usize>, Condvar),
    site: Site,
    route: Route,
}

/// A connection is tried once. A second one would have lost its lock in between.
type LazyConnection = OnceLock<Result<Mutex<Connection>, Unreached>>;

impl SshArgs {
    /// Whether `--ssh` was given.
    pub(crate) fn is_given(&self) -> bool {
        self.ssh.is_some()
    }

    /// These flags again, for a command that the user is to run.
    pub(crate) fn as_words(&self) -> String {
        let paths = [("ssh-config", &self.ssh_config), ("identity", &self.identity)];
        let paths = paths.into_iter().filter_map(|(flag, path)| Some((flag, path.as_deref()?)));
        let hosts = self.ssh.iter().map(|host| ("ssh", host)).chain(self.nodes.iter().map(|node| ("node", node)));
        let flags = hosts.map(|(flag, host)| (flag, std::path::Path::new(host))).chain(paths);
        flags
            .map(|(flag, value)| format!("--{flag} {}", crate::terminal::shell_word(value)))
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// Logs in to the master or jump box.
    pub(crate) fn connect(&self, site: &Site) -> Result<Ssh> {
        let entry = self.ssh.as_deref().ok_or_else(|| {
            Error::new("there is no way to the nodes")
                .hint("give --ssh with a master or jump box, such as azureuser@HOST")
        })?;
        allow_many_pipes();
        let route = Route::open(entry, self.ssh_config.as_deref(), self.identity.as_deref())?;
        Ok(Ssh { connections: Mutex::default(), logins: Default::default(), site: site.clone(), route })
    }
}

impl Ssh {
    /// What every node holds and serves. `also` is [`SshArgs::nodes`].
    pub(crate) fn survey(&self, also: &[String]) -> Result<Survey> {
        self.with_access(|access| Survey::take(&self.site, also, access))
    }

    /// Lends the connections to the library.
    pub(crate) fn with_access<T>(&self, work: impl FnOnce(Access<'_>) -> T) -> T {
        work(Access { send: &|host, request| self.send(host, request), now: &Timestamp::now })
    }

    /// What to do about a node that was not reached.
    pub(crate) fn advice(&self, host: &Host, unreached: &Unreached) -> String {
        let login = |options: &[&str]| self.route.by_hand(host.address(), self.user(host).as_deref(), options);
        match unreached.problem {
            Problem::NoSudo => {
                "log in as the apimodel's adminUsername, or another user with passwordless sudo".to_owned()
            }
            Problem::Locked => "wait until that run has ended".to_owned(),
            Problem::Failed => format!("look at the node: {}", login(&[])),
            problem => command::advice(problem, login),
        }
    }

    fn send(&self, host: &Host, request: &Request) -> Result<Reply, Unreached> {
        let slot = Arc::clone(lock(&self.connections).entry(host.address().to_owned()).or_default());
        let connection = slot.get_or_init(|| self.open(host).map(Mutex::new)).as_ref().map_err(Clone::clone)?;
        lock(connection).send(request.line(host.os), request.limit)
    }

    fn open(&self, host: &Host) -> Result<Connection, Unreached> {
        let command = self.route.to_node(host.address(), self.user(host).as_deref(), &host.os.remote_command());
        let (logins, freed) = &self.logins;
        let is_full = |count: &mut usize| !self.route.is_shared() && *count >= UNSHARED_LOGINS;
        *freed.wait_while(lock(logins), is_full).unwrap_or_else(PoisonError::into_inner) += 1;
        let connection = Connection::open(command, host.os);
        *lock(logins) -= 1;
        freed.notify_one();
        connection
    }

    /// The apimodel's administrator, unless the user's configuration names someone for this host.
    fn user(&self, host: &Host) -> Option<String> {
        let administrator = if host.os == Os::Windows { &self.site.windows_user } else { &self.site.linux_user };
        administrator.clone().filter(|_| !self.route.names_a_user(host.address()))
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Each node takes three pipes, and the usual soft limit is 1024 files.
fn allow_many_pipes() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let maximum = getrlimit(Resource::Nofile).maximum;
        setrlimit(Resource::Nofile, Rlimit { current: maximum.map(|most| most.min(65_536)), maximum }).ok();
    }
}
