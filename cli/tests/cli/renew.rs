//! `renew` and `rotate-ca`.

mod at_once;
mod choice;
mod references;

use serde_json::{Value, json};

use crate::support::Sandbox;

fn renewed(sandbox: &Sandbox, arguments: &str) -> Vec<String> {
    let before = sandbox.snapshot("c");
    sandbox.pki(&format!("renew c --dry-run {arguments}")).ok();
    assert_eq!(sandbox.snapshot("c"), before);
    sandbox.pki(&format!("renew c {arguments}")).ok();
    let after = sandbox.snapshot("c");
    assert!(before.values().all(|old| after.values().any(|kept| kept == old)), "all that was replaced is in a backup");
    sandbox.changed("c", &before).into_iter().filter(|name| !name.starts_with("apimodel")).collect()
}

fn old_cluster(arguments: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.pki(&format!("init -o c --key-type p256 --masters 1 --at 2020-01-01 {arguments}")).ok();
    sandbox
}

#[test]
fn with_nothing_to_do_no_byte_changes() {
    let sandbox = Sandbox::with_cluster();
    sandbox.sh("rm c/.gitignore c/client.crt").ok();
    let before = sandbox.snapshot("c");
    sandbox.pki("renew c").ok().says("No file changed");
    assert_eq!(sandbox.snapshot("c"), before);
}

#[test]
fn expired_leaves_keep_their_keys_and_length_of_life() {
    let sandbox = old_cluster("--validity 100d");
    let changed = renewed(&sandbox, "--at 2021-01-01");
    assert!(
        changed.len() == 7 && changed.iter().all(|name| !name.ends_with(".key") && name != "ca.crt"),
        "{changed:?}"
    );
    assert_eq!(sandbox.certificate("c/client.crt")["notAfter"], "2021-04-11T00:00:00Z");
    sandbox.expect("c --at 2021-01-01", 0, &[]);
    assert!(renewed(&sandbox, "--at 2021-02-01").is_empty());
    assert_eq!(renewed(&sandbox, "--at 2021-02-01 --expires-within 90d --validity 1y").len(), 7);
    assert_eq!(sandbox.certificate("c/client.crt")["notAfter"], "2022-02-01T00:00:00Z");
}

#[test]
fn names_are_added_recorded_and_kept() {
    let sandbox = Sandbox::with_cluster();
    assert_eq!(renewed(&sandbox, "--san api.test --san 192.0.2.1"), ["apiserver.crt"]);
    assert_eq!(
        sandbox.json("c/apimodel.json")["properties"]["masterProfile"]["subjectAltNames"],
        json!(["api.test", "192.0.2.1"])
    );
    sandbox.edit("c/apimodel.json", "c/apimodel.json", |properties| {
        properties["masterProfile"]["subjectAltNames"] = json!([])
    });
    sandbox
        .pki("renew c --only apiserver,etcdpeer1")
        .ok()
        .says("Copy to every master: apiserver.crt\n")
        .says("Copy to master 1: etcdpeer1.crt\n")
        .says("`pki rollout c --ssh")
        .hides("agent");
    sandbox.expect("c --name api.test --name 192.0.2.1", 0, &[]);
}

#[test]
fn peers_follow_the_count() {
    let sandbox = old_cluster("");
    let set_count = |count: u32| {
        sandbox.edit("c/apimodel.json", "c/apimodel.json", |properties| {
            properties["masterProfile"]["count"] = json!(count)
        })
    };
    set_count(3);
    assert_eq!(
        renewed(&sandbox, ""),
        ["apiserver.crt", "etcdpeer1.crt", "etcdpeer1.key", "etcdpeer2.crt", "etcdpeer2.key", "etcdserver.crt"]
    );
    sandbox.expect("c", 0, &[]);
    set_count(1);
    assert!(renewed(&sandbox, "").is_empty());
    sandbox.expect("c", 0, &[]);
}

#[test]
fn the_api_servers_key_goes_only_when_named() {
    let sandbox = old_cluster("");
    let keys =
        |arguments| renewed(&sandbox, arguments).into_iter().filter(|name| name.ends_with(".key")).collect::<Vec<_>>();
    assert_eq!(
        keys("--all --new-key"),
        ["client.key", "etcdclient.key", "etcdpeer0.key", "etcdserver.key", "kubectlClient.key"]
    );
    assert_eq!(keys("--only apiserver --new-key"), ["apiserver.key"]);
    sandbox
        .pki("renew c --only apiserver --new-key")
        .ok()
        .says("every existing token becomes invalid")
        .says("Nothing is revoked");
    sandbox.pki("renew c --only ca --new-key").exits(2).says("rotate-ca");
}

#[test]
fn the_ca_is_extended_under_the_same_name_and_key() {
    let sandbox = old_cluster("--ca-validity 1y");
    sandbox.pki("renew c --at 2020-12-20").exits(1).says("--only ca");
    sandbox.pki("renew c --at 2022-01-01").exits(1).says("--only ca");
    sandbox.sh("cp c/client.crt old-client.crt; cp c/ca.crt old-ca.crt").ok();
    assert_eq!(
        renewed(&sandbox, "--only ca --at 2020-06-01 --ca-validity 10y"),
        ["ca.crt", "kubeconfig/kubeconfig.westus2.json"]
    );
    sandbox.expect("--root c/ca.crt old-client.crt --at 2020-07-01", 0, &[]);
    sandbox.pki("renew c --all --at 2020-06-01").ok();
    sandbox.expect("--root old-ca.crt c/client.crt --at 2020-07-01", 0, &[]);
    sandbox.pki("renew c --only ca --ca-validity 1d --at 2020-07-01").exits(2).says("shorten");
}

#[test]
fn damage_is_mended_without_losing_a_key() {
    let sandbox = Sandbox::with_cluster();
    sandbox.sh("cp c/etcdclient.key c/client.key; echo theirs >c/azuredeploy.json").ok();
    sandbox.edit("c/apimodel.json", "c/apimodel.json", |properties| {
        properties["certificateProfile"]["etcdServerCertificate"] = json!("");
        properties["certificateProfile"]["etcdClientCertificate"] = json!(sandbox.read("c/client.crt"));
    });
    assert_eq!(renewed(&sandbox, ""), ["client.key", "etcdclient.crt"]);
    assert_eq!(
        sandbox.certificate("c/etcdclient.crt")["subject"],
        "CN=etcdclient",
        "it must not inherit system:masters"
    );
    sandbox.expect("c", 0, &[]);
    sandbox.sh("rm c/client.key").ok();
    sandbox.edit("c/apimodel.json", "c/apimodel.json", |properties| {
        properties["certificateProfile"]["clientPrivateKey"] = Value::Null
    });
    sandbox.pki("renew c").exits(1).says("--new-key");
}

#[test]
fn a_lone_apimodel_is_renewed_in_place_or_elsewhere() {
    let sandbox = Sandbox::with_cluster();
    sandbox.sh("mkdir lone; cp c/apimodel.json lone/m.json; pki renew lone/m.json --all; pki renew - --all -o d <lone/m.json").ok();
    assert_eq!(sandbox.changed("lone", &Default::default()), ["m.json"]);
    sandbox.expect("lone/m.json d", 0, &[]);
    sandbox.pki("init -o other --key-type p256").ok();
    sandbox.pki("renew c --all -o other").exits(1).says("conflict");
}

#[test]
fn neighbouring_stages_trust_each_other_and_the_ends_do_not() {
    let sandbox = Sandbox::with_cluster();
    let before = sandbox.snapshot("c");
    sandbox.pki("rotate-ca c --dry-run").ok().says("2-switch: Copy to every agent: ca.crt\n");
    sandbox.pki("rotate-ca c -o r").ok();
    assert_eq!(sandbox.snapshot("c"), before);
    sandbox.expect("r", 0, &[]);
    let stages = ["c", "r/1-reissue", "r/2-switch", "r/3-finish"];
    for (one, other) in stages.iter().zip(&stages[1..]) {
        sandbox.expect(&format!("--root {one}/ca.crt {other}/etcdpeer0.crt"), 0, &[]);
        sandbox.expect(&format!("--root {other}/ca.crt {one}/etcdpeer0.crt"), 0, &[]);
        assert_eq!(sandbox.read(&format!("{other}/apiserver.key")), sandbox.read("c/apiserver.key"));
    }
    sandbox.expect("--root r/3-finish/ca.crt c/kubectlClient.crt", 1, &["missing-intermediate"]);
    for command in
        ["renew r/1-reissue --all", "issue server a.test --from r/1-reissue -o a", "rotate-ca r/1-reissue -o again"]
    {
        sandbox.pki(command).exits(2).says("stage 1");
    }
    sandbox.pki("export node r/1-reissue --master 0 -o m0").ok();
    sandbox.pki("init in.json --from m0 -o recovered").exits(2).says("stage 1");
    sandbox.pki("renew r/2-switch --all").ok();
    sandbox.expect("--root c/ca.crt r/2-switch/client.crt", 0, &[]);
    let written = sandbox.snapshot("r");
    sandbox.pki("rotate-ca c -o r").exits(2).says("may be in use");
    sandbox.pki("rotate-ca c -o r --dry-run").exits(2);
    assert_eq!(sandbox.snapshot("r"), written);
}

#[test]
fn a_rotation_can_take_a_given_ca_and_new_keys() {
    let sandbox = Sandbox::with_cluster();
    sandbox.pki("issue ca next --key-type rsa2048 -o .").ok();
    sandbox.pki("rotate-ca c -o r --ca-cert next.crt --ca-key next.key --new-key").ok().says("token");
    assert_eq!(sandbox.read("r/3-finish/ca.crt"), sandbox.read("next.crt"));
    assert_ne!(sandbox.read("r/1-reissue/apiserver.key"), sandbox.read("c/apiserver.key"));
    sandbox.expect("r", 0, &[]);
}

#[test]
fn a_rotation_that_cannot_work_is_refused_with_the_reason() {
    let sandbox = Sandbox::with_cluster();
    sandbox.pki("rotate-ca c -o r --at 2099-01-01").exits(2).says("it has expired");
    sandbox
        .pki("rotate-ca c -o r --ca-cert c/ca.crt --ca-key c/ca.key")
        .exits(2)
        .says("name or the key of the old one");
    sandbox
        .edit("c/apimodel.json", "m.json", |properties| properties["certificateProfile"]["caPrivateKey"] = json!(""));
    sandbox.pki("rotate-ca m.json -o r").exits(2).says("its key is gone");
    assert!(!sandbox.exists("r"));
}

#[test]
fn a_wrong_key_is_never_certified_unnoticed() {
    let sandbox = Sandbox::with_cluster();
    sandbox.pki("issue ca stray --key-type p256 -o .").ok();
    let set_key = |key: &str| {
        sandbox
            .edit("c/apimodel.json", "c/apimodel.json", |p| p["certificateProfile"]["apiServerPrivateKey"] = json!(key))
    };
    set_key(&sandbox.read("stray.key"));
    sandbox.pki("renew c").exits(1).says("apiserver.key holds the right one");
    sandbox.pki("rotate-ca c -o r").exits(1).says("apiserver.key holds the right one");
    sandbox.pki("renew c -o d").exits(1).says("apiserver.key holds the right one");
    sandbox.sh("pki rotate-ca - -o r <c/apimodel.json").exits(1).says("key-mismatch");
    sandbox
        .sh("cp c/apimodel.json lone.json; pki renew lone.json")
        .ok()
        .says("apiserver.crt, apiserver.key")
        .says("token");
    set_key("");
    assert!(renewed(&sandbox, "").is_empty());
    sandbox.expect("c", 0, &[]);
}

#[test]
fn no_other_kubeconfig_becomes_the_administrators() {
    let sandbox = Sandbox::with_cluster();
    sandbox
        .pki("issue user alice --from c --allow-etcd-access --key-type p256 -o c/kubeconfig/kubeconfig.alice.json")
        .ok();
    let mut entra = sandbox.json("c/kubeconfig/kubeconfig.westus2.json");
    entra["users"][0]["user"] = json!({"auth-provider": {"name": "azure"}});
    sandbox.write("c/kubeconfig/kubeconfig.westus2.json", entra.to_string());
    assert_eq!(renewed(&sandbox, "--only ca --ca-validity 40y"), ["ca.crt"]);
    sandbox.expect("c", 0, &["file-mismatch"]);
}

#[test]
fn a_leaf_that_its_ca_cut_short_never_grows_unasked() {
    let sandbox = old_cluster("--ca-validity 10y --validity 2y");
    sandbox.pki("renew c --all --at 2029-11-02").ok().says("end early");
    sandbox.pki("renew c --only ca --all --at 2029-11-02 -o d").ok().says("60 days");
    assert_eq!(sandbox.certificate("d/client.crt")["notAfter"], "2030-01-01T00:00:00Z");
    sandbox.pki("renew c --at 2029-12-20").exits(1).says("--only ca");
    sandbox.pki("renew c --all --at 2029-12-20").ok();
    for command in ["renew c --only ca --all", "rotate-ca c -o r"] {
        sandbox.pki(&format!("{command} --at 2029-12-21")).exits(2).says("12 days").says("--validity");
    }
    sandbox.pki("renew c --only ca --all --validity 2y --at 2029-12-21").ok();
    assert_eq!(sandbox.certificate("c/client.crt")["notAfter"], "2031-12-21T00:00:00Z");
}

#[test]
fn a_key_that_only_the_folder_has_is_kept_wherever_the_result_goes() {
    let sandbox = Sandbox::with_cluster();
    sandbox.edit("c/apimodel.json", "c/apimodel.json", |properties| {
        for field in ["apiServerCertificate", "apiServerPrivateKey", "caPrivateKey"] {
            properties["certificateProfile"][field] = json!("");
        }
    });
    let commands = [("renew c -o a", "a"), ("init c/apimodel.json -o b", "b"), ("rotate-ca c -o r", "r/3-finish")];
    for (command, result) in commands {
        sandbox.pki(command).ok();
        assert_eq!(sandbox.read(&format!("{result}/apiserver.key")), sandbox.read("c/apiserver.key"), "{command}");
    }
    sandbox.write("c/apiserver.key", &sandbox.read("c/apiserver.key")[..100]);
    sandbox.sh("rm -r a b r c/apiserver.crt").ok();
    for command in commands.map(|(command, _)| command).into_iter().chain(["renew c"]) {
        sandbox.pki(command).exits(1).says("apiserver.key cannot be used").says("cut short");
    }
}
