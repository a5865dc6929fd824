//! The flags and variables that say how to reach Azure, and the sign-in that follows from them.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use aks_pki::apimodel::ApiModel;
use aks_pki::apimodel::{Cluster, OtherSecrets};
use aks_pki::azure::Failure;
use aks_pki::azure::net::Network;
use aks_pki::azure::{Access, Application, CloudChoice, Credential, Observer, Proof, VaultKey, Vaults};
use aks_pki::definition::Scope;
use aks_pki::formats::reference::{KeyId, SecretId};
use aks_pki::x509::{Bundle, Certificate};
use aks_pki::{Error, Period, Result, Secret, text};
use clap::{Args, ValueEnum};
use jiff::Timestamp;

use crate::args::Global;
use crate::input::{self, Passwords, path_variable, variable};
use crate::store::{self, files};
use crate::{mask, terminal};

#[derive(Args)]
#[command(next_help_heading = "Key Vault and network")]
pub(crate) struct AzureArgs {
    /// public, usgovernment, china, an Azure Stack Hub portal URL, or a JSON file of the environment [default: by location]
    #[arg(long, env = "PKI_CLOUD", hide_env_values = true)]
    cloud: Option<OsString>,
    /// A custom cloud's root, added for connections to it: a file, bundle or folder
    #[arg(long, value_name = "PATH")]
    cloud_root: Vec<PathBuf>,
    /// How to sign in
    #[arg(long, value_enum, default_value_t)]
    auth: Auth,
    /// Use no network; what lives in a vault is reported as not checked
    #[arg(long)]
    pub(crate) offline: bool,
    /// The time allowed for all vault requests, or for each endpoint, such as 10s or 2min
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = duration)]
    timeout: Duration,
    /// The Key Vault API version [default: 7.4, or 7.1 on a custom cloud]
    #[arg(long, value_name = "VERSION")]
    vault_api_version: Option<String>,
    /// Have GitHub Actions or Azure Pipelines hide in its log each secret that is fetched or written
    #[arg(long)]
    mask: bool,
    #[arg(skip)]
    roots: OnceLock<Result<Vec<Certificate>>>,
    /// One sign-in for each cloud, failed or not.
    #[arg(skip)]
    connections: Mutex<Vec<(CloudChoice, Connection)>>,
}

const CERTIFICATE_PATH: &str = "AZURE_CLIENT_CERTIFICATE_PATH";
const TOKEN_FILE: &str = "AZURE_FEDERATED_TOKEN_FILE";

static SYSTEM_ROOTS: LazyLock<Vec<Certificate>> = LazyLock::new(input::system_roots);

type Connection = Result<Arc<Vaults>, Failure>;

#[derive(Clone, Copy, Default, ValueEnum)]
enum Auth {
    /// AZURE_* variables, then GitHub Actions, Azure Pipelines and the Azure CLI
    #[default]
    Auto,
    /// The Azure CLI alone
    AzureCli,
    /// This machine's managed identity
    ManagedIdentity,
}

fn duration(text: &str) -> Result<Duration> {
    const DAY: Duration = Duration::from_secs(86_400);
    let period: Period = if text.parse::<f64>().is_ok() { format!("{text}s").parse()? } else { text.parse()? };
    Ok(period.after(Timestamp::UNIX_EPOCH).as_duration().unsigned_abs().min(DAY))
}

impl AzureArgs {
    /// Does what these flags ask for even if no vault is reached. A command calls it before anything else.
    pub(crate) fn prepare(&self) -> Result<()> {
        self.start_masking()?;
        let variables = [CERTIFICATE_PATH, TOKEN_FILE, "SSL_CERT_FILE"].into_iter().filter_map(path_variable);
        variables.chain(self.cloud.as_ref().map(PathBuf::from)).for_each(|path| store::protect(&path));
        // Reading the roots makes them inputs. An error in them is reported when they are needed.
        self.cloud_roots().ok();
        Ok(())
    }

    fn start_masking(&self) -> Result<()> {
        if self.mask {
            mask::start(crate::store::is_stderr_a_pipe_of_its_own()).map_err(|error| error.within("--mask"))
        } else {
            Ok(())
        }
    }

    pub(crate) fn network(&self) -> Result<Network> {
        if self.offline {
            return Err(Error::new("--offline was given").hint("run it without --offline"));
        }
        let either = |name: &str| variable(name).or_else(|| variable(&name.to_lowercase()));
        Ok(Network {
            proxy: either("HTTPS_PROXY").map(Secret::new),
            no_proxy: either("NO_PROXY"),
            timeout: self.timeout,
        })
    }

    pub(crate) fn cloud_roots(&self) -> Result<&[Certificate]> {
        self.roots
            .get_or_init(|| input::certificates(&self.cloud_root, &Passwords::default()))
            .as_deref()
            .map_err(Clone::clone)
    }

    /// Reads the references that a command depends on. The whole profile comes with `etcdEncryptionKey`, which must be
    /// compared before the cluster is written over another.
    pub(crate) fn resolve(&self, cluster: &mut Cluster, scope: &Scope, others: OtherSecrets, global: &Global) {
        let is_whole_profile = matches!((scope, others), (Scope::All, OtherSecrets::None));
        let others = if is_whole_profile { OtherSecrets::EncryptionKey } else { others };
        let secrets = cluster.untried_secrets(scope, others);
        cluster.resolve(scope, others, &|model| self.connect_for(&secrets, || model.cloud(), global), global.at());
    }

    pub(crate) fn source<'a>(&'a self, global: &'a Global) -> impl Fn(&ApiModel) -> Connection + 'a {
        |model| self.connect(|| model.cloud(), global)
    }

    /// The key at `url`, ready to sign. Nothing is signed yet.
    pub(crate) fn vault_key(&self, url: &str, global: &Global) -> Result<VaultKey> {
        let id: KeyId = url.parse()?;
        let vaults = self.connect(|| CloudChoice::of_key(&id), global);
        VaultKey::open(vaults.map_err(|failure| Error::from(failure).within(&id))?, &id, Timestamp::now())
    }

    /// Signs in to the cloud that `--cloud` names, or else to `fallback`.
    pub(crate) fn connect(&self, fallback: impl FnOnce() -> Result<CloudChoice>, global: &Global) -> Connection {
        self.connect_for(&[], fallback, global)
    }

    fn connect_for(
        &self,
        secrets: &[SecretId],
        fallback: impl FnOnce() -> Result<CloudChoice>,
        global: &Global,
    ) -> Connection {
        self.start_masking()?;
        let network = self.network()?;
        let mut connections = self.connections.lock().unwrap_or_else(PoisonError::into_inner);
        let cloud = match (self.cloud.as_deref().filter(|cloud| !cloud.is_empty()), connections.first()) {
            (Some(_), Some((_, connection))) => return connection.clone(),
            (Some(cloud), None) => chosen_cloud(cloud).map_err(|error| error.within("--cloud"))?,
            (None, _) => fallback()?,
        };
        if let Some((_, connection)) = connections.iter().find(|(known, _)| *known == cloud) {
            return connection.clone();
        }
        let access = Access {
            credential: self.credential()?,
            network,
            roots: self.cloud_roots()?.to_vec(),
            more_roots: || SYSTEM_ROOTS.clone(),
            api_version: self.vault_api_version.clone(),
            now: Timestamp::now(),
            observer: Arc::new(Log { verbose: global.verbose }),
        };
        if access.roots.is_empty() {
            // They are sure to be needed, and can load while the first connection is made.
            std::thread::spawn(|| LazyLock::force(&SYSTEM_ROOTS));
        }
        let connection = Vaults::connect_for(secrets, &cloud, &access).map(Arc::new);
        connections.push((cloud, connection.clone()));
        connection
    }

    fn credential(&self) -> Result<Credential> {
        let (tenant, client_id) = (identifier("AZURE_TENANT_ID"), identifier("AZURE_CLIENT_ID"));
        Ok(match self.auth {
            Auth::ManagedIdentity => Credential::ManagedIdentity { client_id },
            Auth::AzureCli => Credential::AzureCli { tenant },
            Auth::Auto => match (standard_proof()?, client_id) {
                (Some(proof), Some(client_id)) => Credential::Application(Application { tenant, client_id, proof }),
                (Some(_), None) => {
                    return Err(Error::new("a credential is set, but AZURE_CLIENT_ID is not")
                        .hint("set it to the application's ID"));
                }
                (None, client_id) => runner_identity(tenant.clone(), client_id)
                    .map_or(Credential::AzureCli { tenant }, Credential::Application),
            },
        })
    }
}

fn identifier(name: &str) -> Option<String> {
    variable(name).map(|value| value.trim().to_owned())
}

fn chosen_cloud(given: &OsStr) -> Result<CloudChoice> {
    let (cloud, path) = (&*given.to_string_lossy(), Path::new(given));
    match CloudChoice::named(cloud) {
        Some(named) => Ok(named),
        None if cloud.contains("://") => CloudChoice::from_portal(cloud),
        None if path.exists() => files::parse(path, CloudChoice::from_environment),
        None => Err(Error::new("expected public, usgovernment, china, a portal URL, or a JSON file that exists")),
    }
}

fn standard_proof() -> Result<Option<Proof>> {
    let file =
        |name: &str| path_variable(name).map(|path| files::read(&path).map_err(|error| error.within(name))).transpose();
    Ok(if let Some(secret) = variable("AZURE_CLIENT_SECRET") {
        Some(Proof::Secret(secret.trim_end_matches(['\r', '\n']).into()))
    } else if let Some(bytes) = file(CERTIFICATE_PATH)? {
        let password = || Ok(Secret::new(variable("AZURE_CLIENT_CERTIFICATE_PASSWORD").unwrap_or_default()));
        let bundle = Bundle::read(bytes.expose(), &password);
        Some(Proof::Certificate(bundle.map_err(|error| {
            error.within(CERTIFICATE_PATH).hint("check that file and AZURE_CLIENT_CERTIFICATE_PASSWORD")
        })?))
    } else if let Some(bytes) = file(TOKEN_FILE)? {
        Some(Proof::Federated(text::decode(bytes.expose())?.expose().trim().into()))
    } else {
        None
    })
}

fn runner_identity(tenant: Option<String>, client_id: Option<String>) -> Option<Application> {
    let github = || {
        let proof = Proof::GitHub {
            url: variable("ACTIONS_ID_TOKEN_REQUEST_URL")?,
            token: Secret::new(variable("ACTIONS_ID_TOKEN_REQUEST_TOKEN")?),
        };
        Some(Application { tenant: tenant.clone(), client_id: client_id.clone()?, proof })
    };
    let pipelines = || {
        let connection = identifier("AZURESUBSCRIPTION_SERVICE_CONNECTION_ID")?;
        Some(Application {
            tenant: identifier("AZURESUBSCRIPTION_TENANT_ID").or(tenant.clone()),
            client_id: identifier("AZURESUBSCRIPTION_CLIENT_ID").or(client_id.clone())?,
            proof: Proof::Pipelines { connection, token: Secret::new(variable("SYSTEM_ACCESSTOKEN")?) },
        })
    };
    github().or_else(pipelines)
}

#[derive(Debug)]
struct Log {
    verbose: bool,
}

impl Observer for Log {
    fn exchanged(&self, line: &str) {
        if self.verbose {
            terminal::note(line);
        }
    }

    fn fetched(&self, value: &Secret) {
        // If this fails, so does the same step before any secret is written.
        mask::register(value).ok();
    }
}
