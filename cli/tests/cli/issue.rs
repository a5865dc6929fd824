use serde_json::json;

mod renew;
mod secrets;

use crate::support::Sandbox;

#[test]
fn whatever_opens_etcd_must_be_allowed() {
    let sandbox = Sandbox::with_cluster();
    for kind in ["user", "receptor", "ca"] {
        sandbox.pki(&format!("issue {kind} a --from c --key-type p256 -o out")).exits(2).says("--allow-etcd-access");
        assert!(!sandbox.exists("out"));
    }
    sandbox.pki("issue server a.test --san 192.0.2.1 --from c --key-type p256 -o out").ok();
    sandbox.expect("--root c/ca.crt out --name a.test --name 192.0.2.1", 0, &[]);
    sandbox.expect("--root c/ca.crt out --purpose client", 1, &["wrong-usage"]);
}

#[test]
fn a_user_gets_thirty_days_and_only_the_groups_asked_for() {
    let sandbox = Sandbox::with_cluster();
    let report = sandbox.pki("issue user robot --group a --group b --from c --allow-etcd-access --key-type p256 -o config --at 2030-01-01 --format json").ok().json();
    assert_eq!(
        report["items"],
        json!([{"subject": "O=a, O=b, CN=robot", "names": "none", "key": "P-256", "expires": "2030-01-31"}])
    );
    sandbox.pki("issue user robot --ca-cert c/ca.crt --ca-key c/ca.key -o other").exits(2).says("--server");
    let config = sandbox
        .pki("issue user robot --ca-cert c/ca.crt --ca-key c/ca.key --server api.test:6443 --key-type p256 -o -")
        .ok()
        .json();
    assert_eq!(config["clusters"][0]["cluster"]["server"], "https://api.test:6443");
}

#[test]
fn an_existing_key_is_replaced_only_by_force() {
    let sandbox = Sandbox::new();
    sandbox.pki("issue ca 'My Root' --key-type p256 -o out").ok();
    let key = sandbox.read("out/My Root.key");
    sandbox.pki("issue ca 'My Root' --request -o out").exits(2).says("--force");
    sandbox.pki("issue ca 'My Root' --key-type p256 -o out --force").ok().says(".backup");
    assert!(sandbox.snapshot("out/.backup").values().any(|content| content == key.as_bytes()));
    sandbox.pki("issue ca ../escape -o out").exits(2);
    sandbox.pki("issue server a.test -o out").exits(2).says("no CA");
    sandbox.pki("issue ca dry --dry-run").ok().says("RSA-4096");
}

#[test]
fn the_signers_intermediates_come_along() {
    let sandbox = Sandbox::new();
    sandbox.pki("issue ca root --key-type p256 --validity 1y -o .").ok();
    for (what, signer) in [("ca first", "root"), ("ca second", "first"), ("server a.test --validity 5y", "second")] {
        sandbox
            .pki(&format!("issue {what} --ca-cert {signer}.crt --ca-key {signer}.key --key-type p256 -o ."))
            .ok()
            .says("ends early");
    }
    sandbox.expect("--root root.crt a.test.crt", 0, &[]);
}

#[test]
fn a_new_chain_holds_only_the_cas_above_its_signer() {
    let sandbox = Sandbox::new();
    sandbox.pki("issue ca root --key-type p256 -o .").ok();
    for (name, signer) in [("upper", "root"), ("lower", "upper"), ("aside", "root")] {
        sandbox.pki(&format!("issue ca {name} --ca-cert {signer}.crt --ca-key {signer}.key --key-type p256 -o .")).ok();
    }
    sandbox.join("all.pem", &["aside.crt", "root.crt", "upper.crt", "lower.crt"]);
    for (signer, above) in [("lower", sandbox.read("lower.crt")), ("root", String::new())] {
        sandbox
            .pki(&format!("issue server a --ca-cert all.pem --ca-key {signer}.key --key-type p256 -o {signer}"))
            .ok();
        let chain = sandbox.read(&format!("{signer}/a.crt"));
        assert_eq!(chain.split_once("-----END CERTIFICATE-----\n").unwrap().1, above);
    }
}
