//! Root leaves a user's files with that user.

use crate::support::Sandbox;

#[test]
#[ignore = "needs root"]
fn everything_in_a_users_folder_stays_theirs() {
    let sandbox = Sandbox::with_cluster();
    sandbox.sh("mkdir home; cp -a c home/c; rm -r home/c/kubeconfig; cp c/apimodel.json home/m.json").ok();
    sandbox.run("chown", "-R 1234:5678 home").ok();
    for command in [
        "renew home/c --all --new-key",
        "renew home/m.json --all",
        "rotate-ca c -o home/new/rotation",
        "issue server a.test --from c --key-type p256 -o home/c",
        "export kubeconfig c -o home/.kube/config",
    ] {
        sandbox.pki(command).ok();
        assert_eq!(sandbox.run("find", "home ! -uid 1234 -o ! -gid 5678").ok().stdout, "", "{command}");
    }
}

#[test]
#[ignore = "needs root"]
fn a_users_file_in_roots_folder_stays_theirs_with_its_backup() {
    let sandbox = Sandbox::with_cluster();
    sandbox.sh("mkdir out; cp c/apimodel.json out/m.json").ok();
    sandbox.run("chown", "-R 1234:5678 out/m.json").ok();
    sandbox.sh("pki renew out/m.json --all; pki export kubeconfig c -o out/config").ok();
    assert_eq!(sandbox.run("find", "out ! -uid 1234").ok().stdout, "out\nout/config\n");
    assert!(sandbox.exists("out/.backup"));
}
