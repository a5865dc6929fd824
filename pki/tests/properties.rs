//! Seeded property tests of what we parse ourselves.

use std::sync::LazyLock;

use aks_pki::apimodel::folder::Folder;
use aks_pki::apimodel::{ApiModel, Cluster};
use aks_pki::check::{Checker, Criteria};
use aks_pki::formats::redact::redact;
use aks_pki::plan::{Plan, Settings};
use aks_pki::target::Target;
use aks_pki::x509::{Bundle, KeyType, no_password};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

fn now() -> jiff::Timestamp {
    aks_pki::parse_moment("2030-01-01").unwrap()
}

/// A file of one cluster's folder.
fn file(name: &str) -> String {
    static FILES: LazyLock<Vec<aks_pki::formats::File>> = LazyLock::new(|| {
        let settings = Settings { key_type: Some(KeyType::Rsa2048), ..Settings::at(now()) };
        let empty = Cluster::new(ApiModel::starter()).unwrap();
        let done = Plan::fill(empty.definition().clone(), settings).unwrap().carry_out(&|_, _| {}).unwrap();
        Folder::default().updates(&empty.after(done).0).unwrap()
    });
    FILES.iter().find(|file| file.name.starts_with(name)).unwrap().content.expose().to_owned()
}

fn body(pem: &str) -> String {
    pem.lines().filter(|line| !line.starts_with("-----")).collect()
}

/// Everything that reading and checking `bytes` has to say.
fn messages(bytes: &[u8]) -> String {
    let checker = Checker::new(now(), Criteria::default());
    match Target::read(bytes, &no_password, &|_| Err(aks_pki::Error::new("no files"))) {
        Ok(Target::ApiModel(model)) => {
            format!("{:?}", Cluster::new(model).map(|cluster| cluster.check(&checker).findings))
        }
        Ok(Target::Certificates(all)) => {
            format!(
                "{:?}",
                all.into_iter().map(|set| set.map(|set| checker.certificates(&set).findings)).collect::<Vec<_>>()
            )
        }
        other => format!("{other:?}"),
    }
}

fn pointers(value: &Value, at: &str, is_wanted: fn(&Value) -> bool) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(entries) => entries.iter().map(|(key, child)| (key.clone(), child)).collect(),
        Value::Array(items) => items.iter().enumerate().map(|(index, child)| (index.to_string(), child)).collect(),
        _ => Vec::new(),
    };
    let below = children.into_iter().flat_map(|(key, child)| pointers(child, &format!("{at}/{key}"), is_wanted));
    is_wanted(value).then(|| at.to_owned()).into_iter().chain(below).collect()
}

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        ".{0,12}".prop_map(Value::from)
    ];
    leaf.prop_recursive(3, 12, 3, |inner| {
        let object = prop::collection::btree_map("[a-z]{1,6}", inner.clone(), 0..3)
            .prop_map(|entries| entries.into_iter().collect());
        prop_oneof![prop::collection::vec(inner, 0..3).prop_map(Value::from), object]
    })
}

const SECRET_KEYS: [&str; 14] = [
    "secret",
    "adminPassword",
    "serverAppSecret",
    "etcdEncryptionKey",
    "realmPassword",
    "applicationInsightsKey",
    "workspaceKey",
    "extensionParameters",
    "urlQuery",
    "data",
    "customCloudSourcesList",
    "caPrivateKey",
    "db_pwd",
    "api-token",
];

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_planted_secret_never_survives_redaction(
        secret in "[A-Za-z0-9]{20}",
        padding in "[a-z ]{0,5}",
        plants in prop::collection::vec((any::<Index>(), select(&SECRET_KEYS[..]), any::<u32>(), 0..11), 1..6),
    ) {
        let mut model: Value = serde_json::from_str(ApiModel::starter().to_json().unwrap().expose()).unwrap();
        let key = file("client.key");
        for (place, name, case, form) in plants {
            let recased: String = name.chars().enumerate().map(|(bit, c)| if case >> (bit % 32) & 1 == 1 { c.to_ascii_uppercase() } else { c.to_ascii_lowercase() }).collect();
            let (name, value) = match form {
                0 => (recased, json!(secret)),
                1 => (recased, json!(STANDARD.encode(&secret))),
                2 => (recased, json!([{"nested": secret}])),
                3 => ("note".to_owned(), json!(format!("{padding}{key}"))),
                4 => ("note".to_owned(), json!(format!("{padding}{}", STANDARD.encode(format!("{padding}{key}"))))),
                5 => ("note".to_owned(), json!(STANDARD.encode(format!("client-key-data: {}", STANDARD.encode(&key))))),
                6 => ("note".to_owned(), json!(body(&key))),
                7 => ("url".to_owned(), json!(format!("https://a.test/b?sv=1&SIG={secret}"))),
                8 => ("url".to_owned(), json!(format!("{padding}ftp://me:{secret}@a.test/"))),
                9 => ("script".to_owned(), json!(STANDARD.encode(format!("curl https://me:{secret}@a.test")))),
                _ => (key.clone(), json!("a key as the key")),
            };
            let objects = pointers(&model, "", Value::is_object);
            if let Some(object) = model.pointer_mut(place.get::<String>(&objects)) {
                object[name] = value;
            }
        }
        let redacted = redact(model.to_string().as_bytes(), false).unwrap();
        let output = format!("{}{:?}", redacted.text, redacted.fields);
        let mut traces = vec![secret, body(&key)[200..240].to_owned()];
        for _ in 0..2 {
            let encoded = traces.iter().flat_map(|trace| (0..3).map(|shift| STANDARD.encode(&trace[shift..])));
            traces.extend(encoded.map(|text| text[..text.len() - 4].to_owned()).collect::<Vec<_>>());
        }
        prop_assert!(!traces.iter().any(|trace| output.contains(trace)), "{output}");
    }

    #[test]
    fn any_json_is_written_back_as_it_was_read(value in any_json()) {
        let text = format!("{:#}\n", json!({"properties": {"a": value}}));
        let written = ApiModel::parse(text.as_bytes()).unwrap().to_json().unwrap();
        prop_assert_eq!(written.expose(), &text);
    }

    #[test]
    fn a_wrong_value_anywhere_shows_no_key(place: Index, value in any_json(), is_key: bool, name in select(&["apimodel.json", "kubeconfig/"][..])) {
        let mut document: Value = serde_json::from_str(&file(name)).unwrap();
        let all = pointers(&document, "", |_| true);
        *document.pointer_mut(place.get::<String>(&all)).unwrap() = if is_key { json!(file("ca.key")) } else { value };
        prop_assert!(!messages(document.to_string().as_bytes()).contains(&body(&file("ca.key"))[200..220]));
    }

    #[test]
    fn damage_is_never_a_pass_or_a_leak(at: Index, change in 1..=255_u8, cut: Index) {
        let (key, root) = (file("client.key"), Bundle::read(file("ca.crt").as_bytes(), &no_password).unwrap().certificates);
        prop_assert!(!messages(&key.as_bytes()[..cut.index(key.len())]).contains(&body(&key)[200..220]));
        let mut der = STANDARD.decode(body(&file("client.crt"))).unwrap();
        *at.get_mut(&mut der) ^= change;
        let checker = Checker::new(now(), Criteria { roots: Some(root), ..Criteria::default() });
        let passes = |der: &[u8]| match Target::read(der, &no_password, &|_| Err(aks_pki::Error::new("no files"))) {
            Ok(Target::Certificates(sets)) => sets.iter().all(|set| set.as_ref().is_ok_and(|set| checker.certificates(set).findings.is_empty())),
            // The command exits with 2 on these, which is no pass either.
            Ok(Target::Other) | Err(_) => false,
            Ok(Target::ApiModel(_) | Target::ClusterApi(..)) => panic!("a certificate was taken for a cluster"),
        };
        prop_assert!(passes(&STANDARD.decode(body(&file("client.crt"))).unwrap()), "the undamaged certificate fails");
        prop_assert!(!passes(&der), "byte {} changed unnoticed", at.index(der.len()));
    }

    #[test]
    fn pem_reads_the_same_however_it_is_laid_out(indent in "[ \t]{0,3}", end in select(&["\n", "\r\n", " \n", "\n\n", "\r"][..]), between in "[a-z:= \n]{0,20}") {
        let clean = file("ca.crt") + &file("ca.key");
        let messy: String = clean.lines().map(|line| format!("{indent}{line}{end}{}", if line.starts_with("-----END") { between.as_str() } else { "" })).collect();
        let [clean, messy] = [clean, messy].map(|text| Bundle::read(text.as_bytes(), &no_password).unwrap());
        prop_assert!(clean.certificates == messy.certificates && clean.keys == messy.keys);
    }
}
