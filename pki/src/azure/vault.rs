//! Signing in to a cloud's vaults, and sending them requests.
//!
//! Requests go through the SDK's pipeline with its models, but not through `SecretClient`, which learns its scope from a
//! 401: that doubles the requests and rejects Azure Stack Hub's audience.

use std::fmt::Debug;
use std::sync::Arc;

use azure_core::http::{Method, Request, headers};
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use time::OffsetDateTime;

use super::cloud::Cloud;
use super::refusal::Operation;
use super::secret::CONCURRENT_REQUESTS;
use super::sign_in::SignIn;
use super::transport::Transport;
use super::{CloudChoice, Credential};
use crate::azure::Failure;
use crate::azure::net::{Network, Runtime};
use crate::formats::reference::SecretId;
use crate::x509::Certificate;
use crate::{Error, Secret};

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
    /// Gives further roots, such as the machine's. It is called only for a server that `roots` do not cover.
    pub more_roots: fn() -> Vec<Certificate>,
    /// Overrides the cloud's Key Vault API version.
    pub api_version: Option<String>,
    /// The real time, for signing in.
    pub now: Timestamp,
    /// Hears of requests and values.
    pub observer: Arc<dyn Observer>,
}

/// The vaults of one cloud, signed in to. Each call blocks until it is done, and may come from async code.
#[derive(Debug)]
pub struct Vaults {
    transport: Arc<Transport>,
    cloud: Cloud,
    api_version: String,
    token: Secret,
    pub(super) observer: Arc<dyn Observer>,
    runtime: Runtime,
}

/// When a secret or key may be used.
#[derive(Clone, Copy, Debug)]
pub(super) struct Dates {
    not_before: Option<Timestamp>,
    pub(super) expires: Option<Timestamp>,
}

impl Vaults {
    /// Gets the one token that all requests use, so that a wrong credential is tried only once.
    pub fn connect(cloud: &CloudChoice, access: &Access) -> Result<Self, Failure> {
        Self::connect_for(&[], cloud, access)
    }

    /// The same for a caller that is about to read `secrets`. Their connections are opened during the sign-in.
    pub fn connect_for(secrets: &[SecretId], cloud: &CloudChoice, access: &Access) -> Result<Self, Failure> {
        let runtime = Runtime::new()?;
        let transport = Transport::new(
            &access.network,
            &access.roots,
            access.more_roots,
            access.now,
            Some(access.observer.clone()),
        )?;
        let (cloud, token) = runtime.block_on(transport.timed(async {
            let cloud = Cloud::resolve(cloud, &transport).await?;
            for url in secrets.iter().take(CONCURRENT_REQUESTS).filter_map(|secret| cloud.url(secret, "/", "").ok()) {
                transport.open_early(&url).await;
            }
            let token =
                SignIn { transport: &transport, cloud: &cloud, now: access.now }.token(&access.credential).await?;
            Ok::<_, Failure>((cloud, token))
        }))?;
        let api_version = access.api_version.clone().unwrap_or_else(|| cloud.api_version.to_owned());
        Ok(Self { transport, cloud, api_version, token, observer: access.observer.clone(), runtime })
    }

    /// Waits for requests, within what is left of the time limit.
    pub(super) fn run<T: Send>(&self, requests: impl Future<Output = T> + Send) -> T {
        self.runtime.block_on(self.transport.timed(requests))
    }

    /// One request for `path`, to the vault that `place` lies in.
    pub(super) async fn request<Reply: DeserializeOwned>(
        &self,
        operation: Operation,
        place: &SecretId,
        path: &str,
        body: Option<&impl Serialize>,
    ) -> Result<Reply, Failure> {
        let (method, expected) = match operation {
            Operation::GetSecret => (Method::Get, "a secret"),
            Operation::SetSecret => (Method::Put, "a secret"),
            Operation::UpdateSecret => (Method::Patch, "a secret"),
            Operation::GetKey => (Method::Get, "a key"),
            Operation::Sign => (Method::Post, "a signature"),
        };
        let mut request = Request::new(self.cloud.url(place, path, &self.api_version)?, method);
        request.insert_header(headers::AUTHORIZATION, format!("Bearer {}", self.token.expose()));
        if let Some(body) = body {
            request.insert_header(headers::CONTENT_TYPE, "application/json");
            request.set_json(body).map_err(|_| Error::new("the value cannot be written as JSON"))?;
        }
        let reply = self.transport.send(self.transport.options(), request).await?;
        if !reply.status().is_success() {
            return Err(operation.refused(&reply));
        }
        serde_json::from_slice(reply.body())
            .map_err(|_| Error::new(format!("the vault's reply is not {expected}")).into())
    }
}

impl Dates {
    pub(super) fn new(not_before: Option<OffsetDateTime>, expires: Option<OffsetDateTime>) -> Self {
        let moment = |time: OffsetDateTime| Timestamp::from_second(time.unix_timestamp()).ok();
        Self { not_before: not_before.and_then(moment), expires: expires.and_then(moment) }
    }

    pub(super) fn check(self, at: Timestamp) -> Result<(), Error> {
        match (self.not_before, self.expires) {
            (_, Some(end)) if end < at => Err(Error::new(format!("it expired at {end}"))),
            (Some(start), _) if at < start => Err(Error::new(format!("it is not valid before {start}"))),
            _ => Ok(()),
        }
    }
}
