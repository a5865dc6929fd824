//! Opening connections before their requests can be sent.
//!
//! A vault's handshakes need no token, so they run while we sign in. reqwest has no call for that. Instead, a request
//! marked as [`Purpose::OpenEarly`] starts its connection and is then given up unsent, and the next request to the same
//! origin takes that connection over. It has passed the same checks as any other.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::task::JoinHandle;
use tower::{BoxError, Service, ServiceExt};
use url::{Origin, Url};

/// Lets the sign-in's own handshake go first, since everything waits for that.
const HEAD_START: Duration = Duration::from_millis(5);

tokio::task_local! {
    /// reqwest does not show a layer which origin it connects to.
    static REQUEST: (Origin, Purpose);
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    OpenEarly,
    Send,
}

/// Starts one connection to the origin of `url`, and does not wait for it.
pub(crate) async fn open_early(client: &reqwest::Client, url: &Url) {
    REQUEST.scope((url.origin(), Purpose::OpenEarly), async { client.head(url.clone()).send().await }).await.ok();
}

/// Runs a request to `url`, on a connection that was opened early if one is left.
pub(crate) async fn with_early_connection<T>(url: &Url, request: impl Future<Output = T>) -> T {
    REQUEST.scope((url.origin(), Purpose::Send), request).await
}

type Opening<Connection> = HashMap<Origin, Vec<JoinHandle<Result<Connection, BoxError>>>>;

/// The layer around reqwest's connector.
pub(super) fn layer<Connector, Target>(
    connector: Connector,
) -> impl Service<Target, Response = Connector::Response, Error = BoxError, Future: Send> + Clone + Send + Sync
where
    Connector: Service<Target, Response: Send, Error = BoxError, Future: Send> + Clone + Send + Sync + 'static,
    Target: Send + 'static,
{
    let opening = Arc::new(Mutex::new(Opening::new()));
    tower::service_fn(move |target| {
        let (connect, opening) = (connector.clone().oneshot(target), opening.clone());
        let request = REQUEST.try_with(Clone::clone);
        async move {
            let Ok((origin, purpose)) = request else { return connect.await };
            let lock = || opening.lock().unwrap_or_else(PoisonError::into_inner);
            if purpose == Purpose::OpenEarly {
                lock().entry(origin).or_default().push(tokio::spawn(async {
                    tokio::time::sleep(HEAD_START).await;
                    connect.await
                }));
                return Err("the connection is kept for a later request".into());
            }
            let early = lock().get_mut(&origin).and_then(Vec::pop);
            match early {
                Some(early) => early.await?,
                None => connect.await,
            }
        }
    })
}
