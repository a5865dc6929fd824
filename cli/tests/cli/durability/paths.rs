//! Outputs that are inputs, links or streams, and names that are not UTF-8.

use crate::support::Sandbox;
use crate::support::cloud::{Cloud, vault_id};

#[test]
fn no_output_replaces_an_input() {
    let cloud = Cloud::pushed();
    cloud
        .sh("cp c/apimodel.json m.json; ln m.json hard; ln -s m.json soft; echo word >password
        pki issue ca request --request --key-type p256 -o tls; pki export secrets c --only client -o secret.yaml")
        .ok();
    let (ca, vault) = ("--ca-cert tls/root.crt --ca-key tls/root.key", format!("--vault {}", vault_id("kv1")));
    let user = format!("issue user robot --force --server https://a.test {ca}");
    let (before, root) = (cloud.snapshot(""), "--cloud-root tls/root.crt");
    for command in [
        format!("export trust {root} -o tls/root.crt"),
        format!("export trust {root} --as value -o tls/../tls/root.crt"),
        "export trust --cloud-root tls -o tls/root.crt".to_owned(),
        format!("export kubeconfig c {root} -o tls/root.crt"),
        "export kubeconfig c -o c/ca.key".to_owned(),
        "export kubeconfig m.json -o hard".to_owned(),
        "export kubeconfig soft -o m.json".to_owned(),
        "export env m.json --github -o hard".to_owned(),
        "export arm-parameters m.json --merge m.json -o m.json".to_owned(),
        "export secrets secret.yaml --name other -o secret.yaml".to_owned(),
        format!("export secrets {ca} --name a -o tls/root.key"),
        format!("export secrets {ca} --name a --password-file password -o password"),
        "redact m.json -o hard".to_owned(),
        "redact c -o c/ca.key".to_owned(),
        format!("{user} --key-type p256 -o tls/root.key"),
        format!("{user} --csr tls/request.csr -o tls/request.csr"),
        format!("issue server root {ca} --key-type p256 --force -o tls"),
        "issue server ca --from c --key-type p256 --force -o c".to_owned(),
        format!("fetch c {root} -o c"),
        format!("fetch {} {root} --force -o tls/root.crt", cloud.store("kv1", "a", "b")),
        format!("push c {vault} {root} -o tls/root.crt"),
        format!("push m.json {vault} {root} -o hard"),
    ] {
        cloud.pki(&command).exits(2).says("would replace the input");
        assert!(cloud.snapshot("") == before, "{command}");
    }
}

#[test]
fn export_trust_spares_its_apimodel() {
    let cloud = Cloud::new();
    cloud.edit("c/apimodel.json", "m.json", |properties| {
        properties["customCloudProfile"] = serde_json::json!({"portalURL": "https://portal.westus2.hub.test/"});
    });
    cloud.pki("export trust m.json --cloud-root tls/root.crt -o m.json").exits(2).says("would replace the input");
    assert!(cloud.json("m.json")["properties"].is_object());
}

#[test]
fn a_cluster_changes_in_place_under_any_of_its_names() {
    let sandbox = Sandbox::new();
    sandbox.pki("init --masters 1 --key-type p256").ok();
    let c = "_pki/mycluster";
    for (index, command) in
        [format!("renew {c} -o ./{c}/"), format!("renew {c}/apimodel.json"), format!("renew {c}/apimodel.json -o {c}")]
            .iter()
            .enumerate()
    {
        sandbox.pki(&format!("{command} --san n{index}.test")).ok();
        sandbox.expect(&format!("{c} --name n{index}.test"), 0, &[]);
    }
    for command in [format!("init {c}"), format!("init {c}/apimodel.json"), format!("init {c}/apimodel.json -o {c}")] {
        sandbox.edit(&format!("{c}/apimodel.json"), &format!("{c}/apimodel.json"), |properties| {
            properties["certificateProfile"]["clientCertificate"] = "".into();
            properties["certificateProfile"]["clientPrivateKey"] = "".into();
        });
        sandbox.sh(&format!("rm {c}/client.*; pki {command}")).ok();
        sandbox.expect(c, 0, &[]);
    }
}

#[test]
fn a_stream_as_the_output_points_to_a_dash() {
    let sandbox = Sandbox::with_cluster();
    sandbox.sh("mkfifo pipe").ok();
    for stream in ["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1", "pipe"] {
        for command in
            ["export kubeconfig c", "export env c --github", "redact c", "issue user a --from c --allow-etcd-access"]
        {
            sandbox.pki(&format!("{command} -o {stream}")).exits(2).says("-o -");
        }
        sandbox.sh(&format!("pki export kubeconfig c -o {stream} >file")).exits(2).says("-o -");
        sandbox.pki(&format!("export node c --agent -o {stream}")).exits(2).says("name a folder");
    }
}

#[test]
fn a_folder_need_not_have_a_utf8_name() {
    let script = r#"d=$(printf 'caf\351'); c="$d/$d"; fast='--key-type p256'
        pki init --masters 1 $fast -o "$c"; pki init "$c"; pki renew "$c" --all --format json
        pki verify "$c"; pki verify "$d" --format json; pki verify "$c" --format prometheus; pki inspect "$d"
        pki rotate-ca "$c" -o "$d/r$d"; pki export node "$c" --master 0 -o "$d/n$d"; pki verify "$d"
        pki init --masters 1 --from "$d/n$d" $fast -o "$d/i$d"; cmp "$c/ca.key" "$d/i$d/ca.key"
        pki export kubeconfig "$c" -o "$d/k$d"; pki verify "$d/k$d"; pki redact "$c" -o "$d/redacted$d"
        pki issue server a.test --ca-cert "$c/ca.crt" --ca-key "$c/ca.key" $fast -o "$d/s$d"
        pki verify "$d/s$d" --root "$c"
        pki issue ca other $fast -o other; pki issue server b.test --ca-cert other/other.crt --ca-key other/other.key $fast -o other
        cp other/b.test.crt "$c/$d.crt"; pki verify "$c"
        cp -r tls "$d/tls"; pki push "$c" --vault "$VAULT" --cloud-root "$d/tls/root.crt" -o "$d/refs"
        pki fetch "$d/refs" --cloud-root "$d/tls/root.crt" -o "$d/f$d"; cmp "$c/ca.key" "$d/f$d/ca.key""#;
    let mut cloud = Cloud::around(Sandbox::new());
    cloud.set("VAULT", &vault_id("kv1"));
    cloud.sh(script).ok();
}

#[test]
fn nothing_is_written_through_a_link() {
    for (link, target, command) in [
        ("out", "bait", "init --key-type p256 -o out/"),
        ("_pki", "bait", "init --key-type p256"),
        ("out/ca.key", "../bait/file", "init --key-type p256 -o out"),
        ("out/.gitignore", "../bait/file", "issue ca top --key-type p256 -o out"),
        ("out/kubeconfig", "../bait", "init --key-type p256 -o out"),
        ("out/.pki-staging", "../bait", "init --key-type p256 -o out"),
        ("out/.pki-ready", "../bait", "init --key-type p256 -o out"),
        ("c/.backup", "../bait", "renew c --all"),
        ("out/2-switch", "../bait", "rotate-ca c -o out"),
        ("out", "bait/file", "export kubeconfig c -o out"),
        ("out", "bait/absent", "export kubeconfig c -o out"),
        ("out", "bait/file", "export env c --github -o out"),
        ("out/a.test.key", "../bait/file", "issue server a.test --from c --key-type p256 --force -o out"),
    ] {
        let sandbox = Sandbox::with_cluster();
        sandbox.sh(&format!("mkdir -p bait $(dirname {link}); : >bait/file; ln -s {target} {link}")).ok();
        let before = sandbox.snapshot("bait");
        sandbox.pki(command).exits(2);
        assert_eq!(sandbox.snapshot("bait"), before, "{command}");
    }
}
