//! Every container of certificates, whatever its file is called.

use serde_json::json;

use super::{make, openssl, three_levels};
use crate::support::cloud::Cloud;
use crate::support::{Run, Sandbox, base64};

#[test]
fn der_pkcs7_and_pkcs12() {
    let mut sandbox = three_levels();
    sandbox.set("PKI_PASSWORD", "secret");
    let (pkcs7, pkcs12) =
        ("crl2pkcs7 -nocrl -certfile inter.crt -certfile leaf.crt", "pkcs12 -export -in chain.pem -inkey leaf.key");
    for command in [
        "x509 -in inter.crt -outform DER".to_owned(),
        pkcs7.to_owned(),
        format!("{pkcs7} -outform DER"),
        format!("{pkcs12} -passout pass:"),
        format!("{pkcs12} -passout pass:secret"),
        "pkcs12 -export -nokeys -in chain.pem -passout pass:".to_owned(),
    ] {
        openssl(&sandbox, &format!("{command} -out file.txt"));
        sandbox.expect("--root root.crt file.txt", 0, &[]);
        sandbox.expect("--root file.txt leaf.crt", 0, &[]);
        sandbox.expect("file.txt", 1, &["wrong-root"]);
    }
    for label in ["CERTIFICATE", "CMS", "PKCS #7 SIGNED DATA"] {
        sandbox.write("other.p7b", openssl(&sandbox, pkcs7).stdout.replace("PKCS7", label));
        sandbox.expect("--root root.crt other.p7b", 0, &[]);
    }
}

#[test]
fn a_roots_trust_settings_count_as_they_do_for_openssl() {
    let sandbox = three_levels();
    make("both", "root", "extendedKeyUsage=serverAuth,clientAuth").sign(&sandbox);
    for (settings, purpose, exit) in [
        ("-setalias company", "server", 0),
        ("-addtrust serverAuth -addreject emailProtection", "server", 0),
        ("-addtrust serverAuth", "client", 1),
        ("-addreject clientAuth", "client", 1),
        ("-addtrust emailProtection", "server", 2),
        ("-addtrust serverAuth -addreject anyExtendedKeyUsage", "server", 2),
    ] {
        openssl(&sandbox, &format!("x509 -in root.crt -trustout {settings} -out trusted.pem"));
        let theirs = sandbox.run("openssl", &format!("verify -CAfile trusted.pem -purpose ssl{purpose} both.crt"));
        theirs.exits(if exit == 0 { 0 } else { 2 });
        let verify = |root: &str| sandbox.pki(&format!("verify --root {root} --purpose {purpose} both.crt"));
        let ours = verify("trusted.pem").exits(exit);
        if exit != 0 {
            follow(&sandbox, ours, "openssl x509 -in FILE -out NEW_FILE", "trusted.pem");
            verify("converted").ok();
        }
        assert_eq!(sandbox.certificate("trusted.pem")["sha256"], sandbox.certificate("root.crt")["sha256"]);
    }
}

#[test]
fn a_key_with_explicit_curve_parameters_is_named_with_its_conversion() {
    let sandbox = three_levels();
    let issue = |key: &str| {
        sandbox.pki(&format!("issue server a.test --ca-cert root.crt --ca-key {key} --key-type p256 -o out"))
    };
    openssl(&sandbox, "ec -in root.key -param_enc explicit -out sec1.key");
    openssl(&sandbox, "pkcs8 -topk8 -nocrypt -in sec1.key -out pkcs8.key");
    for key in ["sec1.key", "pkcs8.key"] {
        follow(&sandbox, issue(key).exits(2), "openssl ec -in FILE -param_enc named_curve -out NEW_FILE", key);
        issue("converted").ok();
        sandbox.sh("rm -r out").ok();
    }
}

/// Runs the command that a refusal advises, from `file` to `converted`.
fn follow(sandbox: &Sandbox, refusal: Run, command: &str, file: &str) {
    refusal.says(command);
    sandbox.sh(&command.replace("NEW_FILE", "converted").replace("FILE", file)).ok();
}

#[test]
fn inspect_gives_the_same_digests() {
    let sandbox = three_levels();
    for (field, hash) in [("sha256", "sha256"), ("thumbprint", "sha1")] {
        let theirs = openssl(&sandbox, &format!("x509 -in leaf.crt -noout -fingerprint -{hash}")).stdout;
        assert_eq!(sandbox.certificate("leaf.crt")[field], theirs.trim().split_once('=').unwrap().1.replace(':', ""));
    }
}

#[test]
fn a_vaults_certificates() {
    let cloud = Cloud::around(Sandbox::with_cluster());
    let pfx = |password: &str| {
        openssl(
            &cloud,
            &format!(
                "pkcs12 -export -in c/apiserver.crt -inkey c/apiserver.key -certfile c/ca.crt -passout pass:{password} -out a.pfx"
            ),
        );
        base64(std::fs::read(cloud.path("a.pfx")).unwrap())
    };
    let reference = cloud.store("kv1", "pfx", &pfx(""));
    cloud.store(
        "kv1",
        "wrapped",
        &base64(json!({"data": pfx("secret"), "dataType": "pfx", "password": "secret"}).to_string()),
    );
    cloud.store("kv1", "public", &cloud.read("c/ca.crt"));
    cloud.edit("c/apimodel.json", "m.json", |properties| {
        properties["certificateProfile"]["apiServerCertificate"] = json!(reference);
        properties["certificateProfile"]["apiServerPrivateKey"] = json!(reference);
        let urls = ["wrapped", "pfx", "public"]
            .map(|name| json!({"certificateUrl": format!("https://kv1.vault.local.hub.test/secrets/{name}/1")}));
        properties["linuxProfile"]["secrets"] = json!([{"vaultCertificates": urls}]);
    });
    cloud.online("fetch m.json -o f").ok();
    let thumbprint = |file| cloud.certificate(file)["thumbprint"].as_str().unwrap().to_owned();
    let (server, ca) = (thumbprint("c/apiserver.crt"), thumbprint("c/ca.crt"));
    for (fetched, original) in [
        ("apiserver.key".to_owned(), "apiserver.key"),
        (format!("{server}.prv"), "apiserver.key"),
        (format!("{server}.crt"), "apiserver.crt"),
        (format!("{ca}.crt"), "ca.crt"),
    ] {
        assert_eq!(cloud.read(&format!("f/{fetched}")), cloud.read(&format!("c/{original}")));
    }
    cloud.expect("f --cloud-root tls/root.crt", 0, &[]);
}

#[test]
fn a_client_certificate_signs_its_assertion() {
    use base64::Engine;
    use base64::engine::general_purpose::URL_SAFE_NO_PAD;
    for uses_adfs in [false, true] {
        let mut cloud = Cloud::pushed();
        cloud.server.state().uses_adfs = uses_adfs;
        cloud.pki("issue ca app --key-type rsa2048 -o .").ok();
        openssl(&cloud, "pkcs12 -export -in app.crt -inkey app.key -passout pass:planted -out app.pfx");
        for (name, value) in [
            ("AZURE_CLIENT_SECRET", ""),
            ("AZURE_CLIENT_CERTIFICATE_PATH", "app.pfx"),
            ("AZURE_CLIENT_CERTIFICATE_PASSWORD", "planted"),
        ] {
            cloud.set(name, value);
        }
        cloud.online("fetch refs.json -o f").ok();
        let request = cloud.server.state().log.iter().find(|request| request.path.ends_with("/token")).unwrap().clone();
        let (message, signature) = request.parameters["client_assertion"].rsplit_once('.').unwrap();
        cloud.write("message", message);
        cloud.write("signature", URL_SAFE_NO_PAD.decode(signature).unwrap());
        openssl(&cloud, "dgst -sha256 -prverify app.key -signature signature message");
        let parts: Vec<serde_json::Value> = message
            .split('.')
            .map(|part| serde_json::from_slice(&URL_SAFE_NO_PAD.decode(part).unwrap()).unwrap())
            .collect();
        let x5t: String = URL_SAFE_NO_PAD
            .decode(parts[0]["x5t"].as_str().unwrap())
            .unwrap()
            .iter()
            .map(|byte| format!("{byte:02X}"))
            .collect();
        assert_eq!(cloud.certificate("app.crt")["thumbprint"], x5t);
        assert_eq!(
            (&parts[1]["aud"], &parts[1]["sub"]),
            (&json!(format!("https://{}{}", request.host, request.path)), &json!("client"))
        );
    }
}
