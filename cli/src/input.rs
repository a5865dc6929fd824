//! Reading clusters, roots, variables and passwords.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use aks_pki::apimodel::ApiModel;
use aks_pki::apimodel::Cluster;
use aks_pki::apimodel::folder::{self, Folder};
use aks_pki::formats::given;
use aks_pki::x509::{Bundle, Certificate};
use aks_pki::{Error, Result, Secret, text};
use clap::Args;

use crate::store::files::{name, parent, parse, read};
use crate::store::{self, Destination, View, files, tree};

/// The apimodel's file for a TARGET.
pub(crate) fn apimodel_path(target: &Path) -> PathBuf {
    if target.is_dir() { target.join(folder::APIMODEL) } else { target.to_owned() }
}

/// TARGET's apimodel. In a folder, it waits for a writer.
pub(crate) fn apimodel(target: &Path) -> Result<ApiModel> {
    let path = apimodel_path(target);
    if !path.ends_with(folder::APIMODEL) {
        return parse(&path, ApiModel::parse);
    }
    store::read_folder(parent(&path), |view| {
        view.refuse_interrupted()?;
        refuse_parent_of_clusters(target)?;
        store::protect_cluster(parent(&path));
        parse(&path, ApiModel::parse)
    })
}

/// TARGET's apimodel and the files of its folder, in one state. An apimodel that stands alone has no files.
pub(crate) fn with_files(target: &Path) -> Result<(ApiModel, Folder)> {
    match folder_of(target) {
        Some(directory) => store::read_folder(directory, |view| with_files_in(view, target)),
        None => Ok((apimodel(target)?, Folder::default())),
    }
}

/// The same, when TARGET's folder is locked already.
pub(crate) fn with_files_in(view: &View, target: &Path) -> Result<(ApiModel, Folder)> {
    let files = view.cluster_files()?;
    refuse_parent_of_clusters(target)?;
    let model = view.read(folder::APIMODEL).and_then(|bytes| ApiModel::parse(bytes.expose()));
    Ok((model.map_err(|error| error.within(name(&apimodel_path(target))))?, files))
}

/// `verify` takes a folder of clusters or of masters' trees, so other commands are given one too.
fn refuse_parent_of_clusters(target: &Path) -> Result<()> {
    let is_one = |path: &Path| path.join(folder::APIMODEL).exists() || files::kubeadm_extent(path).is_some();
    let inside = target.read_dir().ok().filter(|_| !is_one(target)).into_iter().flatten().flatten();
    let Some(first) = inside.map(|entry| entry.path()).filter(|path| is_one(path)).min() else { return Ok(()) };
    let error = Error::new("it is not a cluster's folder or a kubeadm tree, but holds some");
    Err(error.hint(format!("give one of them at a time, such as {}", name(&first))).within(name(target)))
}

/// What an output folder holds. A dry run has no `destination`, and reads it like any other folder.
pub(crate) fn existing(destination: Option<&Destination>, directory: &Path) -> Result<Folder> {
    match destination {
        Some(destination) => destination.view().cluster_files(),
        None => store::read_folder(directory, View::cluster_files),
    }
}

/// Whether TARGET is `directory`, or the apimodel in it.
pub(crate) fn is_cluster_in(target: &Path, directory: &Path) -> bool {
    files::is_in_place(target, directory) || files::is_in_place(target, &directory.join(folder::APIMODEL))
}

pub(crate) fn cluster(target: &Path) -> Result<Cluster> {
    Cluster::new(apimodel(target)?).map_err(|error| error.within(name(&apimodel_path(target))))
}

pub(crate) enum Given<T> {
    Cluster(Box<Cluster>),
    Other(T),
}

/// What `other` makes of TARGET's file, or else TARGET's cluster. It is read once, as it may be a pipe.
pub(crate) fn cluster_or<T>(target: &Path, other: impl FnOnce(&[u8]) -> Result<Option<T>>) -> Result<Given<T>> {
    if apimodel_path(target).ends_with(folder::APIMODEL) {
        return Ok(Given::Cluster(cluster(target)?.into()));
    }
    parse(target, |bytes| match other(bytes)? {
        Some(other) => Ok(Given::Other(other)),
        None => Ok(Given::Cluster(Cluster::new(ApiModel::parse(bytes)?)?.into())),
    })
}

/// The cluster's folder that TARGET is, or whose apimodel it is.
pub(crate) fn folder_of(target: &Path) -> Option<&Path> {
    let is_in_folder =
        target.ends_with(folder::APIMODEL) && folder::is_beside_its_files(|name| target.with_file_name(name).exists());
    if target.is_dir() { Some(target) } else { is_in_folder.then(|| parent(target)) }
}

/// What a certificate's file and its key's file hold together.
pub(crate) fn pair(certificate: &Path, key: Option<&Path>, passwords: &Passwords) -> Result<Bundle> {
    // Both files are read between two writes to their folder, and before any prompt.
    let contents: Vec<_> = store::read_folder(parent(certificate), |_| {
        [certificate].into_iter().chain(key).map(|path| (path, read(path))).collect()
    });
    let mut bundle = Bundle::default();
    for (path, content) in contents {
        let read = content.and_then(|bytes| given::pair(bytes.expose(), &|| passwords.get()));
        bundle.extend(read.map_err(|error| error.within(name(path)))?);
    }
    Ok(bundle)
}

/// The certificates in files, bundles and folders. Each path must give at least one.
pub(crate) fn certificates(paths: &[PathBuf], passwords: &Passwords) -> Result<Vec<Certificate>> {
    let in_file = |path: &Path| parse(path, |bytes| given::certificates(bytes, &|| passwords.get()));
    let mut all = Vec::new();
    for path in paths {
        if !path.is_dir() {
            all.extend(in_file(path)?);
            continue;
        }
        let before = all.len();
        for file in tree::all_files_under(path)? {
            match in_file(&file) {
                Err(error) if tree::is_named_like_certificate(&file) => return Err(error),
                Err(_) => store::release(&file),
                Ok(found) => all.extend(found),
            }
        }
        if all.len() == before {
            return Err(Error::new("there is no certificate in it").within(name(path)));
        }
    }
    Ok(all)
}

/// The roots of the operating system, or of `SSL_CERT_FILE` and `SSL_CERT_DIR`.
pub(crate) fn system_roots() -> Vec<Certificate> {
    rustls_native_certs::load_native_certs().certs.iter().filter_map(|der| Certificate::from_der(der).ok()).collect()
}

/// A variable that is set and not empty.
pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The same for one that holds a path, which need not be UTF-8.
pub(crate) fn path_variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

#[derive(Args, Default)]
pub(crate) struct Passwords {
    /// A file whose first line is the password of an encrypted key or PFX [default: PKI_PASSWORD, or a prompt]
    #[arg(long, value_name = "FILE")]
    password_file: Option<PathBuf>,
    #[arg(skip)]
    answer: OnceLock<Result<Secret>>,
}

impl Passwords {
    /// Keeps outputs off the password's file, also when nothing is encrypted.
    pub(crate) fn protect_file(&self) {
        self.password_file.iter().for_each(|path| store::protect(path));
    }

    /// Asks at most once a run.
    pub(crate) fn get(&self) -> Result<Secret> {
        self.answer.get_or_init(|| self.ask()).clone()
    }

    fn ask(&self) -> Result<Secret> {
        if let Some(path) = &self.password_file {
            // The path is left out of the message, in case the password was typed in its place.
            let text = read(path)
                .and_then(|bytes| text::decode(bytes.expose()))
                .map_err(|error| error.within("--password-file"))?;
            return Ok(text.expose().split(['\r', '\n']).next().unwrap_or_default().into());
        }
        let prompt = || {
            (std::io::stdin().is_terminal() && std::io::stderr().is_terminal())
                .then(|| rpassword::prompt_password("Password: ").ok())?
        };
        std::env::var("PKI_PASSWORD").ok().or_else(prompt).map(Secret::new).ok_or_else(|| {
            Error::new("it is encrypted, and no password was given").hint("pass --password-file, or set PKI_PASSWORD")
        })
    }
}
