//! Clusters whose masters can only change together.

use crate::bed::{Bed, CERTS, KUBECTL, agent, master};
use crate::rotation::assert_pods_reach_the_api;
use crate::support::{Sandbox, model};

#[test]
#[ignore = "needs the bed"]
fn on_the_bed_an_expired_cluster_is_revived_and_then_changes_its_ca_at_once() {
    let sandbox = Sandbox::new();
    sandbox.write("in.json", model().to_string());
    sandbox.pki("init in.json -o expired --key-type p256 --at 2020-01-01 --validity 1y --ca-validity 2y").ok();
    sandbox.pki("renew expired -o c --only ca --all --validity 1y --ca-validity 2y").ok();
    let bed = Bed::start_in(sandbox, 1);
    bed.add_workloads();

    expire(&bed);
    bed.pki("rollout expired --yes").exits(1).says("expired");
    bed.pki("rollout c --yes").ok().says("short outage").says(&format!("  {}\n", agent(0)));
    bed.assert_holds("c");
    assert_pods_reach_the_api(&bed);
    bed.pki("rollout c --yes --rollback").exits(1).says("expired certificates");

    bed.sandbox.pki("rotate-ca c -o once --at-once").ok();
    let token = bed.token();
    bed.pki("rollout once --yes --restart-pods").ok().says("short outage");
    bed.assert_holds("once/at-once");
    assert_eq!(bed.token(), token);
    assert_pods_reach_the_api(&bed);
    bed.pki("rollout once").ok().says("nothing to do");

    bed.pki("rollout once --yes --rollback --restart-pods").ok().says("short outage");
    bed.assert_holds("c");
    assert_pods_reach_the_api(&bed);
    bed.assert_works();
}

/// Gives every node the same keys with certificates that have run out, the kubelets' own included, and restarts it.
fn expire(bed: &Bed) {
    for node in bed.nodes() {
        let expired = bed.copy_to(&node, "expired");
        let script = format!(
            "cd {expired}; systemctl stop kubelet
            for file in *.crt; do [[ ! -f {CERTS}/$file ]] || cp $file {CERTS}; done
            cat client.crt client.key >/var/lib/kubelet/pki/kubelet-client-current.pem
            pkill -KILL '^kube-' || true
            [[ ! -f /etc/bed/etcd ]] || systemctl restart etcd
            systemctl start kubelet"
        );
        bed.on(&node, &script).ok();
    }
    bed.on(
        &master(0),
        &format!("! {KUBECTL} get nodes && ! curl --silent --fail --max-time 3 http://10.255.255.5:2480/health"),
    )
    .ok();
}
