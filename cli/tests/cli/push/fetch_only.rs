//! The secrets for which aks-engine takes no reference.

use serde_json::{Value, json};

use crate::support::cloud::{Cloud, vault_id};
use crate::support::stand_in::Reply;
use crate::support::{Sandbox, base64, model};

const KEY: &str = "/properties/orchestratorProfile/kubernetesConfig/etcdEncryptionKey";
const VERIFY: &str = "refs.json --cloud-root tls/root.crt";

fn key(letter: &str) -> String {
    base64(letter.repeat(32))
}

/// A cluster with a secret in every kind of place, among settings that sound like secrets.
fn cloud() -> Cloud {
    let mut input = model();
    let properties = &mut input["properties"];
    properties["orchestratorProfile"]["kubernetesConfig"] = json!({
        "enableDataEncryptionAtRest": true,
        "etcdEncryptionKey": key("a"),
        "keyVaultSku": "Premium",
        "apiServerConfig": {"--service-account-key-file": "/etc/kubernetes/certs/apiserver.key"},
        "schedulerConfig": {"data": base64("planted manifest")},
        "components": [{"name": "kube-apiserver", "data": base64("planted component")}],
        "addons": [
            {"name": "aci-connector", "config": {"clientKey": "planted-1", "clientkey": "planted-2", "region": "westus"}},
            {"name": "container-monitoring", "config": {"workspaceKey": "planted \"é\"\n", "also": "planted-principal"}},
            {"name": "csi-secrets-store", "config": {"enableSecretRotation": "false"}, "data": base64("planted add-on")},
        ],
    });
    properties["masterProfile"]["kubernetesConfig"] = json!({"etcdEncryptionKey": key("m")});
    properties["servicePrincipalProfile"] = json!({"clientId": "client", "secret": "planted-principal"});
    properties["linuxProfile"]["customSearchDomain"] =
        json!({"name": "corp.test", "realmUser": "joiner", "realmPassword": "planted-realm"});
    properties["aadProfile"] = json!({"serverAppSecret": "planted-aad"});
    properties["telemetryProfile"] = json!({"applicationInsightsKey": "planted-telemetry"});
    properties["extensionProfiles"] = json!([{
        "name": "hello", "extensionParameters": "planted-parameters", "urlQuery": "sv=1&sig=planted-sas",
        "rootURL": "https://me:planted-url@files.test/",
    }]);
    Cloud::around(Sandbox::with_cluster_of(&input))
}

fn pushed() -> Cloud {
    let cloud = cloud();
    cloud.push("c").ok();
    cloud
}

fn set_key(cloud: &Cloud, from: &str, to: &str, key: Value) {
    cloud.edit(from, to, |properties| properties["orchestratorProfile"]["kubernetesConfig"]["etcdEncryptionKey"] = key);
}

fn replace_in_vault(cloud: &Cloud, name: &str, value: &str) {
    cloud.server.state().secrets.get_mut(&("kv1".into(), name.to_lowercase())).unwrap()[0].0 = value.to_owned();
}

#[test]
fn the_pushed_file_holds_no_secret_and_fetch_restores_it_exactly() {
    let cloud = cloud();
    cloud.push("c").ok().says("rejects this apimodel: run `pki fetch` first").hides("stays inline").hides(&key("a"));
    let (text, references) = (cloud.read("refs.json"), cloud.json("refs.json"));
    assert!(["planted", &base64("planted")[..8], &key("a"), &key("m")].iter().all(|secret| !text.contains(secret)));
    cloud.pki("redact --check refs.json").ok();
    let object =
        json!({"vaultID": vault_id("kv1"), "secretName": "demo-etcdEncryptionKey", "version": format!("{:032}", 1)});
    assert_eq!(references.pointer(KEY), Some(&object));
    assert!(["Premium", "westus", "\"false\"", "apiserver.key", "joiner"].iter().all(|setting| text.contains(setting)));
    assert!(references["properties"]["servicePrincipalProfile"]["keyvaultSecretRef"].is_object());
    assert!(references["properties"]["extensionProfiles"][0]["parametersKeyvaultSecretRef"].is_object());

    cloud.expect(VERIFY, 0, &[]);
    cloud.online("fetch refs.json -o f").ok();
    assert_eq!(cloud.snapshot("f"), cloud.snapshot("c"));
    cloud.push("refs.json").ok().says("No file changed").says("rejects this apimodel");
}

#[test]
fn names_do_not_depend_on_the_order_of_a_list() {
    let cloud = pushed();
    cloud.edit("c/apimodel.json", "other.json", |properties| {
        properties["orchestratorProfile"]["kubernetesConfig"]["addons"].as_array_mut().unwrap().reverse();
    });
    let writes = cloud.requests("PUT");
    cloud.push("other.json").ok().says("demo-addons-aci-connector-clientKey-").says("demo-realmPassword");
    assert_eq!(cloud.requests("PUT"), writes);
}

#[test]
fn labels_tags_and_kernel_settings_stay_unless_their_value_shows_a_secret() {
    let cloud = Cloud::new();
    cloud.edit("c/apimodel.json", "tagged.json", |properties| {
        let master = &mut properties["masterProfile"];
        master["customVMTags"] = json!({"cost-key": "4711", "source": "https://me:planted@git.test/"});
        master["sysctldConfig"] = json!({"kernel.keys.maxkeys": "2000"});
        master["kubernetesConfig"] =
            json!({"kubeletConfig": {"--register-with-taints": "key=gpu:NoSchedule", "--client-key": "/opt/a.key"}});
    });
    cloud.push("tagged.json").ok().says("cost-key was not moved");
    let text = cloud.read("refs.json");
    assert!(
        ["4711", "\"2000\"", "key=gpu", "/opt/a.key"].iter().all(|setting| text.contains(setting))
            && !text.contains("planted")
    );
}

#[test]
fn a_copy_of_a_secret_in_a_setting_is_named() {
    let cloud = cloud();
    cloud.edit("c/apimodel.json", "copy.json", |properties| {
        properties["masterProfile"]["customVMTags"] = json!({"note": "planted-realm"});
    });
    cloud.push("copy.json").ok().says("customVMTags.note was not moved");
}

#[test]
fn a_value_that_no_vault_takes_can_be_kept_inline() {
    let cloud = cloud();
    cloud.edit("c/apimodel.json", "big.json", |properties| {
        properties["orchestratorProfile"]["kubernetesConfig"]["addons"][0]["data"] = base64("x".repeat(20_000)).into();
    });
    cloud.push("big.json").exits(2).says("addons[0].data").says("25600").says("--keep-inline");
    assert_eq!(cloud.requests("PUT"), 0);
    cloud.push("big.json --keep-inline").ok().says("etcdEncryptionKey stays inline").hides("rejects");
    assert_eq!(cloud.json("refs.json").pointer(KEY), Some(&key("a").into()));
}

#[test]
fn verify_checks_a_fetched_value_as_it_would_an_inline_one() {
    let cloud = pushed();
    cloud.expect("refs.json --offline", 2, &["vault-not-checked"]).says("etcdEncryptionKey");
    for (name, field, value) in [
        ("demo-etcdEncryptionKey", KEY, "c2hvcnQ="),
        ("demo-realmPassword", "/properties/linuxProfile/customSearchDomain/realmPassword", "pa$word"),
        ("demo-serverAppSecret", "/properties/aadProfile/serverAppSecret", "--REDACTED--"),
    ] {
        let mut inline = cloud.json("c/apimodel.json");
        let sound = std::mem::replace(inline.pointer_mut(field).unwrap(), value.into());
        cloud.write("inline.json", inline.to_string());
        replace_in_vault(&cloud, name, value);
        let [expected, found] = ["inline.json", "refs.json"].map(|file| {
            let findings = cloud.online(&format!("verify --format json {file}")).json()["findings"].clone();
            let essence = |finding: &Value| ["code", "field", "severity"].map(|key| finding[key].clone());
            findings.as_array().unwrap().iter().map(essence).collect::<Vec<_>>()
        });
        assert!(expected.len() == 1 && found == expected, "{expected:?} {found:?}");
        replace_in_vault(&cloud, name, sound.as_str().unwrap());
    }
    replace_in_vault(&cloud, "demo-etcdEncryptionKey", "");
    cloud.online("fetch refs.json -o f").exits(1).says("it is empty");
    set_key(&cloud, "refs.json", "refs.json", json!({"vaultID": "kv1", "secretName": "demo-etcdEncryptionKey"}));
    cloud.online("fetch refs.json -o f").exits(1).says("etcdEncryptionKey");
}

#[test]
fn exports_follow_or_pass_on_the_reference() {
    let cloud = pushed();
    let parameters = cloud.pki("export arm-parameters refs.json --offline -o -").ok().hides(&key("a")).json();
    let reference = &parameters["parameters"]["etcdEncryptionKey"]["reference"];
    assert_eq!(reference["keyVault"]["id"], vault_id("kv1"));
    let name = reference["secretName"].as_str().unwrap().to_lowercase();
    assert_eq!(cloud.server.state().secrets[&("kv1".into(), name)][0].0, key("a"));

    cloud.server.state().log.clear();
    cloud.online("export env refs.json -o env.sh").ok();
    cloud.sh(". ./env.sh; test \"$PKI_SEARCH_DOMAIN_REALM_PASSWORD\" = planted-realm").ok();
    assert_eq!(cloud.requests("etcdEncryptionKey") + cloud.requests("addons"), 0);
}

#[test]
fn another_encryption_key_supersedes_the_vaults_only_by_force() {
    let cloud = pushed();
    let writes = cloud.requests("PUT");
    set_key(&cloud, "c/apimodel.json", "other.json", key("b").into());
    cloud.push("other.json").exits(1).says("another encryption key").hides(&key("b"));
    assert_eq!(cloud.requests("PUT"), writes);
    cloud.push("other.json --force").ok().says("another encryption key").says("older version");
}

#[test]
fn a_reference_is_compared_by_its_value_before_a_folder_is_written() {
    let cloud = pushed();
    let object = cloud.json("refs.json").pointer(KEY).unwrap().clone();
    // The folder has the key itself, and the cluster a reference to it.
    cloud.online("fetch refs.json -o f").ok();
    cloud.fail("etcdEncryptionKey", Reply::error(403, "ForbiddenByRbac"), 1);
    cloud.online("renew refs.json -o f").exits(2).says("Secrets User");
    cloud.online("renew refs.json -o f").ok();
    assert_eq!(cloud.json("f/apimodel.json").pointer(KEY), Some(&object));

    // The folder has a reference, and the cluster another key or none.
    for other in [key("b"), String::new()] {
        set_key(&cloud, "refs.json", "other.json", other.into());
        cloud.online("fetch other.json -o f").exits(1).says("would be replaced");
        cloud.online("renew other.json -o f").exits(1).says("would be replaced");
    }

    // The cluster has the same key under another reference.
    cloud.store("kv1", "moved", &key("a"));
    set_key(&cloud, "refs.json", "other.json", json!({"vaultID": vault_id("kv1"), "secretName": "moved"}));
    cloud.online("fetch other.json -o f").ok();
    replace_in_vault(&cloud, "moved", &key("b"));
    cloud.online("renew other.json -o f").exits(1).says("would be replaced");
}

#[test]
fn init_renew_and_rotation_keep_the_reference() {
    let cloud = pushed();
    let object = cloud.json("refs.json").pointer(KEY).unwrap().clone();
    for (command, written) in [
        ("init refs.json -o i", "i"),
        ("init refs.json -o i", "i"),
        ("renew refs.json --all -o r", "r"),
        ("rotate-ca refs.json -o stages", "stages"),
    ] {
        cloud.online(command).ok().hides("encryption-key");
        let files = cloud.snapshot(written);
        let apimodels: Vec<_> = files.iter().filter(|(name, _)| name.ends_with("apimodel.json")).collect();
        assert!(!apimodels.is_empty());
        for (_, bytes) in apimodels {
            assert_eq!(serde_json::from_slice::<Value>(bytes).unwrap().pointer(KEY), Some(&object), "{command}");
        }
    }
}

#[test]
fn init_advises_a_fetch_and_compares_the_key_by_its_value() {
    let cloud = pushed();
    let object = cloud.json("refs.json").pointer(KEY).unwrap().clone();
    cloud.online("init refs.json -o i").ok().says("pki fetch i -o").hides("aks-engine deploy");
    cloud.online("fetch i -o f").ok();
    cloud.online("init refs.json -o f").ok();

    cloud.pki("export arm-parameters c -o values.parameters.json").ok();
    cloud.pki("export arm-parameters refs.json -o refs.parameters.json").ok();
    cloud.online("init refs.json --from values.parameters.json -o same").ok();
    set_key(&cloud, "refs.json", "keyless.json", "".into());
    for (command, folder) in [("init keyless.json", "i"), ("init keyless.json --from refs.parameters.json", "new")] {
        cloud.online(&format!("{command} -o {folder}")).ok();
        assert_eq!(cloud.json(&format!("{folder}/apimodel.json")).pointer(KEY), Some(&object));
    }

    replace_in_vault(&cloud, "demo-etcdEncryptionKey", &key("b"));
    cloud.online("init refs.json --from values.parameters.json -o other").exits(1).says("another encryption key");
    cloud.online("init c/apimodel.json -o i").exits(1).says("another encryption key");
}
