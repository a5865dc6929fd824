//! The Secrets in which Cluster API keeps a cluster's CAs, its service-account key and its kubeconfig.

use std::collections::BTreeMap;

use super::kubeconfig::Kubeconfig;
use super::settings::Settings;
use super::table::{self, TABLE, entry};
use super::{Home, Tree};
use crate::check::{Finding, Problem};
use crate::definition::{Definition, EntryPart, Names, Profile, Value};
use crate::formats::secret::SecretManifest;

/// How each Secret's name ends, and the entry in it. The longer of two endings comes first.
const SECRETS: [(&str, &str); 6] = [
    ("-apiserver-etcd-client", table::ETCD_CLIENT),
    ("-ca", table::CA),
    ("-etcd", table::ETCD_CA),
    ("-proxy", table::PROXY_CA),
    ("-sa", table::TOKEN_KEY),
    ("-kubeconfig", table::ADMIN),
];
/// The providers for k3s and RKE2 keep a second CA under this ending, which signs the kubeconfig's client.
const CLIENT_CA: &str = "-cca";
const CLUSTER_LABEL: &str = "cluster.x-k8s.io/cluster-name";

/// The `NAMESPACE/CLUSTER` that a Secret at `place` belongs to, if its name and keys are like Cluster API's.
pub(crate) fn cluster_of<'a>(secret: &SecretManifest, place: &'a str) -> Option<&'a str> {
    let fits = |name| secret.entries.contains_key(key(entry(name).certificate()));
    let cluster = SECRETS.iter().find_map(|(ending, name)| place.strip_suffix(ending).filter(|_| fits(name)));
    cluster.or(place.strip_suffix(CLIENT_CA))
}

/// Whether a file may hold one of these Secrets. It is far quicker than parsing it.
pub(crate) fn may_be_in(text: &str) -> bool {
    let ends_a_name = |ending: &str| {
        let goes_on = |c: char| c.is_ascii_alphanumeric() || c == '-';
        text.match_indices(ending).any(|(index, _)| !text[index + ending.len()..].starts_with(goes_on))
    };
    text.contains("Secret") && endings().any(ends_a_name)
}

fn endings() -> impl Iterator<Item = &'static str> {
    SECRETS.into_iter().map(|(ending, _)| ending).chain([CLIENT_CA])
}

/// Takes the entries of `cluster` out of `secrets`, which are by place. Nothing is taken if they only share a name.
/// `elsewhere` gives a Secret that another file holds.
pub(crate) fn take(
    cluster: &str,
    secrets: &mut BTreeMap<String, SecretManifest>,
    elsewhere: impl Fn(&str) -> Option<SecretManifest>,
) -> Option<Tree> {
    let lacking = endings().map(|ending| format!("{cluster}{ending}")).filter(|place| !secrets.contains_key(place));
    let mut others: BTreeMap<_, _> = lacking.filter_map(|place| Some((place.clone(), elsewhere(&place)?))).collect();
    let has = |ending: &str| [&*secrets, &others].iter().any(|all| all.contains_key(&format!("{cluster}{ending}")));
    let has_cas = ["-ca", "-etcd", "-proxy", "-sa"].into_iter().filter(|ending| has(ending)).count();
    let is_marked = secrets.values().chain(others.values()).any(is_marked);
    if !(is_marked && has_cas > 0 || has_cas > 2 && has("-sa")) {
        return None;
    }
    let signs_kubeconfig = has("-ca") && !has(CLIENT_CA);
    let (mut profile, mut kubeconfigs, mut noticed) = (Profile::default(), BTreeMap::new(), Vec::new());
    let mut borrowed = Vec::new();
    for (ending, name) in SECRETS.into_iter().filter(|(_, name)| signs_kubeconfig || *name != table::ADMIN) {
        let secret_place = format!("{cluster}{ending}");
        let is_borrowed = others.contains_key(&secret_place);
        borrowed.extend(is_borrowed.then(|| entry(name)));
        let Some(secret) = secrets.get_mut(&secret_place).or(others.get_mut(&secret_place)) else { continue };
        for part in entry(name).parts() {
            // An external CA's Secret has an empty key.
            let Some(bytes) = secret.entries.remove(key(part)).filter(|bytes| !bytes.expose().is_empty()) else {
                continue;
            };
            if !table::is_kubeconfig(part.entry) {
                profile.set(Value::exact(part, Ok(bytes.expose())));
                continue;
            }
            match Kubeconfig::read(part.entry, bytes.expose(), &mut profile) {
                Ok(kubeconfig) => drop(kubeconfigs.insert(part.entry, kubeconfig)),
                Err(_) if is_borrowed => {}
                Err(error) => noticed.push(Finding::from(Problem::Unreadable { error }).in_field(place(cluster, part))),
            }
        }
    }
    let definition = Definition { table: &TABLE, names: Names::default(), profile };
    Some(Tree {
        definition,
        home: Home::Secrets(cluster.to_owned()),
        kubeconfigs,
        settings: Settings::default(),
        noticed,
        borrowed,
    })
}

pub(super) fn place(cluster: &str, part: EntryPart) -> String {
    let ending = SECRETS.iter().find(|(_, name)| *name == part.entry.row().name).map_or("", |(ending, _)| ending);
    format!("{cluster}{ending}/{}", key(part))
}

fn key(part: EntryPart) -> &'static str {
    match part.is_key() {
        _ if table::is_kubeconfig(part.entry) => "value",
        true => "tls.key",
        false => "tls.crt",
    }
}

fn is_marked(secret: &SecretManifest) -> bool {
    secret.is_cluster_api || secret.marks.iter().any(|(_, marks)| marks.get(CLUSTER_LABEL).is_some())
}
