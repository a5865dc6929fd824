//! Holding the cluster autoscaler still. The nodes that it adds come from a template with the old certificates.

use serde_json::{Value, json};

use super::api::{Api, ApiFailure};

const DEPLOYMENT: &str = "/apis/apps/v1/namespaces/kube-system/deployments/cluster-autoscaler";
/// The number of replicas is kept on the Deployment itself, where the run after a killed one finds it.
const NOTE: &str = "pki-rollout/replicas";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Autoscaler {
    /// There is none, or its owner has scaled it to nothing.
    Absent,
    Running(u64),
    /// A rollout stopped this many replicas.
    Paused(u64),
    /// A rollout paused it, and something else has started it again.
    Restarted(u64),
}

impl Autoscaler {
    pub(crate) fn read(api: Api<'_>) -> Result<Self, ApiFailure> {
        let deployment: Value = api.get(DEPLOYMENT)?.unwrap_or_default();
        let noted = deployment["metadata"]["annotations"][NOTE].as_str().and_then(|count| count.parse().ok());
        Ok(match (deployment["spec"]["replicas"].as_u64().unwrap_or_default(), noted) {
            (0, None) => Self::Absent,
            (0, Some(replicas)) => Self::Paused(replicas),
            (replicas, None) => Self::Running(replicas),
            (replicas, Some(_)) => Self::Restarted(replicas),
        })
    }

    /// Says whether it was running.
    pub(crate) fn pause(api: Api<'_>) -> Result<bool, ApiFailure> {
        let (Self::Running(replicas) | Self::Restarted(replicas)) = Self::read(api)? else { return Ok(false) };
        scale(api, 0, json!(replicas.to_string()))?;
        api.access.retry(120, || {
            match api.get::<Value>(DEPLOYMENT)?.unwrap_or_default()["status"]["replicas"].as_u64() {
                None | Some(0) => Ok(true),
                Some(_) => Err(ApiFailure { path: DEPLOYMENT.to_owned(), reason: "its pods do not stop".to_owned() }),
            }
        })
    }

    /// Says whether it was paused.
    pub(crate) fn resume(api: Api<'_>) -> Result<bool, ApiFailure> {
        let (Self::Paused(replicas) | Self::Restarted(replicas)) = Self::read(api)? else { return Ok(false) };
        scale(api, replicas, Value::Null)
    }
}

fn scale(api: Api<'_>, replicas: u64, note: Value) -> Result<bool, ApiFailure> {
    api.patch(DEPLOYMENT, &json!({"metadata": {"annotations": {NOTE: note}}, "spec": {"replicas": replicas}}))
}
