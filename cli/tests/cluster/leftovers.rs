//! What the years leave on a node: keys that others can read, backups that have expired, and an older release's files.

use crate::bed::{Bed, CERTS, agent, master};

#[test]
#[ignore = "needs the bed"]
fn on_the_bed_leftovers_are_found_or_do_no_harm() {
    let bed = Bed::start(1, 1);
    a_kubelets_readable_keys_are_found(&bed);
    an_expired_backup_is_not_put_back(&bed);
    a_damaged_backup_is_not_put_back(&bed);
    an_agents_copy_of_apiserver_crt_holds_up_no_stage(&bed);
}

fn a_kubelets_readable_keys_are_found(bed: &Bed) {
    let keys = format!("{CERTS}/kubeletserver.key /var/lib/kubelet/pki/kubelet-client-current.pem");
    bed.on(&agent(0), &format!("chmod 644 {keys}")).ok();
    bed.pki("verify c").exits(1).says("kubeletserver.key").says("kubelet-client-current.pem").says("chmod 600");
    bed.on(&agent(0), &format!("chmod 600 {keys}")).ok();
    bed.pki("verify c").ok();
}

fn an_expired_backup_is_not_put_back(bed: &Bed) {
    bed.sandbox.pki("renew c --only etcdclient").ok();
    bed.pki("rollout c --yes").ok();
    bed.sandbox.pki("init in.json -o expired --key-type p256 --at 2020-01-01 --validity 1y").ok();
    let expired = bed.copy_to(&master(0), "expired");
    bed.on(&master(0), &format!("cp {expired}/etcdclient.crt /var/lib/pki-rollout/1/old")).ok();
    let before = bed.all_processes();
    bed.pki("rollout c --yes --rollback").exits(1).says("expired certificates");
    assert_eq!(bed.all_processes(), before);
    bed.assert_holds("c");
}

fn a_damaged_backup_is_not_put_back(bed: &Bed) {
    let assert_refused = || {
        let before = bed.all_processes();
        bed.pki("rollout c --yes --rollback").exits(1).says("damaged or incomplete");
        assert_eq!(bed.all_processes(), before);
        bed.assert_holds("c");
    };
    bed.on(&master(0), "rm /var/lib/pki-rollout/1/old/etcdclient.crt").ok();
    assert_refused();
    // A rollout that mends a file keeps the damaged one as its backup.
    bed.on(&agent(0), &format!("truncate --size 100 {CERTS}/client.key")).ok();
    bed.pki("rollout c --yes").ok();
    assert_refused();
}

fn an_agents_copy_of_apiserver_crt_holds_up_no_stage(bed: &Bed) {
    bed.on(&agent(0), &format!("install --mode 644 {}/apiserver.crt {CERTS}", bed.copy_to(&agent(0), "deployed"))).ok();
    bed.sandbox.pki("rotate-ca c -o r").ok();
    bed.pki("rollout r --yes").ok();
    assert!(bed.holds(&agent(0), "r/3-finish", "ca.crt"));
    bed.pki("verify r").ok();
}
