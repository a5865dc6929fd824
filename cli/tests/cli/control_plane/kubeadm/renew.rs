//! `renew` on kubeadm's trees, with kubeadm, etcd and kube-apiserver as the judges.

use super::{FINALIZE_KUBELET, FIRST, Master, copy_with, kubeadm, swap, two_clusters};
use crate::support::processes::{Process, free_port, wait_until};
use crate::support::{Sandbox, key_line};

/// What `inspect` says of every certificate in `files`, without its dates and fingerprints.
fn identities(sandbox: &Sandbox, files: &str) -> Vec<String> {
    let report = sandbox.sh(&format!("pki inspect --format json {files}")).ok().json();
    let certificates = report["chains"].as_array().unwrap().iter().flat_map(|chain| chain["certificates"].as_array());
    let identity = |certificate: &serde_json::Value| {
        let mut names: Vec<String> = certificate["names"].as_array().unwrap().iter().map(ToString::to_string).collect();
        names.sort();
        format!("{} {names:?} {}", certificate["subject"], certificate["usage"])
    };
    certificates.flatten().map(identity).collect()
}

/// Starts a static pod's program with the flags of its manifest, on loopback.
fn start(sandbox: &Sandbox, program: &str, ports: [u16; 4], more: &str) -> Process {
    let manifest = sandbox.read(&format!("a.k/manifests/{program}.yaml"));
    let flags: Vec<&str> = manifest.lines().filter_map(|line| line.trim().strip_prefix("- ")).collect();
    // These two depend on the version of etcd, and have nothing to do with TLS.
    let is_for_any_version = |flag: &&str| !flag.starts_with("--feature-gates") && !flag.contains("watch-progress");
    let mut flags = flags
        .into_iter()
        .filter(|word| word.starts_with("--"))
        .filter(is_for_any_version)
        .collect::<Vec<_>>()
        .join(" ");
    flags = flags.replace(",https://192.0.2.10:2379", "").replace(FIRST.address, "127.0.0.1");
    flags = flags.replace("/etc/kubernetes", "a.k").replace("/var/lib/etcd", "data");
    for (usual, port) in [":2379", ":2380", ":2381", "=6443"].into_iter().zip(ports) {
        flags = flags.replace(&format!("{usual} "), &format!("{}{port} ", &usual[..1]));
    }
    Process::start(sandbox, "pods.log", sandbox.command(program, &format!("{flags} {more}")))
}

#[test]
#[ignore = "needs kubeadm, etcd and Kubernetes"]
fn an_expired_tree_boots_after_renew() {
    let sandbox = Sandbox::new();
    Master { cluster: "encryptionAlgorithm: RSA-2048\ncertificateValidityPeriod: 1s", ..FIRST }.write(&sandbox, "a");
    let has_expired = || sandbox.pki("verify a.k --format json").stdout.matches("\"expired\"").count() == 12;
    wait_until(has_expired, || sandbox.pki("verify a.k").stdout);
    sandbox.pki("renew a.k --validity 1y --san 127.0.0.1").ok();
    sandbox.expect("a.k --strict", 0, &[]);

    let ports = [(); 4].map(|()| free_port());
    let _etcd = start(&sandbox, "etcd", ports, "");
    let _api = start(&sandbox, "kube-apiserver", ports, "--bind-address 127.0.0.1 --endpoint-reconciler-type none");
    let kubectl = |config: &str, arguments: &str| {
        let server = format!("--server https://127.0.0.1:{} --request-timeout 5s", ports[3]);
        sandbox.run("kubectl", &format!("--kubeconfig a.k/{config}.conf {server} {arguments}"))
    };
    let is_ready = |probe| kubectl("super-admin", probe).code == Some(0);
    wait_until(|| is_ready("get --raw /readyz") && is_ready("get namespace default"), || sandbox.read("pods.log"));
    kubectl(
        "super-admin",
        "create clusterrolebinding admins --clusterrole cluster-admin --group kubeadm:cluster-admins",
    )
    .ok();
    wait_until(|| kubectl("admin", "create serviceaccount proof").code == Some(0), || sandbox.read("pods.log"));
    kubectl("admin", "create token proof").ok();
    kubectl("scheduler", "get nodes").ok();
    kubectl("controller-manager", "get secrets").ok();
    kubectl("kubelet", "auth whoami").ok().says("system:node:m0").says("system:nodes");
    let probe = "--cacert a.k/pki/etcd/ca.crt --cert a.k/pki/etcd/healthcheck-client.crt --key a.k/pki/etcd/healthcheck-client.key";
    sandbox.run("etcdctl", &format!("--endpoints https://127.0.0.1:{} {probe} endpoint health", ports[0])).ok();
}

#[test]
#[ignore = "needs kubeadm"]
fn keys_and_names_stay_and_kubeadm_reads_the_result() {
    let sandbox = Sandbox::new();
    Master { cluster: "apiServer: {certSANs: [extra.test]}", ..FIRST }.write(&sandbox, "a");
    sandbox.sh(&format!("cd a.k; {FINALIZE_KUBELET}; printf 'preferences:\\n  colors: true\\n' >>admin.conf")).ok();
    let files = "a.k/pki/*.crt a.k/pki/etcd/*.crt a.k/*admin.conf a.k/scheduler.conf a.k/controller-manager.conf";
    let (before, named) = (sandbox.snapshot("a/etc/kubernetes"), identities(&sandbox, files));
    let key_of = |config: &str| sandbox.read(config).lines().find(|line| line.contains("key-data")).map(str::to_owned);
    let admin_key = key_of("a.k/admin.conf");
    sandbox.pki("renew a.k").ok().says("No file changed");
    sandbox.pki("renew a.k --all --dry-run").ok().says("kube-scheduler");
    assert_eq!(sandbox.snapshot("a/etc/kubernetes"), before);

    let run = sandbox.pki("renew a.k --all --validity 3y").ok().says("kubelet-client-current.pem");
    run.says("etcd, kube-apiserver, kube-controller-manager, kube-scheduler").hides("systemctl");
    let changed = sandbox.changed("a/etc/kubernetes", &before);
    let is_leaf = |name: &&String| name.ends_with(".crt") && !name.ends_with("ca.crt") || name.ends_with(".conf");
    assert_eq!((changed.iter().filter(is_leaf).count(), changed.len()), (11, 12), "with .gitignore: {changed:?}");
    assert_eq!((identities(&sandbox, files), key_of("a.k/admin.conf")), (named, admin_key));
    assert!(sandbox.read("a.k/admin.conf").contains("colors: true"));

    let table = kubeadm(&sandbox, "a", "certs check-expiration").ok().hides("MISSING").stdout;
    assert_eq!(table.lines().filter(|line| line.contains(" 2y ") || line.contains(" 3y ")).count(), 11, "{table}");
    kubeadm(&sandbox, "a", "init phase certs all").ok().hides("Generating");
    kubeadm(&sandbox, "a", "init phase kubeconfig admin").ok().says("Using existing");
    kubeadm(&sandbox, "a", "certs renew all").ok();
    sandbox.expect("a.k", 0, &["passed-over"]);
}

#[test]
#[ignore = "needs kubeadm"]
fn an_external_ca_signs_and_stays_outside() {
    let sandbox = two_clusters();
    copy_with(&sandbox, "mv pki/ca.key ../ca.key; mv pki/etcd/ca.key ../etcd.key");
    let before = sandbox.snapshot("t");
    sandbox.expect("t --expires-within 2y", 1, &["expiring"]).says("pki renew t --ca-key");
    sandbox.pki("renew t --all").exits(2).says("--ca-key");
    sandbox.pki("renew t --all --ca-key ca.key").exits(2).says("etcd-ca");
    sandbox.pki("renew t --all --ca-key b.k/pki/ca.key").exits(2).says("none of the tree's CAs");
    assert_eq!(sandbox.snapshot("t"), before);
    sandbox.pki("renew t --only apiserver --san new.test --ca-cert t/pki/ca.crt --ca-key ca.key").ok().says("certSANs");
    assert_eq!(sandbox.changed("t", &before), ["pki/apiserver.crt"]);
    for output in ["", "-o copy"] {
        sandbox.pki(&format!("renew t --all --validity 3y --ca-key ca.key --ca-key etcd.key {output}")).ok();
    }
    for tree in ["t", "copy"] {
        sandbox.expect(&format!("{tree} --expires-within 2y --name new.test"), 0, &[]);
        sandbox.sh(&format!("grep -rF '{}' {tree}", key_line(&sandbox.read("ca.key")))).exits(1);
    }
    sandbox.pki("renew b.k --all -o copy").exits(2).says("would be replaced");
}

#[test]
#[ignore = "needs kubeadm"]
fn what_verify_advises_renew_mends() {
    let sandbox = two_clusters();
    for (change, flags) in [
        ("cp pki/etcd/peer.key pki/etcd/server.key", ""),
        (&swap("../b.k/pki/etcd/peer", "pki/etcd/peer"), ""),
        (&swap("pki/apiserver", "pki/apiserver-kubelet-client"), ""),
        ("cp controller-manager.conf scheduler.conf", ""),
        ("cp ../b.k/admin.conf .", ""),
        ("sed -i s/192.0.2.10/192.0.2.77/ manifests/*", ""),
        ("sed -i s/names=front-proxy-client/names=other/ manifests/kube-apiserver.yaml", ""),
        ("rm pki/apiserver.key", "--new-key --only apiserver"),
    ] {
        copy_with(&sandbox, change);
        sandbox.pki("verify t").exits(1);
        sandbox.pki(&format!("renew t {flags}")).ok();
        sandbox.expect("t", 0, &[]);
    }
    copy_with(&sandbox, "cp pki/apiserver.key pki/etcd/peer.key");
    sandbox.pki("renew t/pki").ok().says("kubeconfigs were not renewed");
    sandbox.expect("t", 0, &[]);
    copy_with(&sandbox, "rm pki/apiserver.crt");
    sandbox.pki("renew t").exits(2).says("names are not known");
    copy_with(&sandbox, "cp admin.conf kubelet.conf");
    sandbox.pki("renew t").exits(2).says("the node's name is not known");
    // The groups of a release before 1.29 are kept, and a fault of the token key stops nothing.
    copy_with(&sandbox, "cp super-admin.conf admin.conf; cp ../b.k/pki/sa.pub pki");
    sandbox.pki("renew t --all --new-key").ok().says("key-mismatch").hides("rotate-ca");
    sandbox.pki("inspect t/admin.conf").ok().says("O=system:masters");
    assert_eq!(sandbox.read("t/pki/sa.key"), sandbox.read("a.k/pki/sa.key"));
    sandbox.pki("renew t --only sa").exits(2).says("no certificate");
}

#[test]
#[ignore = "needs kubeadm"]
fn expired_cas_are_extended_in_the_kubeconfigs_too() {
    let sandbox = Sandbox::new();
    FIRST.write(&sandbox, "a");
    sandbox.sh(&format!("cd a.k; {FINALIZE_KUBELET}")).ok();
    sandbox.pki("renew a.k --at 2099-01-01").exits(1).says("pki/etcd/ca.crt").says("--only ca,front-proxy-ca,etcd-ca");
    sandbox.pki("renew a.k --at 2099-01-01 --only ca,front-proxy-ca,etcd-ca --all").ok().says("systemctl");
    sandbox.expect("a.k --at 2099-01-02", 0, &["passed-over"]);
    sandbox.pki("renew a.k --at 2099-01-02 --only ca --new-key").exits(2).hides("rotate-ca");
}

#[test]
#[ignore = "needs kubeadm"]
fn the_commands_for_aks_engine_say_so() {
    let sandbox = Sandbox::with_cluster();
    FIRST.write(&sandbox, "a");
    let before = sandbox.snapshot("a");
    for command in
        ["init TREE", "init -o TREE", "init in.json --from TREE -o d", "rotate-ca TREE -o r", "rollout TREE --ssh none"]
    {
        for tree in ["a/etc/kubernetes", "a/etc/kubernetes/pki"] {
            sandbox.pki(&command.replace("TREE", tree)).exits(2).says("kubeadm").says("aks-engine");
        }
    }
    assert_eq!(sandbox.snapshot("a"), before);
    sandbox.pki("renew c --ca-key c/ca.key").exits(2).says("kubeadm");
}

#[test]
#[ignore = "needs kubeadm"]
fn a_bundle_that_signs_nothing_is_no_fault_and_stays() {
    let sandbox = two_clusters();
    let other_signer = "sed -i /signing-cert/s,ca.crt,signer.crt, manifests/kube-controller-manager.yaml";
    for (change, key, codes) in [("mv pki/ca.key ..", "--ca-key ca.key", &[][..]), (other_signer, "", &["passed-over"])]
    {
        copy_with(&sandbox, &format!("cat ../b.k/pki/ca.crt >>pki/ca.crt; {change}"));
        sandbox.expect("t", 0, codes);
        let bundle = sandbox.read("t/pki/ca.crt");
        sandbox.pki(&format!("renew t --all --validity 3y {key}")).ok().hides("pki/ca.crt");
        assert_eq!(sandbox.read("t/pki/ca.crt"), bundle);
        sandbox.expect("t --expires-within 2y", 0, codes);

        sandbox.pki(&format!("renew t --only ca --ca-validity 20y {key}")).ok();
        let extended = sandbox.read("t/pki/ca.crt");
        assert!(extended != bundle && extended.ends_with(&sandbox.read("b.k/pki/ca.crt")), "{extended}");
        sandbox.expect("t", 0, codes);
    }
}

#[test]
#[ignore = "needs kubeadm"]
fn another_clusters_kubeconfig_is_not_taken_over() {
    let sandbox = two_clusters();
    sandbox.sh("sed s/api.example.test/other.test/ b.k/admin.conf >a.k/admin.conf").ok();
    let before = sandbox.snapshot("a");
    let advice = "kubeadm init phase kubeconfig admin";
    sandbox.expect("a.k", 1, &["wrong-issuer", "file-mismatch"]).says(advice).hides("pki renew");
    sandbox.pki("renew a.k").exits(2).says(advice);
    assert_eq!(sandbox.snapshot("a"), before);

    sandbox.write("a.k/admin.conf", "[");
    sandbox.pki("renew a.k --only admin").exits(2).says("admin.conf").says("cannot be read");
    sandbox.sh("mv a.k/admin.conf .").ok();
    kubeadm(&sandbox, "a", "init phase kubeconfig admin").ok();
    sandbox.expect("a.k", 0, &[]);
}

#[test]
#[ignore = "needs kubeadm"]
fn a_link_is_followed_only_within_the_tree() {
    let sandbox = Sandbox::new();
    FIRST.write(&sandbox, "a");
    sandbox.sh("cp -a a.k/. inside; cp -a a.k/. outside; mv inside/pki inside/ssl; ln -s ssl inside/pki").ok();
    sandbox.sh("mv outside/pki elsewhere; ln -s ../elsewhere outside/pki").ok();
    sandbox.pki("renew inside --all").ok();
    assert!(sandbox.path("inside/pki").is_symlink());
    assert_ne!(sandbox.read("inside/ssl/etcd/peer.crt"), sandbox.read("a.k/pki/etcd/peer.crt"));
    sandbox.expect("inside", 0, &[]);
    sandbox.pki("renew outside --all").exits(2).says("link");
    assert_eq!(sandbox.read("elsewhere/apiserver.crt"), sandbox.read("a.k/pki/apiserver.crt"));
}

#[test]
#[ignore = "needs kubeadm"]
fn a_copy_is_not_written_over_another_level_of_a_tree() {
    let sandbox = two_clusters();
    copy_with(&sandbox, ":");
    let before = sandbox.snapshot("t");
    for (target, output) in
        [("t", "t/pki"), ("t", "t/manifests"), ("t/pki", "t/pki/etcd"), ("t/pki", "t"), ("a.k", "t/pki")]
    {
        sandbox.pki(&format!("renew {target} --all -o {output}")).exits(2).says("another level");
    }
    assert_eq!(sandbox.snapshot("t"), before);
}
