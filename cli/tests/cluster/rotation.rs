//! Changing the CA of a running cluster, and changing it back.

use std::process::Stdio;

use crate::bed::{Bed, CERTS, agent, master, master_address};
use crate::support::{Sandbox, repository};
use crate::watch::Watch;

#[test]
#[ignore = "needs the bed"]
fn on_the_bed_three_masters_rotate_without_an_outage() {
    // These are the folders that release 0.1 wrote.
    let (sandbox, stored) = (Sandbox::new(), repository().join("testdata/release-0.1"));
    sandbox.sh(&format!("cp -r '{0}/rotation' r; cp -r '{0}/three-masters' c", stored.display())).ok();
    let mut bed = Bed::start_in(sandbox, 1);
    bed.add_workloads();
    bed.on(&master(0), &format!("cp {CERTS}/proxy.* /var/lib")).ok();
    assert_eq!(opened_by_old_certificates(&bed), ["api", "etcd", "kubelet", "scheduler", "proxy"]);
    let (secret, dns) = (uid(&bed, "secret robot"), uid(&bed, "pods -n kube-system --selector app=dns"));

    bed.pki("rollout r/2-switch --yes").exits(1).says("would skip a stage");
    bed.pki("rollout r/3-finish --yes").exits(1).says("would skip a stage");
    let watch = Watch::start(&bed, &["c", "r/3-finish"]);
    bed.pki("rollout r/1-reissue --yes").ok().says("jump box").says("pki rollout r/2-switch");
    bed.assert_holds("r/1-reissue");
    watch.assert_no_outage();

    // A node that joins now has the certificates that were deployed.
    bed.add_agent(&agent(1));
    bed.pki("rollout r/2-switch --yes").exits(1).says(&format!("skip a stage on {}", agent(1)));

    let watch = Watch::start(&bed, &["c", "r/3-finish"]);
    let mut killed = bed.pki_command("rollout r --yes").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    bed.wait(&master(1), "grep -q 2-switch /var/lib/pki-rollout/[0-9]*/purpose");
    killed.kill().and_then(|()| killed.wait()).unwrap();
    assert_eq!(autoscalers(&bed), "0");
    bed.pki("rollout r --yes").exits(1).says("default/shop-").says("--restart-pods").hides("    kube-system/");
    bed.assert_holds("r/2-switch");
    assert_eq!(autoscalers(&bed), "2");
    assert_ne!(uid(&bed, "pods -n kube-system --selector app=dns"), dns);

    bed.pki("rollout r --yes --restart-pods").ok().says("aks-engine upgrade --force");
    watch.assert_no_outage();
    bed.assert_holds("r/3-finish");
    assert_pods_reach_the_api(&bed);
    assert_eq!((autoscalers(&bed).as_str(), uid(&bed, "secret robot")), ("2", secret));
    assert_nothing_is_left_of_the_old_ca(&bed);
    bed.assert_works();

    let before = bed.all_processes();
    bed.pki("rollout r").ok().says("nothing to do");
    bed.pki("rollout r/3-finish").ok().says("nothing to do");
    bed.pki("rollout r/1-reissue --yes").exits(1).says("--rollback");
    bed.pki("rollout c --yes").exits(1).says("--rollback");
    assert_eq!(bed.all_processes(), before);
}

#[test]
#[ignore = "needs the bed"]
fn on_the_bed_one_master_gets_new_keys_and_goes_back() {
    let bed = Bed::start(1, 1);
    bed.add_workloads();
    bed.sandbox.pki("rotate-ca c -o r --new-key").ok();
    let (old_token, secret) = (bed.token(), uid(&bed, "secret robot"));
    let proxy = || bed.on(&master(0), &format!("cat {CERTS}/proxy.crt")).stdout;
    let old_proxy = proxy();

    bed.pki("rollout r --yes").exits(1).says("default/shop-").says("--leave-pods");
    bed.assert_holds("c");
    bed.pki("rollout r --yes --restart-pods").ok().says("one master").says("default/robot");
    bed.assert_holds("r/3-finish");
    assert_eq!(
        (status_of_token(&bed, &old_token), status_of_token(&bed, &bed.token())),
        ("401".to_owned(), "200".to_owned())
    );
    assert_eq!(uid(&bed, "secret robot"), secret);
    assert_pods_reach_the_api(&bed);

    let order = bed.pki("rollout r --yes --rollback --restart-pods --format json").ok().json();
    let order: Vec<&str> =
        order["steps"].as_array().unwrap().iter().map(|step| step["name"].as_str().unwrap()).collect();
    assert_eq!(order[3..], ["undo 3-finish", "undo 2-switch", "undo 1-reissue"]);
    bed.assert_holds("c");
    assert_eq!(
        (status_of_token(&bed, &bed.token()).as_str(), proxy(), autoscalers(&bed).as_str()),
        ("200", old_proxy, "2")
    );
    assert_pods_reach_the_api(&bed);
    bed.assert_works();
}

#[test]
#[ignore = "needs the bed"]
fn on_the_bed_the_exported_script_rotates_by_hand() {
    let bed = Bed::start(1, 1);
    bed.sandbox.pki("rotate-ca c -o r").ok();
    let install = |stage: &str, node: &str, flags: &str| {
        let role = if node == master(0) { "--master 0" } else { "--agent" };
        bed.sandbox.sh(&format!("rm -rf out; pki export node r/{stage} {role} {flags} -o out")).ok();
        bed.on(node, &format!("bash {}/install.sh", bed.copy_to(node, "out")))
    };
    install("1-reissue", &agent(0), "").exits(1).says(&format!("--node {}", agent(0)));
    install("1-reissue", &agent(0), "--node other").exits(1).says("are for other");
    for stage in ["2-switch", "3-finish"] {
        install(stage, &master(0), &format!("--node {}", master(0))).exits(1).says("skip a stage");
    }
    bed.sandbox.sh("pki init in.json -o stranger --key-type p256").ok();
    install("../stranger", &master(0), "").exits(1).says("another cluster's");
    bed.sandbox
        .sh("pki init in.json -o sister --dns-prefix sister --ca-cert c/ca.crt --ca-key c/ca.key --key-type p256")
        .ok();
    install("../sister", &master(0), "").exits(1).says("the name sister");
    bed.sandbox.sh("pki rotate-ca stranger --at-once -o once").ok();
    for node in bed.nodes() {
        install("../once/at-once", &node, "").exits(1).says("none of their keys");
    }
    bed.sandbox.sh("pki export node c --agent -o for-agent; pki export node c --master 0 -o for-master").ok();
    for (node, folder, refusal) in
        [(master(0), "for-agent", "this is a master"), (agent(0), "for-master", "the master at 10.255.255.5")]
    {
        bed.on(&node, &format!("bash {}/install.sh", bed.copy_to(&node, folder))).exits(1).says(refusal);
    }
    bed.assert_holds("c");
    for stage in ["1-reissue", "2-switch", "3-finish"] {
        for node in bed.nodes() {
            install(stage, &node, &format!("--node {node}")).ok().says("installed: ");
        }
        bed.assert_holds(&format!("r/{stage}"));
    }
    bed.on(&agent(0), "bash /var/lib/out/install.sh").ok().says("nothing differs");
    bed.on(&agent(0), "bash /var/lib/out/install.sh rollback").ok().says("restored: client.crt");
    assert!(bed.holds(&agent(0), "r/2-switch", "client.crt"));
    bed.assert_works();

    bed.sandbox.pki("rotate-ca r/3-finish --at-once -o own").ok();
    for node in bed.nodes() {
        install("../own/at-once", &node, "").ok().says("installed: ");
    }
    bed.assert_holds("own/at-once");
}

pub(crate) fn assert_pods_reach_the_api(bed: &Bed) {
    for node in bed.nodes() {
        bed.wait(&node, "curl --silent --fail 127.0.0.1:8001/api");
    }
    bed.wait(&agent(0), "curl --silent --fail 127.0.0.1:8002/api");
}

fn assert_nothing_is_left_of_the_old_ca(bed: &Bed) {
    assert_eq!(opened_by_old_certificates(bed), [] as [&str; 0]);
    let root = bed.sandbox.read("r/3-finish/ca.crt");
    assert_eq!(bed.kubectl("get secret robot --output 'jsonpath={.data.ca\\.crt}' | base64 --decode"), root);
    assert_eq!(bed.kubectl("get configmap kube-root-ca.crt --output 'jsonpath={.data.ca\\.crt}'"), root);
    let admitted =
        "get configmap -n kube-system extension-apiserver-authentication --output jsonpath={.data.client-ca-file}";
    assert_eq!(bed.kubectl(admitted), root);
    for node in bed.nodes() {
        let is_plain = format!("openssl verify -CAfile {CERTS}/ca.crt $file; [[ $(grep -c 'BEGIN CERT' $file) == 1 ]]");
        bed.on(
            &node,
            &format!(
                "cd /var/lib/kubelet/pki; test -L *-current.pem; for file in kubelet-client-*; do {is_plain}; done"
            ),
        )
        .ok();
    }
}

fn opened_by_old_certificates(bed: &Bed) -> Vec<&'static str> {
    let old = bed.copy_to(&master(0), "deployed");
    let (address, proxy) = (master_address(0), "--cert /var/lib/proxy.crt --key /var/lib/proxy.key");
    let doors = [
        ("api", format!("https://{address}/api")),
        ("etcd", format!("https://{address}:2379/version")),
        ("kubelet", "https://10.240.0.4:10250/pods".to_owned()),
        ("scheduler", "https://127.0.0.1:10259/metrics".to_owned()),
        (
            "proxy",
            format!(
                "{proxy} --header 'X-Remote-User: a' --header 'X-Remote-Group: system:masters' https://{address}/api"
            ),
        ),
    ];
    let curl = format!("curl --silent --fail --insecure --cert {old}/client.crt --key {old}/client.key");
    doors
        .into_iter()
        .filter(|(_, door)| bed.on(&master(0), &format!("{curl} {door}")).code == Some(0))
        .map(|(name, _)| name)
        .collect()
}

fn status_of_token(bed: &Bed, token: &str) -> String {
    let curl = format!("curl --silent --cacert {CERTS}/ca.crt --output /dev/null --write-out %{{http_code}}");
    bed.on(&master(0), &format!("{curl} --header 'Authorization: Bearer {token}' https://127.0.0.1/api")).stdout
}

fn uid(bed: &Bed, object: &str) -> String {
    bed.kubectl(&format!("get {object} --no-headers --output custom-columns=:.metadata.uid"))
}

fn autoscalers(bed: &Bed) -> String {
    bed.kubectl("get deployment -n kube-system cluster-autoscaler --output jsonpath={.spec.replicas}")
}
