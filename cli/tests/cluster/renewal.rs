//! Renewals under the same CA, and what a rollout refuses. The steps share one cluster, since each start takes a while.

use std::process::Stdio;

use crate::bed::{Bed, CERTS, SSH, agent, master, master_address};
use crate::support::{Run, key_line, program};
use crate::watch::Watch;

const ETCDCTL: &str = "env $(cat /etc/environment) etcdctl";

#[test]
#[ignore = "needs the bed"]
fn on_the_bed_renewals_reach_three_masters() {
    let bed = Bed::start(3, 2);
    bed.add_workloads();
    nothing_to_do_restarts_nothing(&bed);
    a_new_name_needs_no_restart(&bed);
    bed.sandbox.sh("cp -a c named; pki renew c --all").ok();
    nothing_changes_without_consent(&bed);
    a_node_out_of_reach_stops_it_before_any_change(&bed);
    a_foreign_folder_or_node_gets_nothing(&bed);
    a_master_that_is_down_stops_it(&bed);
    let watch = Watch::start(&bed, &["c"]);
    a_live_run_keeps_its_lock_and_one_that_is_cut_off_loses_it(&bed);
    the_front_proxy_is_renewed_everywhere(&bed);
    watch.assert_no_outage();
    a_failed_gate_puts_the_old_files_back(&bed);
    the_load_balancer_gets_its_time(&bed);
    bed.assert_works();
}

#[test]
#[ignore = "needs the bed"]
fn on_the_bed_the_only_master_survives_a_failed_gate_and_a_step_that_dies() {
    let bed = Bed::start(1, 0);
    bed.sandbox.pki("renew c --only ca --ca-validity 40y").ok();
    refuse_to_start_with_another(&bed, &master(0), "etcd", "deployed", "ca.crt");
    bed.pki("rollout c --yes").exits(1).says("one master").says("etcd is not running").hides("fails with those too");
    bed.assert_holds("deployed");

    // The step dies on the node itself, with the files changed and the kubelet stopped.
    bed.on(&master(0), "cp /run/unit /etc/bed/etcd; cp /usr/local/bin/systemctl /run/systemctl").ok();
    let dies = "sed -i '2i [[ $1 != restart ]] || exec pkill -KILL -f \"^bash -c while\"' /usr/local/bin/systemctl";
    bed.on(&master(0), dies).ok();
    bed.pki("rollout c --yes").exits(2).says("the same command again");
    bed.on(&master(0), "cp /run/systemctl /usr/local/bin; ! systemctl is-active kubelet").ok();
    bed.pki("rollout c --yes").ok();
    bed.assert_holds("c");
    assert_eq!(
        bed.kubectl("get configmap kube-root-ca.crt --output 'jsonpath={.data.ca\\.crt}'"),
        bed.sandbox.read("c/ca.crt")
    );
    bed.assert_works();
}

/// From now on, the unit starts only with this folder's file. `/run/unit` has what it was.
fn refuse_to_start_with_another(bed: &Bed, node: &str, unit: &str, folder: &str, file: &str) {
    let (copy, unit) = (bed.copy_to(node, folder), format!("/etc/bed/{unit}"));
    let picky = format!("sh -c 'cmp {CERTS}/{file} {copy}/{file} && exec $(cat /run/unit)'");
    bed.on(node, &format!("cp {unit} /run/unit; echo \"{picky}\" >{unit}")).ok();
}

fn nothing_to_do_restarts_nothing(bed: &Bed) {
    let before = bed.all_processes();
    bed.pki(&format!("rollout c --node 10.240.0.4 --node {}", master(1))).ok().says("nothing to do");
    bed.pki("rollout c --rollback").ok().says("nothing to do");
    bed.on(&master(1), &format!("chmod 644 {CERTS}/ca.key; chown root {CERTS}/etcdpeer1.crt")).ok();
    bed.pki("rollout c --yes").ok().says("files:    ca.key\n");
    bed.assert_holds("c");
    assert_eq!(bed.all_processes(), before);
}

fn a_new_name_needs_no_restart(bed: &Bed) {
    let before = bed.all_processes();
    let has_name = |index| {
        bed.on(
            &agent(0),
            &format!(
                "curl -sS --cacert {CERTS}/ca.crt --resolve api.example.com:443:{} https://api.example.com",
                master_address(index)
            ),
        )
        .code
            == Some(0)
    };
    bed.sandbox.pki("renew c --san api.example.com").ok();
    let report = bed.pki("rollout c --yes --format json").ok().json();
    assert_eq!(
        report["steps"][0]["nodes"][2],
        serde_json::json!({"node": master(2), "files": ["apiserver.crt"], "restarts": []})
    );
    assert!((0..3).all(has_name));
    bed.pki("rollout deployed --dry-run").ok().says("no longer be valid for api.example.com").hides("newer");

    bed.pki("rollout c --rollback --yes").ok();
    assert!(!(0..3).any(has_name));
    // The rollout before that stays.
    bed.pki("rollout c --rollback --yes").ok().says("nothing to do");
    bed.assert_holds("deployed");
    bed.pki("rollout c --yes").ok().says("aks-engine upgrade --force");
    assert_eq!(bed.all_processes(), before);
}

fn nothing_changes_without_consent(bed: &Bed) {
    bed.pki("rollout c").exits(2).says("--yes").says(&agent(1)).says("etcd, kubelet, kube-apiserver").says("jump box");
    bed.pki("rollout c --dry-run --yes").ok().says("nothing was changed");
    let line = format!("{} rollout c {SSH}", program());
    Run::of(bed.outside("sh", "-c").arg(format!("echo no | script --quiet --return --command '{line}' /dev/null")))
        .exits(2)
        .says("Go ahead?");
    bed.assert_holds("named");
}

fn a_node_out_of_reach_stops_it_before_any_change(bed: &Bed) {
    bed.on(&agent(1), "systemctl stop ssh").ok();
    bed.pki("rollout c --yes").exits(2).says(&format!("--skip-node {}", agent(1)));
    bed.pki(&format!("rollout c --dry-run --skip-node {}", agent(1))).ok().says("Neither checked nor changed");
    bed.pki(&format!("rollout c --yes --skip-node {}", master(1))).exits(2).says("only an agent");
    bed.on(&agent(1), "systemctl start ssh; mv /etc/sudoers.d/bed /run").ok();
    bed.pki("rollout c --yes").exits(2).says("sudo does not work");
    bed.on(&agent(1), "mv /run/bed /etc/sudoers.d").ok();

    // Nothing accepts a host's key but the command that the message gives.
    bed.sandbox.sh(&format!("sed -i /{}/d bed/known_hosts", agent(1))).ok();
    let refusal = bed.pki("rollout c --yes").exits(2).says("host key is not known").stderr;
    Run::of(bed.outside("sh", "-c").arg(refusal.split('`').nth(1).unwrap())).ok();
    bed.pki("rollout c --dry-run").ok();
    bed.assert_holds("named");
}

fn a_foreign_folder_or_node_gets_nothing(bed: &Bed) {
    bed.sandbox.pki("init in.json -o stranger --key-type p256").ok();
    bed.pki("rollout stranger --yes").exits(1).says("does not belong");
    // The same CA and the same addresses, but another cluster.
    bed.sandbox
        .pki("init in.json -o sister --key-type p256 --dns-prefix sister --ca-cert c/ca.crt --ca-key c/ca.key")
        .ok();
    bed.pki("rollout sister --yes").exits(1).says("does not belong");

    for node in [master(2), agent(1)] {
        let stranger = bed.copy_to(&node, "stranger");
        bed.on(&node, &format!("mount --bind {stranger} {CERTS}")).ok();
        bed.pki("rollout c --yes").exits(1).says(&format!("{node} does not belong"));
        bed.on(&node, &format!("umount {CERTS}; rm -r {stranger}")).ok();
    }
    bed.assert_holds("named");
}

fn a_master_that_is_down_stops_it(bed: &Bed) {
    bed.on(&master(2), "systemctl stop etcd").ok();
    bed.pki("rollout c --yes").exits(1).says(&format!("{} is not healthy", master(2)));
    bed.on(&master(2), "systemctl start etcd").ok();
    bed.wait(&master(2), &format!("{} get --raw /readyz", crate::bed::KUBECTL));
    bed.assert_holds("named");
}

fn a_live_run_keeps_its_lock_and_one_that_is_cut_off_loses_it(bed: &Bed) {
    // A kubelet can label itself, and gets no master's key for it.
    bed.kubectl(&format!("label node {} kubernetes.azure.com/role=master node-role.kubernetes.io/master=", agent(1)));
    let proxies = || bed.kubectl("get pods -n kube-system --selector app=kube-proxy --output name");
    let old_proxies = proxies();

    let ask = format!("exec script --quiet --command '{} rollout c {SSH}' /dev/null >asked", program());
    let mut asking = bed.outside("sh", "-c").arg(ask).stdin(Stdio::piped()).spawn().unwrap();
    bed.sandbox.sh("for i in $(seq 600); do grep -q 'Go ahead' asked && exit; sleep 0.2; done; exit 1").ok();
    bed.pki("rollout c --yes").exits(2).says("another rollout is at work");
    asking.wait().unwrap();

    let mut cut_off = bed.pki_command("rollout c --yes").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    bed.wait(&master(1), "grep -q ^installing /var/lib/pki-rollout/*/state");
    bed.sandbox.sh(&format!("kill -STOP {}", cut_off.id())).ok();
    let first = bed.processes(&master(0));
    let run = bed.pki("rollout c --yes").ok().hides(&master(0)).hides(key_line(&bed.sandbox.read("c/ca.key")));
    assert_eq!(bed.processes(&master(0)), first, "{run:?}");
    let before = bed.all_processes();
    bed.sandbox.sh(&format!("kill -CONT {}", cut_off.id())).ok();
    assert_eq!((cut_off.wait().unwrap().code(), bed.all_processes()), (Some(2), before));
    bed.assert_holds("c");
    assert!(proxies().lines().all(|pod| !old_proxies.contains(pod)));
    for node in bed.nodes() {
        assert_eq!(bed.on(&node, "stat --format '%U %a' /var/lib/pki-rollout").stdout, "root 700\n");
    }
}

fn the_front_proxy_is_renewed_everywhere(bed: &Bed) {
    let file = |index, name: &str| bed.on(&master(index), &format!("cat {CERTS}/{name}")).ok().stdout;
    let published = || {
        bed.kubectl("get configmap -n kube-system extension-apiserver-authentication --output jsonpath={.data.requestheader-client-ca-file}")
    };
    let assert_stored = || {
        for (name, key) in [
            ("proxy-ca.crt", "requestheader-client-ca-file"),
            ("proxy.crt", "proxy-client-cert-file"),
            ("proxy.key", "proxy-client-key-file"),
        ] {
            let stored = bed.on(&master(0), &format!("{ETCDCTL} get /proxycerts/{key} --print-value-only")).ok().stdout;
            assert!((0..3).all(|index| stored == format!(" {}", file(index, name))), "{name}");
        }
        assert_eq!(published(), file(0, "proxy-ca.crt"));
    };
    let old = file(0, "proxy-ca.crt");
    bed.pki("rollout c --yes --front-proxy").ok();
    assert_ne!(file(0, "proxy-ca.crt"), old);
    assert_stored();
    bed.on(&master(0), &format!("openssl verify -CAfile {CERTS}/proxy-ca.crt {CERTS}/proxy.crt")).ok();
    bed.pki("rollout c --yes --rollback").ok();
    assert_eq!(file(0, "proxy-ca.crt"), old);
    assert_stored();

    let expiring =
        "openssl req -x509 -new -key proxy.key -subj /CN=short -days 5 -out proxy-ca.crt; cp proxy-ca.crt proxy.crt";
    bed.on(&master(1), &format!("cd {CERTS}; {expiring}")).ok();
    bed.pki("rollout c --yes").ok().says("front-proxy");
    assert_stored();
}

fn a_failed_gate_puts_the_old_files_back(bed: &Bed) {
    // Only the agents differ, and the first one's kubelet will not start with the new file.
    for node in [agent(0), agent(1)] {
        bed.on(&node, &format!("cp {}/client.crt {CERTS}", bed.copy_to(&node, "named"))).ok();
    }
    refuse_to_start_with_another(bed, &agent(0), "kubelet", "named", "client.crt");
    bed.pki("rollout c --yes")
        .exits(1)
        .says(&format!("{} failed its gate", agent(0)))
        .says("kubelet is not running")
        .hides("fails with those too");
    assert!(bed.holds(&agent(0), "named", "client.crt") && bed.holds(&agent(1), "named", "client.crt"));

    bed.on(&agent(0), "cp /run/unit /etc/bed/kubelet").ok();
    bed.pki(&format!("rollout c --yes --skip-node {}", agent(1))).ok();
    assert!(bed.holds(&agent(0), "c", "client.crt") && bed.holds(&agent(1), "named", "client.crt"));
    bed.pki("rollout c --yes").ok();
    bed.assert_holds("c");
}

fn the_load_balancer_gets_its_time(bed: &Bed) {
    let stale = format!("cp {}/etcdclient.crt {CERTS}", bed.copy_to(&master(1), "named"));
    bed.on(&master(1), &stale).ok();
    bed.on(&master(0), "ip address add 10.255.255.15/8 dev eth0").ok();
    let before = bed.processes(&master(1));
    bed.pki("rollout c --yes").ok().says("waiting for the load balancer");
    let restarted: Vec<String> =
        bed.processes(&master(1)).into_iter().filter(|process| !before.contains(process)).collect();
    assert!(matches!(restarted.as_slice(), [only] if only.ends_with("kube-apiserver")), "{restarted:?}");
}
