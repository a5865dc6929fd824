//! Files as people really save them, and input past the limits.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Sandbox, limit_memory, model, program};

fn as_saved(text: &str) -> Vec<Vec<u8>> {
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    vec![
        marked.clone().into_bytes(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        format!("\n{}\n\n", text.replace('\n', " \t\n")).into_bytes(),
        text.trim_end().into(),
    ]
}

#[test]
fn every_reader_takes_files_as_they_are_saved() {
    let sandbox = Sandbox::with_cluster();
    sandbox
        .sh("pki export secrets c --only client -o secret.yaml; pki export arm-parameters c -o parameters.json")
        .ok();
    for (file, command) in [
        ("c/apimodel.json", "verify FILE"),
        ("c/apimodel.json", "redact FILE"),
        ("c/apimodel.json", "export certificate-profile FILE -o -"),
        ("c/client.crt", "verify --root c/ca.crt FILE"),
        ("c/ca.crt", "verify --root FILE c/client.crt"),
        ("c/ca.key", "export secrets --ca-cert c/ca.crt --ca-key FILE --name a -o -"),
        ("c/kubeconfig/kubeconfig.westus2.json", "verify FILE"),
        ("secret.yaml", "verify --root c/ca.crt FILE"),
        ("secret.yaml", "export secrets FILE -o -"),
        ("parameters.json", "export arm-parameters c --merge FILE -o -"),
        ("parameters.json", "init in.json -o d --dry-run --from FILE"),
    ] {
        let clean = sandbox.pki(&command.replace("FILE", file)).ok().stdout;
        let text = sandbox.read(file);
        let mut variants = as_saved(&text);
        if text.starts_with("-----") {
            variants.push([b"Bag Attributes\n  friendlyName: Z\xfcrich\n", text.as_bytes(), b"the end"].concat());
            variants.push(text.lines().map(|line| format!("    {line}\n")).collect::<String>().into());
        }
        for variant in variants {
            sandbox.write("my files/A COPY.TXT", variant);
            assert_eq!(sandbox.pki(&command.replace("FILE", "'my files/A COPY.TXT'")).ok().stdout, clean, "{command}");
        }
    }
}

#[test]
fn a_quoted_count_is_read_and_corrected_aloud() {
    let sandbox = Sandbox::with_cluster();
    sandbox.edit("c/apimodel.json", "quoted.json", |properties| properties["masterProfile"]["count"] = json!("3"));
    sandbox.expect("quoted.json", 0, &["quoted-value"]);
    sandbox.pki("init quoted.json -o d").ok().says("Removed the quotes around masterProfile.count");
    assert_eq!(sandbox.snapshot("d"), sandbox.snapshot("c"));
}

#[test]
fn bad_input_is_named_and_not_quoted() {
    let sandbox = Sandbox::new();
    let with = |path: &str, value: Value| {
        let mut changed = model();
        *path.split('.').fold(&mut changed["properties"], |node, key| &mut node[key]) = value;
        format!("{changed:#}").into_bytes()
    };
    let whole = format!("{:#}", model());
    for (content, cause) in [
        (whole.trim_end_matches('}').into(), "line 37 column 0"),
        (format!("// mine\n{whole}").into(), "broken JSON: expected value at line 1"),
        (format!("# mine\n{whole}").into(), "broken JSON: expected value at line 1"),
        (whole.replace("planted-sp-value", "planted\\ud800").into(), "line 34"),
        (whole.encode_utf16().flat_map(u16::to_le_bytes).collect(), "byte order mark"),
        (with("masterProfile.DNSPREFIX", json!("planted")), "\"dnsPrefix\" and \"DNSPREFIX\""),
        (with("masterProfile.count", json!(2)), "masterProfile.count: expected 1, 3 or 5"),
        (with("masterProfile.dnsPrefix", json!("../planted")), "masterProfile.dnsPrefix"),
        (with("masterProfile.subjectAltNames", json!(["a.test", "https://planted"])), "subjectAltNames[1]"),
        (with("masterProfile.vnetSubnetID", json!("/a")), "firstConsecutiveStaticIP"),
        (with("orchestratorProfile.kubernetesConfig.serviceCidr", json!("planted")), "serviceCidr"),
        (with("certificateProfile.etcdPeerPrivateKeys", json!("planted")), "etcdPeerPrivateKeys: expected a list"),
        (with("customCloudProfile.portalURL", json!("https://portal.elsewhere.hub.test/")), "to match location"),
    ] {
        sandbox.write("bad.json", content);
        for command in ["init bad.json", "verify bad.json", "renew bad.json", "export kubeconfig bad.json -o -"] {
            sandbox.pki(command).exits(2).says(cause).hides("planted");
        }
    }
    assert!(!sandbox.exists("_pki"));
}

#[test]
fn input_past_a_limit_is_refused_within_bounds() {
    let sandbox = Sandbox::with_cluster();
    sandbox.write("deep.json", format!("{{\"masterProfile\":{}{}}}", "[".repeat(500_000), "]".repeat(500_000)));
    sandbox.write("wide.json", format!("{{\"masterProfile\":[{}0]}}", "0,".repeat(2_000_000)));
    sandbox.write("deep.yaml", format!("kind: Secret\na: {}{}", "[".repeat(200), "]".repeat(200)));
    let bomb =
        (1..12).map(|level| format!("a{level}: &a{level} [{}]\n", vec![format!("*a{}", level - 1); 9].join(",")));
    sandbox.write("bomb.yaml", format!("kind: Secret\na0: &a0 [x]\n{}", bomb.collect::<String>()));
    sandbox.write(
        "fat.yaml",
        format!("kind: Secret\na: &a {}\nb: [{}]\n", "x".repeat(1 << 20), vec!["*a"; 5000].join(",")),
    );
    sandbox.edit("in.json", "names.json", |p| {
        p["masterProfile"]["subjectAltNames"] = (0..1001).map(|n| format!("n{n}.test")).collect()
    });
    std::fs::File::create(sandbox.path("huge.pem")).unwrap().set_len(1 << 34).unwrap();
    for file in ["deep.json", "wide.json", "deep.yaml", "bomb.yaml", "fat.yaml", "names.json"] {
        sandbox.sh(&format!("ulimit -t 20; {}; pki verify {file}", limit_memory())).exits(2).says("past the limit");
    }
    for file in ["huge.pem", "/dev/zero"] {
        sandbox.pki(&format!("verify {file}")).exits(2).says("past the limit of 500 MiB");
    }
}

#[test]
fn loops_and_pipes_do_not_hang_a_run() {
    let sandbox = Sandbox::with_cluster();
    sandbox.sh("mkdir t; cp -a c t/; ln -s .. t/c/up; ln -s . t/self; mkfifo t/pipe.crt pipe").ok();
    assert_eq!(sandbox.expect("t", 0, &[]).json()["certificates"].as_array().unwrap().len(), 9);
    sandbox.expect("pipe", 2, &["nothing-to-check"]);
    sandbox.pki("export kubeconfig c -o pipe").exits(2).says("not a regular file");
    sandbox.run("bash", "-c 'pki verify --root <(sleep 0.2; cat c/ca.crt) c/client.crt'").ok();
}

#[test]
fn a_closed_pipe_is_not_an_error() {
    let sandbox = Sandbox::with_cluster();
    for arguments in ["inspect c", "export secrets c -o -", "completions bash", "--help"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = sandbox.command(program(), arguments).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{arguments}: {output:?}");
    }
}

#[test]
fn a_key_given_in_place_of_its_path_is_not_repeated() {
    let sandbox = Sandbox::with_cluster();
    let key = sandbox.read("c/ca.key");
    for script in [
        "--ca-key=\"$(cat c/ca.key)\"",
        "--ca-key \"$(cat c/ca.key)\"",
        "--ca-key \"$(base64 <c/ca.key | tr -d '\\n')\"",
    ] {
        let run = sandbox.sh(&format!("pki init --ca-cert c/ca.crt {script}")).exits(2);
        run.hides(crate::support::key_line(&key)).hides(&crate::support::base64(&key)[60..100]);
    }
}

#[test]
fn many_secrets_are_read() {
    let sandbox = Sandbox::with_cluster();
    sandbox.sh("pki export secrets c --only client -o s.yaml").ok();
    let small = (0..60_000).map(|n| format!("---\nkind: Secret\nmetadata: {{name: s{n}}}\ndata: {{a: YQ==}}\n"));
    sandbox.write("s.yaml", small.collect::<String>() + "---\n" + &sandbox.read("s.yaml"));
    assert_eq!(sandbox.expect("s.yaml --root c/ca.crt", 0, &[]).json()["certificates"].as_array().unwrap().len(), 2);
}

#[test]
fn a_label_that_looks_like_a_number_is_read_and_kept() {
    let sandbox = Sandbox::with_cluster();
    let labels = "  labels:\n    commit: 5e41234\n    quoted: \"1.10\"\n";
    let secret = sandbox.pki("export secrets c --only client -o -").ok().stdout;
    sandbox.write("s.yaml", secret.replace("metadata:\n", &format!("metadata:\n{labels}")));
    sandbox.expect("s.yaml --root c/ca.crt", 0, &[]);
    sandbox.pki("export secrets s.yaml -o -").ok().says(labels);
}

#[test]
fn a_binary_file_with_a_brace_in_it_is_no_json() {
    let sandbox = Sandbox::with_cluster();
    let pem = sandbox.read("c/ca.crt");
    let body: String = pem.lines().filter(|line| !line.starts_with('-')).collect();
    let mut der = aks_pki::text::from_base64(&body).unwrap().expose().clone();
    // Within the serial number.
    der[17..19].copy_from_slice(b"\n{");
    sandbox.write("a.cer", der);
    sandbox.write("a.pem", format!("{pem}{{a note}}\n"));
    for file in ["a.cer", "a.pem"] {
        assert_eq!(sandbox.certificate(file)["subject"], "CN=ca");
    }
}

#[test]
fn a_wrong_kind_of_target_is_called_that() {
    let sandbox = Sandbox::with_cluster();
    sandbox.sh("pki export secrets c -o secrets.yaml; pki export arm-parameters c -o parameters.json").ok();
    sandbox.write("a.der", [0x30, 0x82, 0x01, 0x00, 0xff]);
    sandbox.write("model.yaml", "apiVersion: vlabs\nproperties:\n  masterProfile: {count: 1}\n");
    for (file, kind) in [
        ("c/ca.crt", "a certificate or key file"),
        ("a.der", "a certificate or key file"),
        ("secrets.yaml", "a Kubernetes Secret"),
        ("c/kubeconfig/kubeconfig.westus2.json", "a kubeconfig"),
        ("parameters.json", "an ARM template"),
        ("model.yaml", "YAML"),
    ] {
        for command in ["init FILE", "renew FILE", "rotate-ca FILE -o r", "export kubeconfig FILE -o -"] {
            sandbox.pki(&command.replace("FILE", file)).exits(2).says(&format!("not an apimodel: it is {kind}"));
        }
    }
}
