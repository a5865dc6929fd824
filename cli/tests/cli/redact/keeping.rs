//! What is no secret stays as it was.

use serde_json::{Value, json};

use aks_pki::formats::redact::holds_private_key;

use crate::support::Sandbox;
use crate::support::cloud::vault_id;

fn assert_unchanged(name: &str, text: &str) {
    let sandbox = Sandbox::new();
    sandbox.write(name, text);
    assert_eq!(sandbox.pki(&format!("redact {name}")).ok().stdout, text);
    sandbox.pki(&format!("redact --check {name}")).ok();
}

#[test]
fn yaml_stays_as_it_was_written() {
    let yaml = r#"apiVersion: v1
items:
- mode: 0644
  version: 1.10
  quoted: "1.10"
  name: std::vector
  commit: 5e41234
  large: 1e999
  long: 123456789012345678901234567890
  answer: yes
  word: "yes"
  nothing: ~
  absent:
  day: 2024-01-02
  80: http
  on: push
  "443": https
  address: ::1
  tagged: !Ref bucket
  script: |
    ::1 localhost
    use std::error::Error; ## Zürich
- tolerations:
  - key: node-role.kubernetes.io/master
    effect: NoSchedule
  valueFrom:
    secretKeyRef:
      name: database
      key: password
  secret:
    secretName: database
    defaultMode: 0400
kind: List
---
items: []
"#;
    assert_unchanged("a.yaml", yaml);
    assert_unchanged("a.yaml", &format!("a:\n  ? {}\n  : b\n", "long-".repeat(300)));
}

#[test]
fn json_stays_as_it_was_written() {
    let json = "{\n  \"items\": [\n    1.10,\n    1e999,\n    -0,\n    \"std::vector\"\n  ],\n  \"items\": [\n    {}\n  ]\n}\n";
    assert_unchanged("a.json", &json.repeat(2));
}

#[test]
fn a_reference_in_a_secret_field_is_no_secret() {
    let reference = json!({"vaultID": vault_id("kv1"), "secretName": "demo-key", "version": "0123456789abcdef"});
    let model = json!({"etcdEncryptionKey": reference, "realmPassword": reference,
        "addons": [{"data": reference, "config": {"clientSecret": reference}}]});
    assert_unchanged("a.json", &format!("{model:#}\n"));

    let sandbox = Sandbox::new();
    let (mut with_more, mut with_no_vault) = (reference.clone(), reference);
    with_more["note"] = json!("planted");
    with_no_vault["vaultID"] = json!("planted");
    sandbox.write("a.json", json!({"secret": with_more, "token": with_no_vault}).to_string());
    sandbox.pki("redact a.json").ok().hides("planted");
}

#[test]
fn the_copy_gives_no_command_and_means_the_same() {
    let texts =
        ["::error::a", "a\n  ::add-mask::b\n", "a ##vso[task.complete]", "##[error]", "\u{1b}[2J\u{85}\u{202e}"];
    let original: Value = texts.into_iter().map(|text| (text, text)).collect();
    let sandbox = Sandbox::new();
    sandbox.write("a.json", original.to_string());
    sandbox.write("a.yaml", format!("---\n{}", original.to_string().replace('\u{85}', "\\u0085")));
    for file in ["a.json", "a.yaml"] {
        let copy = sandbox.pki(&format!("redact {file}")).ok().hides("::error").hides("::add").hides("##");
        assert!(copy.stdout.bytes().all(|byte| byte == b'\n' || (b' '..=b'~').contains(&byte)));
        // Each line of this YAML is a JSON entry as well.
        let json =
            if file == "a.json" { copy.stdout } else { format!("{{{}}}", copy.stdout.trim().replace('\n', ",")) };
        assert_eq!(serde_json::from_str::<Value>(&json).unwrap(), original);
    }
}

#[test]
#[ignore = "needs OpenSSL"]
fn only_openssl_makes_a_certificate_that_begins_like_a_key() {
    let sandbox = Sandbox::new();
    for kind in ["rsa:2048", "ec -pkeyopt ec_paramgen_curve:P-256", "ec -pkeyopt ec_paramgen_curve:P-384", "ed25519"] {
        let script = format!(
            "openssl req -x509 -newkey {kind} -nodes -set_serial 0 -subj /CN=ca -keyout ca.key -out ca.crt
            grep -v ^- ca.key >bare"
        );
        sandbox.sh(&script).ok();
        assert!(!holds_private_key(&sandbox.read("ca.crt")) && holds_private_key(&sandbox.read("bare")), "{kind}");
    }
}
