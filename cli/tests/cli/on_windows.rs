//! What only the Windows binary does. Wine stores an access list as a mode, so `chmod` can plant a reader.

use std::io::Read;
use std::process::Stdio;

use serde_json::json;

use crate::support::cloud::Cloud;
use crate::support::processes::wait_until;
use crate::support::stand_in::ACCESS_TOKEN;
use crate::support::{Run, Sandbox, model, program};

#[test]
#[ignore = "needs Wine"]
fn secrets_are_private_in_a_folder_that_everyone_can_read() {
    let sandbox = Sandbox::new();
    let script = r"umask 0; chmod 777 .; pki init --key-type p256 -o 'out\c'; pki renew out/c --all --new-key
        pki rotate-ca out/c -o out/rotation; pki export node out/c --agent -o out/node; pki export kubeconfig out/c -o config
        echo A=1 >github; pki export env out/c --github -o github";
    sandbox.sh(script).ok();
    for output in ["out", "config", "github"] {
        sandbox.assert_private(output);
    }
    sandbox.expect("out/c", 0, &[]);
    sandbox.sh("chmod o+r out/c/ca.key config").ok();
    sandbox.expect("out/c", 0, &["file-exposed"]).says(r"icacls out\\c\\ca.key /inheritance:r");
    sandbox.pki("export kubeconfig out/c -o config").ok();
    sandbox.assert_private("config");
}

#[test]
#[ignore = "needs Wine"]
fn a_path_may_be_long_or_begin_with_a_drive() {
    let sandbox = Sandbox::with_cluster();
    let long = vec!["a-long-folder-name"; 16].join("/");
    let absolute = format!("Z:{}", sandbox.path("other").display()).replace('/', "\\");
    for folder in [&long, &absolute, &format!(r"\\?\{absolute}-verbatim")] {
        sandbox.pki(&format!("init in.json --key-type p256 -o '{folder}'")).ok();
        sandbox.pki(&format!("export kubeconfig '{folder}' -o '{folder}\\config'")).ok();
        sandbox.expect(&format!("'{folder}'"), 0, &[]);
    }
    sandbox.pki(r"export kubeconfig c -o 'C\CA.KEY'").exits(2).says("would replace the input");
}

#[test]
#[ignore = "needs Wine"]
fn wildcards_are_expanded_in_paths_and_nowhere_else() {
    let sandbox = Sandbox::with_cluster();
    sandbox
        .sh("mkdir 'my [old] files'; cp c/etcdpeer?.crt 'my [old] files'; cp c/client.crt ./-x.crt; : >a.apps.test")
        .ok();
    for pattern in [r"'c\etcdpeer*.crt'", "c/ETCDPEER?.crt", r"'my [old] files\*.crt'"] {
        sandbox.pki(&format!("verify {pattern} --root c/ca.cr?")).ok().says("3 targets");
    }
    sandbox.pki("verify **.crt --root=c/ca.cr?").ok().says("1 target");
    sandbox.pki("verify c *.pem").exits(2).says("*.pem").says("no file matches");
    sandbox.pki("renew c --san *.apps.test").ok();
    sandbox.expect("c --name other.apps.test", 0, &[]);
}

#[test]
#[ignore = "needs Wine and PowerShell"]
fn a_suggested_command_can_be_pasted_into_powershell() {
    for folder in [r"plain\c", r"Zoë's files\$HOME `n (1);‘a’,b\c", "@c"] {
        let sandbox = Sandbox::new();
        let init = ["--key-type", "p256", "--validity", "1d", "-o", folder];
        Run::of(sandbox.command("pki", "init").args(init)).ok();
        let verify = || Run::of(sandbox.command("pki", "verify --format json --expires-within 30d").arg(folder));
        let next = verify().json()["findings"][0]["next"].as_str().unwrap().to_owned();
        sandbox.powershell(next.strip_prefix("run `").unwrap().strip_suffix('`').unwrap()).ok();
        assert_eq!(verify().ok().json()["findings"], json!([]), "{next}");
    }
}

#[test]
#[ignore = "needs Wine"]
fn no_lock_is_left_behind() {
    let sandbox = Sandbox::with_cluster();
    sandbox.write("c/.pki-lock", "");
    sandbox.pki("verify c").ok().hides("skipped");
    sandbox
        .sh("pki renew c --all; pki export kubeconfig c -o config; pki issue ca top --key-type p256 -o new/top")
        .ok();
    sandbox.pki("init in.json -o absent/c --ca-cert c/ca.crt --ca-key c/client.key").exits(2);
    assert!(!sandbox.exists("absent"));
    assert_eq!(sandbox.sh("find . -name '.pki-*'").ok().stdout, "");
}

#[test]
#[ignore = "needs Wine"]
fn az_cmd_comes_from_the_path_and_not_from_the_current_folder() {
    let mut cloud = Cloud::pushed();
    cloud.variables.remove("AZURE_CLIENT_SECRET");
    let token = json!({"accessToken": ACCESS_TOKEN, "expires_on": 4_102_444_800_u64, "tokenType": "Bearer"});
    cloud.write("bin/az", format!("#!/bin/sh\nprintf '%s\\r\\n' '{token}'\n"));
    cloud.write("az.cmd", "@exit 1\r\n");
    cloud.sh("chmod +x bin/az").ok();
    let bin = cloud.path("bin");
    cloud.set("PATH", bin.to_str().unwrap());
    cloud.online("fetch refs.json -o fetched").ok();
    assert_eq!(cloud.read("fetched/ca.key"), cloud.read("c/ca.key"));
}

/// Windows' `ssh` cannot share a login, and starts a `ProxyCommand` without a shell.
#[test]
#[ignore = "needs Wine"]
fn ssh_gets_only_what_windows_supports() {
    let mut sandbox = Sandbox::with_cluster_of(&model());
    let refusal = "echo 'Host key verification failed.' >&2; exit 255";
    sandbox.write(
        "bin/ssh",
        format!("#!/bin/sh\nprintf '%s\\n' \"$@\" >>calls\ncase \"$*\" in *sudo*) {refusal};; esac\n"),
    );
    sandbox.sh("chmod +x bin/ssh; mkdir 'my keys'; : >'my keys/id'").ok();
    sandbox.set("PATH", &format!("{}:/usr/bin:/bin", sandbox.path("bin").display()));
    let run = sandbox.pki(r"verify c --ssh jump --identity 'my keys\id'").exits(2);
    run.says(r#"ssh --% -i "my keys/id" "#).says(r#" "-oProxyCommand=ssh.exe -i \"my keys/id\" "#);
    let calls = sandbox.read("calls");
    assert!(calls.contains("\n-oProxyCommand=ssh -i \"my keys/id\" -oIdentitiesOnly=yes -Tax "), "{calls}");
    assert!(calls.contains(r#"eval "$line""#) && !calls.contains("ControlMaster"), "{calls}");
}

/// A cluster whose renewal was killed once `sign` was there, unless it ended before that was seen.
fn killed_at(sign: &str) -> Option<Sandbox> {
    let sandbox = Sandbox::with_cluster();
    sandbox.write("old.key", sandbox.read("c/client.key"));
    let mut run = sandbox.command(program(), "renew c --all --new-key").stdout(Stdio::null()).spawn().unwrap();
    while !sandbox.path("c").join(sign).exists() && run.try_wait().unwrap().is_none() {
        std::thread::yield_now();
    }
    let was_writing = sandbox.exists("c/.pki-lock");
    let status = run.kill().and_then(|()| run.wait()).unwrap();
    (was_writing && status.code().is_none()).then_some(sandbox)
}

#[test]
#[ignore = "needs Wine"]
fn a_killed_run_leaves_no_lock_and_the_next_one_finishes() {
    for sign in [".pki-lock", ".pki-staging", ".pki-ready", ".backup"] {
        let sandbox = (0..50).find_map(|_| killed_at(sign)).unwrap_or_else(|| panic!("no run was caught at {sign}"));
        let old_key = sandbox.read("old.key").into_bytes();
        wait_until(|| !sandbox.exists("c/.pki-lock"), || format!("the lock stayed after a kill at {sign}"));
        sandbox.assert_private("c");
        sandbox.pki("renew c --all --new-key").ok();
        sandbox.expect("c", 0, &[]);
        assert!(sandbox.snapshot("c/.backup").into_values().any(|content| content == old_key), "{sign}");
    }
}

#[test]
#[ignore = "needs Wine"]
fn no_mask_command_goes_to_an_output_that_cmd_has_merged() {
    let mut sandbox = Sandbox::with_cluster();
    sandbox.set("GITHUB_ACTIONS", "true");
    let run_in_cmd = |redirection: &str| {
        sandbox.write(
            "run.cmd",
            format!("@Z:{}.exe export env c --github -o env {redirection}\r\n", program().replace('/', "\\")),
        );
        sandbox.run("wine-cmd", "/c run.cmd")
    };
    run_in_cmd("2>&1").says("standard error is redirected").hides("planted");
    run_in_cmd("").says("::add-mask::planted-sp-value");
}

#[test]
#[ignore = "needs Wine"]
fn an_exposed_key_is_reported_in_every_kind_of_target() {
    let sandbox = Sandbox::with_cluster();
    let script = "mkdir out; cp c/apimodel.json out/m.json; pki export kubeconfig c -o out/config
        pki export node c --agent -o out/node; pki export secrets c --only client -o out/secret.yaml
        pki issue server a.test --from c --key-type p256 -o out/pair; chmod -R o+r out";
    sandbox.sh(script).ok();
    for (target, key) in [
        ("m.json", "m.json"),
        ("config", "config"),
        ("node", "node/client.key"),
        ("secret.yaml", "secret.yaml"),
        ("pair", "pair/a.test.key"),
        ("pair/a.test.crt", "pair/a.test.key"),
    ] {
        let report = sandbox.expect(&format!("out/{target} --root c/ca.crt"), 0, &["file-exposed"]).json();
        let files: Vec<_> = report["findings"].as_array().unwrap().iter().map(|finding| &finding["file"]).collect();
        assert_eq!(files, [&json!(format!("out/{key}"))]);
    }
}

#[test]
#[ignore = "needs Wine"]
fn another_case_of_a_name_meets_the_same_guards() {
    let sandbox = Sandbox::with_cluster();
    sandbox.pki(r"export kubeconfig 'c\ApiModel.json' -o 'c\ca.key'").exits(2).says("would replace the input");
    sandbox.pki(r"renew 'C\APIMODEL.JSON' --all").ok();
    sandbox.expect("c", 0, &[]);
    sandbox
        .sh("git init -q; echo x >Config; git add Config; pki export kubeconfig c -o config")
        .exits(2)
        .says("git tracks it");
}

#[test]
#[ignore = "needs Wine"]
fn names_that_windows_treats_specially() {
    let sandbox = Sandbox::with_cluster();
    for output in ["NUL", r"nul\x", "aux.yaml", "COM1", "x:y:z", r"c\ca.key:stream", "dot."] {
        for command in ["export kubeconfig c", "export node c --agent"] {
            sandbox.pki(&format!("{command} -o '{output}'")).exits(2);
        }
    }
    sandbox.pki("export kubeconfig c -o aux.yaml").says("Windows does not allow");
    sandbox.pki("issue server con.example.com --from c --key-type p256 -o out").ok();
    assert!(sandbox.exists("out/_con.example.com.key"));
    sandbox.pki(r#"verify 'my c" --strict'"#).exits(2).says("remove the backslash");
    sandbox.pki(r"verify '~\absent'").exits(2).says("C:/users/").hides("~");
}

#[test]
#[ignore = "needs Wine"]
fn a_file_that_another_program_has_open_is_waited_for() {
    let sandbox = Sandbox::with_cluster();
    let mut holder = sandbox.command(&format!("{}-lock", program()), "c/client.crt");
    let mut holder = holder.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    holder.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
    sandbox.pki("renew c --all").exits(2).says("another program may have c/client.crt open");
    drop(holder.stdin.take());
    holder.wait().unwrap();
    sandbox.pki("renew c --all").ok();
    sandbox.expect("c", 0, &[]);
}
