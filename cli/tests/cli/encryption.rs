//! A cluster has one `etcdEncryptionKey` for its whole life.

use base64::Engine;
use serde_json::{Value, json};

use crate::support::{Sandbox, model};

const KEY: &str = "/properties/orchestratorProfile/kubernetesConfig/etcdEncryptionKey";

fn encrypt(properties: &mut Value) {
    properties["orchestratorProfile"]["kubernetesConfig"]["enableDataEncryptionAtRest"] = json!(true);
}

fn encrypted_cluster() -> Sandbox {
    let mut model = model();
    encrypt(&mut model["properties"]);
    Sandbox::with_cluster_of(&model)
}

fn key(sandbox: &Sandbox, folder: &str) -> Option<String> {
    Some(sandbox.json(&format!("{folder}/apimodel.json")).pointer(KEY)?.as_str()?.to_owned())
}

#[test]
fn a_new_cluster_gets_a_key_that_no_later_command_changes() {
    let sandbox = encrypted_cluster();
    let first = key(&sandbox, "c").unwrap();
    assert_eq!(base64::engine::general_purpose::STANDARD.decode(&first).unwrap().len(), 32);
    assert!(!sandbox.read("c/apimodel.redacted.json").contains(&first));
    sandbox.expect("c", 0, &[]);
    let before = sandbox.snapshot("c");
    sandbox.pki("init in.json -o c").ok().says("No file changed").hides(&first);
    assert_eq!(sandbox.snapshot("c"), before);
    sandbox.pki("renew c --all --new-key").ok();
    sandbox.pki("rotate-ca c --new-key --key-type p256 -o r").ok();
    for folder in ["c", "r/1-reissue", "r/3-finish"] {
        assert_eq!(key(&sandbox, folder).as_ref(), Some(&first));
    }
    sandbox.pki("init in.json -o other --key-type p256").ok().says("Generated etcdEncryptionKey");
    assert_ne!(key(&sandbox, "other").unwrap(), first);
    assert_eq!(key(&Sandbox::with_cluster(), "c"), None);
}

#[test]
fn a_cluster_that_has_certificates_never_gets_one() {
    let sandbox = Sandbox::with_cluster();
    sandbox.edit("c/apimodel.json", "running.json", encrypt);
    sandbox.edit("in.json", "bare.json", encrypt);
    sandbox.pki("export node c --master 0 -o master0").ok();
    for (arguments, folder) in [("running.json", "a"), ("bare.json --from master0", "b"), ("bare.json", "c")] {
        let run = sandbox.pki(&format!("init {arguments} -o {folder} --key-type p256")).ok();
        run.says("encryption-config.yaml").hides("Next: aks-engine");
        assert_eq!(key(&sandbox, folder), None);
        sandbox.expect(folder, 1, &["encryption-key"]).says("_output/demo/apimodel.json");
    }
    sandbox.pki("export arm-parameters c -o parameters.json").exits(1).says("encryption-key");
    // The file that aks-engine wrote has the key, and a merge keeps it.
    sandbox.write("deployed.json", json!({"parameters": {"etcdEncryptionKey": {"value": "kept"}}}).to_string());
    sandbox.pki("export arm-parameters c --merge deployed.json -o -").ok().says("kept");
    sandbox.expect("bare.json", 1, &["profile-absent"]);
}

#[test]
fn a_recovery_of_the_ca_alone_makes_none() {
    let sandbox = encrypted_cluster();
    sandbox.sh("mkdir copy; cp c/ca.crt c/ca.key copy").ok();
    sandbox.pki("init in.json --from copy -o recovered --key-type p256").ok().hides("Next: aks-engine");
    assert_eq!(key(&sandbox, "recovered"), None);
}

#[test]
fn deployed_parameters_keep_their_key() {
    let sandbox = encrypted_cluster();
    sandbox.pki("export arm-parameters c -o c/azuredeploy.parameters.json").ok();
    let before = sandbox.read("c/azuredeploy.parameters.json");
    sandbox.edit("c/apimodel.json", "c/apimodel.json", |properties| {
        properties["orchestratorProfile"]["kubernetesConfig"]["etcdEncryptionKey"] = json!("MDEyMzQ1Njc4OWFiY2RlZg==");
    });
    let merge = "export arm-parameters c --merge c/azuredeploy.parameters.json -o c/azuredeploy.parameters.json";
    sandbox.pki(merge).exits(1).says("conflict").hides("MDEy");
    assert_eq!(sandbox.read("c/azuredeploy.parameters.json"), before);
    sandbox.expect("c", 1, &["conflict"]).says("etcdEncryptionKey");
}
