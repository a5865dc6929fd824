//! Renewing an apimodel of Key Vault references.

use serde_json::json;

use crate::support::cloud::{Cloud, vault_id};

#[test]
fn no_key_is_written_among_references_and_the_way_out_works() {
    for (masters, flags) in [(3, "--only client --new-key"), (5, "")] {
        let cloud = Cloud::pushed();
        for copy in ["own/lone.json", "own/folder/apimodel.json"] {
            cloud.edit("refs.json", copy, |properties| properties["masterProfile"]["count"] = json!(masters));
        }
        let before = cloud.snapshot("own");
        for target in ["own/lone.json", "own/lone.json --dry-run", "own/folder", "own/folder -o own/folder"] {
            cloud.online(&format!("renew {target} {flags}")).exits(2).says("add `-o FOLDER`");
            assert_eq!(cloud.snapshot("own"), before, "{target}");
        }
        cloud.online(&format!("renew own/lone.json {flags} -o next")).ok();
        cloud.online(&format!("push next --force --vault {} -o next.json", vault_id("kv1"))).ok();
        cloud.online("verify next.json").ok();
        assert!(!cloud.read("next.json").contains("PRIVATE KEY"));
    }
}

#[test]
fn certificates_are_renewed_in_place_but_no_key_file_is_taken_in() {
    let cloud = Cloud::pushed();
    cloud.online("renew refs.json --all").ok();
    assert!(cloud.read("refs.json").contains("BEGIN CERTIFICATE") && !cloud.read("refs.json").contains("PRIVATE KEY"));
    cloud.edit("refs.json", "d/apimodel.json", |properties| {
        properties["certificateProfile"]["clientPrivateKey"] = json!("")
    });
    cloud.write("d/client.key", cloud.read("c/client.key"));
    cloud.online("renew d").exits(2).says("clientPrivateKey");
}
