//! The HTTP layer under the Azure SDK: what is retried, how much is read, and how long it may all take.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use azure_core::error::ErrorKind;
use azure_core::http::{
    AsyncRawResponse, ClientOptions, Context, ExponentialRetryOptions, HttpClient, Pipeline, PipelineSendOptions,
    RawResponse, Request, RetryOptions,
};
use futures::TryStreamExt;
use jiff::Timestamp;
use tokio::time::Instant;

use super::Observer;
use crate::azure::Failure;
use crate::azure::net::{Network, RecordingVerifier, causes, host_of, open_early, with_early_connection};
use crate::x509::{Certificate, Pool, Purpose, Trust, VerifyOptions};
use crate::{Error, Input, Result, limits};

#[derive(Debug)]
pub(super) struct Transport {
    client: reqwest::Client,
    verifier: Arc<RecordingVerifier>,
    network: Network,
    now: Timestamp,
    clock: Mutex<Clock>,
    observer: Option<Arc<dyn Observer>>,
    /// The last passing fault on each host, to explain a timeout.
    setbacks: Mutex<HashMap<String, String>>,
}

/// The time limit runs only while we wait for Azure, and not while the caller makes keys or asks for a password.
#[derive(Debug)]
struct Clock {
    deadline: Instant,
    stopped_at: Option<Instant>,
}

impl Transport {
    pub(super) fn new(
        network: &Network,
        roots: &[Certificate],
        more_roots: fn() -> Vec<Certificate>,
        now: Timestamp,
        observer: Option<Arc<dyn Observer>>,
    ) -> Result<Arc<Self>> {
        let verifier = RecordingVerifier::new(roots, more_roots, None);
        Ok(Arc::new(Self {
            client: network.client(&verifier)?,
            verifier,
            network: network.clone(),
            now,
            clock: Mutex::new(Clock { deadline: Instant::now() + network.timeout, stopped_at: None }),
            observer,
            setbacks: Mutex::default(),
        }))
    }

    /// Does `work` with the clock running.
    pub(super) async fn timed<T>(&self, work: impl Future<Output = T>) -> T {
        {
            let mut clock = self.clock();
            let pause = clock.stopped_at.take().map(|moment| moment.elapsed());
            clock.deadline += pause.unwrap_or_default();
        }
        let outcome = work.await;
        self.clock().stopped_at = Some(Instant::now());
        outcome
    }

    fn clock(&self) -> MutexGuard<'_, Clock> {
        self.clock.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Starts a connection that a later request to the same host will use. Nothing is sent on it until then.
    pub(super) async fn open_early(&self, url: &url::Url) {
        open_early(&self.client, url).await;
    }

    /// Retries go on until the deadline, which [`Self::in_time`] enforces.
    pub(super) fn options(self: &Arc<Self>) -> ClientOptions {
        let retry = ExponentialRetryOptions {
            initial_delay: time::Duration::milliseconds(50),
            max_delay: time::Duration::seconds(4),
            max_retries: u32::MAX,
            max_total_elapsed: time::Duration::MAX,
        };
        let transport = Some(azure_core::http::Transport::new(self.clone()));
        ClientOptions { retry: RetryOptions::exponential(retry), transport, ..ClientOptions::default() }
    }

    /// Sends a request, with retries, and gives the reply whatever its status.
    pub(super) async fn send(&self, options: ClientOptions, mut request: Request) -> Result<RawResponse, Failure> {
        let pipeline =
            Pipeline::new(Some("pki"), Some(env!("CARGO_PKG_VERSION")), options, Vec::new(), Vec::new(), None);
        let unchecked = PipelineSendOptions { skip_checks: true, ..PipelineSendOptions::default() };
        let host = request.url().authority().to_owned();
        self.in_time(&host, pipeline.send(&Context::new(), &mut request, Some(unchecked))).await
    }

    pub(super) async fn in_time<T>(
        &self,
        host: &str,
        work: impl Future<Output = azure_core::Result<T>>,
    ) -> Result<T, Failure> {
        match self.before_deadline(work).await {
            Some(result) => result.map_err(|error| explain(&error)),
            None => {
                let setback = self.setbacks.lock().unwrap_or_else(PoisonError::into_inner).get(host).cloned();
                let last = setback.map(|setback| format!(" (last: {setback})")).unwrap_or_default();
                Err(self.network.timed_out(&format!("no usable reply from {host}{last}")).into())
            }
        }
    }

    /// `None` if the time ran out.
    pub(super) async fn before_deadline<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let deadline = self.clock().deadline;
        tokio::time::timeout_at(deadline, work).await.ok()
    }

    pub(super) fn time_limit(&self) -> std::time::Duration {
        self.network.timeout
    }

    fn note_setback(&self, request: &Request, setback: String) {
        self.setbacks
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(request.url().authority().to_owned(), setback);
    }

    /// The SDK retries the kind `Io` and no `Other`. A reset may pass; a refusal or an untrusted root will not.
    fn classify(&self, request: &Request, error: &azure_core::Error) -> azure_core::Error {
        use std::io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
        let (host, authority) = (host_of(request.url()), request.url().authority());
        let mut failure = Failure::from(self.network.cannot_connect(error));
        if let Some(chain) = self.verifier.refused_chain(&host) {
            failure.error.remedy = Some(Input::CloudRoot.into());
            let options = VerifyOptions { at: self.now, purposes: &[Purpose::Server], revocation_lists: &[] };
            let verdict = chain
                .first()
                .map(|leaf| Trust::new(&self.verifier.all_roots()).verify(leaf, &[&Pool::new(&chain)], options));
            failure.chain = verdict.map(|verdict| Arc::new((host, verdict)));
        } else if *error.kind() == ErrorKind::Io
            || causes(error).any(|cause| {
                io_kinds(cause)
                    .any(|kind| [ConnectionReset, ConnectionAborted, BrokenPipe, UnexpectedEof].contains(&kind))
            })
        {
            self.note_setback(request, "the connection was reset".to_owned());
            return azure_core::Error::new(ErrorKind::Io, failure);
        }
        failure.error = failure.error.within(authority);
        azure_core::Error::new(ErrorKind::Other, failure)
    }
}

/// An I/O error hides the one that it wraps from `source`.
fn io_kinds<'a>(error: &'a (dyn std::error::Error + 'static)) -> impl Iterator<Item = std::io::ErrorKind> + 'a {
    std::iter::successors(error.downcast_ref::<std::io::Error>(), |outer| outer.get_ref()?.downcast_ref())
        .map(std::io::Error::kind)
}

/// Our own failure if the SDK's error wraps one. A parser's message could quote a reply, so it is not passed on.
fn explain(error: &azure_core::Error) -> Failure {
    if let Some(failure) = causes(error).find_map(|cause| cause.downcast_ref::<Failure>()) {
        failure.clone()
    } else if causes(error).any(<dyn std::error::Error>::is::<serde_json::Error>) {
        Error::new("the reply is not the JSON that was expected").into()
    } else {
        Error::new(error.to_string().lines().next().unwrap_or_default()).into()
    }
}

#[async_trait::async_trait]
impl HttpClient for Transport {
    async fn execute_request(&self, request: &Request) -> azure_core::Result<AsyncRawResponse> {
        let reply = with_early_connection(request.url(), self.client.execute_request(request)).await;
        let reply = reply.map_err(|error| self.classify(request, &error))?;
        let (status, headers, mut chunks) = reply.deconstruct();
        let url = request.url();
        if let Some(observer) = &self.observer {
            observer.exchanged(&format!("{} {}{}: {status}", request.method(), url.authority(), url.path()));
        }
        if status.is_server_error() || u16::from(status) == 429 {
            self.note_setback(request, format!("HTTP {status} {}", status.canonical_reason()));
        }
        // The SDK retries only the usual ones by itself.
        if matches!(u16::from(status), 501 | 505..) {
            return Err(azure_core::Error::with_message(ErrorKind::Io, format!("HTTP {status}")));
        }
        let mut body = Vec::new();
        while let Some(chunk) = chunks.try_next().await.map_err(|error| self.classify(request, &error))? {
            if body.len() + chunk.len() > limits::REPLY_BYTES {
                let error = Error::past_limit(limits::REPLY_BYTES, "bytes").within("the reply");
                return Err(azure_core::Error::new(ErrorKind::Other, Failure::from(error.within(url.authority()))));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(AsyncRawResponse::from_bytes(status, headers, body))
    }
}
