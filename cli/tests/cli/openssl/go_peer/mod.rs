//! Real Go makes thousands of chains and judges them, and our verdict must be the same.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use crate::support::{Run, Sandbox, repository};

const CHAINS_PER_PURPOSE: usize = 2_000;

#[test]
#[ignore = "needs Go"]
fn every_verdict_is_gos_in_any_order() {
    let first_seed: usize = std::env::var("PKI_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    for (seed, purpose) in (first_seed..).zip(["any", "server", "client"]) {
        let sandbox = Sandbox::new();
        let refusals = go_refusals(&sandbox, seed, purpose);
        let accepted = refusals.values().filter(|refusal| refusal.is_empty()).count();
        assert!((CHAINS_PER_PURPOSE / 4..CHAINS_PER_PURPOSE * 3 / 4).contains(&accepted), "{accepted} are sound");

        let mut leaves: Vec<&str> = refusals.keys().map(String::as_str).collect();
        let ours = findings(&sandbox, purpose, &leaves);
        let undecided: Vec<&String> = ours.keys().filter(|leaf| has_no_verdict(&ours[*leaf])).collect();
        let missed = undecided.iter().filter(|leaf| refusals[**leaf].is_empty()).count();
        assert!(missed < CHAINS_PER_PURPOSE / 100, "{missed} that Go accepts get no verdict");
        assert!(undecided.len() < CHAINS_PER_PURPOSE / 20, "{} get no verdict", undecided.len());
        let differences: Vec<String> = refusals
            .iter()
            .filter(|(leaf, refusal)| !agrees(refusal, &ours[*leaf]) && !has_no_verdict(&ours[*leaf]))
            .map(|(leaf, refusal)| format!("{leaf}: Go says {refusal:?}, and we {}", Value::from(ours[leaf].clone())))
            .collect();
        assert!(differences.is_empty(), "seed {seed}, {} differ:\n{}", differences.len(), differences.join("\n"));

        for bundle in ["roots.pem", "intermediates.pem"] {
            let text = sandbox.read(bundle);
            let mut blocks: Vec<&str> = text.split_inclusive("END CERTIFICATE-----\n").collect();
            shuffle(&mut blocks);
            sandbox.write(bundle, blocks.concat());
        }
        shuffle(&mut leaves);
        for (leaf, shuffled) in findings(&sandbox, purpose, &leaves) {
            assert_eq!(shuffled, ours[&leaf], "seed {seed}");
        }
    }
}

/// Has the chains written, and gives Go's error for each leaf, which is empty where it accepts.
fn go_refusals(sandbox: &Sandbox, seed: usize, purpose: &str) -> BTreeMap<String, String> {
    let sources = repository().join("cli/tests/cli/openssl/go_peer");
    let mut go = sandbox.command("go", "run");
    go.args(["main.go", "chains.go", "extensions.go"].map(|file| sources.join(file)))
        .args([&seed.to_string(), &CHAINS_PER_PURPOSE.to_string(), purpose])
        .env("GOCACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("go-cache"))
        .envs([("GOTOOLCHAIN", "local"), ("CGO_ENABLED", "0")]);
    serde_json::from_value(Run::of(&mut go).ok().json()).unwrap()
}

fn findings(sandbox: &Sandbox, purpose: &str, leaves: &[&str]) -> BTreeMap<String, Vec<Value>> {
    let flags = "--format json --at 2030-01-01T00:00:00Z --root roots.pem --intermediate intermediates.pem";
    let report = sandbox.pki(&format!("verify {flags} --purpose {purpose} {}", leaves.join(" "))).json();
    let mut by_leaf: BTreeMap<_, _> = leaves.iter().map(|leaf| ((*leaf).to_owned(), Vec::new())).collect();
    for finding in report["findings"].as_array().unwrap() {
        by_leaf.get_mut(finding["file"].as_str().unwrap()).unwrap().push(finding.clone());
    }
    by_leaf
}

fn agrees(go_refusal: &str, findings: &[Value]) -> bool {
    let is_failed = findings.iter().any(|finding| finding["severity"] == "error");
    if go_refusal.is_empty() {
        findings.iter().all(|finding| finding["severity"] == "warning")
    } else if go_refusal.contains("signature check attempts limit") {
        is_failed || mentions(findings, "depending on the order")
    } else {
        is_failed
    }
}

/// A flipped bit can leave a leaf whose fields cannot be told apart, or whose key is of no known kind.
fn has_no_verdict(findings: &[Value]) -> bool {
    findings.iter().all(|finding| finding["severity"] == "unchecked")
        && (mentions(findings, "encoding is damaged") || mentions(findings, "a key that is not RSA"))
}

fn mentions(findings: &[Value], text: &str) -> bool {
    findings.iter().any(|finding| finding.to_string().contains(text))
}

/// Orders by a hash, which is the same in every run.
fn shuffle(items: &mut [&str]) {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    items.sort_by_cached_key(|item| BuildHasherDefault::<DefaultHasher>::default().hash_one(item));
}
