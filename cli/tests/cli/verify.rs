//! Each fault of a profile, planted. Those that take a foreign certificate are under `openssl`.

use serde_json::{Value, json};

use crate::support::cloud::vault_id;
use crate::support::{Run, Sandbox, base64, key_line};

#[track_caller]
fn plant(sandbox: &Sandbox, exit: i32, codes: &[&str], change: impl FnOnce(&mut Value)) -> Run {
    sandbox.edit("c/apimodel.json", "bad.json", change);
    sandbox.expect("bad.json --offline", exit, codes).hides(key_line(&sandbox.read("c/ca.key"))).hides("planted")
}

#[track_caller]
fn plant_field(sandbox: &Sandbox, field: &str, value: impl Into<Value>, code: &str) -> Run {
    plant(sandbox, 1, &[code], |properties| properties["certificateProfile"][field] = value.into()).says(field)
}

#[test]
fn an_absent_or_partial_profile_says_what_aks_engine_would_overwrite() {
    let sandbox = Sandbox::with_cluster();
    sandbox.expect("in.json", 1, &["profile-absent"]);
    plant_field(&sandbox, "caPrivateKey", "", "half-pair").says("replace the whole profile");
    plant_field(&sandbox, "clientCertificate", Value::Null, "half-pair").says("that pair");
    plant(&sandbox, 1, &["profile-incomplete"], |properties| {
        properties["certificateProfile"]["etcdClientCertificate"] = json!("");
        properties["certificateProfile"]["etcdClientPrivateKey"] = json!("");
    })
    .says("every etcd pair");
}

#[test]
fn keys_must_match_and_be_whole() {
    let sandbox = Sandbox::with_cluster();
    plant(&sandbox, 1, &["key-mismatch"], |properties| {
        properties["certificateProfile"]["etcdPeerPrivateKeys"][2] = json!(sandbox.read("c/client.key"))
    })
    .says("etcdPeerPrivateKeys[2]")
    .says("the key of clientCertificate");
    plant(&sandbox, 1, &["ca-key-reused", "key-mismatch"], |properties| {
        properties["certificateProfile"]["clientPrivateKey"] = json!(sandbox.read("c/ca.key"))
    });
    sandbox.pki("issue ca rsa --key-type rsa2048 -o .").ok();
    for (key, line) in [("c/client.key", 1), ("rsa.key", 8), ("rsa.key", 14), ("rsa.key", 20), ("rsa.key", 24)] {
        let mut lines: Vec<String> = sandbox.read(key).lines().map(str::to_owned).collect();
        let other = if &lines[line][30..31] == "A" { "B" } else { "A" };
        lines[line].replace_range(30..31, other);
        plant_field(&sandbox, "clientPrivateKey", lines.join("\n"), "invalid-value").says("damaged");
    }
}

#[test]
fn another_ca_of_the_same_name_is_told_apart() {
    let sandbox = Sandbox::with_cluster();
    sandbox.pki("init in.json -o other --key-type p256").ok();
    plant(&sandbox, 1, &["wrong-issuer"], |properties| {
        properties["certificateProfile"]["clientCertificate"] = json!(sandbox.read("other/client.crt"));
        properties["certificateProfile"]["clientPrivateKey"] = json!(sandbox.read("other/client.key"));
    })
    .says("another CA of the same name");
}

#[test]
fn dates() {
    let sandbox = Sandbox::new();
    sandbox.pki("init -o c --key-type p256 --at 2020-01-01 --validity 1y").ok();
    sandbox.expect("c --at 2020-06-01", 0, &[]);
    sandbox.expect("c --at 2019-12-31", 1, &["not-yet-valid"]);
    sandbox.expect("c --at 2021-01-01T00:00:01Z", 1, &["expired"]).says("pki renew");
    sandbox.expect("c --at 2020-12-15", 0, &["expiring"]);
    sandbox.expect("c --at 2020-12-15 --strict", 1, &["expiring"]);
    sandbox.expect("c --at 2020-12-15 --expires-within 7d", 0, &[]);
    sandbox.expect("c --at 2020-06-01 --expires-within 1y", 1, &["expiring"]);
}

#[test]
fn a_missing_name_comes_with_its_field() {
    let sandbox = Sandbox::with_cluster();
    plant(&sandbox, 1, &["name-missing"], |p| p["masterProfile"]["subjectAltNames"] = json!(["api.test"]))
        .says("subjectAltNames")
        .says("api.test");
    plant(&sandbox, 1, &["name-missing"], |p| p["masterProfile"]["dnsPrefix"] = json!("other")).says("dnsPrefix");
    plant(&sandbox, 1, &["name-missing"], |p| {
        p["orchestratorProfile"]["kubernetesConfig"]["serviceCidr"] = json!("10.9.0.0/16")
    })
    .says("10.9.0.1");
    plant(&sandbox, 1, &["name-missing", "peer-count"], |p| p["masterProfile"]["count"] = json!(5))
        .says("10.255.255.9");
    plant(&sandbox, 1, &["peer-count"], |p| p["masterProfile"]["count"] = json!(1));
}

#[test]
fn a_peer_needs_only_its_own_masters_address() {
    let sandbox = Sandbox::with_cluster();
    sandbox.pki("issue receptor peer --san 10.255.255.6 --from c --allow-etcd-access --key-type p256 -o .").ok();
    for (index, exit, codes) in [(1, 0, &[][..]), (2, 1, &["name-missing"])] {
        plant(&sandbox, exit, codes, |properties| {
            properties["certificateProfile"]["etcdPeerCertificates"][index] = json!(sandbox.read("peer.crt"));
            properties["certificateProfile"]["etcdPeerPrivateKeys"][index] = json!(sandbox.read("peer.key"));
        });
    }
}

#[test]
fn a_pair_in_the_wrong_role() {
    let sandbox = Sandbox::with_cluster();
    for (role, file, codes) in [
        ("etcdClient", "apiserver", &["wrong-usage"][..]),
        ("etcdServer", "etcdclient", &["wrong-usage"]),
        ("kubeConfig", "etcdclient", &["admin-group-missing"]),
        ("ca", "client", &["not-a-ca", "wrong-issuer", "ca-key-reused"]),
    ] {
        plant(&sandbox, 1, codes, |properties| {
            properties["certificateProfile"][format!("{role}Certificate")] =
                json!(sandbox.read(&format!("c/{file}.crt")));
            properties["certificateProfile"][format!("{role}PrivateKey")] =
                json!(sandbox.read(&format!("c/{file}.key")));
        });
    }
}

#[test]
fn values_that_nodes_could_not_use() {
    let sandbox = Sandbox::with_cluster();
    let (ca, key) = (sandbox.read("c/ca.crt"), sandbox.read("c/ca.key"));
    sandbox.pki("issue ca second --key-type p256 -o .").ok();
    plant_field(&sandbox, "caCertificate", ca.clone() + &sandbox.read("second.crt"), "ca-bundle");
    plant_field(&sandbox, "caPrivateKey", base64(&key), "base64-instead-of-pem").hides(&base64(&key)[40..80]);
    plant_field(
        &sandbox,
        "caPrivateKey",
        format!("{}/secrets/ca", vault_id("kv1").to_lowercase()),
        "reference-near-miss",
    )
    .says("letter case");
    for placeholder in ["--REDACTED--", "<secret>", "${CA_KEY}"] {
        plant_field(&sandbox, "caPrivateKey", placeholder, "placeholder");
    }
    for (value, cause) in [
        (ca.replace('\n', " "), "lost its line breaks"),
        (ca.replace('\n', "\\n"), "lost its line breaks"),
        (ca.replace('\n', "\n  "), "start of a line"),
        (ca[..200].to_owned(), "cut short"),
        (ca.replace("END CERTIFICATE", "END CERTIFICAT"), "does not match"),
        (ca.clone() + &key, "holds a private key"),
        ("planted".to_owned(), "neither PEM nor"),
    ] {
        plant_field(&sandbox, "caCertificate", value, "invalid-value").says(cause);
    }
    plant(&sandbox, 0, &[], |properties| {
        properties["certificateProfile"]["caCertificate"] = json!(format!("subject=ca\r\n{}", ca.replace('\n', "\r\n")))
    });
    sandbox.expect("c/apimodel.redacted.json", 1, &["placeholder"]);
}

#[test]
fn wrong_outranks_unchecked() {
    let sandbox = Sandbox::with_cluster();
    let refer = |properties: &mut Value| {
        properties["certificateProfile"]["caPrivateKey"] = json!(format!("{}/secrets/ca", vault_id("kv1")))
    };
    plant(&sandbox, 2, &["vault-not-checked"], refer);
    plant(&sandbox, 1, &["vault-not-checked", "placeholder"], |properties| {
        refer(properties);
        properties["servicePrincipalProfile"]["secret"] = json!("<secret>");
    });
}

#[test]
fn files_must_agree_with_the_apimodel() {
    let sandbox = Sandbox::with_cluster();
    sandbox.sh("pki init in.json -o other --key-type p256; rm c/client.crt c/etcdpeer1.key; mkdir c/.backup; cp other/*.crt c/.backup").ok();
    sandbox.expect("c", 0, &[]);
    for file in ["ca.key", "apiserver.crt", "kubeconfig/kubeconfig.westus2.json"] {
        sandbox.sh(&format!("rm -rf d; cp -a c d; cp other/{file} d/{file}")).ok();
        sandbox.expect("d", 1, &["file-mismatch"]).says(&format!("d/{file}"));
    }
    sandbox.pki("export arm-parameters other -o c/azuredeploy.parameters.json").ok();
    sandbox.sh("chmod 644 c/ca.key c/ca.crt").ok();
    sandbox.expect("c", 0, &["file-mismatch", "file-exposed"]).hides("c/ca.crt");
    sandbox.sh("mkdir other/.pki-ready").ok();
    sandbox.expect("other", 2, &["write-interrupted"]);
    sandbox.pki("export kubeconfig other -o -").exits(2).says("interrupted");
}

#[test]
fn the_other_secrets() {
    let sandbox = Sandbox::with_cluster();
    plant(&sandbox, 1, &["secret-and-reference"], |p| {
        p["servicePrincipalProfile"]["keyvaultSecretRef"] = json!({"vaultID": vault_id("kv1"), "secretName": "s"})
    });
    for (key, exit) in [
        (base64([0xfb; 32]), 0),
        (base64([0xfb; 32]).replace('+', "-"), 1),
        (base64([1; 20]), 1),
        ("planted".to_owned(), 1),
    ] {
        plant(&sandbox, exit, &["encryption-key"][..exit as usize], |p| {
            p["orchestratorProfile"]["kubernetesConfig"]["etcdEncryptionKey"] = json!(key)
        })
        .hides(&key);
    }
    for (user, password, codes) in [
        ("joiner", "planted'%!$", &[][..]),
        ("", "planted", &["search-domain-incomplete"]),
        ("<user>", "planted", &["placeholder"]),
        ("joiner", "planted$HOME", &["realm-password"]),
        ("joiner", "planted\"", &["realm-password"]),
    ] {
        let domain = json!({"name": "corp.test", "realmUser": user, "realmPassword": password});
        plant(&sandbox, codes.len() as i32, codes, |properties| {
            properties["linuxProfile"]["customSearchDomain"] = domain
        });
    }
}

#[test]
fn custom_cloud_roots() {
    let sandbox = Sandbox::with_cluster();
    let root = base64(sandbox.read("c/ca.crt"));
    for (name, roots, exit, codes) in [
        ("Private", format!("{root},{root}"), 0, &[][..]),
        ("AzureStackCloud", root.clone(), 0, &["cloud-roots-ignored"]),
        ("Private", sandbox.read("c/ca.crt"), 1, &["cloud-roots-invalid"]),
        ("Private", base64(sandbox.read("c/client.crt")), 1, &["cloud-roots-invalid"]),
    ] {
        let cloud = json!({"environment": {"name": name, "resourceManagerVMDNSSuffix": "cloudapp.azure.com"}, "customCloudRootCertificates": roots});
        plant(&sandbox, exit, codes, |properties| properties["customCloudProfile"] = cloud);
    }
}

#[test]
fn root_is_what_the_clusters_ca_must_chain_to() {
    let sandbox = Sandbox::new();
    sandbox.sh("pki issue ca root --key-type p256 -o .; pki issue ca other --key-type p256 -o .").ok();
    sandbox.sh("pki issue ca sub --ca-cert root.crt --ca-key root.key --key-type p256 -o .; pki init -o c --ca-cert sub.crt --ca-key sub.key --key-type p256").ok();
    sandbox.expect("c --root root.crt", 0, &[]);
    sandbox.expect("c --root other.crt", 1, &["wrong-root"]).says("--cloud-root");
}

#[test]
fn kubeconfigs_secrets_and_nodes() {
    let sandbox = Sandbox::with_cluster();
    sandbox.sh("pki export secrets c -o secrets.yaml; pki export node c --master 1 -o node; pki issue ca other --key-type p256 -o .").ok();
    sandbox
        .sh("pki issue ca kubeletserver --key-type p256 -o node; pki issue ca proxy-ca --key-type p256 -o node")
        .ok();
    sandbox
        .pki("issue receptor proxy --ca-cert node/proxy-ca.crt --ca-key node/proxy-ca.key --key-type p256 -o node")
        .ok();
    sandbox.write(
        "config",
        "apiVersion: v1\nkind: Config\nclusters:\n- name: a\n  cluster: {certificate-authority: c/ca.crt}\nusers:\n\
                             - name: b\n  user: {client-certificate: c/client.crt, client-key: c/client.key}\n",
    );
    for target in ["c/kubeconfig/kubeconfig.westus2.json", "config", "node"] {
        sandbox.expect(target, 0, &[]);
        sandbox.expect(&format!("{target} --root c/ca.crt"), 0, &[]);
        sandbox.expect(&format!("{target} --root other.crt"), 1, &["wrong-root"]);
    }
    sandbox.expect("secrets.yaml --root c/ca.crt", 0, &[]);
    sandbox.expect("secrets.yaml", 1, &["wrong-root"]).says("demo-apiserver/tls.crt");
    sandbox.sh("cp c/etcdpeer0.key node/etcdpeer1.key; sed 's,c/client.key,c/ca.key,' config >config2").ok();
    sandbox.expect("node config2", 1, &["key-mismatch"]).says("etcdpeer1.crt").says("config2");
}

#[test]
fn a_tree_goes_on_past_an_unreadable_file() {
    let sandbox = Sandbox::with_cluster();
    sandbox.sh("mkdir -p tree/deep empty; cp -a c tree/deep/; echo hello >tree/README; echo '{' >tree/other.json; echo hi >empty/README").ok();
    sandbox.expect("tree", 0, &[]);
    sandbox.write("tree/broken.crt", &sandbox.read("c/ca.crt")[..100]);
    let report = sandbox.expect("tree", 2, &["unreadable"]).json();
    assert_eq!((report["certificates"].as_array().unwrap().len(), report["skipped"].as_array().unwrap().len()), (9, 2));
    sandbox.expect("c empty", 2, &["nothing-to-check"]);
    sandbox.expect("c/ca.key", 2, &["nothing-to-check"]);
    sandbox.expect("absent", 2, &["unreadable"]);
}

#[test]
fn the_reports_keep_their_shape() {
    let sandbox = Sandbox::new();
    sandbox.pki("init -o c --key-type p256 --masters 1 --at 2020-01-01 --validity 1y").ok();
    let report = sandbox.expect("c --at 2022-01-01", 1, &["expired"]).json();
    let keys = |value: &Value| value.as_object().unwrap().keys().cloned().collect::<Vec<_>>().join(" ");
    assert_eq!(keys(&report), "version result at findings certificates skipped");
    assert_eq!(keys(&report["findings"][0]), "code severity file field message expected found next");
    assert_eq!(keys(&report["certificates"][0]), "file field node subject key notAfter sha256");
    let metrics = sandbox
        .pki("verify c --at 2022-01-01 --format prometheus")
        .exits(1)
        .says("\npki_verify_success 0\n")
        .says("{severity=\"error\"} 6\n");
    assert_eq!(metrics.stdout.lines().filter(|line| line.ends_with("\"} 1609459200")).count(), 6);
    sandbox
        .sh("pki verify - --at 2020-02-01 <c/apimodel.json")
        .ok()
        .says("ok: 7 certificates in 1 target, valid until 2021-01-01\n")
        .hides("\u{1b}");
}

#[test]
fn inspect_lists_a_fleet_soonest_first_and_shows_no_key() {
    let sandbox = Sandbox::new();
    sandbox.sh("pki init -o fleet/a --key-type p256; pki init -o fleet/b --key-type p256 --validity 1y; cat fleet/a/client.* fleet/a/ca.crt >both.pem").ok();
    let table = sandbox.pki("inspect fleet").ok().says("front-proxy");
    assert!(table.stdout.lines().nth(1).unwrap().contains("fleet/b") && table.stdout.lines().count() == 21);
    sandbox
        .pki("inspect both.pem")
        .ok()
        .says("└─ CN=ca\n")
        .says("\n   └─ O=system:masters, CN=client\n")
        .hides(key_line(&sandbox.read("fleet/a/client.key")));
}

#[test]
fn a_nodes_files_are_held_to_their_roles() {
    let sandbox = Sandbox::with_cluster();
    sandbox.sh("pki export node c --master 0 -o node; pki init in.json -o other --key-type p256").ok();
    for (change, flags, exit, code) in [
        ("rm apiserver.key", "", 1, "half-pair"),
        ("rm etcdserver.crt", "", 1, "half-pair"),
        ("rm ./*.key", "", 0, "half-pair"),
        ("cat ../other/ca.crt >>ca.crt", "", 1, "ca-bundle"),
        ("base64 <../c/apiserver.crt >apiserver.crt", "", 1, "invalid-value"),
        ("cp etcdclient.crt client.crt; cp etcdclient.key client.key", "", 1, "admin-group-missing"),
        ("cp etcdserver.crt apiserver.crt; cp etcdserver.key apiserver.key", "", 1, "name-missing"),
        ("cp ../other/client.* .", "--root c/ca.crt --root other/ca.crt", 1, "wrong-issuer"),
        (":", "--name absent.test", 1, "wrong-name"),
        (":", "--endpoints --offline", 2, "nothing-to-check"),
    ] {
        sandbox.sh(&format!("rm -rf n; cp -a node n; cd n; {change}")).ok();
        sandbox.expect(&format!("n {flags}"), exit, &[code]);
    }
    sandbox.sh("mkdir any; cp c/ca.crt any; cp c/etcdclient.crt any/client.crt").ok();
    sandbox.expect("any --root c/ca.crt", 0, &[]);
}

#[test]
fn kubeconfigs_and_tls_secrets_must_hold_plain_pem() {
    let sandbox = Sandbox::with_cluster();
    sandbox.sh("pki export kubeconfig c -o config; pki export secrets c --only client -o secret").ok();
    sandbox.pki("inspect secret").ok().says("└─ CN=ca");
    for (file, inner) in
        [("config", "ca.crt"), ("config", "kubectlClient.key"), ("secret", "client.crt"), ("secret", "client.key")]
    {
        let once = base64(sandbox.read(&format!("c/{inner}")));
        for wrong in [base64(&once), String::from(if file == "secret" { "''" } else { "AAAA" })] {
            sandbox.write("tree/bad", sandbox.read(file).replace(&once, &wrong));
            sandbox.expect("tree --root c/ca.crt", 2, &["unreadable"]);
            sandbox.pki("export secrets tree/bad -o -").exits(2);
        }
    }
}

#[test]
fn a_reference_is_no_password() {
    let sandbox = Sandbox::with_cluster();
    for text in [format!("{}/secrets/sp/", vault_id("kv1")), "https://kv1.vault.test/secrets/sp".to_owned()] {
        plant(&sandbox, 1, &["reference-near-miss"], |properties| {
            properties["servicePrincipalProfile"]["secret"] = json!(text)
        });
        sandbox.pki("export env bad.json -o -").exits(1);
        sandbox.pki("export arm-parameters bad.json -o -").exits(1);
    }
}

#[test]
fn a_name_is_not_passed_on_a_node_that_serves_none() {
    let sandbox = Sandbox::with_cluster();
    sandbox.pki("export node c --agent -o agent").ok();
    sandbox.expect("agent --name a.test", 2, &["nothing-to-check"]);
}

#[test]
fn one_broken_secret_does_not_hide_the_others() {
    let sandbox = Sandbox::with_cluster();
    let certificate = sandbox.read("c/client.crt");
    let secret = |name: &str, kind: &str, pem: &str| json!({"kind": "Secret", "metadata": {"name": name}, "type": kind, "stringData": {"tls.crt": pem}});
    let items = [
        secret("keyless", "kubernetes.io/tls", &certificate),
        secret("marked", "Opaque", &format!("\u{feff}{certificate}")),
        secret("public", "Opaque", &certificate),
    ];
    sandbox.write("list.json", json!({"kind": "List", "items": items}).to_string());
    sandbox.expect("--root c/ca.crt list.json", 2, &["unreadable"]).says("keyless/tls.crt").says("byte order mark");
    sandbox.expect("--root c/ca.crt list.json --at 2099-01-01", 1, &["unreadable", "expired"]).says("public/tls.crt");
    sandbox.pki("inspect list.json").exits(2).says("CN=client").says("no tls.key");
}
