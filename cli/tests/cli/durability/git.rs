//! Real git stages no secret from an output folder, and everything else.

use crate::support::cloud::Cloud;
use crate::support::{Sandbox, is_windows};

/// What `git add -A` would stage below `folder`.
fn staged(sandbox: &Sandbox, folder: &str) -> Vec<String> {
    let listed = sandbox.run("git", &format!("ls-files -z --others --exclude-standard {folder}")).ok().stdout;
    listed.split_terminator('\0').map(str::to_owned).collect()
}

/// Those of them that hold the start of a key, as PEM or as its base64.
pub(super) fn secrets(sandbox: &Sandbox, folder: &str) -> Vec<String> {
    let holds_key = |name: &String| {
        let content = String::from_utf8_lossy(&std::fs::read(sandbox.path(name)).unwrap()).into_owned();
        content.contains("PRIVATE KEY") || content.contains("LS0tLS1CRUdJTiBFQyBQUklWQVRF")
    };
    staged(sandbox, folder).into_iter().filter(holds_key).collect()
}

#[test]
fn no_negation_lets_a_secret_in() {
    let cloud = Cloud::pushed();
    cloud.run("git", "init -q").ok();
    for (command, public) in [
        ("init c/apimodel.json", "apimodel.redacted.json"),
        ("fetch refs.json --cloud-root tls/root.crt", "apimodel.redacted.json"),
        ("renew c --all", "ca.crt"),
        ("rotate-ca c", "2-switch/apimodel.redacted.json"),
        ("issue server a.test --from c --key-type p256 --force", "a.test.crt"),
        ("issue ca top --request --key-type p256 --force", "top.csr"),
        ("export node c --master 0", "ca.crt"),
    ] {
        for lines in ["", "!*.json\n!*.key\n", "*\n!*/\n!*.*", "*.key\r\n/apimodel.json\r\n!*\r\n"] {
            cloud.sh("rm -rf out").ok();
            cloud.write("out/.gitignore", lines);
            cloud.pki(&format!("{command} -o out")).ok();
            assert_eq!(secrets(&cloud, "out"), [""; 0], "{command} with {lines:?}");
            assert!(staged(&cloud, "out").contains(&format!("out/{public}")), "{command} with {lines:?}");
            assert!(cloud.read("out/.gitignore").starts_with(lines));
        }
    }
}

#[test]
fn a_negation_added_later_is_overruled_by_the_next_run() {
    for again in ["init c", "renew c", "renew c --all --new-key", "issue ca top --key-type p256 -o c"] {
        let sandbox = Sandbox::with_cluster();
        sandbox.sh(r"git init -q; pki renew c --all --new-key; printf 'mine\n!*\n' >>c/.gitignore").ok();
        assert!(secrets(&sandbox, "c").contains(&"c/ca.key".to_owned()));
        sandbox.pki(again).ok();
        assert_eq!(secrets(&sandbox, "c"), [""; 0], "{again}");
        let lines = sandbox.read("c/.gitignore");
        assert!(lines.starts_with("mine\n!*\n") && lines.matches("/apimodel.json").count() == 1, "{lines}");
    }
}

#[test]
fn a_name_is_no_pattern() {
    let sandbox = Sandbox::new();
    for name in ["a[1]", "#a", "!a", "a?", "a b", "ü"] {
        sandbox.pki(&format!("issue ca '{name}' --key-type p256 -o out")).ok();
    }
    sandbox.write("out/a1.key", "the user's own");
    sandbox.sh("git init -q; git add -A; ! git grep --cached -q 'PRIVATE KEY'").ok();
    let added = sandbox.run("git", "ls-files").ok().says("out/a1.key").stdout;
    assert_eq!(added.matches(".crt").count(), 6);
}

#[test]
fn aks_engines_own_secrets_are_ignored_too() {
    let sandbox = Sandbox::with_cluster();
    sandbox.sh("git init -q; pki rotate-ca c -o r; mv r/2-switch moved").ok();
    for folder in ["c", "moved"] {
        for name in ["azuredeploy.parameters.json", "azureuser_rsa", "a.prv", "old/a.key", "kubeconfig/mine"] {
            sandbox.write(&format!("{folder}/{name}"), "PRIVATE KEY");
        }
        assert_eq!(secrets(&sandbox, folder), [""; 0]);
    }
}

#[test]
fn a_gitignore_in_any_encoding_keeps_its_lines() {
    for (lines, expected) in [(&b"# caf\xe9\nmine\n"[..], &b"# caf\xe9\nmine\n"[..]), (b"\xff\xfem\0\n\0", b"m\n")] {
        let sandbox = Sandbox::new();
        sandbox.write("out/.gitignore", lines);
        sandbox.sh("git init -q; chmod 644 out/.gitignore; pki issue ca top --key-type p256 -o out").ok();
        assert_eq!(secrets(&sandbox, "out"), [""; 0]);
        assert!(sandbox.snapshot("out")[".gitignore"].starts_with(expected));
        sandbox.run("stat", "-c %a out/.gitignore").says(if is_windows() { "774" } else { "644" });
    }
}

#[test]
fn a_single_file_has_nothing_beside_it() {
    let sandbox = Sandbox::with_cluster();
    assert_eq!(sandbox.sh("pki export kubeconfig c -o out/config; ls -A out").ok().stdout, "config\n");
    sandbox.sh("git init -q; pki export secrets c -o out/config").ok();
    assert_eq!(staged(&sandbox, "out"), ["out/config"]);
}

#[test]
fn earlier_secrets_stay_hidden_after_a_windows_editor() {
    let sandbox = Sandbox::new();
    sandbox.sh("git init -q; pki issue ca first --key-type p256 -o out").ok();
    let edited = format!("\u{feff}{}!*.key", sandbox.read("out/.gitignore").replace('\n', "\r\n"));
    sandbox.write("out/.gitignore", edited);
    sandbox.pki("issue ca second --key-type p256 -o out").ok();
    assert_eq!(staged(&sandbox, "out"), ["out/first.crt", "out/second.crt"]);
}

#[test]
fn cleaning_the_work_tree_keeps_the_guard_with_the_keys() {
    let sandbox = Sandbox::with_cluster();
    sandbox.sh("git init -q; pki issue ca top --key-type p256 -o top; git clean -fdq").ok();
    assert!(sandbox.exists("c/ca.key") && sandbox.exists("top/top.key"));
    assert_eq!(secrets(&sandbox, "."), Vec::<String>::new());
}

#[test]
fn a_tracked_file_never_gets_its_first_key() {
    let mut cloud = Cloud::pushed();
    cloud.set("PATH", &std::env::var("PATH").unwrap());
    cloud.sh("mkdir plain refs; cp in.json plain/apimodel.json; cp refs.json refs/apimodel.json; git init -q; git add plain refs").ok();
    for command in ["init plain --key-type p256", "fetch refs.json -o refs", "init c/apimodel.json -o plain"] {
        cloud.online(command).exits(2).says("git rm --cached");
    }
    assert_eq!(
        (cloud.read("plain/apimodel.json"), cloud.read("refs/apimodel.json")),
        (cloud.read("in.json"), cloud.read("refs.json"))
    );
    cloud.sh("git rm -q --cached plain/apimodel.json; pki init plain --key-type p256").ok();
    assert_eq!(secrets(&cloud, "plain"), Vec::<String>::new());
}

#[test]
fn a_tracked_single_file_never_gets_its_first_key() {
    let mut cloud = Cloud::pushed();
    cloud.set("PATH", &std::env::var("PATH").unwrap());
    cloud.sh("echo {} >filled; touch empty deleted; git init -q; git add filled empty deleted; rm deleted").ok();
    let commands = [
        "export kubeconfig c -o filled",
        "export arm-parameters c -o empty",
        "export secrets c -o deleted",
        "export env c --github -o filled",
        "issue user ann --from c --allow-etcd-access --key-type p256 -o empty",
    ];
    for command in commands {
        cloud.online(command).exits(2).says("git rm --cached");
    }
    assert_eq!((cloud.read("filled").as_str(), cloud.read("empty").as_str()), ("{}\n", ""));
    assert!(!cloud.exists("deleted"));

    cloud.sh("pki redact c/apimodel.json -o filled").ok();
    cloud.sh("git rm -q --cached empty; pki export kubeconfig c -o empty").ok();
    // A key that git has already is tracked on purpose.
    cloud.sh("git add empty; pki export secrets c -o empty; rm empty; pki export kubeconfig c -o empty").ok();
}

#[test]
fn a_deleted_folder_is_still_tracked() {
    let mut cloud = Cloud::pushed();
    cloud.set("PATH", &std::env::var("PATH").unwrap());
    cloud.sh("mkdir out; cp refs.json out/apimodel.json; git init -q; git add out; rm -r out").ok();
    cloud.online("fetch refs.json -o out").exits(2).says("git rm --cached out/apimodel.json");
    assert!(!cloud.exists("out"));
}

#[test]
fn references_in_an_output_folder_get_no_key() {
    let cloud = Cloud::pushed();
    cloud.edit("refs.json", "partial/apimodel.json", |properties| {
        properties["certificateProfile"].as_object_mut().unwrap().retain(|field, _| !field.starts_with("etcd"));
    });
    cloud.write("other/apimodel.json", cloud.read("refs.json"));
    for command in ["init partial", "renew refs.json --new-key --all -o other"] {
        cloud.online(command).exits(2).says("-o FOLDER");
    }
    assert!(
        !cloud.read("partial/apimodel.json").contains("PRIVATE KEY")
            && !cloud.read("other/apimodel.json").contains("PRIVATE KEY")
    );
}
