//! What `rollout` does before it reaches a node. `tests/cluster` has the rest.

use crate::support::{Sandbox, model};

/// With an `ssh` that notes its arguments, lets the first hop in, and then runs `on_node` in place of a node.
fn with_ssh(on_node: &str) -> Sandbox {
    let mut sandbox = Sandbox::with_cluster();
    let script = format!("#!/bin/sh\nprintf '%s\\n' \"$*\" >>calls\ncase \"$*\" in *sudo*) {on_node};; esac\n");
    sandbox.write("bin/ssh", script);
    sandbox.sh("chmod +x bin/ssh").ok();
    sandbox.set("PATH", &format!("{}:/usr/bin:/bin", sandbox.path("bin").display()));
    sandbox
}

#[test]
fn a_folder_that_would_not_work_is_refused_before_any_connection() {
    let sandbox = with_ssh("exit 255");
    sandbox.pki("rollout c").exits(2).says("--ssh");
    sandbox.pki("rollout c --ssh jump --at 2100-01-01").exits(1).says("expired");
    sandbox.pki("rollout in.json --ssh jump").exits(2).says("caCertificate");
    sandbox.sh("pki rotate-ca c -o one; pki rotate-ca c -o two; rm -r one/2-switch").ok();
    sandbox.pki("rollout one --ssh jump").exits(2).says("one of them is missing");
    sandbox.sh("mv two/2-switch one").ok();
    sandbox.pki("rollout one --ssh jump").exits(2).says("not the stages of one rotation");

    let mut cosmos = model();
    cosmos["properties"]["masterProfile"]["cosmosEtcd"] = true.into();
    sandbox.write("cosmos.json", cosmos.to_string());
    sandbox.sh("pki init cosmos.json -o cosmos --key-type p256; pki rotate-ca cosmos -o three").ok();
    sandbox.pki("rollout three --ssh jump").exits(2).says("cosmosEtcd");
    assert!(!sandbox.exists("calls"));
}

#[test]
fn ssh_keeps_its_host_key_checks_and_takes_no_option_from_a_name() {
    let sandbox = with_ssh("echo 'Host key verification failed.' >&2; exit 255");
    sandbox
        .pki("rollout c --yes --ssh=-oUser=x")
        .exits(2)
        .says("10.255.255.7 was not reached: its host key is not known");
    let calls = sandbox.read("calls");
    assert!(!calls.contains("HostKey") && !calls.contains("KnownHosts"), "{calls}");
    assert_eq!(calls.matches("-oUser=x").count(), calls.matches("-- -oUser=x").count(), "{calls}");
    sandbox.pki("rollout c --ssh jump --node=-oUser=y").exits(2).says("neither a host name nor");
    assert!(!sandbox.read("calls").contains("User=y"));
}

#[test]
fn what_a_node_says_stays_text() {
    let sandbox = with_ssh(r"printf '\033[2J::add-mask::x\n' >&2; exit 255");
    sandbox.pki("rollout c --yes --ssh jump").exits(2).says(r"\u001b[2J").hides("\u{1b}").hides("::add-mask");
    let sandbox = with_ssh("exec cat /dev/zero");
    sandbox.pki("rollout c --yes --ssh jump").exits(2).says("past the limit");
}

#[test]
fn a_missing_ssh_or_file_is_named() {
    let sandbox = Sandbox::with_cluster();
    sandbox.pki("rollout c --ssh jump").exits(2).says("install OpenSSH");
    sandbox.pki("rollout c --ssh jump --identity absent").exits(2).says("cannot read absent");
}
