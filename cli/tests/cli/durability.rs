//! Every command that writes, killed and starved of space at each step; and the other guards around files.

mod git;
mod owners;
mod paths;
mod races;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use crate::support::cloud::{Cloud, vault_id};
use crate::support::{Run, Sandbox, program, repository};

type Files = BTreeMap<String, Vec<u8>>;

/// Builds `interrupt.so` in the sandbox.
fn build_interrupter(sandbox: &Sandbox) {
    let source = repository().join("cli/tests/cli/support/interrupt.c");
    sandbox.run("cc", &format!("-shared -fPIC -o interrupt.so '{}' -ldl", source.display())).ok();
}

/// The PEM keys in files, whole or inside JSON.
fn keys(files: &Files) -> BTreeSet<String> {
    let texts: Vec<String> =
        files.values().map(|content| String::from_utf8_lossy(content).replace("\\n", "\n")).collect();
    let blocks = texts.iter().flat_map(|text| text.split("-----BEGIN EC PRIVATE KEY-----").skip(1));
    blocks.filter_map(|block| Some(block.split_once("-----END")?.0.to_owned())).collect()
}

/// Without unfinished writes.
fn in_place(mut files: Files) -> Files {
    files.retain(|name, _| !name.contains(".pki-"));
    files
}

/// What a later run can tell of `work`: each path, and whether its file is as at first, empty, cut short or whole.
///
/// Keys, times and the names of drafts differ from run to run, and are left out.
fn state(sandbox: &Sandbox, at_first: &Files) -> Vec<(String, &'static str)> {
    let work = sandbox.path("work");
    let mut state = Vec::new();
    for entry in walkdir::WalkDir::new(&work).into_iter().map(Result::unwrap) {
        let name = entry.path().strip_prefix(&work).unwrap().to_str().unwrap();
        let condition = match fs::read(entry.path()) {
            Err(_) => "folder",
            Ok(content) if at_first.get(name) == Some(&content) => "as at first",
            Ok(content) if content.is_empty() => "empty",
            Ok(content) if content.ends_with(b"\n") || content.ends_with(b"]") => "whole",
            Ok(_) => "cut short",
        };
        let steady = |part| match part {
            ".pki-staging" | ".pki-ready" | ".pki-command" => part,
            _ if str::starts_with(part, ".pki-") => "draft",
            _ if part.starts_with("20") && part.contains('Z') => "time",
            _ => part,
        };
        state.push((name.split('/').map(steady).collect::<Vec<_>>().join("/"), condition));
    }
    state.sort();
    state
}

/// Runs `command` on a fresh copy of what `setup` makes in `work`, stopping it one step later each time.
fn interrupt_everywhere(sandbox: &Sandbox, setup: &str, command: &str, check: &str) {
    build_interrupter(sandbox);
    sandbox.sh(&format!("git init -q; umask 077; mkdir work\n{setup}\ncp -a work fresh")).ok();
    let fresh = sandbox.snapshot("work");
    let at_first = keys(&fresh);
    let mut seen = BTreeSet::new();
    let preloaded = || {
        let mut pki = sandbox.command(program(), command);
        pki.env("LD_PRELOAD", sandbox.path("interrupt.so"));
        pki
    };
    for is_disk_full in [false, true] {
        for step in 1.. {
            fs::remove_dir_all(sandbox.path("work")).unwrap();
            sandbox.run("cp", "-a fresh work").ok();
            let disk = is_disk_full.then_some(("DISK_FULL", "1"));
            let first = Run::of(preloaded().env("STOP_AT", step.to_string()).envs(disk));
            if first.code == Some(0) {
                assert!(step > 3, "the interruption did not take: {first:?}");
                break;
            }
            assert_eq!(first.code, is_disk_full.then_some(2), "step {step}: {first:?}");
            sandbox.assert_private("work");
            let left = sandbox.snapshot("work");
            assert!(at_first.is_subset(&keys(&left)), "step {step} lost a key");
            // Many steps leave the same state, as a sync changes none and a full disk is cleaned up after.
            if !seen.insert(state(sandbox, &fresh)) {
                continue;
            }
            // A file directly in `work` is a single output, which goes where it is told.
            let in_git = git::secrets(sandbox, "work");
            assert!(in_git.iter().all(|name| name.matches('/').count() == 1), "step {step} gives git {in_git:?}");

            let second = Run::of(&mut preloaded());
            let (left, after) = (in_place(left), in_place(sandbox.snapshot("work")));
            let was_complete = second.stderr.contains("it exists") && left == after;
            assert!(second.code == Some(0) || was_complete, "step {step}: {second:?}");
            sandbox.sh(check).ok();
            sandbox.assert_private("work");
            let kept = keys(&after);
            assert!(at_first.is_subset(&kept) && keys(&left).is_subset(&kept), "the run after step {step} lost a key");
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
fn issue_into_the_signers_folder() {
    interrupt_everywhere(
        &Sandbox::new(),
        &format!("pki init {ONE_MASTER} -o work/c; echo '!*' >>work/c/.gitignore; pki renew work/c"),
        "issue server a.test --from work/c --key-type p256 -o work/c",
        "test -s work/c/a.test.crt && test -s work/c/a.test.key",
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
    build_interrupter(&sandbox);
    sandbox.write("env", "A=1\n");
    sandbox.sh("LD_PRELOAD=./interrupt.so STOP_AT=1 DISK_FULL=1 pki export env c --github -o env").exits(2);
    assert_eq!(sandbox.read("env"), "A=1\n");
}

#[test]
fn another_commands_interrupted_write_is_not_this_ones_success() {
    let sandbox = Sandbox::with_cluster();
    sandbox.sh("pki issue server a.test --from c --key-type p256 -o out; mkdir out/.pki-ready").ok();
    sandbox.pki("issue server a.test --san b.test --from c -o out").exits(2).says("it exists");
}
