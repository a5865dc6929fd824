//! Copies of nodes' folders, given beside their cluster.

use crate::support::Sandbox;

#[test]
fn a_copy_is_compared_with_the_cluster_that_it_is_closest_to() {
    let sandbox = Sandbox::with_cluster();
    sandbox.pki("init in.json -o other --key-type p256").ok();
    for (cluster, role, copy) in
        [("c", "--master 1", "m1"), ("c", "--agent", "agent"), ("other", "--agent", "stranger")]
    {
        sandbox.pki(&format!("export node {cluster} {role} -o {copy}")).ok();
    }
    sandbox.expect("c m1 agent", 0, &[]);
    sandbox.expect("stranger", 0, &[]);
    for targets in ["c stranger", "stranger c", "c/apimodel.json stranger"] {
        sandbox.expect(targets, 1, &["foreign-file"]).says("stranger/ca.crt").says("stranger/client.key");
    }
    sandbox.expect("stranger c other m1", 0, &[]);
    sandbox.pki("renew c --only etcdpeer1,client --new-key").ok();
    sandbox
        .expect("c m1 agent", 1, &["stale-file"])
        .says("m1/etcdpeer1.key")
        .says("agent/client.crt")
        .hides("m1/ca.crt");
    sandbox.sh("mkdir tree; mv c agent tree").ok();
    sandbox.expect("tree", 1, &["stale-file"]);
}

#[test]
fn ssh_takes_one_cluster() {
    let sandbox = Sandbox::with_cluster();
    sandbox.pki("verify c in.json --ssh jump").exits(2).says("one TARGET");
    sandbox.pki("init in.json --ssh jump -o c").exits(2).says("--from-nodes");
}

#[test]
fn a_folder_that_is_older_than_the_node_is_not_to_be_rolled_out() {
    let sandbox = Sandbox::new();
    let script = "pki init --key-type p256 --at 2020-01-01 -o old; pki export node old --agent -o before
        pki renew old --all -o new; pki export node new --agent -o after";
    sandbox.sh(script).ok();
    sandbox.expect("old after", 1, &["stale-file"]).says("may be out of date").hides("pki rollout");
    sandbox.expect("new before", 1, &["stale-file"]).says("pki rollout");
}
