//! HTTPS connections: roots, proxy and time limit.

mod early;
mod verifier;

use std::sync::Arc;
use std::time::Duration;

use url::Url;

pub(crate) use early::{open_early, with_early_connection};
pub(crate) use verifier::RecordingVerifier;

use crate::x509::{Certificate, Name};
use crate::{Cause, Error, Input, Remedy, Result, Secret};

/// How to reach servers.
#[derive(Clone, Debug)]
pub struct Network {
    /// The value of `HTTPS_PROXY`, which may hold a password.
    pub proxy: Option<Secret>,
    /// The value of `NO_PROXY`.
    pub no_proxy: Option<String>,
    /// The time allowed for all the work, retries included.
    pub timeout: Duration,
}

/// An `https://` URL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint(Url);

impl std::str::FromStr for Endpoint {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let url = Url::parse(text.trim()).ok().filter(|url| url.scheme() == "https");
        // Only the host and port matter, and the rest may hold a password or a signature.
        let origin = url.and_then(|url| Url::parse(&url.origin().ascii_serialization()).ok());
        origin.map(Self).ok_or_else(|| Error::new("expected a URL such as https://HOST[:PORT]"))
    }
}

impl std::fmt::Display for Endpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.0.as_str().trim_end_matches('/'))
    }
}

impl Endpoint {
    /// The name that the server's certificate must have.
    pub fn host(&self) -> Name {
        host_of(&self.0)
    }
}

pub(crate) fn host_of(url: &Url) -> Name {
    let host = url.host_str().unwrap_or_default();
    host.parse().unwrap_or_else(|_| Name::Dns(host.to_owned()))
}

impl Network {
    /// The chain that a server presents, once it has proved that it holds the key.
    ///
    /// The handshake ends there. So nothing is sent to the server, and its demand for a client certificate is no matter.
    pub fn presented_chain(
        &self,
        endpoint: &Endpoint,
        proxy_roots: &dyn Fn() -> Vec<Certificate>,
    ) -> Result<Vec<Certificate>> {
        let is_tls_proxy = self.proxy.as_ref().is_some_and(|proxy| proxy.expose().starts_with("https:"));
        let verifier = RecordingVerifier::new(
            &if is_tls_proxy { proxy_roots() } else { Vec::new() },
            Vec::new,
            Some(endpoint.host()),
        );
        let client = self.client(&verifier)?;
        let attempt =
            Runtime::new()?.block_on(async { client.head(endpoint.0.clone()).timeout(self.timeout).send().await });
        verifier.proven_chain().unwrap_or_else(|| {
            Err(match attempt {
                Err(error) if error.is_timeout() => self.timed_out("no TLS handshake"),
                Err(error) => self.cannot_connect(&error),
                Ok(_) => Error::new("the server presented no certificate"),
            })
        })
    }

    pub(crate) fn client(&self, verifier: &Arc<RecordingVerifier>) -> Result<reqwest::Client> {
        let tls = rustls::ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .map_err(Error::crypto)?
            .dangerous()
            .with_custom_certificate_verifier(verifier.clone())
            .with_no_client_auth();
        // A redirect could carry a token to another host.
        let mut builder = reqwest::Client::builder()
            .tls_backend_preconfigured(tls)
            .redirect(reqwest::redirect::Policy::none())
            .connector_layer(tower::layer::layer_fn(early::layer))
            .no_proxy();
        if let Some(url) = &self.proxy {
            let proxy =
                reqwest::Proxy::https(url.expose()).map_err(|_| Error::new("HTTPS_PROXY is not a valid URL"))?;
            builder = builder.proxy(proxy.no_proxy(self.no_proxy.as_deref().and_then(reqwest::NoProxy::from_string)));
        }
        builder.build().map_err(|error| Error::new(format!("cannot set up HTTPS: {}", root_cause(&error))))
    }

    pub(crate) fn timed_out(&self, what: &str) -> Error {
        Cause::TimedOut { waiting_for: what.to_owned(), limit: self.timeout }
            .hint(Remedy::manual("check the address and HTTPS_PROXY").or(Input::LongerTimeout))
    }

    pub(crate) fn cannot_connect(&self, error: &(dyn std::error::Error + 'static)) -> Error {
        let hint = if self.proxy.is_some() {
            "check the address, HTTPS_PROXY and NO_PROXY"
        } else {
            "check the address; set HTTPS_PROXY if a proxy is needed"
        };
        let cause = root_cause(error);
        let has_no_common_tls =
            ["HandshakeFailure", "ProtocolVersion", "incompatible"].iter().any(|sign| cause.contains(sign));
        Cause::CannotConnect(cause).hint(if has_no_common_tls {
            "the server must offer TLS 1.2 or 1.3 with ECDHE and an AEAD cipher"
        } else {
            hint
        })
    }
}

#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, and the alternative is a third cryptographic library"
)]
fn provider() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

pub(crate) fn causes<'a>(
    error: &'a (dyn std::error::Error + 'static),
) -> impl Iterator<Item = &'a (dyn std::error::Error + 'static)> {
    std::iter::successors(Some(error), |error| error.source())
}

fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    causes(error).last().map(ToString::to_string).unwrap_or_default()
}

/// A runtime that does not wait, when dropped, for a name lookup that hangs.
#[derive(Debug)]
pub(crate) struct Runtime(Option<tokio::runtime::Runtime>);

impl Runtime {
    pub(crate) fn new() -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        Ok(Self(Some(runtime.map_err(|error| Error::new(format!("cannot set up networking: {error}")))?)))
    }

    /// The work gets a thread of its own, because tokio panics on a thread that runs the caller's async code.
    pub(crate) fn block_on<T: Send>(&self, work: impl Future<Output = T> + Send) -> T {
        let runtime = self.0.as_ref().expect("taken only on drop");
        let outcome = std::thread::scope(|scope| scope.spawn(|| runtime.block_on(work)).join());
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}
