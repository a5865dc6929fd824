//! Which pods hold on to a certificate or token, and restarting them without taking their workloads down.

use std::collections::{BTreeMap, HashMap, HashSet};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::access::POLL;
use super::api::{self, Api, ApiFailure, Metadata, escaped};

/// How long restarts may go without any progress.
const PATIENCE_SECONDS: i64 = 300;

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Pod {
    pub(crate) metadata: Metadata,
    spec: Spec,
    #[serde(default)]
    status: Status,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    node_name: String,
    volumes: Vec<Value>,
    #[serde(rename = "containers", deserialize_with = "mentions_host_files")]
    containers_mention_host_files: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    #[serde(deserialize_with = "api::time")]
    start_time: Option<Timestamp>,
    conditions: Vec<Condition>,
}

#[derive(Clone, Debug, Deserialize)]
struct Condition {
    r#type: String,
    status: String,
}

/// What makes a pod again: its namespace, kind and name.
type Workload<'a> = (&'a str, &'a str, &'a str);

/// Every pod that has not ended and is not ending. Static pods are left out: the install script restarts those.
pub(crate) fn running(api: Api<'_>) -> Result<Vec<Pod>, ApiFailure> {
    let mut pods: Vec<Pod> =
        api.list("/api/v1/pods?fieldSelector=status.phase!%3DSucceeded,status.phase!%3DFailed&")?;
    pods.retain(|pod| {
        pod.metadata.deletion_timestamp.is_none()
            && !pod.metadata.annotations.contains_key("kubernetes.io/config.mirror")
    });
    Ok(pods)
}

impl Pod {
    pub(crate) fn node(&self) -> &str {
        &self.spec.node_name
    }

    /// Times here have whole seconds, so the same second counts as before.
    pub(crate) fn started_by(&self, time: Option<Timestamp>) -> bool {
        self.status.start_time.zip(time).is_some_and(|(start, time)| start <= time)
    }

    pub(crate) fn is_system(&self) -> bool {
        self.metadata.namespace == "kube-system"
    }

    /// A pod without a controller would not come back, and a Job would lose its work.
    pub(crate) fn can_be_restarted(&self) -> bool {
        self.workload().is_some_and(|(_, kind, _)| kind != "Job")
    }

    /// The names of the ConfigMaps and Secrets that it mounts.
    pub(crate) fn mounted(&self) -> impl Iterator<Item = &str> {
        self.sources()
            .flat_map(|source| {
                [&source["configMap"]["name"], &source["secret"]["secretName"], &source["secret"]["name"]]
            })
            .filter_map(Value::as_str)
    }

    pub(crate) fn has_projected_token(&self) -> bool {
        self.sources().any(|source| source["serviceAccountToken"].is_object())
    }

    /// Whether it uses its node's kubeconfig or certificates. Storage drivers mount the folders around them for other ends.
    pub(crate) fn reads_host_files(&self) -> bool {
        let paths = || self.spec.volumes.iter().filter_map(|volume| volume["hostPath"]["path"].as_str());
        let is_kube_proxy = self.metadata.name.starts_with("kube-proxy");
        paths().any(|path| {
            names_host_file(path)
                || path.eq_ignore_ascii_case(r"c:\k")
                || is_kube_proxy
                || self.spec.containers_mention_host_files
        })
    }

    fn sources(&self) -> impl Iterator<Item = &Value> {
        self.spec
            .volumes
            .iter()
            .flat_map(|volume| volume["projected"]["sources"].as_array().into_iter().flatten().chain([volume]))
    }

    fn is_ready(&self) -> bool {
        self.status.conditions.iter().any(|condition| condition.r#type == "Ready" && condition.status == "True")
    }

    fn workload(&self) -> Option<Workload<'_>> {
        let owner = self.metadata.owner_references.iter().find(|owner| owner.controller)?;
        let hash = self.metadata.labels.get("pod-template-hash").filter(|_| owner.kind == "ReplicaSet");
        let deployment = hash.and_then(|hash| owner.name.strip_suffix(hash.as_str())?.strip_suffix('-'));
        Some(deployment.map_or((&self.metadata.namespace, &owner.kind, &owner.name), |name| {
            (&self.metadata.namespace, "Deployment", name)
        }))
    }
}

/// Replaces `stale`, and waits until each workload has as many ready pods as before. A Deployment rolls by its own
/// strategy. Other pods are evicted one at a time, within their disruption budgets; a DaemonSet's go `width` at a time
/// once the first is back. Returns the workloads that got stuck.
pub(crate) fn restart(api: Api<'_>, all: &[Pod], stale: &[&Pod], width: usize) -> Result<Vec<String>, ApiFailure> {
    let eviction_version =
        if api.minor_version().is_some_and(|minor| minor < 22) { "policy/v1beta1" } else { "policy/v1" };
    let mut workloads: BTreeMap<Workload<'_>, Vec<&Pod>> = BTreeMap::new();
    stale.iter().for_each(|pod| workloads.entry(pod.workload().unwrap_or_default()).or_default().push(pod));
    let mut rolling = HashSet::new();
    for workload @ (namespace, _, name) in workloads.keys().filter(|(_, kind, _)| *kind == "Deployment") {
        let path = format!("/apis/apps/v1/namespaces/{}/deployments/{}", escaped(namespace), escaped(name));
        let annotations = json!({"kubectl.kubernetes.io/restartedAt": (api.access.now)().to_string()});
        if api.patch(&path, &json!({"spec": {"template": {"metadata": {"annotations": annotations}}}}))? {
            rolling.insert(*workload);
        }
    }

    let ready_before = ready_counts(all);
    let (mut least_left, mut last_progress, mut proven) = (usize::MAX, (api.access.now)(), HashSet::new());
    loop {
        let pods = api.access.retry(60, || running(api))?;
        let by_uid: HashMap<&str, &Pod> = pods.iter().map(|pod| (pod.metadata.uid.as_str(), pod)).collect();
        let (ready, mut unfinished, mut left) = (ready_counts(&pods), Vec::new(), 0);
        for (workload @ (namespace, kind, name), old) in &workloads {
            let remaining: Vec<&Pod> =
                old.iter().filter_map(|pod| by_uid.get(pod.metadata.uid.as_str()).copied()).collect();
            let count = |counts: &HashMap<Workload<'_>, usize>| counts.get(workload).copied().unwrap_or_default();
            let missing = count(&ready_before).saturating_sub(count(&ready));
            if remaining.len() < old.len() && missing == 0 && *kind == "DaemonSet" {
                proven.insert(*workload);
            }
            let room = if proven.contains(workload) { width } else { 1 }.saturating_sub(missing);
            let (working, idle): (Vec<&Pod>, Vec<&Pod>) = remaining.iter().partition(|pod| pod.is_ready());
            for pod in working.into_iter().take(room).chain(idle).filter(|_| !rolling.contains(workload)) {
                evict(api, pod, eviction_version)?;
            }
            left += 2 * remaining.len() + missing;
            unfinished.extend((remaining.len() + missing > 0).then(|| format!("{kind} {namespace}/{name}")));
        }
        let now = (api.access.now)();
        if left < least_left {
            (least_left, last_progress) = (left, now);
        }
        if left == 0 || now.duration_since(last_progress).as_secs() > PATIENCE_SECONDS {
            return Ok(unfinished);
        }
        std::thread::sleep(POLL * (1 + pods.len() as u32 / 500));
    }
}

fn ready_counts(pods: &[Pod]) -> HashMap<Workload<'_>, usize> {
    let mut counts = HashMap::new();
    pods.iter()
        .filter(|pod| pod.is_ready())
        .filter_map(Pod::workload)
        .for_each(|workload| *counts.entry(workload).or_default() += 1);
    counts
}

fn evict(api: Api<'_>, pod: &Pod, version: &str) -> Result<bool, ApiFailure> {
    let metadata = json!({"name": pod.metadata.name, "namespace": pod.metadata.namespace});
    api.post(
        &(pod.metadata.path("/api/v1", "pods") + "/eviction"),
        &json!({"apiVersion": version, "kind": "Eviction", "metadata": metadata}),
    )
}

fn names_host_file(text: &str) -> bool {
    text.contains("/var/lib/kubelet/kubeconfig") || text.contains("/etc/kubernetes/certs")
}

/// A container's variables may be secret, so only the answer is kept.
fn mentions_host_files<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    Ok(names_host_file(&Value::deserialize(deserializer)?.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pod(metadata: Value, spec: Value) -> Pod {
        serde_json::from_value(json!({"metadata": metadata, "spec": spec})).unwrap()
    }

    #[test]
    fn a_storage_driver_is_no_reader_of_the_hosts_certificates() {
        let reads = |name: &str, path: &str, argument: &str| {
            let spec = json!({"volumes": [{"hostPath": {"path": path}}], "containers": [{"args": [argument]}]});
            pod(json!({"name": name}), spec).reads_host_files()
        };
        assert!(reads("kube-proxy-abcde", "/etc/kubernetes", "--config=/var/lib/kube-proxy/config.yaml"));
        assert!(reads("cloud-node-manager-abcde", "/var/lib/kubelet/kubeconfig", ""));
        assert!(reads("own", "/var/lib/kubelet", "--kubeconfig=/var/lib/kubelet/kubeconfig"));
        assert!(!reads("csi-azuredisk-node-abcde", "/var/lib/kubelet/", "--endpoint=unix:///csi/csi.sock"));
    }

    #[test]
    fn only_a_pod_that_comes_back_is_restarted() {
        let owned = |kind: &str, controller: bool| {
            let owners = json!([{"kind": kind, "name": "shop-5d8f", "controller": controller}]);
            pod(
                json!({"namespace": "n", "labels": {"pod-template-hash": "5d8f"}, "ownerReferences": owners}),
                json!({}),
            )
        };
        assert_eq!(owned("ReplicaSet", true).workload(), Some(("n", "Deployment", "shop")));
        assert!(owned("StatefulSet", true).can_be_restarted());
        assert!(!owned("Job", true).can_be_restarted() && !owned("ConfigMap", false).can_be_restarted());
    }
}
