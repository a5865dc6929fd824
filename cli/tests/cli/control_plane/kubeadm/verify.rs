//! `verify` and `inspect` on kubeadm's trees.

use serde_json::json;

use super::{FINALIZE_KUBELET, FIRST, Master, SECOND, copy_with, swap, two_clusters};
use crate::support::{Sandbox, key_line};

#[test]
#[ignore = "needs kubeadm"]
fn a_fresh_tree_passes_whole_or_in_part() {
    let sandbox = Sandbox::new();
    let cluster = "encryptionAlgorithm: RSA-2048\nnetworking: {serviceSubnet: 'fd00:96::/112', dnsDomain: corp.test}\n\
                   apiServer: {certSANs: ['*.example.test', 192.0.2.9]}\netcd: {local: {peerCertSANs: [peer.test]}}";
    Master { address: "2001:db8::10", cluster, ..FIRST }.write(&sandbox, "a");
    for (target, certificates) in
        [("a.k", 15), ("a", 15), ("a.k a/kubeadm.yaml", 15), ("a.k/pki", 10), ("a.k/pki/", 10)]
    {
        let report = sandbox.expect(&format!("{target} --strict"), 0, &[]).json();
        assert_eq!(report["certificates"].as_array().unwrap().len(), certificates);
    }
    let table = sandbox.pki("inspect a.k").ok().says("pki/etcd/peer.crt").says("super-admin.conf");
    assert_eq!(table.hides(key_line(&sandbox.read("a.k/pki/sa.key"))).stdout.lines().count(), 16);
    for change in [
        "rm pki/ca.key pki/front-proxy-ca.key pki/etcd/ca.key",
        "rm admin.conf super-admin.conf",
        "cp ../a/kubeadm.yaml .",
        // With etcd elsewhere, a worker, and the keys that a master is given before it joins.
        "rm manifests/etcd.yaml pki/etcd/ca.key pki/etcd/server.* pki/etcd/peer.* pki/etcd/health*",
        "find . -type f ! -path ./kubelet.conf ! -path ./pki/ca.crt -delete",
        "find . -type f ! -name '*ca.*' ! -name 'sa.*' -delete",
        "cp pki/apiserver.crt pki/old.crt",
        "pki init --key-type p256 -o other-cluster",
    ] {
        copy_with(&sandbox, change);
        sandbox.expect("t", 0, &[]);
    }
}

#[test]
#[ignore = "needs kubeadm"]
fn each_entry_is_held_to_its_role_under_its_own_ca() {
    let sandbox = two_clusters();
    let proxy_under_ca = format!("{}; {}", swap("pki/ca", "pki/front-proxy-ca"), "rm pki/front-proxy-client.*");
    for (change, codes, place) in [
        ("cp pki/etcd/peer.key pki/etcd/server.key", &["key-mismatch"][..], "t/pki/etcd/server.key"),
        ("cp ../b.k/pki/etcd/ca.key pki/etcd", &["key-mismatch"], "t/pki/etcd/ca.key"),
        ("cp ../b.k/pki/sa.pub pki", &["key-mismatch"], "t/pki/sa.key"),
        ("echo none >pki/sa.pub", &["invalid-value"], "t/pki/sa.pub"),
        ("rm pki/sa.pub", &["half-pair"], "t/pki/sa.pub"),
        ("rm pki/apiserver.key", &["half-pair"], "t/pki/apiserver.key"),
        ("rm pki/front-proxy-client.*", &["profile-incomplete"], "kubeadm init phase certs front-proxy-client"),
        ("rm scheduler.conf", &["profile-incomplete"], "t/scheduler.conf"),
        ("rm pki/etcd/ca.*", &["profile-incomplete"], "t/pki/etcd/ca.crt"),
        ("cat ../b.k/pki/ca.crt >>pki/ca.crt", &["ca-bundle"], "t/pki/ca.crt"),
        (&swap("pki/apiserver-kubelet-client", "pki/apiserver-etcd-client"), &["wrong-issuer"], "by etcd/ca.crt"),
        (&swap("../b.k/pki/etcd/peer", "pki/etcd/peer"), &["wrong-issuer"], "t/pki/etcd/peer.crt"),
        (&swap("pki/etcd/healthcheck-client", "pki/etcd/peer"), &["wrong-usage", "name-missing"], "192.0.2.10"),
        (&swap("pki/apiserver", "pki/apiserver-kubelet-client"), &["wrong-usage", "admin-group-missing"], "kubelet"),
        (&proxy_under_ca, &["shared-ca", "profile-incomplete"], "t/pki/front-proxy-ca.crt"),
        ("cp controller-manager.conf scheduler.conf", &["wrong-subject"], "CN=system:kube-scheduler"),
        ("cp scheduler.conf admin.conf", &["admin-group-missing"], "t/admin.conf"),
        ("cp admin.conf super-admin.conf", &["admin-group-missing"], "system:masters"),
        ("cp ../b.k/admin.conf .", &["wrong-issuer", "file-mismatch"], "t/admin.conf"),
        (
            "sed -i s/names=front-proxy-client/names=other/ manifests/kube-apiserver.yaml",
            &["wrong-subject"],
            "CN=other",
        ),
    ] {
        copy_with(&sandbox, change);
        sandbox.expect("t", 1, codes).says(place).hides("rotate-ca").hides("pki init");
    }
    // Before 1.29, and during a change of the service-account key.
    for change in ["cp super-admin.conf admin.conf", "cat ../b.k/pki/sa.pub ../a.k/pki/sa.pub >pki/sa.pub"] {
        copy_with(&sandbox, change);
        sandbox.expect("t", 0, &[]);
    }
    copy_with(&sandbox, "echo '[' >admin.conf");
    sandbox.expect("t", 2, &["unreadable"]).says("t/admin.conf");
    sandbox.expect("a.k --at 2099-01-01", 1, &["expired"]).says("pki renew a.k --only ca,front-proxy-ca,etcd-ca --all");
    sandbox.expect("a.k --name absent.test", 1, &["wrong-name"]);
}

#[test]
#[ignore = "needs kubeadm"]
fn configurations_and_manifests_ask_for_names() {
    let sandbox = Sandbox::new();
    FIRST.write(&sandbox, "a");
    for (line, missing) in [
        ("apiServer: {certSANs: [new.test]}", "new.test (from apiServer.certSANs)"),
        ("networking: {serviceSubnet: 10.7.0.0/16}", "10.7.0.1"),
        ("networking: {dnsDomain: corp.test}", "kubernetes.default.svc.corp.test"),
        ("etcd: {local: {serverCertSANs: [etcd.test]}}", "etcd-server certificate lacks etcd.test"),
    ] {
        sandbox.write("new.yaml", sandbox.read("a/kubeadm.yaml") + line);
        sandbox.expect("a.k/pki new.yaml", 1, &["name-missing"]).says(missing);
        copy_with(&sandbox, "cp ../new.yaml kubeadm-config.yaml");
        sandbox.expect("t", 1, &["name-missing"]).says(missing);
    }
    for (file, edit, missing) in [
        ("manifests/kube-apiserver.yaml", "s/192.0.2.10/192.0.2.77/", "--advertise-address"),
        ("manifests/kube-apiserver.yaml", "s/10.96.0.0/10.112.0.0/", "10.112.0.1"),
        ("manifests/etcd.yaml", "s/192.0.2.10/192.0.2.77/", "--initial-advertise-peer-urls"),
        ("admin.conf", "s/api.example.test/lb.test/", "lb.test"),
    ] {
        copy_with(&sandbox, &format!("sed -i {edit} {file}"));
        sandbox.expect("t", 1, &["name-missing"]).says(missing);
    }
}

#[test]
#[ignore = "needs kubeadm"]
fn masters_must_agree_on_the_shared_keys() {
    let sandbox = two_clusters();
    sandbox.sh("mkdir -p second/etc; cp -a a.k/ second/etc/kubernetes").ok();
    sandbox.sh("find second -type f ! -name '*ca.*' ! -name 'sa.*' -delete").ok();
    SECOND.write(&sandbox, "second");
    sandbox.expect("a.k second.k a/kubeadm.yaml", 0, &[]);
    sandbox.sh("cp b.k/pki/sa.* second.k/pki").ok();
    sandbox.expect("second.k", 0, &[]);
    sandbox.expect("a.k second.k", 1, &["conflict"]).says("second.k/pki/sa.key");
    sandbox.expect("a.k/pki second.k/pki", 1, &["conflict"]);
    // With no key in common, only their endpoint makes two trees one cluster.
    sandbox.expect("a.k b.k", 1, &["conflict"]).says("b.k/pki/front-proxy-ca.crt");
    sandbox.expect("a.k/pki b.k/pki", 0, &[]);
}

#[test]
#[ignore = "needs kubeadm"]
fn the_kubelets_own_certificate_is_named_and_not_failed() {
    let sandbox = Sandbox::new();
    FIRST.write(&sandbox, "a");
    copy_with(&sandbox, FINALIZE_KUBELET);
    sandbox.expect("t", 0, &["passed-over"]).says("t/kubelet.conf").says("kubelet-client-current.pem");
    sandbox.pki("inspect t").ok().says("kubelet-client-current.pem");
    copy_with(&sandbox, "sed -i s/client-key-data/client-key/ admin.conf");
    sandbox.expect("t", 2, &["passed-over"]).says("t/admin.conf").hides("LS0t");
}

#[test]
#[ignore = "needs kubeadm"]
fn manifests_and_kubeconfigs_must_use_the_files_that_were_checked() {
    let sandbox = Sandbox::new();
    FIRST.write(&sandbox, "a");
    for (edit, exit, code, says) in [
        (
            "s,front-proxy-ca.crt,ca.crt, manifests/kube-apiserver.yaml",
            1,
            "shared-ca",
            "--requestheader-client-ca-file",
        ),
        ("/--trusted-ca-file/s,etcd/ca.crt,ca.crt, manifests/etcd.yaml", 0, "shared-ca", "--trusted-ca-file"),
        ("s,apiserver.crt,other.crt, manifests/kube-apiserver.yaml", 0, "passed-over", "pki/other.crt"),
    ] {
        copy_with(&sandbox, &format!("sed -i {edit}"));
        sandbox.expect("t", exit, &[code]).says(says).says("t/manifests/");
    }
    copy_with(&sandbox, "sed -i 's,authority-data:.*,authority: /etc/other.crt,' scheduler.conf");
    sandbox.expect("t", 0, &["passed-over"]).says("/etc/other.crt");
    let tunnel = "s,certificate-authority-data:.*,insecure-skip-tls-verify: true,;s/api.example.test/tunnel.test/";
    copy_with(&sandbox, &format!("sed -i '{tunnel}' admin.conf"));
    sandbox.expect("t", 0, &["passed-over"]).says("trust any server");
    copy_with(&sandbox, "sed -i /client-.*-data/d scheduler.conf");
    sandbox.expect("t", 2, &["unreadable"]).says("no other credential");
    for edit in [
        "'s,authority-data:.*,authority: /etc/kubernetes/pki/ca.crt,' kubelet.conf",
        "s,/etc/kubernetes/pki,/srv/ssl, manifests/*",
    ] {
        copy_with(&sandbox, &format!("sed -i {edit}"));
        sandbox.expect("t", 0, &[]);
    }
}

#[test]
#[ignore = "needs kubeadm"]
fn a_dump_with_the_kubeadm_config_map_in_it_is_still_checked() {
    let sandbox = Sandbox::new();
    FIRST.write(&sandbox, "a");
    let cluster = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\napiServer: {certSANs: [new.test]}";
    let config_map = json!({"kind": "ConfigMap", "data": {"ClusterConfiguration": cluster}});
    let pair = json!({"tls.crt": sandbox.read("a.k/pki/ca.crt"), "tls.key": sandbox.read("a.k/pki/sa.key")});
    let secret = json!({"kind": "Secret", "metadata": {"name": "web"}, "stringData": pair});
    sandbox.write("alone.json", config_map.to_string());
    sandbox.expect("a.k alone.json", 1, &["name-missing"]);
    let list = json!({"kind": "List", "items": [config_map, secret]});
    for dump in [list.to_string(), format!("---\n{config_map}\n---\n{secret}\n")] {
        sandbox.write("dump.yaml", dump);
        copy_with(&sandbox, "cp ../dump.yaml .");
        for targets in ["a.k dump.yaml", "t"] {
            sandbox.expect(targets, 1, &["key-mismatch", "wrong-root"]).says("web/tls.crt");
        }
    }
}

#[test]
#[ignore = "needs kubeadm and kubectl"]
fn a_kubeconfig_without_its_ca_is_no_pass_until_it_has_one() {
    let sandbox = two_clusters();
    copy_with(&sandbox, "sed -i /certificate-authority-data/d admin.conf");
    sandbox.expect("t", 2, &["passed-over"]).says("admin.conf").says("config set-cluster");
    let advice =
        "--kubeconfig t/admin.conf config set-cluster kubernetes --certificate-authority t/pki/ca.crt --embed-certs";
    sandbox.run("kubectl", advice).ok();
    sandbox.expect("t", 0, &[]);
}

#[test]
#[ignore = "needs kubeadm"]
fn etcds_folder_is_checked_and_renewed_by_itself() {
    let sandbox = two_clusters();
    copy_with(&sandbox, "cp -r pki/etcd ../member");
    for target in ["t/pki/etcd", "member"] {
        assert_eq!(sandbox.expect(target, 0, &[]).json()["certificates"].as_array().unwrap().len(), 4);
    }
    sandbox.sh("cp b.k/pki/etcd/peer.* member").ok();
    sandbox.expect("member", 1, &["wrong-issuer"]).says("pki renew member");
    sandbox.pki("renew member").ok().says("/etc/kubernetes/pki/etcd: peer.crt");
    sandbox.expect("member", 0, &[]);
}

#[test]
#[ignore = "needs kubeadm"]
fn a_lone_configuration_and_a_folder_of_trees_are_called_that() {
    let sandbox = two_clusters();
    sandbox.sh("pki verify a.k - <a/kubeadm.yaml").exits(2).says("it is a kubeadm configuration");
    sandbox.pki("verify a/kubeadm.yaml").exits(2).says("it is a kubeadm configuration");
    sandbox.sh("mkdir copies; cp -a a.k/ copies/m0; pki init --key-type p256 --dns-prefix demo").ok();
    sandbox.pki("renew copies").exits(2).says("one of them at a time").says("m0");
    sandbox.pki("export kubeconfig _pki -o k").exits(2).says("one of them at a time").says("demo");
}
