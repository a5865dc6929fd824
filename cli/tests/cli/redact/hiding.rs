//! Secrets that neither their key nor their look gives away at once.

use serde_json::{Map, Value, json};

use crate::support::{Sandbox, base64};

const WORD: &str = "Cn4ry8Qx7Lm2Vb9Z";
const MARKER: &str = "--REDACTED--";

/// The copy of `original`, which `--check` must fail, and which must itself pass.
fn copy_of(original: &Value) -> Value {
    let sandbox = Sandbox::new();
    sandbox.write("in.json", original.to_string());
    sandbox.pki("redact in.json -o copy.json").ok();
    sandbox.pki("redact --check in.json").exits(1).hides(WORD);
    sandbox.pki("redact --check copy.json").ok();
    sandbox.json("copy.json")
}

/// Asserts that beside `secrets` each of `hidden` is hidden, and each of `shown` stays.
fn assert_sorted(secrets: Value, hidden: &[String], shown: &[&str]) {
    // Each has an object of its own, so that none is taken for the argument of another.
    let notes = |texts: Vec<&str>| texts.into_iter().map(|text| json!({"n": text})).collect::<Value>();
    let (hidden_notes, shown_notes) = (notes(hidden.iter().map(String::as_str).collect()), notes(shown.to_vec()));
    let copy = copy_of(&json!({"items": [{"hidden": hidden_notes}, secrets], "shown": shown_notes}));
    for (index, text) in hidden.iter().enumerate() {
        assert_eq!(copy["items"][0]["hidden"][index]["n"], MARKER, "{text}");
    }
    assert_eq!(copy["shown"], shown_notes);
}

#[test]
fn copies_of_any_length_and_form() {
    let long: String = (0..2_000).map(|number| format!("{number}-")).collect();
    let secrets = json!({"secret": long, "token": WORD, "password": "p@ss/w0rd \"x\"", "pin": {"pwd": 83749201}});
    let hidden = [
        format!("was {long}."),
        long.replace("0-", "0-\n  "),
        base64(&long),
        base64(format!("a {WORD} b")),
        base64(format!("ab {WORD}")),
        base64(WORD.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()),
        "x=p%40ss%2Fw0rd%20%22x%22".to_owned(),
        r#"{"a": "p@ss\/w0rd \"x\""}"#.to_owned(),
        "no. 83749201".to_owned(),
    ];
    assert_sorted(secrets, &hidden, &[&long[..40], "Cn4ry8Qx"]);
}

#[test]
fn a_copy_of_each_of_many_secrets() {
    let word = |number: u32| format!("w{:08x}-{number}", number.wrapping_mul(0x9e37_79b9));
    let entries = |prefix| (0..12_000).map(|n| (format!("{prefix}{n}"), json!(word(n)))).collect::<Map<_, _>>();
    let copy = copy_of(&json!({"tags": entries("t"), "stringData": entries("s")}));
    assert!(copy["tags"].as_object().unwrap().values().all(|value| value == MARKER));
}

#[test]
fn decoded_copies_of_a_secrets_data() {
    let registry = json!({"auths": {"r.test": {"auth": base64("me:from-docker-1")}}});
    let secret = json!({"kind": "Secret", "data": {
        "a": base64(format!("{WORD}\n")),
        "b": base64(base64("twice-encoded")),
        "env": base64("HOST=database.test\nDB_PASSWORD=from-a-file\n"),
        "url": base64("postgres://me:from-a-url@database.test/a"),
        ".dockerconfigjson": base64(registry.to_string()),
        "namespace": base64("kube-system"),
    }});
    let hidden =
        [WORD, "twice-encoded", "from-a-file", "from-a-url", "from-docker-1"].map(|word| format!("was {word}"));
    assert_sorted(secret, &hidden, &["kube-system", "database.test"]);
}

#[test]
fn keys_that_are_copies_stay_apart() {
    let sandbox = Sandbox::new();
    sandbox.write("in.yaml", format!("token: {WORD}\ntags:\n  a-{WORD}: 1\n  b-{WORD}: {{pwd: x}}\n"));
    let expected = format!("token: {MARKER}\ntags:\n  {MARKER}: 1\n  {MARKER}2:\n    pwd: {MARKER}\n");
    assert_eq!(sandbox.pki("redact in.yaml --ids").ok().stdout, expected);
    sandbox.pki("redact --check in.yaml").exits(1).hides(WORD);
}

#[test]
fn secure_parameters_and_protected_settings() {
    let template = |secret: &str| {
        let about = json!({"description": "Who signs in"});
        let nested = json!({
            "parameters": {"Login": {"value": secret}, "size": {"value": "large"}},
            "template": {"parameters": {"login": {"type": "SecureString"}, "size": {"type": "string"}}},
        });
        json!({
            "parameters": {
                "login": {"type": "securestring", "defaultValue": secret, "metadata": about},
                "adminPassword": {"type": "securestring", "minLength": 12, "metadata": about},
                "bag": {"type": "secureObject", "defaultValue": {"a": [secret]}},
                "size": {"type": "string", "defaultValue": "large"},
            },
            "resources": [
                {"type": "Microsoft.Resources/deployments", "properties": nested},
                {"properties": {"settings": {"a": "b"}, "protectedSettings": {"commandToExecute": secret}}},
                {"properties": {"adminPassword": "[parameters('adminPassword')]"}},
            ],
            "outputs": {"result": {"type": "securestring", "value": secret}},
        })
    };
    // A small number is not searched for as a copy, so each place has to be known.
    assert_eq!(copy_of(&template("123")), template(MARKER));
}

#[test]
fn what_a_templates_secrets_are_made_from() {
    let template = |[first, second, third, joined, command]: [&str; 5]| {
        let nested = json!({
            "parameters": {"inner": {"value": third}},
            "template": {"resources": [{"adminPassword": "[parameters('inner')]"}]},
        });
        json!({
            "parameters": {"b": {"type": "string", "defaultValue": second}, "size": {"type": "string", "defaultValue": "large"}},
            "variables": {"A": first, "joined": joined, "b": "shown", "name": "[variables('b')]"},
            "resources": [
                {"name": "[variables('name')]", "properties": {"protectedSettings": {"commandToExecute": command}}},
                {"properties": nested},
            ],
        })
    };
    let joined = "[concat(Variables( 'a' ), parameters('b'), variables('joined'))]";
    let original = template(["first", "second", "third", joined, "[concat('run ''it'' ', variables('joined'))]"]);
    assert_eq!(copy_of(&original), template([MARKER; 5]));
}

#[test]
fn copies_of_short_secrets() {
    let secrets = json!({"kind": "Secret", "data": {
        "a": base64("hunter2"), "b": base64("admin"), "c": base64("x!z"), "pin": base64("7391"), "d": base64("a b c d"),
        "debug": base64("true"), "replicas": base64("3"), "port": base64("5432"),
    }});
    let hidden = ["hunter2", "old-hunter2", "it was admin.", "x!z", "pin 7391", "(a b c d)", "68756e74657232"];
    let hidden = [&hidden.map(String::from)[..], &[base64("admin"), base64("it was hunter2 until May")]].concat();
    let shown = ["hunter22", "cluster-admin", "administrator", "a x!z", "1.2.7391", "true", "3", "5432"];
    assert_sorted(secrets, &hidden, &shown);
    assert_eq!(copy_of(&json!({"pwd": "hunter2", "tags": {"hunter2": "a"}}))["tags"], json!({MARKER: "a"}));
}

#[test]
fn objects_inside_a_string() {
    let yaml = format!("apiVersion: v1\ndata:\n  a: {}\nkind: Secret\nmetadata:\n  name: shown-name\n", base64(WORD));
    let hidden = [
        format!("kubectl apply -f - <<EOF\n{yaml}EOF\n"),
        format!("was {WORD}"),
        base64("kind: Secret\nstringData:\n  a: |\n    one\n"),
        json!({"stringData": {"a": "two"}, "kind": "Secret"}).to_string(),
        "kind: 'Secret'\nmetadata: {name: {{ .Name }}}\nstringData: {a: three}".to_owned(),
        "env:\n- name: DB_PASSWORD\n  value: four\n".to_owned(),
        r#"{"a": {"type": "secureString", "defaultValue": "five"}}"#.to_owned(),
        r#"{"protectedSettings": {"a": "six"}}"#.to_owned(),
    ];
    let shown = [
        "shown-name",
        "kind: ConfigMap\ndata:\n  a: b\n---\nrefs:\n- kind: Secret\n  name: a\n",
        "env:\n- name: REGION\n  value: west\n- name: USE_TOKEN\n  value: 'true'\n",
    ];
    assert_sorted(json!({}), &hidden, &shown);
}

#[test]
fn values_in_hex() {
    let sandbox = Sandbox::with_cluster();
    let hex = |bytes: &[u8], form: fn(&u8) -> String| bytes.iter().map(form).collect::<String>();
    let plain = |bytes: &[u8]| hex(bytes, |byte| format!("{byte:02x}"));
    let der = |file: &str| aks_pki::text::from_base64(&sandbox.sh(&format!("grep -v ^- {file}")).ok().stdout).unwrap();
    let (key, raw_key) = (der("c/ca.key"), [0xfe_u8, 0x80, 0x13, 0x37].repeat(8));
    let hidden = [
        plain(sandbox.read("c/ca.key").as_bytes()),
        format!("decode {}", plain(key.expose())),
        hex(key.expose(), |byte| format!("{byte:02X}:")),
        hex(key.expose(), |byte| format!("0x{byte:02x}, ")),
        hex(key.expose(), |byte| format!("\\x{byte:02x}")),
        plain(WORD.as_bytes()).to_uppercase(),
        plain(&raw_key),
    ];
    let secrets = json!({"token": WORD, "etcdEncryptionKey": base64(&raw_key)});
    assert_sorted(secrets, &hidden, &[&plain(der("c/ca.crt").expose()), &"0123456789abcdef".repeat(4)]);
}

#[test]
fn compressed_values() {
    let sandbox = Sandbox::with_cluster();
    let packed = |script: &str| sandbox.sh(&format!("({script}) | base64")).ok().stdout;
    let key = packed("gzip <c/ca.key");
    // zlib has the same stream as gzip, between another header and checksum.
    let zlib = packed(r"printf '\170\234'; gzip -n <c/ca.key | tail -c +11");
    let hidden = [
        format!("#cloud-config\nwrite_files:\n- encoding: gz+b64\n  content: |\n    {}", key.replace('\n', "\n    ")),
        format!("echo {}", key.replace('\n', "")),
        base64(key.replace('\n', "")),
        key.replace('\n', "\\n"),
        key,
        zlib,
        packed("tar -czf - c/ca.crt c/ca.key"),
        packed("gzip <c/ca.crt; gzip <c/ca.key"),
        packed("base64 <c/ca.key | gzip | gzip"),
        packed(&format!("echo it was {WORD} | gzip")),
        // These cannot be looked into.
        packed("gzip <c/ca.crt | head -c 200"),
        packed("head -c 17000000 /dev/zero | gzip"),
        packed(r"printf '\3757zXZ\0 and what xz wrote'"),
        (0..14).fold("some plain words".to_owned(), |text, _| base64(text)),
    ];
    assert_sorted(json!({"token": WORD}), &hidden, &[&packed("gzip <c/client.crt"), &packed("seq 10000 | gzip")]);
}

#[test]
fn passwords_among_arguments() {
    let with_password = [
        "mysql -u root -pPW db",
        "/usr/bin/mysqldump -pPW",
        "sshpass -p PW ssh a.test",
        "docker login -u me -p PW r.test",
        "az login --service-principal -u app -p=PW",
        "az keyvault secret set --name a --value PW",
        "redis-cli -h a.test -a PW",
        "sqlcmd.exe -S a.test -P PW",
        "ldapsearch -x -w PW",
        "curl -s --user me:PW https://a.test",
        "smbclient //a/b -U me%PW",
        "keytool -list -storepass PW",
        "openssl pkcs12 -passin pass:PW",
        "htpasswd -b users me PW",
        "net user me PW /add",
        r"net use Z: \\a.test\b PW /user:me",
        r"net.exe USE \\a.test\b /u:me /PW+ /persistent:yes",
        "schtasks /create /ru me /rp PW",
        "rabbitmqctl add_user me PW",
        "kubectl create secret generic a --from-literal=b=PW",
        "setup.ps1 -AdminPassword PW",
        "ConvertTo-SecureString PW -AsPlainText",
        "run --password --x",
    ]
    .map(|command| command.replace("PW", "aB3"));
    let without = [
        "mysql -u root -p db",
        "mysql -P 3306 -pVAR",
        "mkdir -p /a/b",
        r"net use Z: \\a.test\b * /user:me >nul",
        "ssh -p 22 a.test",
        "docker run --name mongo -p 27017:27017 -u 1000:1000 mongo",
        "docker login -u me --password-stdin",
        "find /var/lib/mysql -print",
        "openssl req -key a.key",
        "run --password VAR --no-password --verbose",
    ]
    .map(|command| command.replace("VAR", "$(DB_PASSWORD)"));

    let in_scripts = [
        "echo me:aB3 | chpasswd",
        "echo \"aB3\" | sudo realm join -U me a.test",
        "/bin/echo aB3|/usr/bin/kinit me",
        "printf '%s' aB3 |\n  adcli join a.test",
        "realm join a.test <<< 'aB3'",
        "echo -n 'aB3' | docker login --password-stdin",
        "sh -c \"mysql \\\n  -p'aB3'\"",
        r#"{"args":["--password","aB3"]}"#,
        "args:\n- sshpass\n- -p\n- aB3\n",
        "CREATE USER me IDENTIFIED BY 'aB3';",
    ];
    let hidden = [&with_password[..], &in_scripts.map(String::from), &[format!("was {WORD}")]].concat();
    let mut shown: Vec<&str> = without.iter().map(String::as_str).collect();
    shown.extend([
        "mysql db\nls -plt",
        "docker login r.test && mkdir -p a",
        "echo joining; yes | realm list",
        "echo a | tee /etc/passwd",
    ]);
    assert_sorted(json!({"run": format!("mysql -p{WORD}")}), &hidden, &shown);

    let container = |command: &String| {
        let words: Vec<&str> = command.split(' ').collect();
        json!([{"command": words}, {"command": words[..1], "args": words[1..]}])
    };
    let lists = |commands: &[String]| commands.iter().map(container).collect::<Value>();
    let hide = |command: String| {
        let words = command.split(' ').map(|word| if word.contains("aB3") || word == "--x" { MARKER } else { word });
        words.collect::<Vec<_>>().join(" ")
    };
    let copy = copy_of(&json!([lists(&with_password), lists(&without)]));
    assert_eq!(copy, json!([lists(&with_password.map(hide)), lists(&without)]));
}
