mod control_plane;
mod hiding;
mod keeping;

use serde_json::{Value, json};

use crate::support::cloud::vault_id;
use crate::support::{Sandbox, base64, key_line, model};

/// An apimodel with `planted` in every field that holds a secret, and in none that does not.
fn full_model() -> Value {
    let config = json!({
        "etcdEncryptionKey": base64("planted-16-bytes"),
        "kubeletConfig": {"--max-pods": "30", "--tls-private-key-file": "a.key", "--kubelet-client-key": "/etc/a.key", "--authentication-token-webhook": "true"},
        "addons": [{"name": "a", "enabled": true, "data": "planted", "config": {"clientSecret": "planted", "workspaceKey": "planted", "clientKey": "planted", "region": "westus"}}],
        "components": [{"name": "b", "data": "planted"}],
        "schedulerConfig": {"data": "planted"},
        "customKubeBinaryURL": "https://a.blob.test/k.tgz?sv=2020&sig=planted",
        "customHyperkubeImage": "registry.test:5000/hyperkube:v1@sha256:abcdef",
    });
    let mut full = model();
    let properties = &mut full["properties"];
    properties["orchestratorProfile"]["kubernetesConfig"] = config.clone();
    properties["masterProfile"]["kubernetesConfig"] = config.clone();
    properties["agentPoolProfiles"][0]["kubernetesConfig"] = config;
    properties["agentPoolProfiles"][0]["customVMTags"] =
        json!({"note": "it is planted-sp-value", "proxy": "http://me:planted/@x@proxy.test:3128"});
    properties["windowsProfile"] = json!({"adminUsername": "admin", "ADMINPASSWORD": "planted"});
    properties["aadProfile"] = json!({"serverAppSecret": "planted", "tenantID": "contoso.test"});
    properties["telemetryProfile"] = json!({"applicationInsightsKey": "planted"});
    properties["linuxProfile"]["customSearchDomain"] =
        json!({"name": "corp.test", "realmUser": "joiner", "realmPassword": "planted"});
    properties["extensionProfiles"] =
        json!([{"name": "e", "extensionParameters": "planted", "urlQuery": "planted", "rootURL": "https://a.test/"}]);
    properties["customCloudProfile"] = json!({"environment": {"resourceManagerVMDNSSuffix": "cloudapp.hub.test"}, "customCloudSourcesList": "planted"});
    full
}

/// Asserts that the two differ exactly where `original` has a secret.
fn assert_only_secrets_differ(original: &Value, copy: &Value) {
    match (original, copy) {
        (Value::Object(ours), Value::Object(theirs)) => {
            assert!(ours.keys().eq(theirs.keys()));
            ours.values().zip(theirs.values()).for_each(|(ours, theirs)| assert_only_secrets_differ(ours, theirs));
        }
        (Value::Array(ours), Value::Array(theirs)) => {
            assert_eq!(ours.len(), theirs.len());
            ours.iter().zip(theirs).for_each(|(ours, theirs)| assert_only_secrets_differ(ours, theirs));
        }
        (Value::String(text), _) if ["planted", "cGxhbnRlZ", "-----BEGIN"].iter().any(|sign| text.contains(sign)) => {
            assert_eq!(copy, "--REDACTED--")
        }
        _ => assert_eq!(original, copy),
    }
}

#[test]
fn every_secret_field_is_hidden_and_nothing_else() {
    let sandbox = Sandbox::with_cluster_of(&full_model());
    let copy = sandbox.pki("redact c/apimodel.json").ok();
    assert_only_secrets_differ(&sandbox.json("c/apimodel.json"), &copy.json());
    assert_eq!(copy.stdout, sandbox.read("c/apimodel.redacted.json"));
    sandbox.pki("redact --check c/apimodel.redacted.json").ok();
    sandbox
        .pki("redact --check in.json absent.json")
        .exits(1)
        .says("in.json: properties.windowsProfile.ADMINPASSWORD\n")
        .hides("planted");
}

#[test]
fn references_and_empty_values_stay() {
    let sandbox = Sandbox::new();
    let kept = json!({"properties": {
        "certificateProfile": {"caPrivateKey": format!("{}/secrets/ca", vault_id("kv1")), "etcdPeerPrivateKeys": ["", null]},
        "servicePrincipalProfile": {"clientId": "app", "secret": "", "keyvaultSecretRef": {"vaultID": vault_id("kv1"), "secretName": "sp", "version": "1"}},
        "linuxProfile": {"secrets": [{"sourceVault": {"id": vault_id("kv1")}, "vaultCertificates": [{"certificateUrl": "https://kv1.vault.test/secrets/c/1"}]}]},
    }});
    sandbox.write("m.json", kept.to_string());
    assert_eq!(sandbox.pki("redact m.json").ok().json(), kept);
    sandbox
        .pki("redact m.json --ids")
        .ok()
        .hides("11111111")
        .hides("\"app\"")
        .says("/subscriptions/--REDACTED--/resourceGroups/rg");
}

#[test]
fn parameters_kubeconfigs_and_secrets() {
    let sandbox = Sandbox::with_cluster();
    sandbox.sh("pki export arm-parameters c -o p.json; pki export secrets c --only ca,client -o s.yaml; pki export kubeconfig c -o k.json").ok();
    for (file, harmless) in [
        ("p.json", "00000000-0000-0000-0000-000000000001"),
        ("s.yaml", "name: demo-client"),
        ("k.json", "demo.westus2"),
    ] {
        sandbox.pki(&format!("redact {file}")).ok().says(harmless).hides("LS0t").hides("planted");
    }
    sandbox.sh("pki export certificate-profile c -o - | pki redact -").ok().hides("-----BEGIN");
    sandbox.write("k.yaml", "# planted\nusers:\n- name: a\n  user:\n    token: planted\n    password: 12345678\n    exec:\n      \
                             args: [--client-secret, planted, --verbose]\n      env: [{name: MY_TOKEN, value: planted}]\n");
    sandbox.pki("redact k.yaml").ok().hides("planted").hides("12345678").says("--verbose").says("MY_TOKEN");
    sandbox.write("s.yaml", "kind: Secret\nmetadata:\n  annotations:\n    kubectl.kubernetes.io/last-applied-configuration: planted\nstringData: {a: planted}\n");
    sandbox.pki("redact s.yaml").ok().hides("planted");
}

#[test]
fn an_invalid_apimodel_is_redacted_and_a_broken_one_is_not_printed() {
    let sandbox = Sandbox::with_cluster();
    sandbox.write("twice.json", r#"{"secret": "planted", "secret": "", "SECRET": ["planted"]}"#);
    sandbox.pki("redact twice.json").ok().hides("planted");
    sandbox.write("broken.json", sandbox.read("c/apimodel.json").trim_end().trim_end_matches('}'));
    assert!(sandbox.pki("redact broken.json").exits(2).says("line").says("column").hides("demo").stdout.is_empty());
    sandbox.write("broken.yaml", "a: planted\n b: [planted");
    sandbox.pki("redact broken.yaml").exits(2).says("line").hides("planted");
    sandbox.pki("redact c/ca.key").exits(2).hides(key_line(&sandbox.read("c/ca.key"))).hides(&base64("planted"));
}

#[test]
fn secrets_are_told_by_their_names_and_inside_strings() {
    let sandbox = Sandbox::new();
    let mut original = json!({
        "hidden": [
            "az login --password planted", "kubelogin --client-secret 'planted'", "--workspace-key=planted", "export STORAGE_KEY=planted",
            "InstrumentationKey=planted;a=b", r#"{"etcdEncryptionKey":"planted"}"#, "Authorization: Bearer planted12", "curl -u admin:planted",
            "SharedAccessSignature sig=planted&se=1", "https://u:12/planted@proxy.test:8080", "https://a.test/?next=b%3Fsig%3Dplanted",
            "a=b&sig%3Dplanted", r#"User=sa;Password="&planted""#, "PASSWORD=;planted", "password==planted", "--password=--planted",
            "--password '--planted'", r#"{"password": ",planted"}"#, r#"{\"password\":\" planted\"}"#, r#"password="'planted""#,
            "password: '''planted'", r#"PASSWORD=''"'"'planted'"#,
        ],
        "shown": ["A=true,CSIServiceAccountToken=true", "--client-key=/etc/a.key", "https://a.test:8443/b?c=d", "ssh-rsa AAAA me@host", "kubernetes",
            r#"{"password": "", "a": "b"}"#, r#"{\"password\":\"\"}"#, "run --token --verbose", "AAAAkey==", "--use-token='true'"],
        "keyVaultSku": "Premium", "secretRotationPollInterval": "2m", "enableSecretRotation": "True", "--serviceaccount-token-syncs": "5",
    });
    for name in [
        "sharedAccessSignature",
        "adminPass",
        "db_pass",
        "psk",
        "encryptionKeyBase64",
        "storageAccountKeyPrimary",
        "credentialProfile",
    ] {
        original[name] = json!("planted");
    }
    sandbox.write("m.json", original.to_string());
    assert_only_secrets_differ(&original, &sandbox.pki("redact m.json").ok().json());
    sandbox.write("m.yaml", "kind: Config\n# client-key-data: planted\n");
    sandbox.pki("redact --check m.yaml").exits(1).says("comment");
}

#[test]
fn a_secret_that_is_also_a_key_is_hidden_there_too() {
    let sandbox = Sandbox::new();
    let original = json!({"secret": "planted-value", "tags": {"planted-value": {"token": "a"}}, "password": "location", "location": "west"});
    sandbox.write("m.json", original.to_string());
    assert_eq!(sandbox.pki("redact m.json").ok().hides("planted").json()["location"], "west");
    sandbox.pki("redact --check m.json").exits(1).hides("planted");
}

#[test]
fn the_copy_never_replaces_its_original() {
    let sandbox = Sandbox::with_cluster();
    let before = sandbox.snapshot("c");
    sandbox.pki("redact c -o ./c/apimodel.json").exits(2).says("would replace");
    assert_eq!(sandbox.snapshot("c"), before);
}
