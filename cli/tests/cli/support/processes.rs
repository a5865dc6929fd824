//! Servers that tests start on loopback: any process, and a real control plane.

use std::fs::File;
use std::net::TcpListener;
use std::process::{Child, Command};
use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::{Run, Sandbox};

/// Killed when dropped.
pub(crate) struct Process(Child);

impl Process {
    pub(crate) fn start(sandbox: &Sandbox, log: &str, mut command: Command) -> Self {
        let log = File::options().create(true).append(true).open(sandbox.path(log)).unwrap();
        Self(command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

/// Below the range that the kernel hands to outgoing connections, so that it stays free across a restart.
pub(crate) fn free_port() -> u16 {
    static TAKEN: AtomicU16 = AtomicU16::new(0);
    let next = || 12_000 + (std::process::id() % 100) as u16 * 200 + TAKEN.fetch_add(1, Ordering::Relaxed);
    std::iter::repeat_with(next).find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

#[track_caller]
pub(crate) fn wait_until(mut is_done: impl FnMut() -> bool, explain: impl FnOnce() -> String) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !is_done() {
        assert!(Instant::now() < deadline, "gave up waiting: {}", explain());
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// Where a control plane listens, and how to talk to it.
#[derive(Clone, Copy)]
pub(crate) struct Access<'a> {
    sandbox: &'a Sandbox,
    clients: [u16; 3],
    peers: [u16; 3],
    api: u16,
}

impl Access<'_> {
    fn etcd_urls(&self) -> String {
        self.clients.map(|port| format!("https://127.0.0.1:{port}")).join(",")
    }

    pub(crate) fn server(&self) -> String {
        format!("https://127.0.0.1:{}", self.api)
    }

    pub(crate) fn etcdctl(&self, files: &str, arguments: &str) -> Run {
        let tls = format!("--cacert {files}/ca.crt --cert {files}/etcdclient.crt --key {files}/etcdclient.key");
        self.sandbox.run("etcdctl", &format!("--endpoints {} {tls} --command-timeout 3s {arguments}", self.etcd_urls()))
    }

    /// kubectl with a cluster folder's own kubeconfig, checking the certificate against the public name.
    pub(crate) fn admin(&self, folder: &str, arguments: &str) -> Run {
        let public = "--tls-server-name demo.westus2.cloudapp.azure.com";
        self.kubectl(&format!("{folder}/kubeconfig/kubeconfig.westus2.json"), &format!("{public} {arguments}"))
    }

    pub(crate) fn kubectl(&self, kubeconfig: &str, arguments: &str) -> Run {
        self.sandbox.run(
            "kubectl",
            &format!("--kubeconfig {kubeconfig} --server {} --request-timeout 5s {arguments}", self.server()),
        )
    }

    pub(crate) fn assert_writes_and_reads(&self, folder: &str) {
        self.admin(folder, "create configmap proof --namespace kube-system --from-literal answer=forty-two").ok();
        self.admin(folder, "get configmap proof --namespace kube-system --output yaml").ok().says("forty-two");
    }
}

/// Three etcd members and an API server, with aks-engine's TLS flags.
pub(crate) struct ControlPlane<'a> {
    pub(crate) access: Access<'a>,
    pub(crate) members: [Option<Process>; 3],
    api_server: Option<Process>,
    /// Several at once would starve a small machine.
    _alone: MutexGuard<'static, ()>,
}

impl<'a> ControlPlane<'a> {
    pub(crate) fn boot(sandbox: &'a Sandbox, folder: &str) -> Self {
        Self::boot_from(sandbox, [folder; 3], folder)
    }

    /// Each master from its own files. `admin` is the folder whose kubeconfig is used.
    pub(crate) fn boot_from(sandbox: &'a Sandbox, masters: [&str; 3], admin: &str) -> Self {
        static ALONE: Mutex<()> = Mutex::new(());
        let alone = ALONE.lock().unwrap_or_else(PoisonError::into_inner);
        let access = Access {
            sandbox,
            clients: [(); 3].map(|()| free_port()),
            peers: [(); 3].map(|()| free_port()),
            api: free_port(),
        };
        let mut plane = Self { access, members: [None, None, None], api_server: None, _alone: alone };
        masters.iter().enumerate().for_each(|(index, files)| plane.start_member(index, files));
        plane.wait_for_etcd(masters[0]);
        plane.start_api_server(masters[0], admin);
        plane
    }

    pub(crate) fn start_member(&mut self, index: usize, files: &str) {
        let Access { sandbox, clients, peers, .. } = self.access;
        let (client, peer) =
            (format!("https://127.0.0.1:{}", clients[index]), format!("https://127.0.0.1:{}", peers[index]));
        let cluster: Vec<String> =
            (0..).zip(peers).map(|(index, port)| format!("m{index}=https://127.0.0.1:{port}")).collect();
        let flags = format!(
            "--name m{index} --data-dir data{index} --initial-cluster {} --initial-cluster-token k8s-etcd-cluster \
             --listen-client-urls {client} --advertise-client-urls {client} --listen-peer-urls {peer} --initial-advertise-peer-urls {peer} \
             --client-cert-auth --trusted-ca-file {files}/ca.crt --cert-file {files}/etcdserver.crt --key-file {files}/etcdserver.key \
             --peer-client-cert-auth --peer-trusted-ca-file {files}/ca.crt \
             --peer-cert-file {files}/etcdpeer{index}.crt --peer-key-file {files}/etcdpeer{index}.key",
            cluster.join(",")
        );
        self.members[index] = Some(Process::start(sandbox, "etcd.log", sandbox.command("etcd", &flags)));
    }

    /// Until all three members answer a client with these files.
    pub(crate) fn wait_for_etcd(&self, files: &str) {
        wait_until(
            || self.access.etcdctl(files, "endpoint health").code == Some(0),
            || self.access.sandbox.read("etcd.log"),
        );
    }

    pub(crate) fn start_api_server(&mut self, files: &str, admin: &str) {
        self.api_server = None;
        let Access { sandbox, api, .. } = self.access;
        let flags = format!(
            "--bind-address 127.0.0.1 --secure-port {api} --advertise-address 127.0.0.1 --endpoint-reconciler-type none \
             --authorization-mode Node,RBAC --anonymous-auth=false --service-cluster-ip-range 10.0.0.0/16 --etcd-servers {} \
             --etcd-cafile {files}/ca.crt --etcd-certfile {files}/etcdclient.crt --etcd-keyfile {files}/etcdclient.key \
             --tls-cert-file {files}/apiserver.crt --tls-private-key-file {files}/apiserver.key --client-ca-file {files}/ca.crt \
             --service-account-key-file {files}/apiserver.key --service-account-signing-key-file {files}/apiserver.key \
             --service-account-issuer kubernetes.default.svc \
             --kubelet-client-certificate {files}/client.crt --kubelet-client-key {files}/client.key",
            self.access.etcd_urls()
        );
        self.api_server = Some(Process::start(sandbox, "apiserver.log", sandbox.command("kube-apiserver", &flags)));
        let is_ready = || {
            ["get --raw /readyz", "get namespace kube-system"]
                .iter()
                .all(|probe| self.access.admin(admin, probe).code == Some(0))
        };
        wait_until(is_ready, || sandbox.read("apiserver.log"));
    }
}
