//! kubectl judges whether a copy means what its original does.

use serde_json::{Value, json};

use crate::support::Sandbox;

#[rustfmt::skip]
const PIECES: [&str; 44] = [
    "", "a", "0644", "1.10", "5e41234", "1e999", "1_0", "0x1F", "0o7", "1:30", "2024-01-02", "yes", "n",
    "null", "~", ".inf", "<<", "=", "-", "--- ", "...", "?", ":", "::error::", "##[a]", "#", " ", "\n", "\n\n",
    "\t", "\r", "\"", "'", "\\", "{", "]", "|", "&", "!", "%", "é😀", "\u{a0}", "b\u{2028}", "\u{feff}",
];

fn kubectl(sandbox: &Sandbox, file: &str, format: &str) -> String {
    sandbox
        .run("kubectl", &format!("--kubeconfig /dev/null label --local -f {file} a=b --overwrite -o {format}"))
        .ok()
        .stdout
}

fn assert_copy_means_the_same(sandbox: &Sandbox, file: &str) {
    sandbox.write("copy", sandbox.pki(&format!("redact {file}")).ok().stdout);
    let [original, copy] = [file, "copy"].map(|file| serde_json::from_str::<Value>(&kubectl(sandbox, file, "json")));
    let (original, copy) = (original.unwrap(), copy.unwrap());
    for (index, value) in original["spec"].as_array().unwrap().iter().enumerate() {
        assert_eq!(&copy["spec"][index], value, "{file}");
    }
}

#[test]
#[ignore = "needs kubectl"]
fn kubectls_own_output_is_read_and_keeps_its_meaning() {
    let pairs = PIECES.iter().flat_map(|one| PIECES.map(|other| [format!("{one}{other}"), format!("a\n{one}{other}")]));
    let texts = pairs.flatten().chain(["long words ".repeat(50)]);
    // kubectl cannot write these as keys, or cannot read them back.
    let is_no_key = |text: &str| text == "<<" || text.contains('\u{2028}');
    let spec: Value = texts.map(|text| if is_no_key(&text) { json!(text) } else { json!({&text: [text]}) }).collect();
    let sandbox = Sandbox::new();
    let object = json!({"apiVersion": "a.test/v1", "kind": "A", "metadata": {"name": "a"}, "spec": spec});
    sandbox.write("in.json", object.to_string());
    sandbox.write("in.yaml", kubectl(&sandbox, "in.json", "yaml"));
    assert_copy_means_the_same(&sandbox, "in.json");
    assert_copy_means_the_same(&sandbox, "in.yaml");
}

#[test]
#[ignore = "needs kubectl"]
fn handwritten_yaml_keeps_its_meaning() {
    let sandbox = Sandbox::new();
    let spec = "- [0644, '0644', 1.10, 1e3, 1e999, 1_000, 0b11, yes, 'no', ~, 2024-01-02, 99999999999999999999999]\n\
                - &a {y: 1, 0x10: 2, 'on': 3, b: }\n- {<<: *a, c: !!str 4, d: !!binary aGk=, e: !!float 1}\n\
                - >\n  folded\n  text\n\n  here\n- |+\n  kept\n\n- |\n  no last line break";
    sandbox.write("in.yaml", format!("apiVersion: a.test/v1\nkind: A\nmetadata: {{name: a}}\nspec:\n{spec}"));
    assert_copy_means_the_same(&sandbox, "in.yaml");
}
