//! `pki issue`.

mod renew;

use std::path::{Path, PathBuf};

use aks_pki::check::Refusal;
use aks_pki::formats::given;
use aks_pki::plan::issue::{Issued, Kind, Order, Signer, Signing};
use aks_pki::x509::{Authority, Bundle, KeyType, Name, no_password};
use aks_pki::{Error, Input, Period, Remedy};
use clap::{Args, ValueEnum};

use super::{Exit, Run};
use crate::args::{self, CaArgs, Global, Mode};
use crate::azure::AzureArgs;
use crate::input::Given;
use crate::report::{Context, Receipt, date};
use crate::status::Status;
use crate::store::{self, Destination, Occupant, OutputFile, Written, files};
use crate::{input, new_ca, terminal};

#[derive(Args)]
#[command(mut_arg("ca_key", |key| key.value_name("FILE|URL").help("That CA's private key, or the URL of a Key Vault key")), after_help = "\
Examples:
  pki issue user deployer --group deployers --from _pki/mycluster --allow-etcd-access -o deployer.kubeconfig
  pki issue server registry.example.com --ca-cert ca.crt --ca-key ca.key -o certs
  pki issue receptor node1 --san node1.example.com --ca-cert mesh.crt --ca-key mesh.key -o node1
  pki issue ca mycluster-ca --request -o request
  pki issue receptor node1 --renew --ca-cert mesh.crt --ca-key mesh.key -o node1")]
pub(crate) struct Issue {
    /// What it is for
    kind: KindName,
    /// The user, host, node ID or CA
    name: String,
    /// The folder for NAME.crt and NAME.key; for a user, the kubeconfig's file or -
    #[arg(short, long, alias = "output-directory", value_name = "PATH", required_unless_present = "dry_run")]
    output: Option<PathBuf>,
    /// Sign with the CA of this cluster, or of its exported Secrets
    #[arg(long, short_alias = 'm', alias = "api-model", value_name = "TARGET", conflicts_with = "ca_cert")]
    from: Option<PathBuf>,
    #[command(flatten)]
    ca: CaArgs,
    /// Accept that a client certificate or CA under a cluster's CA also opens etcd, past RBAC
    #[arg(long)]
    allow_etcd_access: bool,
    /// A user's group
    #[arg(long)]
    group: Vec<String>,
    /// The API server's URL for a user's kubeconfig [default: the cluster's own]
    #[arg(long, value_name = "URL", value_parser = args::server)]
    server: Option<String>,
    /// A name or address of a server or receptor node
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    san: Vec<Name>,
    /// Certify the key of this request, and nothing else in it
    #[arg(long, value_name = "FILE", conflicts_with = "key_type")]
    csr: Option<PathBuf>,
    /// For a CA: write a key and a request for another CA to sign; with --from, a request for that cluster's key
    #[arg(long, conflicts_with_all = ["ca_cert", "csr", "validity"])]
    request: bool,
    /// Renew the certificate that is at the output, with its key, names and length of life, keeping a backup
    #[arg(long, requires = "output", conflicts_with_all = ["request", "csr", "key_type", "group", "server"])]
    renew: bool,
    /// The type of the key: rsa4096, rsa3072, rsa2048, p256 or p384 [default: rsa4096]
    #[arg(long, value_name = "TYPE")]
    key_type: Option<KeyType>,
    /// How long it lasts [default: user 30d, server 1y, receptor 10y, ca 30y]
    #[arg(long, alias = "ca-validity", value_name = "PERIOD", value_parser = args::lifetime)]
    validity: Option<Period>,
    /// Replace existing files, keeping a backup; with --renew, take over what another CA signed
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    mode: Mode,
    #[command(flatten)]
    azure: AzureArgs,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum KindName {
    /// A kubeconfig with a client certificate
    User,
    /// A TLS server's pair
    Server,
    /// An AWX execution node's pair
    Receptor,
    /// A root, or an intermediate when a signer is given
    Ca,
}

impl Run for Issue {
    fn run(&self, global: &Global) -> Exit {
        self.azure.prepare()?;
        if let (true, Some(output)) = (self.renew, &self.output) {
            return self.renew(output, global);
        }
        let output = self.output.as_deref().filter(|_| !self.mode.dry_run);
        let folder = output.filter(|_| self.kind != KindName::User);
        let resumed = folder.map_or(Ok(None), Destination::open_if_interrupted)?;
        let (order, signing) = self.order(global)?;
        let existing_ca =
            self.from.as_ref().filter(|_| self.request).map(|from| self.ca_to_renew(from, global)).transpose()?;
        let stem = order.file_stem(self.kind == KindName::User)?;
        let destination = resumed.map(Ok).or_else(|| folder.map(Destination::open)).transpose()?;
        let extensions: &[&str] = if existing_ca.is_some() {
            &["csr"]
        } else if self.request {
            &["csr", "key"]
        } else if self.csr.is_some() {
            &["crt"]
        } else {
            &["crt", "key"]
        };
        let names: Vec<String> = extensions.iter().map(|extension| format!("{stem}.{extension}")).collect();
        if let Some(taken) = self.taken(self.output.as_deref(), &names)?.filter(|_| !self.force) {
            if destination.is_some_and(|destination| destination.finished_same_run) {
                return Receipt { written: Some(Written::default()), ..Receipt::default() }.print(&self.context());
            }
            return Err(Error::new("it exists")
                .hint("name another output, or pass --force, which keeps a backup")
                .within(files::name(&taken))
                .into());
        }
        let mut receipt = Receipt::default();
        let path_of = |extension: &str| {
            terminal::shell_word(&self.output.clone().unwrap_or_default().join(format!("{stem}.{extension}")))
        };
        let files = if let (Some(ca), Some(cluster)) = (&existing_ca, &self.from) {
            receipt.next = Some(format!(
                "have your CA sign {} as a subordinate CA with the same subject, then run `pki renew {} --ca-cert CERTIFICATE`",
                path_of("csr"),
                terminal::shell_word(cluster)
            ));
            order.renewal_request(ca)?
        } else if self.request {
            receipt.next = Some(format!(
                "have your CA sign {} as a subordinate CA, then run `pki init --ca-cert CERTIFICATE --ca-key {}`",
                path_of("csr"),
                path_of("key")
            ));
            terminal::with_progress(|progress| order.ca_request(progress))?
        } else {
            let issued = terminal::with_progress(|progress| match &signing {
                Some(signing) => order.signed(signing, progress),
                None => order.root(progress),
            })?;
            receipt = self.receipt(&issued);
            issued.files
        };
        if self.kind == KindName::User && self.from.is_none() {
            receipt.notes.push("If this is a cluster's CA, the certificate also opens its etcd, past RBAC.".to_owned());
        }
        if self.csr.is_some() && self.force && output.is_some_and(|folder| folder.join(format!("{stem}.key")).exists())
        {
            receipt.notes.push(format!(
                "{stem}.key was left as it is, and belongs to this certificate only if the request was made with it."
            ));
        }
        if self.kind == KindName::User && self.csr.is_some() {
            receipt.notes.push(format!("The kubeconfig expects its owner's key beside it, as {stem}.key."));
        }
        receipt.written = match (destination, output) {
            (Some(destination), _) => Some(destination.write(&files)?),
            (None, Some(path)) => {
                Some(OutputFile::open(path)?.write_new(files[0].content.expose().as_bytes(), self.force)?)
            }
            (None, None) => None,
        };
        if output.is_some_and(files::is_stdin) {
            receipt.notes.iter().for_each(terminal::note);
            return Ok(Status::Fine);
        }
        receipt.print(&self.context())
    }

    fn context(&self) -> Context {
        Context { input: self.from.clone().or(self.ca.ca_cert.clone()), output: None, format: self.mode.format }
    }
}

impl Issue {
    fn receipt(&self, issued: &Issued) -> Receipt {
        let certificate = &issued.certificate;
        let has_quick_key = self.mode.dry_run && self.csr.is_none() && !self.renew;
        let key =
            if has_quick_key { self.key_type.unwrap_or_default().kind() } else { certificate.public_key().kind() };
        let row = vec![
            certificate.subject().to_string(),
            aks_pki::text::list(certificate.names()),
            key.to_string(),
            date(certificate.not_after()),
        ];
        let note = issued.is_cut_short.then(|| "No certificate outlives its CA, so this one ends early.".to_owned());
        Receipt {
            columns: &["subject", "names", "key", "expires"],
            rows: vec![row],
            notes: Vec::from_iter(note),
            warnings: issued.warnings.clone(),
            ..Receipt::default()
        }
    }

    /// A root has no [`Signing`].
    fn order(&self, global: &Global) -> Result<(Order, Option<Signing>), Refusal> {
        let misplaced = [
            ("--group", !self.group.is_empty() && self.kind != KindName::User),
            ("--server", self.server.is_some() && self.kind != KindName::User),
            ("--san", !self.san.is_empty() && matches!(self.kind, KindName::User | KindName::Ca)),
            ("--request", self.request && self.kind != KindName::Ca),
            ("--key-type", self.request && self.from.is_some() && self.key_type.is_some()),
        ];
        if let Some((flag, _)) = misplaced.into_iter().find(|(_, is_misplaced)| *is_misplaced) {
            return Err(Error::new(format!("{flag} does not apply to this kind of certificate")).into());
        }
        self.ca.passwords.protect_file();
        let now = global.issue_time();
        // A dry run drops its key, so a quick one will do.
        let key_type = if self.mode.dry_run { KeyType::P256 } else { self.key_type.unwrap_or_default() };
        let order = Order { name: self.name.clone(), key_type, validity: self.validity, now };
        let signer = match (&self.from, &self.ca.ca_cert) {
            _ if self.request => return Ok((order, None)),
            (Some(target), _) => match input::cluster_or(target, Signer::of_secrets)? {
                Given::Cluster(mut cluster) => {
                    let vaults = self.azure.source(global);
                    if let Some(server) = &self.server {
                        cluster.check_server(&server.parse()?, &vaults, now)?;
                    }
                    cluster.signer(&vaults, now)?
                }
                Given::Other(signer) => signer,
            },
            (None, Some(certificate)) => {
                let key = self.ca.ca_key.as_deref();
                let issuer = new_ca::issuer(certificate, key, &self.ca.passwords, &self.mode, &self.azure, global);
                Signer::new(issuer.map_err(|error| error.within("--ca-cert"))?)
            }
            (None, None) if self.kind == KindName::Ca && self.csr.is_none() => return Ok((order, None)),
            (None, None) => {
                return Err(Error::new("there is no CA to sign it")
                    .hint(Remedy::from("give --from CLUSTER").or(Input::Ca))
                    .into());
            }
        };
        let kind = match self.kind {
            KindName::User => Kind::User { groups: self.group.clone(), server: self.server.clone() },
            KindName::Server => Kind::Server(self.san.clone()),
            KindName::Receptor => Kind::Receptor(self.san.clone()),
            KindName::Ca => Kind::Ca,
        };
        let read = |path: &PathBuf| files::parse(path, |bytes| Bundle::read_unlocked(bytes, &no_password));
        let request = self.csr.as_ref().map(read).transpose()?;
        Ok((order, Some(Signing { kind, signer, allow_etcd_access: self.allow_etcd_access, request })))
    }

    fn ca_to_renew(&self, cluster: &Path, global: &Global) -> Result<Authority, Refusal> {
        let in_secrets = |bytes: &[u8]| given::in_secrets(bytes)?.as_ref().map(Authority::from_bundle).transpose();
        match input::cluster_or(cluster, in_secrets)? {
            Given::Cluster(cluster) => cluster.ca_to_renew(&self.azure.source(global), global.at()),
            Given::Other(ca) => Ok(ca),
        }
    }

    /// The first output file that already holds something.
    fn taken(&self, output: Option<&Path>, names: &[String]) -> Result<Option<PathBuf>, Error> {
        let paths = match output.filter(|path| !files::is_stdin(path)) {
            None => Vec::new(),
            Some(file) if self.kind == KindName::User => vec![file.to_owned()],
            Some(folder) => names.iter().map(|name| folder.join(name)).collect(),
        };
        let is_taken = |path: PathBuf| {
            store::occupant(&path, &[]).map(|occupant| (occupant == Occupant::Different).then_some(path)).transpose()
        };
        paths.into_iter().find_map(is_taken).transpose()
    }
}
