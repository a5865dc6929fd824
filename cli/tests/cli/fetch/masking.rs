//! Mask commands hold secrets, so they are sent only on request, and only where a runner can take them.

use serde_json::json;

use super::ROOT;
use crate::support::cloud::{Cloud, vault_id};
use crate::support::{Sandbox, base64, is_windows, key_line};

const RUNNERS: [&str; 2] = ["GITHUB_ACTIONS", "TF_BUILD"];

/// Wine hides what a Unix shell has merged, so `on_windows` does that with `cmd`.
fn can_merge_outputs() -> bool {
    !is_windows()
}

/// Every command that reads `refs.json` from the vault.
fn readers() -> Vec<String> {
    let commands = [
        "verify refs.json",
        "inspect refs.json",
        "fetch refs.json -o fetched",
        "init refs.json -o initialized",
        "renew refs.json --dry-run",
        "rotate-ca refs.json --dry-run",
        "issue server a.test --from refs.json --key-type p256 --force -o issued",
        "export kubeconfig refs.json -o kubeconfig",
        "export node refs.json --master 0 -o node",
        "export env refs.json -o env",
        &format!("push refs.json --vault {} --dry-run", vault_id("kv1")),
    ];
    commands.iter().map(|command| format!("{command} {ROOT}")).collect()
}

#[test]
fn unasked_no_stream_holds_a_secret() {
    for runner in RUNNERS {
        let mut cloud = Cloud::pushed();
        cloud.set(runner, "true");
        let key = cloud.read("c/ca.key");
        for command in readers() {
            let run = cloud.pki(&command).ok().hides("add-mask").hides("setsecret");
            run.hides("planted").hides(key_line(&key)).hides(&base64(&key)[60..100]);
        }
    }
}

#[test]
fn without_a_way_to_the_runner_nothing_is_fetched() {
    let mut cloud = Cloud::pushed();
    for command in readers() {
        cloud.pki(&format!("{command} --mask")).exits(2).says("leave out --mask");
    }
    cloud.set("GITHUB_ACTIONS", "true");
    let github = format!("export env refs.json --github -o github {ROOT}");
    for command in readers().iter().map(|command| format!("{command} --mask")).chain([github]) {
        for redirection in ["2>log", "2>/dev/null"].into_iter().chain(can_merge_outputs().then_some("2>&1")) {
            let run = cloud.sh(&format!(": >log; pki {command} {redirection} || echo exit $?; cat log")).ok();
            run.says("exit 2").hides("add-mask");
        }
    }
    assert_eq!(cloud.requests(""), 0);
}

#[test]
fn what_is_written_from_a_local_cluster_is_masked_too() {
    let mut sandbox = Sandbox::with_cluster();
    sandbox.set("GITHUB_ACTIONS", "true");
    let masked = |secret: &str| format!("::add-mask::{secret}\n");
    let line = |file: &str| sandbox.read(file).lines().nth(1).unwrap().to_owned();
    for (command, secret) in [
        ("kubeconfig c -o -", base64(sandbox.read("c/kubectlClient.key"))),
        ("secrets c -o -", base64(sandbox.read("c/client.key"))),
        ("certificate-profile c -o -", line("c/ca.key")),
        ("arm-parameters c -o -", "planted-sp-value".to_owned()),
        ("env c -o -", line("c/client.key")),
        ("node c --agent -o node", line("c/client.key")),
    ] {
        let run = sandbox.pki(&format!("export {command} --mask")).ok();
        assert!(run.stderr.contains(&masked(&secret)) && !run.stdout.contains("add-mask"), "{run:?}");
    }
    sandbox.pki("issue ca top --key-type p256 -o top --mask").ok().says(&masked(&line("top/top.key")));
}

#[test]
fn the_log_masker_hears_of_every_line_and_data_streams_of_none() {
    for (runner, command, percent) in
        [("GITHUB_ACTIONS", "::add-mask::", "%25"), ("TF_BUILD", "##vso[task.setsecret]", "%AZP25")]
    {
        let mut cloud = Cloud::pushed();
        cloud.set(runner, "True");
        let reference = cloud.store("kv1", "lines", "first 100%\r\nsecond");
        let run = cloud.pki(&format!("fetch {reference} -o - {ROOT} --mask")).ok();
        assert_eq!(
            (run.stdout.as_str(), run.stderr),
            ("first 100%\r\nsecond", format!("{command}first 100{percent}\n{command}second\n"))
        );
        let run = cloud.pki(&format!("fetch refs.json -o f {ROOT} --mask")).ok();
        let key = cloud.read("c/ca.key");
        assert!(
            [&base64(&key), key.lines().nth(1).unwrap(), "planted-sp-value"]
                .iter()
                .all(|secret| run.stderr.contains(&format!("{command}{secret}\n")))
        );
        assert!(run.stderr.lines().all(|line| line.starts_with(command)) && !run.stdout.contains(command));
        let raw = cloud.store("kv1", "raw", &key);
        cloud.edit("c/apimodel.json", "raw.json", |properties| {
            properties["certificateProfile"]["caPrivateKey"] = json!(raw)
        });
        cloud.pki(&format!("fetch raw.json -o f {ROOT} --mask")).ok().says(&format!("{command}{}\n", base64(&key)));
        let coded = cloud.store("kv1", "coded", &base64("a password"));
        cloud
            .pki(&format!("fetch {coded} --decode -o password {ROOT} --mask"))
            .ok()
            .says(&format!("{command}a password\n"));
        cloud.pki("export env c --github -o env").ok().says(&format!("{command}planted-sp-value\n"));
        if can_merge_outputs() {
            cloud.sh("pki export env c --github -o env2 2>&1").exits(2).hides("planted");
        }
    }
}
