use serde_json::json;

use crate::support::cloud::{Cloud, vault_id};
use crate::support::{PROFILE, Sandbox, base64, model, unbase64};

#[test]
fn every_format_is_deterministic_private_and_asked_for() {
    let sandbox = Sandbox::with_cluster();
    for format in ["arm-parameters", "certificate-profile", "kubeconfig", "secrets", "env"] {
        assert!(sandbox.pki(&format!("export {format} c")).exits(2).says("-o").stdout.is_empty());
        sandbox.sh(&format!("umask 0; pki export {format} c -o out/{format}")).ok();
        assert_eq!(sandbox.pki(&format!("export {format} c -o -")).ok().stdout, sandbox.read(&format!("out/{format}")));
        assert!(
            sandbox.pki(&format!("export {format} c -o - --at 2099-01-01")).exits(1).says("expired").stdout.is_empty()
        );
        sandbox.pki(&format!("export {format} c/apimodel.redacted.json -o -")).exits(1).says("placeholder");
        sandbox.pki(&format!("export {format} c -o c/apimodel.json")).exits(2);
    }
    sandbox.assert_private("out");
    assert_eq!(Some(&sandbox.json("out/certificate-profile")), sandbox.json("c/apimodel.json").pointer(PROFILE));
}

#[test]
fn a_fault_stops_only_the_exports_that_emit_it() {
    let sandbox = Sandbox::with_cluster();
    for (field, exit) in [("etcdClientPrivateKey", 0), ("kubeConfigPrivateKey", 1)] {
        sandbox.edit("c/apimodel.json", "m.json", |properties| {
            properties["certificateProfile"][field] = json!(sandbox.read("c/apiserver.key"));
        });
        sandbox.pki("export kubeconfig m.json -o -").exits(exit);
        sandbox.pki("export certificate-profile m.json -o -").exits(1).says(field);
    }
}

#[test]
fn arm_parameters_keep_references_and_need_no_vault() {
    let sandbox = Sandbox::with_cluster();
    sandbox.edit("c/apimodel.json", "m.json", |properties| {
        properties["certificateProfile"]["etcdPeerPrivateKeys"][1] =
            json!(format!("{}/secrets/peer/v1", vault_id("kv1")));
        properties["certificateProfile"]["caCertificate"] = json!(format!("{}/secrets/ca", vault_id("kv1")));
        properties["extensionProfiles"] = json!([{"name": "hello", "extensionParameters": "a b"}]);
        properties["windowsProfile"] = json!({"adminPassword": "unused without a Windows pool"});
    });
    let parameters = &sandbox.pki("export arm-parameters m.json -o -").ok().json()["parameters"];
    let reference =
        json!({"reference": {"keyVault": {"id": vault_id("kv1")}, "secretName": "peer", "secretVersion": "v1"}});
    assert_eq!(parameters["etcdPeerPrivateKey1"], reference);
    assert_eq!(parameters["etcdPeerPrivateKey2"]["value"], base64(sandbox.read("c/etcdpeer2.key")));
    assert_eq!(
        (&parameters["servicePrincipalClientSecret"]["value"], &parameters["helloParameters"]["value"]),
        (&json!("planted-sp-value"), &json!("a b"))
    );
    assert_eq!(parameters.as_object().unwrap().len(), 21);

    let old = json!({"contentVersion": "1", "parameters": {"masterVMSize": {"value": "big"}, "caCertificate": {"value": "old"}, "etcdPeerCertificate4": {"value": "old"}}});
    sandbox.write("p.json", old.to_string());
    sandbox.pki("export arm-parameters m.json --merge p.json -o p.json").ok();
    let merged = &sandbox.json("p.json")["parameters"];
    assert_eq!(
        (&merged["masterVMSize"], &merged["caCertificate"]),
        (&old["parameters"]["masterVMSize"], &parameters["caCertificate"])
    );
    assert_eq!(merged.as_object().unwrap().len(), 19);
    sandbox.write("p.json", json!({"servicePrincipalClientSecret": {"value": "old"}}).to_string());
    sandbox.edit("m.json", "unset.json", |properties| properties["orchestratorProfile"] = json!({}));
    sandbox.pki("export arm-parameters unset.json --merge p.json -o -").ok().says("planted-sp-value");
    sandbox.pki("export arm-parameters m.json --merge in.json -o -").exits(2).says("not an ARM parameters file");
}

#[test]
fn only_what_is_emitted_is_read_from_the_vault() {
    let cloud = Cloud::pushed();
    cloud.online("export kubeconfig refs.json -o config").ok();
    assert_eq!(cloud.read("config"), cloud.read("c/kubeconfig/kubeconfig.westus2.json"));
    assert_eq!(cloud.requests("/secrets/"), 3);
    for arguments in ["secrets refs.json -o s", "env refs.json -o e", "node refs.json --agent -o agent"] {
        cloud.online(&format!("export {arguments}")).ok();
    }
    cloud.online("inspect refs.json").ok().says("etcdPeerCertificates[2]");
    assert_eq!(cloud.requests("caPrivateKey"), 0);
    assert!(cloud.read("e").contains("planted-sp-value"));
    assert!(cloud.pki("export kubeconfig refs.json -o - --offline").exits(2).stdout.is_empty());
}

#[test]
fn the_cas_key_leaves_only_when_asked_for() {
    let sandbox = Sandbox::with_cluster();
    let key = sandbox.read("c/ca.key");
    sandbox.pki("export secrets c -o -").ok().hides(&base64(&key));
    sandbox.pki("export secrets c --only ca -o -").ok().says(&base64(&key));
    sandbox.pki("export env c -o -").ok().hides(&key);
    sandbox.pki("export node c --agent -o node").ok();
    assert!(sandbox.snapshot("node").keys().eq([
        ".gitignore",
        "ca.crt",
        "client.crt",
        "client.key",
        "install.ps1",
        "install.sh",
        "manifest"
    ]));
    sandbox.pki("export node c --master 1 -o master").ok().says("etcdpeer1.key   etcd:etcd  0600");
    assert_eq!(sandbox.snapshot("master").len(), 16);
    sandbox.pki("export node c --agent -o master").exits(2).says("does not belong");
    sandbox
        .sh("mkdir -p node/.backup/1; cp c/ca.key node/.backup/1; pki export node c --agent -o node")
        .exits(2)
        .says(".backup/1/ca.key");
    sandbox.pki("export node c --master 3 -o other").exits(2).says("no master 3");
    sandbox.pki("export secrets c --name one -o -").exits(2).says("--only");
}

#[test]
fn a_shell_reads_hostile_values_back_unchanged() {
    for hostile in
        ["a'b\"c", "$(touch pwned) `touch pwned` $HOME", "line\nbreak\n", " \\ \t!*#;~", "PKI_END_\nX=1", "ünï\r"]
    {
        let mut input = model();
        input["properties"]["servicePrincipalProfile"]["secret"] = json!(hostile);
        input["properties"]["linuxProfile"]["customSearchDomain"] =
            json!({"name": "corp.test", "realmUser": "CORP\\me", "realmPassword": hostile});
        let sandbox = Sandbox::with_cluster_of(&input);
        let print = r#"printf '%s|' "$PKI_SERVICE_PRINCIPAL_SECRET" "$PKI_SEARCH_DOMAIN_REALM_PASSWORD" "$PKI_SEARCH_DOMAIN_REALM_USER" "$PKI_CLIENT_KEY""#;
        let read = sandbox.sh(&format!("pki export env c -o env; . ./env; {print}")).ok().stdout;
        assert_eq!(read, format!("{hostile}|{hostile}|CORP\\me|{}|", sandbox.read("c/client.key")));
        assert!(!sandbox.exists("pwned"));

        sandbox.write("github", "EARLIER=1");
        sandbox.pki("export env c --github -o github").ok();
        let github = sandbox.read("github");
        let (end, rest) = github.split_once("PKI_SERVICE_PRINCIPAL_SECRET<<").unwrap().1.split_once('\n').unwrap();
        assert_eq!(rest.split_once(&format!("\n{end}\n")).unwrap().0, hostile);
        assert!(github.starts_with("EARLIER=1\nPKI_CA_CRT<<"));
        sandbox.assert_private("github");
    }
}

#[test]
#[ignore = "needs PowerShell"]
fn powershell_reads_hostile_values_back_unchanged() {
    let hostile = "a'b\"c $(New-Item pwned) `n $HOME \u{201c}\u{2019}\u{201e} ünï \u{1f511}\t\r\nline\n";
    let mut input = model();
    input["properties"]["servicePrincipalProfile"]["secret"] = json!(hostile);
    let sandbox = Sandbox::with_cluster_of(&input);
    let save = r#"[IO.File]::WriteAllText('read', "$env:PKI_SERVICE_PRINCIPAL_SECRET|$env:PKI_CLIENT_KEY")"#;
    for load in [
        "pki export env c --powershell -o - | Invoke-Expression",
        "pki export env c --powershell -o env.ps1; . ./env.ps1",
    ] {
        sandbox.powershell(&format!("{load}; {save}")).ok();
        assert_eq!(sandbox.read("read"), format!("{hostile}|{}", sandbox.read("c/client.key")));
    }
    assert!(sandbox.read("env.ps1").is_ascii() && !sandbox.exists("pwned"));
}

#[test]
fn an_old_receptor_secret_is_converted_with_the_same_bytes() {
    let sandbox = Sandbox::new();
    sandbox.pki("issue ca mesh --key-type rsa2048 -o .").ok();
    let (certificate, key) =
        (base64(format!("a comment\n{}", sandbox.read("mesh.crt"))), base64(sandbox.read("mesh.key")));
    let old = |key: &str| {
        json!({"apiVersion": "v1", "kind": "Secret", "type": "Opaque",
        "metadata": {"name": "awx-receptor-ca", "namespace": "awx", "uid": "gone"}, "data": {"receptor-ca.crt": certificate, "receptor-ca.key": key}})
    };
    sandbox.write("old.json", old(&key).to_string());
    let converted = sandbox.pki("export secrets old.json -o -").ok().says("cannot be changed in place").stdout;
    let expected = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: awx-receptor-ca\n  namespace: awx\ntype: kubernetes.io/tls\ndata:\n";
    assert_eq!(converted, format!("{expected}  tls.crt: {certificate}\n  tls.key: {key}\n"));
    sandbox.pki("export secrets --ca-cert mesh.crt --ca-key mesh.key --name awx-receptor-ca -o -").ok().says(&key);
    sandbox.pki("issue ca other --key-type p256 -o .").ok();
    sandbox.write("old.json", old(&base64(sandbox.read("other.key"))).to_string());
    sandbox.pki("export secrets old.json -o -").exits(1).says("key-mismatch");
}

#[test]
fn trust_holds_only_the_clouds_roots() {
    let sandbox = Sandbox::with_cluster();
    sandbox.join("Certificates.pem", &["c/client.key", "c/client.crt", "c/ca.crt"]);
    assert!(sandbox.pki("export trust c --cloud-root Certificates.pem").ok().stdout.is_empty());
    sandbox.edit("in.json", "hub.json", |properties| {
        properties["customCloudProfile"] = json!({"portalURL": "https://portal.westus2.hub.test/"})
    });
    sandbox.pki("export trust hub.json").exits(2).says("--cloud-root");
    let export = |form: &str| sandbox.pki(&format!("export trust hub.json --cloud-root Certificates.pem {form}")).ok();
    assert_eq!(export("").stdout, sandbox.read("c/ca.crt"));
    let value = export("--as value").stdout;
    assert_eq!(unbase64(value.trim()), sandbox.read("c/ca.crt"));
    sandbox.edit("hub.json", "own.json", |properties| {
        properties["customCloudProfile"]["customCloudRootCertificates"] = json!(value.trim())
    });
    assert_eq!(sandbox.pki("export trust own.json").ok().stdout, sandbox.read("c/ca.crt"));
    export("--as cloud-init")
        .says("#cloud-config\n")
        .says(value.trim())
        .says("update-ca-certificates")
        .hides("controller-manager");

    let master = export("--as cloud-init --master").stdout;
    let script: String = serde_json::from_str(master.lines().last().unwrap().trim_start_matches([' ', '-'])).unwrap();
    sandbox.write("manifest", "      volumeMounts:\n        <volumeMountssl>\n  volumes:\n    <volumessl>\n");
    sandbox.sh(&script.replace("/etc/kubernetes/manifests/kube-controller-manager.yaml", "manifest")).ok();
    let mounted = "      volumeMounts:\n        - {name: ssl, mountPath: /etc/ssl/certs, readOnly: true}\n  volumes:\n    - {name: ssl, hostPath: {path: /etc/ssl/certs}}\n";
    assert_eq!(sandbox.read("manifest"), mounted);
}
