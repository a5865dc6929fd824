//! Getting one access token.

use std::sync::Arc;

use azure_core::cloud::CustomConfiguration;
use azure_core::credentials::TokenCredential;
use azure_core::error::ErrorKind;
use azure_core::http::policies::{Policy, PolicyResult};
use azure_core::http::{AsyncRawResponse, Body, ClientMethodOptions, ClientOptions, Context, Method, Request, headers};
use azure_identity as identity;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::Timestamp;
use ring::rand::{SecureRandom, SystemRandom};
use serde_json::{Value, json};
use url::{Url, form_urlencoded};

use super::azure_cli;
use super::cloud::Cloud;
use super::transport::Transport;
use crate::azure::Failure;
use crate::x509::{Bundle, KeyKind, SigningKey};
use crate::{Error, Result, Secret};

/// Who signs in.
#[derive(Clone, Debug)]
pub enum Credential {
    /// An app registration.
    Application(Application),
    /// Whoever is signed in to the Azure CLI.
    AzureCli {
        /// The tenant, if not the CLI's own choice.
        tenant: Option<String>,
    },
    /// The identity of the machine.
    ManagedIdentity {
        /// Picks a user-assigned identity.
        client_id: Option<String>,
    },
}

/// An app registration, and how it proves itself.
#[derive(Clone, Debug)]
pub struct Application {
    /// Not needed with AD FS. The value `adfs` selects AD FS.
    pub tenant: Option<String>,
    /// The application's ID.
    pub client_id: String,
    /// The proof.
    pub proof: Proof,
}

/// How an application proves itself.
#[derive(Clone, Debug)]
pub enum Proof {
    /// A client secret.
    Secret(Secret),
    /// A certificate with its RSA key.
    Certificate(Bundle),
    /// A token from a trusted issuer.
    Federated(Secret),
    /// A token that GitHub Actions issues on request.
    GitHub {
        /// `ACTIONS_ID_TOKEN_REQUEST_URL`.
        url: String,
        /// `ACTIONS_ID_TOKEN_REQUEST_TOKEN`.
        token: Secret,
    },
    /// A service connection of Azure Pipelines.
    Pipelines {
        /// The service connection's ID.
        connection: String,
        /// `SYSTEM_ACCESSTOKEN`.
        token: Secret,
    },
}

pub(super) struct SignIn<'a> {
    pub(super) transport: &'a Arc<Transport>,
    pub(super) cloud: &'a Cloud,
    pub(super) now: Timestamp,
}

impl SignIn<'_> {
    pub(super) async fn token(&self, credential: &Credential) -> Result<Secret, Failure> {
        match credential {
            Credential::Application(application) => self.as_application(application).await,
            Credential::AzureCli { tenant } => {
                Ok(azure_cli::token(self.transport, &self.scope(), tenant.clone()).await?)
            }
            Credential::ManagedIdentity { client_id } => {
                let user_assigned_id = client_id.clone().map(identity::UserAssignedId::ClientId);
                let options =
                    identity::ManagedIdentityCredentialOptions { user_assigned_id, client_options: self.options() };
                self.ask(identity::ManagedIdentityCredential::new(Some(options))).await
            }
        }
    }

    async fn as_application(&self, application: &Application) -> Result<Secret, Failure> {
        let is_adfs =
            self.cloud.is_adfs || application.tenant.as_ref().is_some_and(|tenant| tenant.eq_ignore_ascii_case("adfs"));
        let tenant = if is_adfs { Some("adfs") } else { application.tenant.as_deref() };
        let tenant = tenant
            .ok_or_else(|| Error::new("AZURE_TENANT_ID is not set").hint("set it to the tenant's ID, or to `adfs`"))?;
        let mut endpoint = self.cloud.sign_in.clone();
        endpoint.set_path(&if is_adfs {
            "/adfs/oauth2/token".to_owned()
        } else {
            format!("/{tenant}/oauth2/v2.0/token")
        });
        let client = application.client_id.clone();
        let assertion_options = || identity::ClientAssertionCredentialOptions { client_options: self.options() };
        let assertion = match &application.proof {
            Proof::Secret(secret) if is_adfs => {
                return self.with_adfs(endpoint, &client, &[("client_secret", secret.expose())]).await;
            }
            Proof::Secret(secret) => {
                let options = Some(identity::ClientSecretCredentialOptions { client_options: self.options() });
                return self
                    .ask(identity::ClientSecretCredential::new(tenant, client, secret.expose().clone().into(), options))
                    .await;
            }
            Proof::Pipelines { .. } if is_adfs => {
                return Err(Error::new("AD FS does not take the tokens of Azure Pipelines").into());
            }
            Proof::Pipelines { connection, token } => {
                let options =
                    Some(identity::AzurePipelinesCredentialOptions { credential_options: assertion_options() });
                let token = token.expose().clone();
                return self
                    .ask(identity::AzurePipelinesCredential::new(tenant.to_owned(), client, connection, token, options))
                    .await;
            }
            Proof::Certificate(bundle) => signed_assertion(bundle, &client, &endpoint, self.now)?,
            Proof::Federated(token) => token.clone(),
            Proof::GitHub { url, token } => self.github_assertion(url, token).await?,
        };
        if is_adfs {
            let kind = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
            return self
                .with_adfs(
                    endpoint,
                    &client,
                    &[("client_assertion_type", kind), ("client_assertion", assertion.expose())],
                )
                .await;
        }
        self.ask(identity::ClientAssertionCredential::new(
            tenant.to_owned(),
            client,
            Fixed(assertion),
            Some(assertion_options()),
        ))
        .await
    }

    fn options(&self) -> ClientOptions {
        let mut cloud = CustomConfiguration::default();
        cloud.authority_host = self.cloud.sign_in.to_string();
        ClientOptions {
            cloud: Some(Arc::new(cloud.into())),
            per_call_policies: vec![Arc::new(Refusals)],
            ..self.transport.options()
        }
    }

    fn scope(&self) -> String {
        format!("{}/.default", self.cloud.audience)
    }

    async fn ask(&self, credential: azure_core::Result<Arc<impl TokenCredential>>) -> Result<Secret, Failure> {
        let scope = self.scope();
        let request = async { credential?.get_token(&[&scope], None).await };
        Ok(self.transport.in_time(self.cloud.sign_in.authority(), request).await?.token.secret().into())
    }

    /// The SDK has no credential for AD FS, which takes the audience as `resource`.
    async fn with_adfs(&self, endpoint: Url, client_id: &str, proof: &[(&str, &str)]) -> Result<Secret, Failure> {
        let common =
            [("grant_type", "client_credentials"), ("client_id", client_id), ("resource", &self.cloud.audience)];
        let mut request = Request::new(endpoint, Method::Post);
        request.insert_header(headers::CONTENT_TYPE, "application/x-www-form-urlencoded");
        request.set_body(
            form_urlencoded::Serializer::new(String::new()).extend_pairs(common).extend_pairs(proof).finish(),
        );
        self.token_from(request, "access_token").await
    }

    async fn github_assertion(&self, url: &str, token: &Secret) -> Result<Secret, Failure> {
        let url = Url::parse(url).ok().filter(|url| url.scheme() == "https");
        let mut url = url.ok_or_else(|| Error::new("ACTIONS_ID_TOKEN_REQUEST_URL is not an https URL"))?;
        url.query_pairs_mut().append_pair("audience", self.cloud.federation_audience());
        let mut request = Request::new(url, Method::Get);
        request.insert_header(headers::AUTHORIZATION, format!("Bearer {}", token.expose()));
        self.token_from(request, "value").await
    }

    async fn token_from(&self, request: Request, field: &str) -> Result<Secret, Failure> {
        let host = request.url().authority().to_owned();
        let reply: Value =
            serde_json::from_slice(self.transport.send(self.options(), request).await?.body()).unwrap_or_default();
        Ok(reply[field].as_str().ok_or_else(|| Error::new(format!("the reply from {host} holds no token")))?.into())
    }
}

/// A JWT signed with the certificate's key, as RFC 7523 describes.
fn signed_assertion(bundle: &Bundle, client_id: &str, endpoint: &Url, now: Timestamp) -> Result<Secret> {
    let (certificate, key) =
        bundle.pair().map_err(|error| Error::from(error.cause).within("the client certificate"))?;
    if !matches!(key.public_key().kind(), KeyKind::Rsa(_)) {
        return Err(Error::new("the client certificate's key must be RSA"));
    }
    let mut nonce = [0; 16];
    SystemRandom::new().fill(&mut nonce).map_err(Error::crypto)?;
    let header = json!({"alg": "RS256", "typ": "JWT", "x5t": URL_SAFE_NO_PAD.encode(certificate.sha1())});
    let claims = json!({
        "aud": endpoint.as_str(), "iss": client_id, "sub": client_id, "jti": hex::encode(nonce),
        "nbf": now.as_second() - 60, "exp": now.as_second() + 540,
    });
    let message = [header, claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let signature = URL_SAFE_NO_PAD.encode(key.sign(message.as_bytes())?);
    Ok(Secret::new(format!("{message}.{signature}")))
}

#[derive(Debug)]
struct Fixed(Secret);

#[async_trait::async_trait]
impl identity::ClientAssertion for Fixed {
    async fn secret(&self, _: Option<ClientMethodOptions<'_>>) -> azure_core::Result<String> {
        Ok(self.0.expose().clone())
    }
}

/// Words a refused sign-in. The SDK loses the reason when it has a line break in it, as Entra's do.
#[derive(Debug)]
struct Refusals;

#[async_trait::async_trait]
impl Policy for Refusals {
    async fn send(&self, context: &Context, request: &mut Request, next: &[Arc<dyn Policy>]) -> PolicyResult {
        let reply = next[0].send(context, request, &next[1..]).await?;
        let (status, headers, bytes) = reply.deconstruct();
        let bytes = bytes.collect().await?;
        let body: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        // The SDK panics on a lifetime that overflows its clock.
        let is_plausible = body["expires_in"].as_i64().is_none_or(|seconds| i32::try_from(seconds).is_ok());
        if status.is_success() && is_plausible {
            return Ok(AsyncRawResponse::from_bytes(status, headers, bytes));
        }
        let reason = ["error_description", "message", "error"]
            .iter()
            .find_map(|key| body[key].as_str())
            .unwrap_or("no reason given");
        let reason = without_credentials(reason, request);
        let reason: String = reason.lines().next().unwrap_or_default().chars().take(300).collect();
        let error = Error::new(format!("{} refused the sign-in (HTTP {status}): {reason}", request.url().authority()))
            .hint("check the tenant, the client ID and the secret, certificate or federated credential");
        Err(azure_core::Error::new(ErrorKind::Credential, Failure::from(error)))
    }
}

/// A server may quote what it was sent.
fn without_credentials(reason: &str, request: &Request) -> String {
    let form = if let Body::Bytes(bytes) = request.body() { bytes.as_ref() } else { &[] };
    let sent = form_urlencoded::parse(form).filter(|(key, _)| key == "client_secret" || key == "client_assertion");
    let in_headers =
        request.headers().iter().filter(|(name, _)| ["authorization", "x-identity-header"].contains(&name.as_str()));
    let in_headers = in_headers.map(|(_, value)| value.as_str().trim_start_matches("Bearer ").into());
    sent.map(|(_, value)| value).chain(in_headers).filter(|value| !value.is_empty()).fold(
        reason.to_owned(),
        |reason, value| {
            reason
                .replace(&*value, "***")
                .replace(&form_urlencoded::byte_serialize(value.as_bytes()).collect::<String>(), "***")
        },
    )
}
