//! Which certificates, and which of their names, a renewal is about.

use serde_json::json;

use super::renewed;
use crate::support::Sandbox;

#[test]
fn all_does_not_widen_a_named_leaf() {
    let sandbox = Sandbox::with_cluster();
    assert_eq!(renewed(&sandbox, "--only apiserver --all"), ["apiserver.crt"]);
    sandbox.pki("renew c --only apiserver --all").ok().says("Not used: --all");
    sandbox.pki("renew c --all --new-key").ok().says("`--new-key --only apiserver`");
    let keys = renewed(&sandbox, "--all --new-key --only apiserver").into_iter().filter(|name| name.ends_with(".key"));
    assert_eq!(keys.count(), 8);
}

#[test]
fn a_name_is_removed_from_the_certificate_and_the_apimodel() {
    let sandbox = Sandbox::with_cluster();
    sandbox.pki("renew c --san Old.test,192.0.2.1,kept.test").ok();
    assert_eq!(renewed(&sandbox, "--remove-san old.TEST,192.0.2.1"), ["apiserver.crt"]);
    assert_eq!(sandbox.json("c/apimodel.json")["properties"]["masterProfile"]["subjectAltNames"], json!(["kept.test"]));
    sandbox.expect("c --name kept.test", 0, &[]);
    for name in ["old.test", "192.0.2.1"] {
        sandbox.pki(&format!("verify c --name {name}")).exits(1);
    }
    sandbox.pki("renew c --remove-san old.test").ok().says("No file changed").says("no certificate has that name");
    assert_eq!(renewed(&sandbox, "--only client --remove-san kept.test"), ["apiserver.crt", "client.crt"]);
    for flags in ["--remove-san kubernetes.default", "--remove-san 10.0.0.1", "--remove-san a.test --san a.test"] {
        sandbox.pki(&format!("renew c {flags}")).exits(2).says("the cluster needs it");
    }
}

#[test]
fn a_certificate_keeps_its_readers_and_a_key_does_not() {
    let sandbox = Sandbox::with_cluster();
    sandbox.sh("chmod 644 c/client.crt c/client.key; pki renew c --all --new-key").ok();
    sandbox.sh("find c/client.crt -perm -o=r ! -perm -o=w").ok().says("client.crt");
    sandbox.assert_private("c/client.key");
    sandbox.assert_private("c/apiserver.crt");
}
