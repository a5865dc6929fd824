//! Trees that real kubeadm writes. It runs in namespaces of its own, where it has no network and its root is a folder.

mod cluster_api;
mod renew;
mod verify;

use crate::support::{Run, Sandbox};

/// What to put in a master's kubeadm configuration.
#[derive(Clone, Copy)]
struct Master<'a> {
    name: &'a str,
    address: &'a str,
    /// More lines for its `ClusterConfiguration`.
    cluster: &'a str,
}

const FIRST: Master<'_> = Master { name: "m0", address: "192.0.2.10", cluster: "" };
const SECOND: Master<'_> = Master { name: "m1", address: "192.0.2.11", cluster: "" };

impl Master<'_> {
    /// Writes `ROOT/kubeadm.yaml` and `ROOT/etc/kubernetes`, to which the link `ROOT.k` leads. What is there is kept.
    fn write(self, sandbox: &Sandbox, root: &str) {
        let Self { name, address, cluster } = self;
        let key_type = if cluster.contains("encryptionAlgorithm") { "" } else { "encryptionAlgorithm: ECDSA-P256" };
        let configuration = format!(
            "apiVersion: kubeadm.k8s.io/v1beta4\nkind: InitConfiguration\n\
             localAPIEndpoint: {{advertiseAddress: '{address}'}}\n\
             nodeRegistration: {{name: {name}, criSocket: 'unix:///absent.sock'}}\n---\n\
             apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\nkubernetesVersion: v1.34.0\n\
             controlPlaneEndpoint: api.example.test:6443\n{key_type}\n{cluster}\n"
        );
        sandbox.write(&format!("{root}/kubeadm.yaml"), configuration);
        for phase in ["certs all", "kubeconfig all", "control-plane all", "etcd local"] {
            kubeadm(sandbox, root, &format!("init phase {phase}")).ok();
        }
        sandbox.sh(&format!("ln -s {root}/etc/kubernetes {root}.k")).ok();
    }
}

fn kubeadm(sandbox: &Sandbox, root: &str, arguments: &str) -> Run {
    let root = sandbox.path(root);
    let command = format!("kubeadm --rootfs {} {arguments} --config /kubeadm.yaml", root.display());
    sandbox.run("unshare", &format!("--map-root-user --net {command}"))
}

/// With the trees `a.k` and `b.k`, of two clusters.
fn two_clusters() -> Sandbox {
    let sandbox = Sandbox::new();
    FIRST.write(&sandbox, "a");
    FIRST.write(&sandbox, "b");
    sandbox
}

/// Makes `t` a copy of `a.k`, and runs `change` inside it.
fn copy_with(sandbox: &Sandbox, change: &str) {
    sandbox.sh(&format!("rm -rf t; cp -a a.k/ t; cd t; {change}")).ok();
}

/// A shell command that puts the pair `from` in the place of `to`.
fn swap(from: &str, to: &str) -> String {
    format!("cp {from}.crt {to}.crt; cp {from}.key {to}.key")
}

/// `kubelet.conf` as `kubeadm init` leaves it, once the kubelet has a certificate of its own.
const FINALIZE_KUBELET: &str = "sed -i -E 's,(client-(certificate|key))-data:.*,\\1: /var/lib/kubelet/pki/kubelet-client-current.pem,' kubelet.conf";
