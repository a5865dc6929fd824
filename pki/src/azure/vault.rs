//! Reading and writing secrets.
//!
//! Requests go through the SDK's pipeline with its models, but not through `SecretClient`, which learns its scope from a
//! 401: that doubles the requests and rejects Azure Stack Hub's audience.

use std::collections::HashMap;
use std::fmt::Debug;
use std::sync::Arc;

use azure_core::http::{Method, RawResponse, Request, headers};
use azure_security_keyvault_secrets::models::{self, SetSecretParameters};
use futures::{StreamExt, stream};
use jiff::Timestamp;
use serde_json::Value;

use super::cloud::Cloud;
use super::sign_in::SignIn;
use super::transport::Transport;
use super::{CloudChoice, Credential};
use crate::azure::net::{Network, Runtime};
use crate::azure::{Failure, VaultFault};
use crate::formats::reference::SecretId;
use crate::x509::Certificate;
use crate::{Error, Input, Remedy, Secret};

/// The longest value that a vault stores.
pub(crate) const VALUE_CHARACTERS: usize = 25_600;
/// Enough for all the secrets of a five-master cluster at once.
const CONCURRENT_REQUESTS: usize = 32;

/// Hears of what passes between us and Azure.
pub trait Observer: Debug + Send + Sync {
    /// A request and its status, in one line without secrets.
    fn exchanged(&self, line: &str);
    /// A value from a vault, before anything else sees it.
    fn fetched(&self, value: &Secret);
}

/// All that is needed to reach a cloud's vaults.
#[derive(Clone, Debug)]
pub struct Access {
    /// Who signs in.
    pub credential: Credential,
    /// Proxy and time limit.
    pub network: Network,
    /// The roots to trust for these connections.
    pub roots: Vec<Certificate>,
    /// Overrides the cloud's Key Vault API version.
    pub api_version: Option<String>,
    /// The real time, for signing in.
    pub now: Timestamp,
    /// Hears of requests and values.
    pub observer: Arc<dyn Observer>,
}

/// The vaults of one cloud, signed in to.
#[derive(Debug)]
pub struct Vaults {
    transport: Arc<Transport>,
    cloud: Cloud,
    api_version: String,
    token: Secret,
    observer: Arc<dyn Observer>,
    runtime: Runtime,
}

/// One version of a secret.
#[derive(Clone, Debug)]
pub(crate) struct Stored {
    pub(crate) value: Secret,
    pub(crate) version: Option<String>,
    not_before: Option<Timestamp>,
    expires: Option<Timestamp>,
}

impl Vaults {
    /// Gets the one token that all requests use, so that a wrong credential is tried only once.
    pub fn connect(cloud: &CloudChoice, access: &Access) -> Result<Self, Failure> {
        let runtime = Runtime::new()?;
        let transport = Transport::new(&access.network, &access.roots, access.now, Some(access.observer.clone()))?;
        let (cloud, token) = runtime.block_on(async {
            let cloud = Cloud::resolve(cloud, &transport).await?;
            let token =
                SignIn { transport: &transport, cloud: &cloud, now: access.now }.token(&access.credential).await?;
            Ok::<_, Failure>((cloud, token))
        })?;
        let api_version = access.api_version.clone().unwrap_or_else(|| cloud.api_version.to_owned());
        Ok(Self { transport, cloud, api_version, token, observer: access.observer.clone(), runtime })
    }

    /// The value of one secret, which must be within its dates at `at`.
    pub fn value(&self, secret: &SecretId, at: Timestamp) -> Result<Secret, Failure> {
        self.runtime.block_on(self.call(secret, None))?.value_at(at)
    }

    /// One result for each of `secrets`. Each distinct secret is requested once.
    pub(crate) fn get_all(&self, secrets: &[&SecretId]) -> Vec<Result<Stored, Failure>> {
        let identity = |secret: &SecretId| format!("{secret} {:?}", secret.suffix).to_ascii_lowercase();
        let distinct: HashMap<String, &SecretId> = secrets.iter().map(|secret| (identity(secret), *secret)).collect();
        let results = self.call_all(distinct.values().map(|secret| (*secret, None)));
        let results: HashMap<&String, Result<Stored, Failure>> = distinct.keys().zip(results).collect();
        secrets.iter().map(|secret| results[&identity(secret)].clone()).collect()
    }

    /// Announces another form of a fetched value, such as the PEM that came out of a PFX.
    pub fn derived(&self, value: &Secret) {
        self.observer.fetched(value);
    }

    /// Stores a new version of each secret.
    pub(crate) fn put_all(&self, secrets: &[(&SecretId, &Secret)]) -> Vec<Result<Stored, Failure>> {
        self.call_all(secrets.iter().map(|(secret, value)| (*secret, Some(*value))))
    }

    fn call_all<'a>(
        &self,
        calls: impl Iterator<Item = (&'a SecretId, Option<&'a Secret>)>,
    ) -> Vec<Result<Stored, Failure>> {
        let calls = stream::iter(calls).map(|(secret, value)| self.call(secret, value));
        self.runtime.block_on(calls.buffered(CONCURRENT_REQUESTS).collect())
    }

    async fn call(&self, secret: &SecretId, new_value: Option<&Secret>) -> Result<Stored, Failure> {
        let method = if new_value.is_some() { Method::Put } else { Method::Get };
        let mut request = Request::new(self.cloud.secret_url(secret, &self.api_version)?, method);
        request.insert_header(headers::AUTHORIZATION, format!("Bearer {}", self.token.expose()));
        if let Some(value) = new_value {
            let parameters =
                SetSecretParameters { value: Some(value.expose().clone()), ..SetSecretParameters::default() };
            request.insert_header(headers::CONTENT_TYPE, "application/json");
            request.set_json(&parameters).map_err(|_| Error::new("the value cannot be written as JSON"))?;
        }
        let reply = self.transport.send(self.transport.options(), request).await?;
        if !reply.status().is_success() {
            return Err(refusal(&reply, method));
        }
        let stored = Stored::from_reply(reply.body())?;
        self.observer.fetched(&stored.value);
        Ok(stored)
    }
}

impl Stored {
    fn from_reply(body: &[u8]) -> Result<Self, Failure> {
        let not_a_secret = || Error::new("the vault's reply is not a secret");
        let secret: models::Secret = serde_json::from_slice(body).map_err(|_| not_a_secret())?;
        let value = Secret::new(secret.value.ok_or_else(not_a_secret)?);
        let attributes = secret.attributes.unwrap_or_default();
        if attributes.enabled == Some(false) {
            return Err(disabled());
        }
        let moment = |time: time::OffsetDateTime| Timestamp::from_second(time.unix_timestamp()).ok();
        Ok(Self {
            value,
            version: secret.id.and_then(|id| SecretId::from_url(&id).ok()?.version),
            not_before: attributes.not_before.and_then(moment),
            expires: attributes.expires.and_then(moment),
        })
    }

    /// A vault hands out secrets outside their dates, so the check is ours to make.
    pub(crate) fn value_at(self, at: Timestamp) -> Result<Secret, Failure> {
        let problem = match (self.not_before, self.expires) {
            (_, Some(end)) if end < at => format!("it expired at {end}"),
            (Some(start), _) if at < start => format!("it is not valid before {start}"),
            _ => return Ok(self.value),
        };
        let error = Error::new(problem)
            .hint("store a new version, or change the dates with `az keyvault secret set-attributes`");
        Err(Failure::new(VaultFault::OutsideDates, error))
    }
}

fn disabled() -> Failure {
    let hint = "enable it with `az keyvault secret set-attributes --enabled true`, or refer to another version";
    Failure::new(VaultFault::Disabled, Error::new("it is disabled").hint(hint))
}

/// Goes by the codes alone. The vault's message could quote a value.
fn refusal(reply: &RawResponse, method: Method) -> Failure {
    let body: Value = serde_json::from_slice(reply.body()).unwrap_or_default();
    let is_code = |code: &&str| code.len() < 50 && code.bytes().all(|byte| byte.is_ascii_alphabetic());
    let code = body["error"]["innererror"]["code"]
        .as_str()
        .or(body["error"]["code"].as_str())
        .filter(is_code)
        .unwrap_or("no code");
    let status = u16::from(reply.status());
    let (cause, problem, hint) = match (status, code) {
        (403, "SecretDisabled") => return disabled(),
        (403, "ForbiddenByFirewall" | "ForbiddenByConnection") => (
            VaultFault::Firewall,
            "the vault's firewall refused this machine",
            "add this machine's address to the vault's network rules".into(),
        ),
        (403, _) if method == Method::Put => (
            VaultFault::Denied,
            "this identity may not write it",
            "grant it the role Key Vault Secrets Officer, or an access policy with set".into(),
        ),
        (403, _) => (
            VaultFault::Denied,
            "this identity may not read it",
            "grant it the role Key Vault Secrets User, or an access policy with get".into(),
        ),
        (404, "SecretNotFound") => {
            (VaultFault::Missing, "it does not exist", Remedy::manual("check the name and version").or(Remedy::Push))
        }
        (409, "ObjectIsDeletedButRecoverable") => (
            VaultFault::NoAccess,
            "a deleted secret still holds that name",
            "recover it with `az keyvault secret recover`, or purge it".into(),
        ),
        (401, _) => (
            VaultFault::NoAccess,
            "the vault did not accept the token",
            Remedy::manual("check that the tenant is the vault's").or(Input::Cloud(None)),
        ),
        (400, _) => (VaultFault::NoAccess, "the vault rejected the request", Input::VaultApiVersion.into()),
        _ => (
            VaultFault::NoAccess,
            "the vault did not serve the request",
            Remedy::manual("check the vault's name").or(Input::Cloud(None)),
        ),
    };
    Failure::new(cause, Error::new(format!("{problem} (HTTP {status}, {code})")).hint(hint))
}
