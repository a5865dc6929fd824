//! Every command that writes, killed and starved of space at each step.

use std::collections::BTreeSet;

use crate::support::cloud::{Cloud, vault_id};
use crate::support::{PKI, Run, Sandbox, repository};

/// The PEM keys in the files below `work`, whole or inside JSON.
fn keys(sandbox: &Sandbox, is_counted: impl Fn(&str) -> bool) -> BTreeSet<String> {
    let files = sandbox.snapshot("work").into_iter().filter(|(name, _)| is_counted(name));
    let texts: Vec<String> = files.map(|(_, content)| String::from_utf8_lossy(&content).replace("\\n", "\n")).collect();
    let blocks = texts.iter().flat_map(|text| text.split("-----BEGIN EC PRIVATE KEY-----").skip(1));
    blocks.filter_map(|block| Some(block.split_once("-----END")?.0.to_owned())).collect()
}

/// Runs `command` on a fresh copy of what `setup` makes in `work`, stopping it one step later each time.
fn interrupt_everywhere(sandbox: &Sandbox, setup: &str, command: &str, check: &str) {
    let source = repository().join("cli/tests/cli/support/interrupt.c");
    sandbox.run("cc", &format!("-shared -fPIC -o interrupt.so '{}' -ldl", source.display())).ok();
    sandbox.sh(&format!("umask 077; mkdir work\n{setup}\nmv work fresh")).ok();
    let is_in_place = |name: &str| !name.contains(".pki-");
    for is_disk_full in [false, true] {
        for step in 1.. {
            sandbox.sh("rm -rf work; cp -a fresh work").ok();
            let mut existed = keys(sandbox, is_in_place);
            let mut first = sandbox.command(PKI, command);
            first.env("LD_PRELOAD", sandbox.path("interrupt.so")).env("STOP_AT", step.to_string());
            let first = Run::of(first.envs(is_disk_full.then_some(("DISK_FULL", "1"))));
            if first.code == Some(0) {
                assert!(step > 3, "the interruption did not take: {first:?}");
                break;
            }
            assert_eq!(first.code, is_disk_full.then_some(2), "step {step}: {first:?}");
            sandbox.assert_private("work");
            assert!(existed.is_subset(&keys(sandbox, |_| true)), "step {step} lost a key");
            existed.extend(keys(sandbox, is_in_place));
            let (was_complete, second) = (sandbox.sh(check).code == Some(0), sandbox.pki(command));
            assert!(
                second.code == Some(0) || was_complete && second.stderr.contains("it exists"),
                "step {step}: {second:?}"
            );
            sandbox.sh(check).ok();
            sandbox.assert_private("work");
            assert!(existed.is_subset(&keys(sandbox, is_in_place)), "the run after step {step} lost a key");
        }
    }
}

const ONE_MASTER: &str = "--masters 1 --key-type p256";

#[test]
fn init() {
    interrupt_everywhere(
        &Sandbox::new(),
        "",
        &format!("init {ONE_MASTER} -o work/c"),
        "pki verify work/c && test -s work/c/etcdpeer0.key",
    );
}

#[test]
fn init_around_a_ca_in_the_folder() {
    let check = "pki verify work/c && cmp work/c/ca.key fresh/c/ca.key";
    interrupt_everywhere(
        &Sandbox::new(),
        "pki issue ca ca --key-type p256 -o work/c",
        &format!("init {ONE_MASTER} -o work/c"),
        check,
    );
}

#[test]
fn renew_with_new_keys() {
    let check = "pki verify work/c && ! cmp -s work/c/kubectlClient.key fresh/c/kubectlClient.key";
    interrupt_everywhere(
        &Sandbox::new(),
        &format!("pki init {ONE_MASTER} -o work/c"),
        "renew work/c --only kubeconfig --new-key",
        check,
    );
}

#[test]
fn renew_of_a_lone_apimodel() {
    let setup = format!("pki init {ONE_MASTER} -o c; cp c/apimodel.json work/m.json");
    interrupt_everywhere(
        &Sandbox::new(),
        &setup,
        "renew work/m.json --all --new-key",
        "pki verify work/m.json && ! cmp -s work/m.json fresh/m.json",
    );
}

#[test]
fn rotate_ca() {
    let check = "pki verify work/r/1-reissue work/r/2-switch work/r/3-finish && cmp work/r/2-switch/ca.key work/r/3-finish/ca.key";
    interrupt_everywhere(&Sandbox::new(), &format!("pki init {ONE_MASTER} -o c"), "rotate-ca c -o work/r", check);
}

#[test]
fn issue_a_pair() {
    let command = "issue server a.test --from c --key-type p256 -o work/out";
    interrupt_everywhere(
        &Sandbox::with_cluster(),
        "",
        command,
        "cat work/out/a.test.crt work/out/a.test.key >pair && pki verify --root c/ca.crt pair",
    );
}

#[test]
fn issue_a_user() {
    let command = "issue user robot --from c --allow-etcd-access --key-type p256 -o work/config";
    interrupt_everywhere(&Sandbox::with_cluster(), "", command, "pki verify work/config");
}

#[test]
fn export_over_another_nodes_files() {
    let setup = format!("pki init {ONE_MASTER} -o other; pki export node other --agent -o work/node");
    interrupt_everywhere(
        &Sandbox::with_cluster(),
        &setup,
        "export node c --agent -o work/node",
        "pki verify work/node && cmp c/client.key work/node/client.key",
    );
}

#[test]
fn export_over_a_key() {
    interrupt_everywhere(
        &Sandbox::with_cluster(),
        "cp c/ca.key work/out",
        "export kubeconfig c -o work/out",
        "pki verify work/out",
    );
}

#[test]
fn redact_over_another_file() {
    interrupt_everywhere(
        &Sandbox::with_cluster(),
        "cp c/apimodel.json work/m.json",
        "redact c -o work/m.json",
        "pki redact --check work/m.json",
    );
}

#[test]
fn fetch_over_another_cluster() {
    let cloud = Cloud::around(Sandbox::new());
    let setup = format!(
        "pki init {ONE_MASTER} -o c; pki init {ONE_MASTER} -o work/c; pki push c --vault {} -o refs.json --cloud-root tls/root.crt",
        vault_id("kv1")
    );
    interrupt_everywhere(
        &cloud,
        &setup,
        "fetch refs.json -o work/c --force --cloud-root tls/root.crt",
        "pki verify work/c && cmp c/ca.key work/c/ca.key",
    );
}

#[test]
fn push_in_place() {
    let command = format!("push work/m.json --vault {} -o work/m.json --cloud-root tls/root.crt", vault_id("kv1"));
    interrupt_everywhere(
        &Cloud::new(),
        "cp c/apimodel.json work/m.json",
        &command,
        "pki redact --check work/m.json && pki verify work/m.json --cloud-root tls/root.crt",
    );
}

#[test]
fn a_full_disk_leaves_github_env_as_it_was() {
    let sandbox = Sandbox::with_cluster();
    let source = repository().join("cli/tests/cli/support/interrupt.c");
    sandbox.run("cc", &format!("-shared -fPIC -o interrupt.so '{}' -ldl", source.display())).ok();
    sandbox.write("env", "A=1\n");
    sandbox.sh("LD_PRELOAD=./interrupt.so STOP_AT=1 DISK_FULL=1 pki export env c --github -o env").exits(2);
    assert_eq!(sandbox.read("env"), "A=1\n");
}

#[test]
fn nothing_is_written_through_a_link() {
    for (link, target, command) in [
        ("out", "bait", "init --key-type p256 -o out/"),
        ("_pki", "bait", "init --key-type p256"),
        ("out/ca.key", "../bait/file", "init --key-type p256 -o out"),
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

#[test]
fn runs_on_one_folder_take_turns() {
    let sandbox = Sandbox::new();
    let together = |command: &str| {
        std::thread::scope(|scope| (0..6).for_each(|_| drop(scope.spawn(|| sandbox.pki(command).ok()))))
    };
    together("init --key-type rsa2048 --masters 1 -o c");
    assert!(!sandbox.exists("c/.backup"), "one run made the keys, and the others kept them");
    together("renew c --only client --new-key");
    sandbox.expect("c", 0, &[]);
    let keys: BTreeSet<_> = sandbox
        .snapshot("c")
        .into_iter()
        .filter(|(name, _)| name.ends_with("client.key") && !name.contains("etcd"))
        .map(|(_, key)| key)
        .collect();
    assert_eq!(keys.len(), 7);
}

#[test]
fn another_commands_interrupted_write_is_not_this_ones_success() {
    let sandbox = Sandbox::with_cluster();
    sandbox.sh("pki issue server a.test --from c --key-type p256 -o out; mkdir out/.pki-ready").ok();
    sandbox.pki("issue server a.test --san b.test --from c -o out").exits(2).says("it exists");
}
