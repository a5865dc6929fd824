//! A running cluster, with a folder beside it to run `pki` in.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::support::{Run, Sandbox, model, program, repository};

pub(crate) const CERTS: &str = "/etc/kubernetes/certs";
pub(crate) const KUBECTL: &str =
    "kubectl --cache-dir /tmp/cache --kubeconfig /var/lib/kubelet/kubeconfig --request-timeout 10s";
/// The flags that lead to the bed.
pub(crate) const SSH: &str = "--ssh jump --ssh-config bed/ssh_config";

/// Two clusters at once would slow each other past their time limits.
static TURN: Mutex<()> = Mutex::new(());

pub(crate) fn master(index: usize) -> String {
    format!("k8s-master-12345678-{index}")
}

pub(crate) fn agent(index: usize) -> String {
    format!("k8s-pool1-12345678-vmss{index:06}")
}

pub(crate) fn master_address(index: usize) -> String {
    format!("10.255.255.{}", 5 + index)
}

/// The nodes start with the certificates of the folder `c`, of which `deployed` stays a copy.
pub(crate) struct Bed {
    process: Child,
    output: BufReader<ChildStdout>,
    pub(crate) sandbox: Sandbox,
    pub(crate) masters: usize,
    agents: Vec<String>,
    _turn: MutexGuard<'static, ()>,
}

impl Bed {
    pub(crate) fn start(masters: usize, agents: usize) -> Self {
        let mut model = model();
        model["properties"]["masterProfile"]["count"] = masters.into();
        Self::start_in(Sandbox::with_cluster_of(&model), agents)
    }

    /// For a sandbox that has its `c` already.
    pub(crate) fn start_in(sandbox: Sandbox, agents: usize) -> Self {
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let masters = (0..5).filter(|index| sandbox.exists(&format!("c/etcdpeer{index}.crt"))).count();
        sandbox.sh("cp -a c deployed").ok();
        let tools = std::env::var("PKI_TEST_TOOLS").expect("scripts/test sets PKI_TEST_TOOLS");
        let mut command = sandbox.command("unshare", "--net --mount python3 -B");
        command.arg(repository().join("scripts/bed/bed.py")).args([&tools, "deployed", "bed", &agents.to_string()]);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(process.stdout.take().unwrap());
        let mut bed = Self { process, output, sandbox, masters, agents: (0..agents).map(agent).collect(), _turn: turn };
        bed.await_up();
        bed
    }

    /// One more agent joins, with the certificates that were deployed.
    pub(crate) fn add_agent(&mut self, name: &str) {
        writeln!(self.process.stdin.as_ref().unwrap(), "{name}").unwrap();
        self.await_up();
        self.agents.push(name.to_owned());
    }

    fn await_up(&mut self) {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        assert_eq!(line, "up\n", "the bed did not start");
    }

    pub(crate) fn nodes(&self) -> Vec<String> {
        (0..self.masters).map(master).chain(self.agents.clone()).collect()
    }

    /// A program that runs where the operator sits, from where only master 0's port 22 is known.
    pub(crate) fn outside(&self, program: &str, arguments: &str) -> Command {
        let mut command = self.sandbox.command("nsenter", &format!("--target {} --net", self.process.id()));
        command.arg(program).args(shlex::split(arguments).unwrap());
        command
    }

    /// `pki` with these arguments and [`SSH`].
    pub(crate) fn pki_command(&self, arguments: &str) -> Command {
        self.outside(program(), &format!("{arguments} {SSH}"))
    }

    #[expect(clippy::print_stderr, reason = "a test that fails shows the runs that led there")]
    pub(crate) fn pki(&self, arguments: &str) -> Run {
        let (start, run) = (Instant::now(), Run::of(&mut self.pki_command(arguments)));
        eprintln!("pki {arguments}: {:?} after {:.1?}\n{}", run.code, start.elapsed(), run.stderr);
        run
    }

    /// A script that runs as root on a node, without SSH.
    pub(crate) fn command_on(&self, node: &str, script: &str) -> Command {
        let pid = self.sandbox.read(&format!("bed/{node}/pid"));
        let mut command = Command::new("nsenter");
        command.args([
            "--target",
            &pid,
            "--net",
            "--mount",
            "--uts",
            &format!("--pid=/proc/{pid}/ns/pid_for_children"),
        ]);
        command
            .args(["bash", "-ec", script])
            .env_clear()
            .env("PATH", "/usr/local/bin:/usr/sbin:/usr/bin")
            .stdin(Stdio::null());
        command
    }

    pub(crate) fn on(&self, node: &str, script: &str) -> Run {
        Run::of(&mut self.command_on(node, script))
    }

    /// Copies a file or folder of the sandbox to a node's `/var/lib`, and gives its path there.
    pub(crate) fn copy_to(&self, node: &str, name: &str) -> String {
        self.sandbox.sh(&format!("rm -rf bed/{node}/lib/{name}; cp -a {name} bed/{node}/lib/")).ok();
        format!("/var/lib/{name}")
    }

    /// Repeats a script until it succeeds, and gives its output.
    #[track_caller]
    pub(crate) fn wait(&self, node: &str, script: &str) -> String {
        let deadline = Instant::now() + Duration::from_secs(240);
        loop {
            let run = self.on(node, script);
            if run.code == Some(0) {
                return run.stdout;
            }
            assert!(Instant::now() < deadline, "{run:?}");
            std::thread::sleep(Duration::from_millis(500));
        }
    }

    #[track_caller]
    pub(crate) fn kubectl(&self, arguments: &str) -> String {
        self.wait(&master(0), &format!("{KUBECTL} {arguments}"))
    }

    /// Adds what `workloads.yaml` describes.
    pub(crate) fn add_workloads(&self) {
        self.sandbox.write("workloads.yaml", include_str!("workloads.yaml"));
        self.kubectl(&format!("apply --filename {}", self.copy_to(&master(0), "workloads.yaml")));
        for workload in ["-n kube-system daemonset/kube-proxy", "-n kube-system deployment/dns", "deployment/shop"] {
            self.kubectl(&format!("rollout status --watch=false {workload} | grep success"));
        }
        self.token();
    }

    /// The token in the hand-made Secret.
    pub(crate) fn token(&self) -> String {
        self.kubectl("get secret robot --output jsonpath={.data.token} | base64 --decode | grep .").trim().to_owned()
    }

    /// The process IDs of etcd, the kubelet and the API server, which show a restart. The other two are left out,
    /// since a leader ends by itself when it cannot renew its Lease.
    pub(crate) fn processes(&self, node: &str) -> Vec<String> {
        let script = "pgrep --list-name '^(etcd|kubelet|kube-apiserver)$'";
        self.on(node, script).stdout.lines().map(str::to_owned).collect()
    }

    pub(crate) fn all_processes(&self) -> Vec<Vec<String>> {
        self.nodes().iter().map(|node| self.processes(node)).collect()
    }

    /// Whether a node has this file of a cluster's folder.
    pub(crate) fn holds(&self, node: &str, folder: &str, file: &str) -> bool {
        self.on(node, &format!("cat {CERTS}/{file}")).stdout == self.sandbox.read(&format!("{folder}/{file}"))
    }

    /// Each node has its files of this folder with the right owners, and no other node's keys.
    #[track_caller]
    pub(crate) fn assert_holds(&self, folder: &str) {
        for (index, node) in self.nodes().iter().enumerate() {
            let mut files = ["ca.crt", "client.crt", "client.key"].map(str::to_owned).to_vec();
            if index < self.masters {
                let pairs = ["apiserver", "etcdserver", "etcdclient", &format!("etcdpeer{index}")].map(str::to_owned);
                files.extend(
                    pairs
                        .iter()
                        .flat_map(|name| [format!("{name}.crt"), format!("{name}.key")])
                        .chain(["ca.key".to_owned()]),
                );
            }
            for file in &files {
                assert!(self.holds(node, folder, file), "{node} lacks {folder}/{file}");
                let expected = match file.as_str() {
                    name if name.ends_with(".crt") => "root 644\n",
                    name if name.starts_with("etcdserver") || name.starts_with("etcdpeer") => "etcd 600\n",
                    _ => "root 600\n",
                };
                assert_eq!(
                    self.on(node, &format!("stat --format '%U %a' {CERTS}/{file}")).stdout,
                    expected,
                    "{node}: {file}"
                );
            }
            let present = self.on(node, &format!("ls {CERTS} | grep -v -e ^proxy -e ^kubeletserver")).stdout;
            assert_eq!(present.lines().count(), files.len(), "{node}: {present}");
        }
    }

    /// Every kubelet renews its Lease, and each master's own kubeconfig works.
    #[track_caller]
    pub(crate) fn assert_works(&self) {
        let leases =
            "get leases -n kube-node-lease --no-headers --output custom-columns=:.metadata.name,:.spec.renewTime";
        let before = self.kubectl(leases);
        assert_eq!(before.lines().count(), self.nodes().len());
        self.sandbox.write("leases", before);
        let before = self.copy_to(&master(0), "leases");
        self.wait(&master(0), &format!("now=$({KUBECTL} {leases}); ! grep -Fxf {before} <<<\"$now\""));
        for index in 0..self.masters {
            let kubectl = "kubectl --cache-dir /tmp/cache --kubeconfig /home/azureuser/.kube/config";
            self.on(&master(index), &format!("{kubectl} --server https://127.0.0.1 get nodes")).ok();
        }
    }
}

impl Drop for Bed {
    fn drop(&mut self) {
        // This closes its input.
        self.process.wait().ok();
    }
}
