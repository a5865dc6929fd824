//! For each finding that advises a `pki` command: plant the fault, run that command, and see the finding gone.
//!
//! Those about running nodes are in the cluster's tests.

use serde_json::{Value, json};

use crate::support::cloud::{Cloud, vault_id};
use crate::support::{Run, Sandbox, base64, model};

/// The `pki` commands that `verify` advises for this code, without the program's name.
#[track_caller]
fn advised(run: &Run, code: &str) -> Vec<String> {
    let report = run.json();
    let finding = report["findings"].as_array().unwrap().iter().find(|finding| finding["code"] == code);
    let next = finding.unwrap_or_else(|| panic!("no {code}: {run:?}"))["next"].as_str().unwrap();
    let commands = next.split('`').skip(1).step_by(2).filter_map(|quoted| quoted.strip_prefix("pki "));
    let commands: Vec<String> = commands.map(str::to_owned).collect();
    assert!(!commands.is_empty(), "{code} advises no command: {next}");
    commands
}

/// Follows the advice that holds `wanted`, with a value for each placeholder, and checks `afterwards`.
#[track_caller]
fn follow(sandbox: &Sandbox, arguments: &str, code: &str, wanted: &str, values: &[(&str, &str)], afterwards: &str) {
    let commands = advised(&sandbox.pki(&format!("verify --format json {arguments}")), code);
    let command = commands.iter().find(|command| command.contains(wanted)).unwrap_or_else(|| panic!("{commands:?}"));
    let command =
        values.iter().fold(command.clone(), |command, (placeholder, value)| command.replace(placeholder, value));
    sandbox.pki(&command).ok();
    sandbox.expect(afterwards, 0, &[]);
}

#[track_caller]
fn renew_mends(sandbox: &Sandbox, arguments: &str, code: &str) {
    follow(sandbox, arguments, code, "renew", &[], arguments);
}

/// An apimodel on its own, with one change. Its name needs quotes in a shell.
fn faulty(change: impl FnOnce(&mut Value, &Sandbox)) -> Sandbox {
    let sandbox = Sandbox::with_cluster();
    sandbox.edit("c/apimodel.json", "my cluster.json", |properties| change(properties, &sandbox));
    sandbox
}

const FAULTY: &str = "'my cluster.json'";

fn set_pair(properties: &mut Value, prefix: &str, sandbox: &Sandbox, files: &str) {
    for (field, extension) in [("Certificate", "crt"), ("PrivateKey", "key")] {
        properties["certificateProfile"][format!("{prefix}{field}")] =
            json!(sandbox.read(&format!("{files}.{extension}")));
    }
}

#[test]
fn a_profile_that_is_absent_or_incomplete() {
    let sandbox = Sandbox::with_cluster();
    sandbox.pki("export node c --master 0 -o master0").ok();
    follow(&sandbox, "in.json", "profile-absent", "--from COPY", &[("COPY", "master0 --key-type p256")], "_pki/demo");
    assert_eq!(sandbox.read("_pki/demo/ca.key"), sandbox.read("c/ca.key"));
    sandbox.sh("rm -r _pki").ok();
    let new = advised(&sandbox.pki("verify --format json in.json"), "profile-absent").pop().unwrap();
    sandbox.pki(&format!("{new} --key-type p256")).ok();
    sandbox.expect("_pki/demo", 0, &[]);

    for (code, emptied) in [
        ("profile-incomplete", &["etcdClientCertificate", "etcdClientPrivateKey"][..]),
        ("half-pair", &["etcdClientCertificate"]),
        ("half-pair", &["clientPrivateKey"]),
        ("half-pair", &["apiServerPrivateKey"]),
        ("half-pair", &["caPrivateKey"]),
    ] {
        let sandbox = faulty(|properties, _| {
            emptied.iter().for_each(|field| properties["certificateProfile"][field] = json!(""))
        });
        sandbox.pki("export node c --master 0 -o master0").ok();
        follow(&sandbox, FAULTY, code, "--from", &[("COPY", "master0")], "_pki/demo");
        if emptied != ["caPrivateKey"] {
            renew_mends(&sandbox, FAULTY, code);
        }
    }
}

#[test]
fn a_certificate_or_key_that_does_not_fit() {
    type Change = fn(&mut Value, &Sandbox);
    let cases: [(&str, Change); 8] = [
        ("peer-count", |properties, _| properties["masterProfile"]["count"] = json!(5)),
        ("peer-count", |properties, _| properties["masterProfile"]["count"] = json!(1)),
        ("name-missing", |properties, _| properties["masterProfile"]["subjectAltNames"] = json!(["a.test"])),
        ("key-mismatch", |properties, sandbox| {
            properties["certificateProfile"]["clientPrivateKey"] = json!(sandbox.read("c/etcdclient.key"));
        }),
        ("admin-group-missing", |properties, sandbox| set_pair(properties, "client", sandbox, "c/etcdclient")),
        ("wrong-usage", |properties, sandbox| set_pair(properties, "etcdServer", sandbox, "c/etcdclient")),
        ("ca-key-reused", |properties, sandbox| set_pair(properties, "etcdClient", sandbox, "c/ca")),
        ("wrong-issuer", |properties, sandbox| {
            sandbox.pki("init in.json -o other --key-type p256").ok();
            set_pair(properties, "client", sandbox, "other/client");
        }),
    ];
    for (code, change) in cases {
        renew_mends(&faulty(change), FAULTY, code);
    }
    renew_mends(&Sandbox::with_cluster(), "c --name api.example.test", "wrong-name");
    let sandbox = faulty(|properties, sandbox| set_pair(properties, "etcdClient", sandbox, "c/ca"));
    follow(&sandbox, FAULTY, "ca-key-reused", "rotate-ca", &[("rotation", "rotation --key-type p256")], "rotation");
}

#[test]
fn dates() {
    let ago = |days: i64| (jiff::Timestamp::now() - jiff::SignedDuration::from_hours(24 * days)).strftime("%F");
    for (issued, checked, code) in [
        (format!("--at {} --validity 1y", ago(400)), "", "expired"),
        (format!("--at {} --validity 1y", ago(350)), "", "expiring"),
        (format!("--at {} --validity 1y", ago(300)), "--expires-within 90d", "expiring"),
        ("--validity 20d".to_owned(), "", "expiring"),
        ("--validity 1y".to_owned(), "--expires-within 2y", "expiring"),
        (format!("--at {} --validity 5d", ago(10)), "", "expired"),
        (format!("--at {} --ca-validity 1y", ago(400)), "", "expired"),
        (format!("--at {} --ca-validity 1y --validity 90d", ago(350)), "", "expired"),
        ("--ca-validity 20d".to_owned(), "", "expiring"),
        ("--ca-validity 1y".to_owned(), "--expires-within 3y", "expiring"),
        (format!("--at {}", ago(-10)), "", "not-yet-valid"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("in.json", model().to_string());
        sandbox.pki(&format!("init in.json -o c --key-type p256 {issued}")).ok();
        renew_mends(&sandbox, &format!("c {checked}"), code);
    }
}

#[test]
#[ignore = "needs OpenSSL 3"]
fn what_only_openssl_makes() {
    let weak = "openssl genrsa -traditional -out weak.key 1024";
    let sign = "openssl req -new -subj /CN=etcdclient -key weak.key | openssl x509 -req -CA c/ca.crt -CAkey c/ca.key -days 900 -out weak.crt";
    let sandbox = faulty(|properties, sandbox| {
        sandbox.sh(&format!("{weak}; {sign}")).ok();
        set_pair(properties, "etcdClient", sandbox, "weak");
    });
    renew_mends(&sandbox, FAULTY, "weak-key");
    let sandbox = faulty(|properties, sandbox| {
        sandbox.sh(&format!("cp c/etcdclient.key weak.key; {sign} -sha1")).ok();
        set_pair(properties, "etcdClient", sandbox, "weak");
    });
    renew_mends(&sandbox, FAULTY, "weak-signature");
    let sandbox = faulty(|properties, sandbox| {
        properties["certificateProfile"]["apiServerPrivateKey"] =
            json!(sandbox.sh("openssl pkey -in c/apiserver.key").ok().stdout);
    });
    renew_mends(&sandbox, FAULTY, "unusable-key");
    let sandbox = faulty(|properties, sandbox| {
        sandbox.sh(&format!("{weak}; openssl req -x509 -key weak.key -subj /CN=ca -days 900 -out weak.crt")).ok();
        set_pair(properties, "ca", sandbox, "weak");
    });
    follow(&sandbox, FAULTY, "weak-key", "rotate-ca", &[("rotation", "rotation --key-type p256")], "rotation/3-finish");
}

#[test]
fn files_that_disagree() {
    let sandbox = Sandbox::with_cluster();
    sandbox.sh("cp c/client.crt c/etcdclient.crt").ok();
    renew_mends(&sandbox, "c", "file-mismatch");
    sandbox.pki("export arm-parameters c -o c/azuredeploy.parameters.json").ok();
    sandbox.pki("renew c --all").ok();
    follow(&sandbox, "c", "file-mismatch", "--merge", &[("FILE", "c/azuredeploy.parameters.json")], "c");
}

#[test]
fn roots_of_a_custom_cloud() {
    let sandbox = Sandbox::new();
    let mut model = model();
    let environment = json!({"name": "Other", "resourceManagerVMDNSSuffix": "cloudapp.test"});
    model["properties"]["customCloudProfile"] =
        json!({"environment": environment, "customCloudRootCertificates": base64("no")});
    sandbox.write("in.json", model.to_string());
    sandbox.pki("init in.json -o c --key-type p256").ok();
    let command = advised(&sandbox.pki("verify --format json c"), "cloud-roots-invalid").remove(0);
    let value = sandbox.pki(&command.replace("FILE", "c/ca.crt")).ok().stdout;
    sandbox.edit("c/apimodel.json", "m.json", |properties| {
        properties["customCloudProfile"]["customCloudRootCertificates"] = json!(value.trim());
    });
    sandbox.expect("m.json", 0, &[]);
}

#[test]
fn secrets_in_a_vault() {
    const ROOT: &str = "--cloud-root tls/root.crt";
    let (cloud, vault) = (Cloud::new(), format!("{} {ROOT}", vault_id("kv1")));
    let raw = cloud.store("kv1", "raw", &cloud.read("c/client.crt"));
    cloud.edit("c/apimodel.json", "m.json", |properties| {
        properties["certificateProfile"]["clientCertificate"] = json!(raw)
    });
    let values = [("VAULT_ID", vault.as_str()), ("FILE", "refs.json")];
    follow(&cloud, &format!("m.json {ROOT}"), "secret-encoding", "push", &values, &format!("refs.json {ROOT}"));

    for reader in ["cosmosEtcd", "jumpbox"] {
        cloud.edit("c/apimodel.json", "m.json", |properties| match reader {
            "jumpbox" => {
                let private = json!({"enabled": true, "jumpboxProfile": {"name": "jump"}});
                properties["orchestratorProfile"]["kubernetesConfig"]["privateCluster"] = private;
            }
            _ => properties["masterProfile"]["cosmosEtcd"] = json!(true),
        });
        cloud.push("m.json").ok().says("reference-as-text").says(reader);
        cloud.expect(&format!("refs.json {ROOT}"), 0, &["reference-as-text"]).says(reader);
        let folder = format!("{reader} {ROOT}");
        follow(&cloud, &format!("refs.json {ROOT}"), "reference-as-text", "fetch", &[("FOLDER", &folder)], reader);
    }
}

#[test]
fn a_server_that_the_certificate_lacks() {
    let sandbox = Sandbox::with_cluster();
    let user = "issue user ann --from c --allow-etcd-access --key-type p256";
    for (command, server) in [("export kubeconfig c", "https://192.0.2.9:6443"), (user, "api.example.test")] {
        let command = format!("{command} --server {server} -o -");
        let refusal = sandbox.pki(&command).exits(1).says("wrong-name").hides("client-key-data").stderr;
        sandbox.pki(refusal.split('`').nth(1).unwrap().strip_prefix("pki ").unwrap()).ok();
        sandbox.pki(&command).ok().says("client-key-data");
    }
}
