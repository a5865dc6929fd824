//! A stand-in for Azure on loopback: Stack Hub metadata, Entra, AD FS, CI token services and Key Vault.
//!
//! It acts as an HTTPS proxy and answers every tunnel itself, so the hosts under `.test` need no name lookup.

// Other crates include this file by its path, which moves the place where its modules are looked for.
#[path = "stand_in/keys.rs"]
mod keys;

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};

pub(crate) use keys::Key;

pub(crate) const CLIENT_SECRET: &str = "planted~client secret&=";
pub(crate) const ACCESS_TOKEN: &str = "planted-access-token";
pub(crate) const RUNNER_TOKEN: &str = "planted-runner-token";
pub(crate) const FEDERATED_TOKEN: &str = "planted-federated-token";
/// As on a real Hub, it is on another domain than the vaults.
pub(crate) const AUDIENCE: &str = "https://vault.directory.test/1234";

#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub(crate) method: String,
    pub(crate) host: String,
    pub(crate) path: String,
    /// The query, and the body if it is a form.
    pub(crate) parameters: HashMap<String, String>,
    headers: HashMap<String, String>,
    body: Vec<u8>,
}

#[derive(Clone)]
pub(crate) enum Reply {
    Json(u16, Value),
    Redirect(&'static str),
    Reset,
    Silence,
}

impl Reply {
    pub(crate) fn error(status: u16, code: &str) -> Self {
        let error = match status {
            403 | 409 => {
                json!({"code": if status == 403 { "Forbidden" } else { "Conflict" }, "message": "no\r\nway", "innererror": {"code": code}})
            }
            _ => json!({"code": code, "message": "no\r\nway"}),
        };
        Self::Json(status, json!({ "error": error }))
    }
}

#[derive(Default)]
pub(crate) struct State {
    /// By vault and name in lower case: each version's value and attributes, with its `contentType` among them.
    pub(crate) secrets: HashMap<(String, String), Vec<(String, Value)>>,
    /// Likewise each key's versions.
    pub(crate) keys: HashMap<(String, String), Vec<Key>>,
    /// Replies that take the place of the real one, so many times, for requests whose `METHOD host/path` has this text.
    pub(crate) faults: Vec<(String, Reply, usize)>,
    pub(crate) log: Vec<Request>,
    /// Values by name in lower case, which another writer stores right after the next write to that name.
    pub(crate) rival: HashMap<String, String>,
    /// Whether a policy demands an expiry and a content type of every new secret.
    pub(crate) has_policy: bool,
    /// For each tunnel, its host and the number of requests that had been answered before it.
    pub(crate) tunnels: Vec<(String, usize)>,
    pub(crate) uses_adfs: bool,
    pub(crate) delay: Duration,
    in_flight: usize,
    pub(crate) most_in_flight: usize,
}

pub(crate) struct StandIn {
    pub(crate) port: u16,
    state: Arc<Mutex<State>>,
}

impl StandIn {
    pub(crate) fn start(certificate: &Path, key: &Path) -> Self {
        let chain = CertificateDer::pem_file_iter(certificate).unwrap().map(Result::unwrap).collect();
        #[expect(deprecated, reason = "ring is the only provider that is built")]
        let config = rustls::ServerConfig::builder()
            .with_no_client_auth()
            .with_single_cert(chain, PrivateKeyDer::from_pem_file(key).unwrap());
        let (config, listener) = (Arc::new(config.unwrap()), TcpListener::bind("127.0.0.1:0").unwrap());
        let stand_in = Self { port: listener.local_addr().unwrap().port(), state: Arc::default() };
        let state = Arc::downgrade(&stand_in.state);
        std::thread::spawn(move || {
            for (stream, state) in listener.incoming().flatten().map_while(|stream| Some((stream, state.upgrade()?))) {
                let config = config.clone();
                std::thread::spawn(move || serve(stream, config, &state));
            }
        });
        stand_in
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

fn serve(mut stream: TcpStream, config: Arc<rustls::ServerConfig>, state: &Mutex<State>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let first = read_request(&mut stream)?;
    if first.method != "CONNECT" {
        return respond(&mut stream, first, state);
    }
    state.lock().unwrap().note_tunnel(first.host);
    stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    let mut tls = rustls::StreamOwned::new(rustls::ServerConnection::new(config).unwrap(), stream);
    loop {
        let request = read_request(&mut tls)?;
        respond(&mut tls, request, state)?;
    }
}

fn read_request(stream: &mut impl Read) -> io::Result<Request> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        let mut byte = [0];
        stream.read_exact(&mut byte)?;
        head.push(byte[0]);
    }
    let mut headers = [httparse::EMPTY_HEADER; 64];
    let mut parsed = httparse::Request::new(&mut headers);
    parsed.parse(&head).map_err(io::Error::other)?;
    let headers: HashMap<String, String> = parsed
        .headers
        .iter()
        .map(|header| (header.name.to_lowercase(), String::from_utf8_lossy(header.value).into()))
        .collect();
    let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    stream.read_exact(&mut body)?;
    let (path, query) = parsed.path.unwrap().split_once('?').unwrap_or((parsed.path.unwrap(), ""));
    let is_form = headers.get("content-type").is_some_and(|kind| kind.contains("x-www-form-urlencoded"));
    let form = url::form_urlencoded::parse(if is_form { &body[..] } else { &[] });
    let parameters = url::form_urlencoded::parse(query.as_bytes())
        .chain(form)
        .map(|(key, value)| (key.into(), value.into()))
        .collect();
    let host = headers.get("host").cloned().unwrap_or_default();
    Ok(Request { method: parsed.method.unwrap().to_owned(), host, path: path.to_owned(), parameters, headers, body })
}

fn respond(stream: &mut impl Write, request: Request, state: &Mutex<State>) -> io::Result<()> {
    let (reply, delay) = {
        let mut state = state.lock().unwrap();
        state.in_flight += 1;
        state.most_in_flight = state.most_in_flight.max(state.in_flight);
        (state.answer(request), state.delay)
    };
    std::thread::sleep(delay);
    state.lock().unwrap().in_flight -= 1;
    let (status, header, body) = match reply {
        Reply::Json(401, body) => (
            401,
            format!(
                "WWW-Authenticate: Bearer authorization=\"https://login.hub.test/tenant\", resource=\"{AUDIENCE}\"\r\n"
            ),
            body.to_string(),
        ),
        Reply::Json(status, body) => (status, String::new(), body.to_string()),
        Reply::Redirect(to) => (307, format!("Location: {to}\r\n"), String::new()),
        Reply::Reset => return Err(io::ErrorKind::ConnectionReset.into()),
        Reply::Silence => {
            std::thread::sleep(Duration::from_secs(60));
            return Ok(());
        }
    };
    let head = format!(
        "HTTP/1.1 {status} X\r\n{header}Content-Type: application/json\r\nContent-Length: {}\r\n\r\n",
        body.len()
    );
    stream.write_all((head + &body).as_bytes())?;
    stream.flush()
}

impl State {
    fn note_tunnel(&mut self, host: String) {
        self.tunnels.push((host, self.log.len() - self.in_flight.min(self.log.len())));
    }

    fn answer(&mut self, request: Request) -> Reply {
        self.log.push(request.clone());
        let line = format!("{} {}{}", request.method, request.host, request.path);
        if let Some((_, reply, times)) =
            self.faults.iter_mut().find(|(text, _, times)| *times > 0 && line.contains(text))
        {
            *times -= 1;
            return reply.clone();
        }
        let parameter = |name: &str| request.parameters.get(name).map_or("", String::as_str);
        let bears = |token: &str| request.headers.get("authorization") == Some(&format!("Bearer {token}"));
        let ok = |body| Reply::Json(200, body);
        match (request.host.as_str(), request.path.as_str()) {
            ("management.local.hub.test", "/metadata/endpoints") if parameter("api-version") == "1.0" => {
                let login = if self.uses_adfs { "https://adfs.local.hub.test/adfs" } else { "https://login.hub.test/" };
                ok(
                    json!({"authentication": {"loginEndpoint": login, "audiences": [AUDIENCE.replace("vault.", "management.")]}}),
                )
            }
            ("login.hub.test", "/tenant/v2.0/.well-known/openid-configuration") => ok(json!({
                "token_endpoint": "https://login.hub.test/tenant/oauth2/v2.0/token",
                "authorization_endpoint": "https://login.hub.test/tenant/oauth2/v2.0/authorize",
                "issuer": "https://login.hub.test/tenant/v2.0",
            })),
            ("login.hub.test", "/tenant/oauth2/v2.0/token") => {
                token(&request, parameter("scope") == format!("{AUDIENCE}/.default"))
            }
            ("adfs.local.hub.test", "/adfs/oauth2/token") => token(&request, parameter("resource") == AUDIENCE),
            ("runner.hub.test", "/github")
                if bears(RUNNER_TOKEN) && parameter("audience") == "api://AzureADTokenExchange" =>
            {
                ok(json!({"value": FEDERATED_TOKEN}))
            }
            ("runner.hub.test", "/pipelines")
                if bears(RUNNER_TOKEN) && parameter("serviceConnectionId") == "connection" =>
            {
                ok(json!({"oidcToken": FEDERATED_TOKEN}))
            }
            (_, "/identity") if parameter("resource") == AUDIENCE => ok(
                json!({"access_token": ACCESS_TOKEN, "expires_on": "4102444800", "resource": AUDIENCE, "token_type": "Bearer"}),
            ),
            (host, _) => match host.strip_suffix(".vault.local.hub.test") {
                None => Reply::error(404, "NotFound"),
                Some(_) if !bears(ACCESS_TOKEN) => Reply::error(401, "Unauthorized"),
                Some(_) if !["7.0", "7.1"].contains(&parameter("api-version")) => Reply::error(400, "BadParameter"),
                Some(vault) if request.path.starts_with("/keys/") => self.key(vault, &request),
                Some(vault) => self.secret(vault, &request),
            },
        }
    }

    fn key(&mut self, vault: &str, request: &Request) -> Reply {
        let path = request.path.trim_start_matches("/keys/");
        let (name, rest) = path.split_once('/').unwrap_or((path, ""));
        keys::answer(self.keys.entry((vault.to_owned(), name.to_lowercase())).or_default(), name, rest, request)
    }

    fn secret(&mut self, vault: &str, request: &Request) -> Reply {
        let mut segments =
            request.path.strip_prefix("/secrets/").unwrap_or_default().split('/').filter(|segment| !segment.is_empty());
        let name = segments.next().unwrap_or_default();
        let versions = self.secrets.entry((vault.to_owned(), name.to_lowercase())).or_default();
        let body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
        let new_attributes = || json!({"enabled": true, "created": 1_700_000_000, "recoveryLevel": "Recoverable"});
        if request.method == "PUT" {
            let Some(value) = body["value"].as_str().filter(|value| value.len() <= 25_600) else {
                return Reply::error(400, "BadParameter");
            };
            if self.has_policy && !(body["contentType"].is_string() && body["attributes"]["exp"].is_u64()) {
                return Reply::error(403, "ForbiddenByGovernancePolicy");
            }
            versions.push((value.to_owned(), new_attributes()));
        }
        let number = segments.next().map_or(versions.len(), |version| version.parse().unwrap_or(0));
        let Some((value, attributes)) = number.checked_sub(1).and_then(|index| versions.get_mut(index)) else {
            return Reply::error(404, "SecretNotFound");
        };
        if attributes["enabled"] == false {
            return Reply::error(403, "SecretDisabled");
        }
        for (key, given) in [("contentType", &body["contentType"]), ("exp", &body["attributes"]["exp"])] {
            if !given.is_null() {
                attributes[key] = given.clone();
            }
        }
        let id = format!("https://{}/secrets/{name}/{number:032}", request.host);
        let mut reply = json!({"id": id, "attributes": attributes});
        if let Some(content_type) = reply["attributes"].as_object_mut().and_then(|all| all.remove("contentType")) {
            reply["contentType"] = content_type;
        }
        if request.method != "PATCH" {
            reply["value"] = value.as_str().into();
        }
        if request.method == "PUT" {
            versions.extend(self.rival.remove(&name.to_lowercase()).map(|value| (value, new_attributes())));
        }
        Reply::Json(200, reply)
    }
}

/// A signed assertion is taken on sight. The test that sends one has OpenSSL check it.
fn token(request: &Request, is_for_vault: bool) -> Reply {
    let parameter = |name: &str| request.parameters.get(name).map_or("", String::as_str);
    let is_assertion = parameter("client_assertion_type").ends_with("jwt-bearer")
        && (parameter("client_assertion") == FEDERATED_TOKEN || parameter("client_assertion").starts_with("eyJ"));
    let is_known = parameter("client_id") == "client" && (parameter("client_secret") == CLIENT_SECRET || is_assertion);
    if is_known && is_for_vault && parameter("grant_type") == "client_credentials" {
        return Reply::Json(200, json!({"token_type": "Bearer", "expires_in": 3599, "access_token": ACCESS_TOKEN}));
    }
    let reason =
        format!("AADSTS7000215: Invalid client secret '{}' provided.\r\nTrace ID: 1", parameter("client_secret"));
    Reply::Json(401, json!({"error": "invalid_client", "error_description": reason, "error_codes": [7_000_215]}))
}
