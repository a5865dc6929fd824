//! `verify`, `inspect` and `init --from-nodes` on what the nodes really have.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::bed::{Bed, CERTS, SSH, agent, master};
use crate::support::{Run, key_line, program};

#[test]
#[ignore = "needs the bed"]
fn on_the_bed_each_fault_of_a_node_is_found_and_its_advice_works() {
    let bed = Bed::start(3, 1);
    let (findings, report) = verify(&bed, "c", 0);
    assert_eq!(findings, BTreeSet::new());
    assert_eq!(report["nodes"].as_array().unwrap().len(), 4);
    shows_each_nodes_certificates(&bed);
    recovers_the_profile(&bed);
    finds_what_expires(&bed);
    finds_a_clock_that_is_off(&bed);
    finds_wrong_files_and_processes(&bed);
    finds_a_kubelet_that_is_locked_out(&bed);
    tells_the_stage(&bed);
    bed.on(&agent(0), "systemctl stop kubelet").ok();
    assert_has(&verify(&bed, "rotation/1-reissue", 1).0, &[(agent(0), "not-serving ")]);
    bed.on(&agent(0), "systemctl stop ssh").ok();
    assert_eq!(verify(&bed, "rotation/1-reissue", 2).0, [format!("{} node-unreachable ", agent(0))].into());
}

fn shows_each_nodes_certificates(bed: &Bed) {
    let key = bed.sandbox.read("c/ca.key");
    let table = bed.pki("inspect c").ok().hides(key_line(&key)).stdout;
    assert!(table.lines().any(|line| line.contains(&agent(0)) && line.contains("kubelet-client-current.pem")));
    assert!(table.lines().any(|line| line.contains(&master(1)) && line.contains("proxy.crt")));
    let report = bed.pki("inspect c --format json").ok().json();
    assert!(report["certificates"].as_array().unwrap().iter().any(|row| row["node"] == agent(0)));
    bed.pki("verify c --format prometheus").ok().says(&format!("node=\"{}\"", master(2)));
}

fn recovers_the_profile(bed: &Bed) {
    let key = "dGhyb3dhd2F5LWtleS1mb3ItdGVzdHMtb25seS0zMmI=";
    let configuration = format!("providers:\n- aescbc:\n    keys:\n    - name: key1\n      secret: {key}\n");
    bed.on(&master(1), &format!("printf '{configuration}' >/etc/kubernetes/encryption-config.yaml")).ok();
    assert_eq!(verify(bed, "in.json", 1).0, ["- profile-absent ".to_owned()].into());
    bed.pki("init in.json --from-nodes -o recovered").ok().hides(key).says("Recovered");
    let original = bed.sandbox.snapshot("c");
    for (name, content) in original.iter().filter(|(name, _)| name.ends_with(".crt") || name.ends_with(".key")) {
        assert_eq!(bed.sandbox.read(&format!("recovered/{name}")).as_bytes(), content, "{name}");
    }
    assert!(bed.sandbox.read("recovered/apimodel.json").contains(key));
    bed.sandbox.assert_private("recovered");
    // Another cluster's apimodel must not take these nodes' keys.
    bed.pki("init in.json --dns-prefix other --from-nodes -o wrong").exits(1).says("name-missing");
    assert!(!bed.sandbox.exists("wrong"));
}

/// The bed's front proxy lasts two years, and a kubelet's certificate one.
fn finds_what_expires(bed: &Bed) {
    let (findings, _) = verify(bed, "c --expires-within 3y", 1);
    assert_has(&findings, &[(master(2), "expiring proxy.crt"), (agent(0), "expiring kubelet-client-current.pem")]);
}

/// Nodes share this machine's clock, so their reports are changed on the way.
fn finds_a_clock_that_is_off(bed: &Bed) {
    let late = jiff::Timestamp::now().as_second() - 3600;
    let filtered = format!("/usr/bin/ssh \"$@\" | sed -u 's/^clock .*/clock {late}/'");
    bed.sandbox.write(
        "slow/ssh",
        format!("#!/bin/sh\ncase $* in *sudo*) {filtered} ;; *) exec /usr/bin/ssh \"$@\" ;; esac\n"),
    );
    bed.sandbox.sh("chmod +x slow/ssh").ok();
    let path = format!("PATH={}:/usr/bin", bed.sandbox.path("slow").display());
    Run::of(&mut bed.outside("env", &format!("{path} {} verify c {SSH}", program())))
        .exits(1)
        .says("error[clock-skew]")
        .says("behind");
}

fn finds_wrong_files_and_processes(bed: &Bed) {
    let (first, last, agent) = (master(0), master(2), agent(0));
    bed.sandbox.pki("init in.json -o stranger --key-type p256").ok();
    bed.sandbox.pki("renew c --only etcdclient").ok();
    let stranger = bed.copy_to(&last, "stranger");
    bed.on(&last, &format!("cp {stranger}/ca.crt {CERTS}/proxy-ca.crt; chmod 644 {CERTS}/client.key")).ok();
    bed.on(&agent, &format!("cp {}/client.* {CERTS}", bed.copy_to(&agent, "stranger"))).ok();
    // The kubelet reads its serving pair only when it starts.
    let pair = format!("-keyout {CERTS}/kubeletserver.key -out {CERTS}/kubeletserver.crt");
    bed.on(&agent, &format!("openssl req -x509 -newkey rsa:2048 -nodes -days 900 -subj /CN=other {pair}")).ok();
    let (findings, report) = verify(bed, "c", 1);
    assert_has(
        &findings,
        &[
            (first.clone(), "stale-file etcdclient.crt"),
            (agent.clone(), "foreign-file client.crt"),
            (agent.clone(), "foreign-file client.key"),
            (last.clone(), "wrong-permissions client.key"),
            (last, "masters-disagree proxy-ca.crt"),
            (agent, "stale-process "),
        ],
    );
    assert!(!findings.iter().any(|finding| finding.starts_with(&format!("{first} masters-disagree"))));
    follow_advice(bed, &report, "masters-disagree");
}

fn finds_a_kubelet_that_is_locked_out(bed: &Bed) {
    let (agent, own) = (agent(0), "/var/lib/kubelet/pki/kubelet-client-current.pem");
    let stranger = bed.copy_to(&agent, "stranger");
    bed.on(&agent, &format!("cat {stranger}/client.crt {stranger}/client.key >{own}")).ok();
    let (findings, report) = verify(bed, "c", 1);
    assert_eq!(findings, [format!("{agent} kubelet-locked-out ")].into());
    follow_advice(bed, &report, "kubelet-locked-out");
}

fn tells_the_stage(bed: &Bed) {
    bed.sandbox.pki("rotate-ca c --key-type p256 -o rotation").ok();
    let stages =
        |report: Value| Vec::from_iter(report["nodes"].as_array().unwrap().iter().map(|node| node["stage"].clone()));
    assert_eq!(stages(verify(bed, "rotation", 1).1), ["not started"; 4]);
    bed.pki("rollout rotation/1-reissue --yes").ok();
    let (findings, report) = verify(bed, "rotation", 1);
    assert_eq!(findings, bed.nodes().iter().map(|node| format!("{node} rollout-unfinished ")).collect());
    assert_eq!(stages(report), ["1-reissue"; 4]);
    bed.pki("verify rotation/1-reissue").ok().says("STAGE");
}

/// Runs `verify --ssh`, and gives each finding as its node, code and file name.
#[track_caller]
fn verify(bed: &Bed, arguments: &str, exit: i32) -> (BTreeSet<String>, Value) {
    let report = bed.pki(&format!("verify {arguments} --format json")).exits(exit).json();
    let line = |finding: &Value| {
        let name = finding["file"].as_str().unwrap().rsplit_once('/').map_or("", |(_, name)| name);
        format!("{} {} {name}", finding["node"].as_str().unwrap_or("-"), finding["code"].as_str().unwrap())
    };
    (report["findings"].as_array().unwrap().iter().map(line).collect(), report)
}

#[track_caller]
fn assert_has(findings: &BTreeSet<String>, expected: &[(String, &str)]) {
    for (node, rest) in expected {
        assert!(findings.contains(&format!("{node} {rest}")), "{node} {rest}: {findings:#?}");
    }
}

/// Runs the `pki` command that a finding advises, after which every node must pass.
#[track_caller]
fn follow_advice(bed: &Bed, report: &Value, code: &str) {
    let findings = report["findings"].as_array().unwrap();
    let next = findings.iter().find(|finding| finding["code"] == code).unwrap()["next"].as_str().unwrap();
    let command = next.split('`').nth(1).unwrap().strip_prefix("pki ").unwrap();
    assert!(command.contains(SSH), "{command}");
    Run::of(&mut bed.outside(program(), &format!("{command} --yes"))).ok();
    assert_eq!(verify(bed, "c", 0).0, BTreeSet::new());
}
