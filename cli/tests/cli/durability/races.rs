//! Runs at the same time.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::fd::OwnedFd;
use std::process::{Child, Stdio};

use crate::support::cloud::{Cloud, vault_id};
use crate::support::{Run, Sandbox, is_windows, program};

/// Runs the scripts side by side. One that hangs is ended, and fails.
fn together(sandbox: &Sandbox, scripts: &[String]) -> Vec<Run> {
    std::thread::scope(|scope| {
        let start = |script| scope.spawn(move || Run::of(sandbox.command("timeout", "120 sh -ec").arg(script)));
        let threads: Vec<_> = scripts.iter().map(start).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

fn all_succeed(sandbox: &Sandbox, scripts: &[String]) {
    together(sandbox, scripts).into_iter().for_each(|run| drop(run.ok()));
}

/// Locks a folder as a writer does, until the result is closed.
fn hold(sandbox: &Sandbox, folder: &str) -> OwnedFd {
    if is_windows() {
        let mut holder = sandbox.command(&format!("{}-lock", program()), "");
        #[expect(clippy::zombie_processes, reason = "it ends when its input closes")]
        let holder =
            holder.current_dir(sandbox.path(folder)).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        assert_eq!(BufReader::new(holder.stdout.unwrap()).lines().next().unwrap().unwrap(), "locked");
        return holder.stdin.unwrap().into();
    }
    let lock = File::open(sandbox.path(folder)).unwrap();
    lock.lock().unwrap();
    lock.into()
}

/// Starts a command, and returns once it waits for a lock.
#[track_caller]
fn start_waiting(sandbox: &Sandbox, command: &str) -> Child {
    let mut child = sandbox.command(program(), command).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut line = String::new();
    BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut line).unwrap();
    assert!(line.starts_with("Waiting"), "{command} did not wait: {line}");
    child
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
fn writers_of_one_apimodel_lose_no_name() {
    let sandbox = Sandbox::with_cluster();
    sandbox.sh("cp c/apimodel.json m.json").ok();
    for target in ["m.json", "c", "c -o c"] {
        let names: Vec<String> = (0..5).map(|index| format!("n{index}-{}.test", target.len())).collect();
        all_succeed(&sandbox, &names.iter().map(|name| format!("pki renew {target} --san {name}")).collect::<Vec<_>>());
        let target = target.split(' ').next().unwrap();
        sandbox.expect(&format!("{target} --name {}", names.join(" --name ")), 0, &[]);
    }
}

#[test]
fn a_file_is_read_only_once_its_lock_is_held() {
    let cloud = Cloud::new();
    let push = format!("push out/file --vault {} --cloud-root tls/root.crt", vault_id("kv1"));
    for (command, meanwhile) in [
        ("export arm-parameters c --merge out/file", r#"{"parameters": {"meanwhile": {"value": 1}}}"#.to_owned()),
        ("export env c --github", "meanwhile=1\n".to_owned()),
        (&push, cloud.read("c/apimodel.json").replace("azureuser", "meanwhile")),
    ] {
        cloud.write("out/file", "{}");
        let lock = hold(&cloud, "out");
        let child = start_waiting(&cloud, &format!("{command} -o out/file"));
        cloud.write("out/file", &meanwhile);
        drop(lock);
        assert!(child.wait_with_output().unwrap().status.success(), "{command}");
        assert!(cloud.read("out/file").contains("meanwhile") && cloud.read("out/file") != meanwhile, "{command}");
    }
}

#[test]
fn a_file_that_appears_meanwhile_is_not_replaced() {
    let cloud = Cloud::new();
    let fetch = format!("fetch {} --cloud-root tls/root.crt", cloud.store("kv1", "a", "b"));
    for command in ["issue user robot --from c --allow-etcd-access --key-type p256", &fetch] {
        cloud.sh("rm -rf out; mkdir out").ok();
        let lock = hold(&cloud, "out");
        let child = start_waiting(&cloud, &format!("{command} -o out/file"));
        cloud.write("out/file", "another run's key");
        drop(lock);
        assert_eq!(child.wait_with_output().unwrap().status.code(), Some(2), "{command}");
        assert_eq!(cloud.read("out/file"), "another run's key");
    }
}

#[test]
fn every_reader_waits_for_a_writer() {
    let cloud = Cloud::new();
    cloud.sh("mkdir fleet; cp -a c fleet/c").ok();
    let commands = [
        "verify fleet",
        "verify fleet/c",
        "inspect fleet",
        "export kubeconfig fleet/c -o -",
        "export secrets fleet/c/apimodel.json -o -",
        "rotate-ca fleet/c --dry-run",
        "renew fleet/c --dry-run",
        "renew fleet/c -o copy",
        "init -o fleet/c --dry-run",
        "init in.json --from fleet/c -o recovered",
        "issue server a.test --from fleet/c --dry-run",
        "issue server a.test --ca-cert fleet/c/ca.crt --ca-key fleet/c/ca.key --dry-run",
        &format!("push fleet/c --vault {} --cloud-root tls/root.crt --dry-run", vault_id("kv1")),
    ];
    let lock = hold(&cloud, "fleet/c");
    cloud.sh("mkdir fleet/c/.pki-ready; mv fleet/c/ca.key fleet/c/.pki-ready; cp c/client.key fleet/c/ca.key").ok();
    let children = commands.map(|command| start_waiting(&cloud, command));
    cloud.sh("mv fleet/c/.pki-ready/ca.key fleet/c; rmdir fleet/c/.pki-ready").ok();
    drop(lock);
    for (command, child) in commands.iter().zip(children) {
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "{command}: {}", String::from_utf8_lossy(&output.stderr));
    }
}

#[test]
fn a_reader_sees_no_fault_while_a_folder_is_renewed() {
    let repeat = |command: &str| format!("for _ in $(seq 20); do pki {command}; done");
    let commands = ["renew c --all --new-key", "verify c", "export kubeconfig c -o -"];
    all_succeed(&Sandbox::with_cluster(), &commands.map(repeat));
}

#[test]
fn runs_that_cross_or_feed_each_other_finish() {
    let sandbox = Sandbox::with_cluster();
    sandbox.sh("cp -a c d").ok();
    let repeat = |command: &str| format!("for n in $(seq 8); do {command}; done");
    let commands = [
        "pki renew c --all -o d",
        "pki renew d --all -o c",
        "pki issue server $n.test --from c --key-type p256 -o c",
        "pki export secrets c --only client -o - | pki export secrets - -o c/secret.yaml",
    ];
    all_succeed(&sandbox, &commands.map(repeat));
    sandbox.expect("c d", 0, &[]);
}

#[test]
fn without_locks_only_writing_a_folder_is_refused() {
    let mut sandbox = Sandbox::with_cluster();
    super::build_interrupter(&sandbox);
    sandbox.set("LD_PRELOAD", "./interrupt.so");
    sandbox.set("NO_LOCKS", "1");
    for command in ["verify c", "renew c --dry-run", "export kubeconfig c -o config"] {
        sandbox.pki(command).ok();
    }
    sandbox.pki("renew c --all").exits(2).says("No locks");
}

#[test]
fn a_fleet_needs_few_descriptors_and_no_right_to_write() {
    let sandbox = Sandbox::with_cluster();
    sandbox.sh("mkdir fleet; for n in $(seq 40); do cp -a c fleet/$n; done; chmod -R a-w fleet").ok();
    let before = sandbox.snapshot("fleet");
    let run = sandbox.sh("ulimit -n 16; RAYON_NUM_THREADS=2 pki verify fleet");
    sandbox.sh("chmod -R u+w fleet").ok();
    run.ok().says("40 targets");
    assert!(sandbox.snapshot("fleet") == before);
}
