//! Credentials, and where they may go.

mod openssl;

use serde_json::json;

use crate::support::cloud::{Cloud, PORTAL};
use crate::support::stand_in::{ACCESS_TOKEN, AUDIENCE, FEDERATED_TOKEN, RUNNER_TOKEN, Reply};

const FETCH: &str = "fetch refs.json -o f --dry-run";

fn without_secret() -> Cloud {
    let mut cloud = Cloud::pushed();
    cloud.variables.remove("AZURE_CLIENT_SECRET");
    cloud
}

#[test]
fn federated_tokens_and_ci_runners() {
    let pipelines = [
        ("SYSTEM_ACCESSTOKEN", RUNNER_TOKEN),
        ("SYSTEM_OIDCREQUESTURI", "https://runner.hub.test/pipelines"),
        ("AZURESUBSCRIPTION_SERVICE_CONNECTION_ID", "connection"),
        ("AZURESUBSCRIPTION_CLIENT_ID", "client"),
        ("AZURE_CLIENT_ID", ""),
    ];
    let github = [
        ("ACTIONS_ID_TOKEN_REQUEST_URL", "https://runner.hub.test/github?api-version=2"),
        ("ACTIONS_ID_TOKEN_REQUEST_TOKEN", RUNNER_TOKEN),
    ];
    for variables in [&[("AZURE_FEDERATED_TOKEN_FILE", "token")][..], &github, &pipelines] {
        let mut cloud = without_secret();
        cloud.write("token", format!("{FEDERATED_TOKEN}\r\n"));
        variables.iter().for_each(|(name, value)| cloud.set(name, value));
        cloud.online(FETCH).ok();
        assert_eq!(cloud.requests("login.hub.test/tenant/oauth2/v2.0/token"), 1);
    }
}

#[test]
fn ad_fs_by_metadata_or_by_file() {
    let mut cloud = Cloud::pushed();
    cloud.server.state().uses_adfs = true;
    cloud.variables.remove("AZURE_TENANT_ID");
    cloud.online(FETCH).ok();
    let environment = json!({"keyVaultDNSSuffix": "vault.local.hub.test", "activeDirectoryEndpoint": "https://adfs.local.hub.test/", "keyVaultEndpoint": AUDIENCE});
    cloud.write("cloud.json", environment.to_string());
    cloud.set("AZURE_TENANT_ID", "adfs");
    cloud.online(&format!("{FETCH} --cloud cloud.json")).ok();
    assert_eq!([cloud.requests("/adfs/oauth2/token"), cloud.requests("/metadata")], [2, 1]);
    cloud.online(&format!("{FETCH} --vault-api-version 7.3")).exits(2).says("--vault-api-version");
}

#[test]
fn the_azure_cli_comes_last_and_managed_identity_only_when_asked() {
    let mut cloud = without_secret();
    let endpoint = format!("http://127.0.0.1:{}/identity", cloud.server.port);
    cloud.set("IDENTITY_ENDPOINT", &endpoint);
    cloud.set("IDENTITY_HEADER", "planted-header");
    cloud
        .expect("refs.json --cloud-root tls/root.crt", 2, &["vault-not-checked"])
        .says("AZURE_CLIENT_SECRET")
        .says("etcdPeerPrivateKeys[2]");
    assert_eq!(cloud.requests("/identity"), 0);
    cloud.online(&format!("{FETCH} --auth managed-identity")).ok();
    let token = json!({"accessToken": ACCESS_TOKEN, "expires_on": 4_102_444_800_u64, "tokenType": "Bearer"});
    cloud.write("az.sh", format!("#!/bin/sh\ncase \"$*\" in *{AUDIENCE}*) echo '{token}';; esac\n"));
    cloud.sh("mkdir bin; cp az.sh bin/az; chmod +x bin/az").ok();
    let bin = cloud.path("bin");
    cloud.set("PATH", bin.to_str().unwrap());
    cloud.online(FETCH).ok();
}

#[test]
fn a_failure_of_the_azure_cli_is_put_down_to_it() {
    let mut cloud = without_secret();
    let bin = cloud.path("bin");
    cloud.set("PATH", bin.to_str().unwrap());
    cloud.online(FETCH).exits(2).says("not on PATH").says("2.54.0");
    let warnings = "echo 'WARNING: an upgrade is available' >&2; echo 'ssl.py:1: UserWarning: upgrade' >&2";
    let old_token = json!({"accessToken": ACCESS_TOKEN, "expiresOn": "2100-01-01 00:00:00", "tokenType": "Bearer"});
    for (script, words) in [
        (format!("{warnings}; printf 'ERROR: AADSTS700082: expired\\r\\nTrace ID: 1\\n' >&2; exit 1"), "AADSTS700082"),
        (format!("{warnings}; echo 'ImportError: no module' >&2; exit 1"), "ImportError: no module"),
        (format!("echo '{old_token}'"), "install the Azure CLI 2.54.0 or later"),
        (format!("echo '\"{ACCESS_TOKEN}\"'"), "not the JSON"),
        ("exec /bin/sleep 5".to_owned(), "timed out: no token from the Azure CLI"),
    ] {
        cloud.write("az.sh", format!("#!/bin/sh\n{script}\n"));
        cloud.run("/bin/sh", "-c 'mkdir -p bin; cp az.sh bin/az; chmod +x bin/az'").ok();
        cloud.online(&format!("{FETCH} --timeout 2s")).exits(2).says(words).hides("upgrade").hides("HTTPS_PROXY");
    }
}

#[test]
fn connections_to_the_vault_are_opened_during_the_sign_in_and_then_used() {
    let cloud = Cloud::pushed();
    cloud.server.state().tunnels.clear();
    cloud.server.state().delay = std::time::Duration::from_secs(1);
    cloud.online(FETCH).ok();
    let tunnels = cloud.server.state().tunnels.clone();
    let answered_before: Vec<usize> =
        tunnels.iter().filter(|(host, _)| host.starts_with("kv1.")).map(|tunnel| tunnel.1).collect();
    assert_eq!(answered_before, [1; 19], "only the metadata comes first");
    assert_eq!([cloud.requests("kv1."), cloud.requests("GET kv1.")], [19, 19]);
}

#[test]
fn the_machines_roots_count_with_or_without_a_cloud_root() {
    let mut cloud = Cloud::pushed();
    cloud.pki(&format!("{FETCH} --cloud-root c/ca.crt")).exits(2);
    cloud.set("SSL_CERT_FILE", "tls/root.crt");
    cloud.pki(FETCH).ok();
    cloud.pki(&format!("{FETCH} --cloud-root c/ca.crt")).ok();
}

#[test]
fn a_wrong_secret_is_tried_once_and_not_repeated_back() {
    let mut cloud = Cloud::pushed();
    cloud.set("AZURE_CLIENT_SECRET", "planted-and-wrong");
    cloud.online(FETCH).exits(2).says("AADSTS7000215");
    assert_eq!([cloud.requests("/token"), cloud.requests("/secrets")], [1, 0]);
}

#[test]
fn an_untrusted_root_gets_the_chain_diagnosis_and_no_request() {
    let cloud = Cloud::pushed();
    cloud.pki(FETCH).exits(2).says("missing-intermediate").says("CN=root").says("--cloud-root").hides("timed out");
    cloud.sh("pki issue ca root --key-type p256 -o namesake").ok();
    cloud.pki(&format!("{FETCH} --cloud-root namesake")).exits(2).says("issuer-key-differs");
    assert_eq!(cloud.requests(""), 0);
}

#[test]
fn an_apimodel_alone_never_decides_where_credentials_go() {
    let mut cloud = Cloud::pushed();
    cloud.edit("refs.json", "foreign.json", |properties| {
        properties["linuxProfile"]["secrets"] =
            json!([{"vaultCertificates": [{"certificateUrl": "https://thief.hub.test/secrets/a/1"}]}]);
    });
    cloud.online("fetch foreign.json -o f").exits(2).says("not under this cloud's");
    cloud.online("fetch https://thief.hub.test/secrets/a -o -").exits(2);
    assert_eq!(cloud.requests("thief"), 0);
    cloud.server.state().log.clear();
    cloud.variables.remove("PKI_CLOUD");
    cloud.edit("refs.json", "hub.json", |properties| {
        properties["customCloudProfile"] =
            json!({"portalURL": PORTAL, "environment": {"resourceManagerVMDNSSuffix": "cloudapp.azure.com"}});
    });
    cloud.online("fetch hub.json -o f").exits(2).says(&format!("--cloud {PORTAL}"));
    assert_eq!(cloud.requests(""), 0);
}

#[test]
fn a_servers_words_cannot_command_the_runner() {
    let cloud = Cloud::pushed();
    cloud.fail(
        "/token",
        Reply::Json(400, json!({"error_description": "\u{1b}[2J ##vso[task.complete] ::stop-commands::x"})),
        1,
    );
    cloud.online(FETCH).exits(2).says("task.complete").hides("\u{1b}").hides("##vso[").hides("::stop");
    cloud.fail("/token", Reply::Json(200, json!({"access_token": "a", "expires_in": i64::MAX})), 1);
    cloud.online(FETCH).exits(2);
}

#[test]
fn a_clouds_endpoints_are_checked_against_the_roots_that_nodes_will_have() {
    let cloud = Cloud::new();
    cloud.server.state().uses_adfs = true;
    let root = crate::support::base64(cloud.read("tls/root.crt"));
    let define = |profile| {
        cloud.edit("in.json", "m.json", |properties| properties["customCloudProfile"] = profile);
        cloud.sh("rm -rf hub; pki init m.json --location local -o hub --key-type p256").ok();
    };
    define(json!({"portalURL": PORTAL, "customCloudRootCertificates": root}));
    cloud
        .expect("hub --endpoints --cloud-root tls/root.crt", 0, &["cloud-roots-ignored"])
        .says("https://adfs.local.hub.test");
    cloud
        .expect("hub --endpoints", 1, &["cloud-roots-ignored", "missing-intermediate", "unreachable"])
        .says("--cloud-root");
    cloud.expect("hub --endpoints --offline", 2, &["cloud-roots-ignored", "unreachable"]);
    let environment = |sign_in| json!({"name": "Private", "resourceManagerVMDNSSuffix": "cloudapp.hub.test", "resourceManagerEndpoint": "https://management.local.hub.test/", "activeDirectoryEndpoint": sign_in});
    define(json!({"environment": environment("https://login.hub.test/"), "customCloudRootCertificates": root}));
    cloud.expect("hub --endpoints", 0, &[]);
    define(json!({"environment": environment("https://login.other.test/"), "customCloudRootCertificates": root}));
    cloud.expect("hub --endpoints", 1, &["wrong-name"]);
    assert_eq!(cloud.requests("token"), 0);
}
