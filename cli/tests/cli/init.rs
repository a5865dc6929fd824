use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::cloud::vault_id;
use crate::support::{PROFILE, Sandbox, key_line, model};

#[test]
fn the_defaults_are_aks_engines() {
    let sandbox = Sandbox::new();
    sandbox
        .sh("umask 0; pki init --at 2026-03-01")
        .ok()
        .says("Next: aks-engine deploy -m _pki/mycluster/apimodel.json")
        .says("2056-03-01");
    sandbox.assert_private("_pki");
    let files = sandbox.snapshot("_pki/mycluster");
    let keys: BTreeSet<_> = files.iter().filter(|(name, _)| name.ends_with(".key")).map(|(_, key)| key).collect();
    assert!(keys.len() == 9 && keys.iter().all(|key| key.starts_with(b"-----BEGIN RSA PRIVATE KEY-----")));
    let server = sandbox.certificate("_pki/mycluster/apiserver.crt");
    assert_eq!((&server["key"], &server["notBefore"]), (&json!("RSA-4096"), &json!("2026-02-28T23:00:00Z")));
    sandbox.expect("_pki/mycluster", 0, &[]);
}

#[test]
fn a_second_run_changes_no_byte() {
    let sandbox = Sandbox::with_cluster();
    let before = sandbox.snapshot("c");
    for again in ["init in.json -o c", "init -o c", "init c", "init -m c/apimodel.json --output-directory c"] {
        sandbox.pki(again).ok().says("No file changed");
        assert_eq!(sandbox.snapshot("c"), before, "{again}");
    }
}

#[test]
fn the_output_keeps_order_spelling_and_numbers() {
    let sandbox = Sandbox::new();
    let head = "{\n  \"Properties\": {\n    \"z\": [\n      1.50,\n      1E3,\n      123456789012345678901234567890\n    ],\n    \
                \"MASTERPROFILE\": {\n      \"DNSPrefix\": \"demo\",\n      \"Count\": 1\n    }";
    sandbox.write("in.json", format!("{head}\n  }},\n  \"LOCATION\": \"West US 2\"\n}}"));
    sandbox.pki("init in.json -o c --key-type p256").ok();
    assert!(sandbox.read("c/apimodel.json").starts_with(head));
    let mut output = sandbox.json("c/apimodel.json");
    output["Properties"].as_object_mut().unwrap().remove("certificateProfile").unwrap();
    assert_eq!(output, sandbox.json("in.json"));
    assert!(sandbox.exists("c/kubeconfig/kubeconfig.westus2.json"));
}

#[test]
fn flags_shape_the_apimodel() {
    let sandbox = Sandbox::new();
    sandbox.pki("init --dns-prefix shop --location 'China East 2' --masters 5 --san api.shop.test,192.0.2.7 --key-type P-384 --validity 90d").ok();
    let master = &sandbox.json("_pki/shop/apimodel.json")["properties"]["masterProfile"];
    assert_eq!((&master["count"], &master["subjectAltNames"]), (&json!(5), &json!(["api.shop.test", "192.0.2.7"])));
    sandbox.expect("_pki/shop --name 192.0.2.7 --name shop.chinaeast2.cloudapp.chinacloudapi.cn", 0, &[]);
    sandbox.expect("_pki/shop --expires-within 91d", 1, &["expiring"]);
}

#[test]
fn without_a_location_every_region_is_covered() {
    let mut anywhere = model();
    anywhere.as_object_mut().unwrap().remove("location");
    let sandbox = Sandbox::with_cluster_of(&anywhere);
    assert_eq!(sandbox.snapshot("c/kubeconfig").len(), 67);
    sandbox.expect(
        "c --name demo.usgovtexas.cloudapp.usgovcloudapi.net --name demo.japaneast.cloudapp.azure.com",
        0,
        &[],
    );
}

#[test]
fn no_certificate_outlives_its_ca() {
    let sandbox = Sandbox::new();
    sandbox.pki("init -o c --key-type p256 --ca-validity 1y --validity 5y").ok();
    assert_eq!(sandbox.certificate("c/client.crt")["notAfter"], sandbox.certificate("c/ca.crt")["notAfter"]);
}

fn remove(properties: &mut Value, fields: &[&str]) {
    fields
        .iter()
        .for_each(|field| drop(properties["certificateProfile"].as_object_mut().unwrap().remove(*field).unwrap()));
}

#[test]
fn only_what_is_missing_is_issued() {
    let sandbox = Sandbox::with_cluster();
    sandbox.edit("c/apimodel.json", "part.json", |properties| {
        remove(properties, &["etcdClientCertificate", "etcdClientPrivateKey"])
    });
    sandbox.pki("init part.json -o d").ok();
    assert_eq!(
        sandbox.changed("d", &sandbox.snapshot("c")),
        ["apimodel.json", "apimodel.redacted.json", "etcdclient.crt", "etcdclient.key"]
    );
    sandbox.expect("d", 0, &[]);
}

#[test]
fn files_in_the_output_folder_are_taken_over() {
    let sandbox = Sandbox::with_cluster();
    let before = sandbox.snapshot("c");
    sandbox.sh("rm -r c/apimodel.json c/kubeconfig").ok();
    sandbox.pki("init in.json -o c").ok();
    assert_eq!(sandbox.snapshot("c"), before);
}

#[test]
fn what_does_not_fit_stops_it_before_any_write() {
    let sandbox = Sandbox::with_cluster();
    let reference = format!("{}/secrets/ca", vault_id("kv1"));
    type Change<'a> = &'a dyn Fn(&mut Value);
    let cases: [(Change, i32, &str, &str); 5] = [
        (&|properties| remove(properties, &["caPrivateKey"]), 1, "caPrivateKey", "--from"),
        (&|properties| remove(properties, &["clientCertificate"]), 1, "clientCertificate", "pki renew"),
        (&|properties| remove(properties, &["caCertificate", "caPrivateKey"]), 1, "caCertificate", "--ca-cert"),
        (&|properties| properties["masterProfile"]["count"] = json!(5), 1, "apiServerCertificate", "pki renew"),
        (
            &|properties| properties["certificateProfile"]["caPrivateKey"] = json!(reference),
            2,
            "caPrivateKey",
            "--offline",
        ),
    ];
    for (change, exit, field, way_out) in cases {
        sandbox.edit("c/apimodel.json", "bad.json", change);
        sandbox
            .pki("init bad.json -o new/d --offline")
            .exits(exit)
            .says(field)
            .says(way_out)
            .hides(key_line(&sandbox.read("c/ca.key")));
        assert!(!sandbox.exists("new"));
    }
}

#[test]
fn another_clusters_folder_is_never_overwritten() {
    let sandbox = Sandbox::with_cluster();
    sandbox.pki("init in.json -o other --key-type p256").ok();
    let before = sandbox.snapshot("c");
    sandbox.pki("init other/apimodel.json -o c --format json").exits(1).says("conflict").says("caPrivateKey");
    sandbox.pki("init in.json -o c --ca-cert other/ca.crt --ca-key other/ca.key").exits(1).says("conflict");
    sandbox.pki("init in.json -o c --dns-prefix elsewhere").exits(1).says("name-missing");
    assert_eq!(sandbox.snapshot("c"), before);
    sandbox.edit("c/apimodel.json", "c/apimodel.json", |properties| {
        properties["orchestratorProfile"]["kubernetesConfig"]["etcdEncryptionKey"] = json!("MDEyMzQ1Njc4OWFiY2RlZg==");
    });
    sandbox.pki("init in.json -o c").exits(1).says("etcdEncryptionKey").hides("MDEy");
}

#[test]
fn the_first_address_is_corrected_for_a_new_cluster_and_believed_for_an_old_one() {
    let sandbox = Sandbox::new();
    let mut input = model();
    input["properties"]["masterProfile"]["firstConsecutiveStaticIP"] = json!("10.1.2.3");
    sandbox.write("in.json", input.to_string());
    for _ in 0..2 {
        sandbox.pki("init in.json -o c --key-type p256").ok().says("from 10.1.2.3 to 10.255.255.5");
        sandbox.expect("c", 0, &[]);
    }
    sandbox.edit("in.json", "vnet.json", |properties| properties["masterProfile"]["vnetSubnetId"] = json!("/a/subnet"));
    sandbox.pki("init vnet.json -o old --key-type p256").ok();
    sandbox.edit("old/apimodel.json", "old.json", |properties| properties["masterProfile"]["vnetSubnetId"] = json!(""));
    sandbox.expect("old.json", 0, &["master-address"]);
    sandbox.pki("init old.json -o kept").ok().hides("Corrected");
}

#[test]
fn a_lost_profile_is_recovered_from_nodes_or_parameters() {
    let sandbox = Sandbox::with_cluster();
    let original = sandbox.snapshot("c");
    sandbox.sh("pki export node c --master 0 -o nodes/m0; pki export node c --master 2 -o nodes/m2; pki export node c --agent -o agent").ok();
    sandbox.pki("init in.json -o r --from nodes agent").ok();
    let issued = [
        "apimodel.json",
        "etcdpeer1.crt",
        "etcdpeer1.key",
        "kubeconfig/kubeconfig.westus2.json",
        "kubectlClient.crt",
        "kubectlClient.key",
    ];
    assert_eq!(sandbox.changed("r", &original), issued);
    sandbox.pki("export arm-parameters c -o azuredeploy.parameters.json").ok();
    sandbox.pki("init in.json -o p --from azuredeploy.parameters.json").ok();
    assert_eq!(sandbox.json("p/apimodel.json").pointer(PROFILE), sandbox.json("c/apimodel.json").pointer(PROFILE));
    sandbox.pki("init in.json -o x --from agent").exits(1).says("caPrivateKey");
    sandbox.pki("init in.json -o x --from in.json").exits(2).says("nothing in it to recover");
    sandbox.sh("pki init in.json -o other --key-type p256; pki export node other --agent -o stranger").ok();
    sandbox.pki("init in.json -o x --from nodes stranger").exits(1).says("stranger/ca.crt").says("nodes/m0/ca.crt");
}

#[test]
fn a_dry_run_writes_nothing() {
    let sandbox = Sandbox::new();
    let report = sandbox.pki("init --dry-run --format json").ok().json();
    assert_eq!((report["items"].as_array().unwrap().len(), &report["dryRun"]), (9, &json!(true)));
    assert!(sandbox.snapshot("").is_empty() && !sandbox.exists("_pki"));
}

#[test]
fn the_users_own_gitignore_gains_the_secret_files() {
    let sandbox = Sandbox::new();
    sandbox.write(".gitignore", "mine\n");
    sandbox.pki("init -o . --key-type p256").ok();
    let lines = sandbox.read(".gitignore");
    assert!(lines.starts_with("mine\n") && lines.contains("\n/apimodel.json\n"), "{lines}");
}

#[test]
fn an_expired_cluster_is_recovered_for_renew_to_mend() {
    let sandbox = Sandbox::with_cluster();
    sandbox.sh("pki init in.json -o old --key-type p256 --validity 1y --at 2020-01-01; pki export node old --master 0 -o m0 --at 2020-01-01").ok();
    sandbox.pki("init in.json --from m0 -o r").ok().says("pki renew").hides("aks-engine deploy");
    sandbox.pki("renew r").ok();
    sandbox.expect("r", 0, &[]);
    assert_eq!(sandbox.read("r/apiserver.key"), sandbox.read("old/apiserver.key"));
}

#[test]
fn the_encryption_key_is_recovered_with_the_profile() {
    let sandbox = Sandbox::with_cluster();
    let key = "/properties/orchestratorProfile/kubernetesConfig/etcdEncryptionKey";
    sandbox.edit("c/apimodel.json", "m.json", |p| {
        p["orchestratorProfile"]["kubernetesConfig"]["etcdEncryptionKey"] = json!("MDEyMzQ1Njc4OWFiY2RlZg==")
    });
    sandbox
        .sh("pki export arm-parameters m.json -o p.json; pki init in.json --from p.json -o r")
        .ok()
        .says("Recovered")
        .hides("MDEy");
    assert_eq!(sandbox.json("r/apimodel.json").pointer(key), sandbox.json("m.json").pointer(key));
    sandbox
        .sh("sed 's/MDEy.*==/--REDACTED--/' p.json >hidden.json; pki init in.json --from hidden.json -o s")
        .ok()
        .hides("Recovered");
    sandbox.pki("init r/apimodel.redacted.json --from p.json -o t").exits(1).says("placeholder").hides("conflict");
}

#[test]
fn what_aks_engine_could_not_read_is_rewritten_and_idle_flags_are_named() {
    let sandbox = Sandbox::with_cluster();
    let clean = sandbox.read("c/apimodel.json");
    sandbox.write("c/apimodel.json", format!("\u{feff}{clean}"));
    sandbox.pki("init c --key-type rsa2048").ok().says("Not used: --key-type");
    assert_eq!(sandbox.read("c/apimodel.json"), clean);
}
