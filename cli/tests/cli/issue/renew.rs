//! `issue --renew`.

use crate::support::{Sandbox, base64};

const MESH: &str = "--ca-cert mesh/mesh.crt --ca-key mesh/mesh.key";

#[test]
fn a_pair_keeps_its_key_names_and_length_of_life() {
    let sandbox = Sandbox::new();
    sandbox.pki("issue ca mesh --key-type p256 -o mesh --at 2020-01-01").ok();
    for (kind, names) in [("receptor", "--san n.test,192.0.2.1"), ("server", "--san n.test"), ("ca", "")] {
        sandbox
            .pki(&format!("issue {kind} n {names} {MESH} --key-type p256 --validity 10d -o {kind} --at 2020-01-01"))
            .ok();
        let (before, old) = (sandbox.snapshot(kind), sandbox.certificate(&format!("{kind}/n.crt")));
        let renew = format!("issue {kind} n --renew {MESH} -o {kind} --at 2021-01-01");
        sandbox.pki(&format!("{renew} --dry-run")).ok();
        assert_eq!(sandbox.snapshot(kind), before);
        sandbox.pki(&renew).ok().says(".backup");
        assert_eq!(sandbox.changed(kind, &before), ["n.crt"]);
        let new = sandbox.certificate(&format!("{kind}/n.crt"));
        assert_eq!(new["notAfter"], "2021-01-11T00:00:00Z");
        assert!(["subject", "names", "usage"].iter().all(|field| new[field] == old[field]), "{new}");
        sandbox.join("pair.pem", &[&format!("{kind}/n.crt"), &format!("{kind}/n.key")]);
        sandbox.expect("--root mesh/mesh.crt pair.pem --at 2021-01-02", 0, &["expiring"]);
    }
    sandbox.pki("issue ca mesh --renew -o mesh --validity 1y").exits(2).says("shorten");
    sandbox.pki("issue ca mesh --renew -o mesh").ok();
    sandbox.pki(&format!("issue receptor n --renew {MESH} -o receptor --validity 1y --san more.test")).ok();
    sandbox.expect("--root mesh/mesh.crt receptor/n.crt --name more.test --name n.test", 0, &[]);
}

#[test]
fn only_what_is_there_and_is_this_cas_is_renewed() {
    let sandbox = Sandbox::with_cluster();
    sandbox.pki("issue ca mesh --key-type p256 -o mesh").ok();
    sandbox.pki(&format!("issue receptor n.test {MESH} --key-type p256 -o n")).ok();
    let before = sandbox.snapshot("n");
    sandbox.pki(&format!("issue server n.test --renew {MESH} -o n")).exits(2).says("another kind");
    sandbox.pki(&format!("issue receptor n.test --renew {MESH} -o absent")).exits(2).says("n.test.crt");
    let moved = "issue receptor n.test --renew --from c -o n";
    sandbox.pki(moved).exits(2).says("--allow-etcd-access");
    sandbox.pki(&format!("{moved} --allow-etcd-access")).exits(2).says("not signed by this CA").says("--force");
    assert!(sandbox.snapshot("n") == before && !sandbox.exists("absent"));
    sandbox.pki(&format!("{moved} --allow-etcd-access --force")).ok();
    sandbox.expect("--root c/ca.crt n/n.test.crt", 0, &[]);
    sandbox.write("n/n.test.key", sandbox.read("c/client.key"));
    sandbox.pki(&format!("{moved} --allow-etcd-access")).exits(2).says("not its own");
}

#[test]
fn a_kubeconfig_keeps_all_but_its_certificates() {
    let sandbox = Sandbox::with_cluster();
    let signer = "--from c --allow-etcd-access";
    sandbox.pki(&format!("issue user ann --group a --group b {signer} --key-type p256 -o config")).ok();
    let mut config = sandbox.json("config");
    config["contexts"][0]["context"]["namespace"] = "mine".into();
    sandbox.write("config", config.to_string());
    sandbox.pki("renew c --only ca --ca-validity 40y").ok();
    sandbox.pki(&format!("issue user bob --renew {signer} -o config")).exits(2).says("found 0");
    sandbox.pki(&format!("issue user ann --renew {signer} --validity 1y -o config")).ok().says("O=a, O=b, CN=ann");
    let renewed = sandbox.json("config");
    config["clusters"][0]["cluster"]["certificate-authority-data"] = base64(sandbox.read("c/ca.crt")).into();
    let certificate = "/users/0/user/client-certificate-data";
    *config.pointer_mut(certificate).unwrap() = renewed.pointer(certificate).unwrap().clone();
    assert_eq!(renewed, config);
    sandbox.expect("config --expires-within 300d", 0, &[]);
}
