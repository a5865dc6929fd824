//! The Kubernetes API, asked through a master with that master's own `client.crt`.

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

use super::{Access, Host, Request};

/// Objects in one reply. A cluster with more is read in pages.
const PAGE: usize = 500;
const MOST_PAGES: usize = 1_000;

/// Tries each master in turn.
#[derive(Clone, Copy)]
pub(crate) struct Api<'a> {
    pub(crate) access: Access<'a>,
    pub(crate) masters: &'a [Host],
}

/// Why the API gave no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the API did not answer {path}: {reason}")]
pub struct ApiFailure {
    /// What was asked for.
    pub path: String,
    /// What the last master to be tried said.
    pub reason: String,
}

/// What every object has.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Metadata {
    pub(crate) name: String,
    pub(crate) namespace: String,
    pub(crate) labels: std::collections::BTreeMap<String, String>,
    pub(crate) annotations: std::collections::BTreeMap<String, String>,
    pub(crate) uid: String,
    pub(crate) owner_references: Vec<Owner>,
    #[serde(deserialize_with = "time")]
    pub(crate) creation_timestamp: Option<Timestamp>,
    pub(crate) deletion_timestamp: Option<String>,
    #[serde(rename = "continue")]
    next_page: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Owner {
    pub(crate) kind: String,
    pub(crate) name: String,
    pub(crate) controller: bool,
}

#[derive(Deserialize)]
struct Page<T> {
    metadata: Metadata,
    items: Option<Vec<T>>,
}

impl Api<'_> {
    /// `None` if there is no such object.
    pub(crate) fn get<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>, ApiFailure> {
        self.call("GET", path, "", None)
    }

    /// Every object of a collection. `path` ends in `?`, or in a query and `&`.
    pub(crate) fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>, ApiFailure> {
        let (mut all, mut next) = (Vec::new(), String::new());
        for _ in 0..MOST_PAGES {
            let Some(page) = self.get::<Page<T>>(&format!("{path}limit={PAGE}&continue={}", escaped(&next)))? else {
                return Ok(all);
            };
            all.extend(page.items.unwrap_or_default());
            next = page.metadata.next_page;
            if next.is_empty() {
                return Ok(all);
            }
        }
        Err(ApiFailure {
            path: path.to_owned(),
            reason: format!("it is past the limit of {} objects", PAGE * MOST_PAGES),
        })
    }

    /// Merges `change` into an object, and says whether there is one.
    pub(crate) fn patch(&self, path: &str, change: &Value) -> Result<bool, ApiFailure> {
        Ok(self.call::<IgnoredAny>("PATCH", path, "application/merge-patch+json", Some(change))?.is_some())
    }

    /// Says whether it was accepted.
    pub(crate) fn post(&self, path: &str, object: &Value) -> Result<bool, ApiFailure> {
        Ok(self.call::<IgnoredAny>("POST", path, "application/json", Some(object))?.is_some())
    }

    /// The 34 of Kubernetes 1.34, if the API answers.
    pub(crate) fn minor_version(&self) -> Option<u32> {
        self.get::<Value>("/version").ok()??["minor"].as_str()?.trim_end_matches('+').parse().ok()
    }

    /// A reply of 404 is `None`, and so is 429 to an eviction, which a disruption budget forbids for now.
    fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        path: &str,
        kind: &str,
        body: Option<&Value>,
    ) -> Result<Option<T>, ApiFailure> {
        let mut reason = "no master was reached".to_owned();
        for master in self.masters {
            let request = Request::new("api", 45).with(master.address()).with(method).with(path).with(kind);
            let request = request.with(body.map(Value::to_string).unwrap_or_default());
            let reply = match (self.access.send)(master, &request) {
                Ok(reply) => reply,
                Err(_) => continue,
            };
            let (body, status) = reply.output.expose().trim_end().rsplit_once('\n').unwrap_or_default();
            reason = match status {
                "404" => return Ok(None),
                "429" if path.ends_with("/eviction") => return Ok(None),
                // The parser's own message could quote a Secret.
                "200" | "201" | "202" => match serde_json::from_str(body) {
                    Ok(value) => return Ok(Some(value)),
                    Err(_) => "its reply cannot be understood".to_owned(),
                },
                "000" => body.lines().find(|line| line.starts_with("curl: ")).unwrap_or("no connection").to_owned(),
                status => format!("HTTP status {status:.3}"),
            };
        }
        Err(ApiFailure { path: path.split('?').next().unwrap_or(path).to_owned(), reason })
    }
}

impl Metadata {
    /// The object's address, given that of its group and the plural of its kind.
    pub(crate) fn path(&self, group: &str, kind: &str) -> String {
        format!("{group}/namespaces/{}/{kind}/{}", escaped(&self.namespace), escaped(&self.name))
    }

    pub(crate) fn full_name(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }
}

/// A name or token as one part of a URL.
pub(crate) fn escaped(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

/// For `deserialize_with`.
pub(crate) fn time<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Timestamp>, D::Error> {
    Ok(Option::<String>::deserialize(deserializer)?.and_then(|text| text.parse().ok()))
}
