//! Reading clusters, roots, variables and passwords.

use std::fs;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use aks_pki::apimodel::ApiModel;
use aks_pki::definition::Definition;
use aks_pki::folder::{self, Folder};
use aks_pki::x509::{Bundle, Certificate};
use aks_pki::{Error, Result, Secret, text};
use clap::Args;

use crate::store::files::{name, parent, parse, read};
use crate::store::{self, tree};

/// The apimodel's file for a TARGET.
pub(crate) fn apimodel_path(target: &Path) -> PathBuf {
    if target.is_dir() { target.join(folder::APIMODEL) } else { target.to_owned() }
}

pub(crate) fn apimodel(target: &Path) -> Result<ApiModel> {
    let path = apimodel_path(target);
    if path.ends_with(folder::APIMODEL) && path.parent().is_some_and(store::is_interrupted) {
        return Err(Error::new("a write to this folder was interrupted")
            .hint("run the interrupted command again")
            .within(name(target)));
    }
    parse(&path, ApiModel::parse)
}

pub(crate) fn definition(target: &Path) -> Result<Definition> {
    Definition::new(apimodel(target)?).map_err(|error| error.within(name(&apimodel_path(target))))
}

/// The cluster's folder that TARGET is, or whose apimodel it is.
pub(crate) fn folder_of(target: &Path) -> Option<&Path> {
    let is_in_folder = target.ends_with(folder::APIMODEL)
        && ["ca.crt", "apimodel.redacted.json"].iter().any(|name| target.with_file_name(name).exists());
    if target.is_dir() { Some(target) } else { is_in_folder.then(|| parent(target)) }
}

/// The files of that folder. An apimodel that stands alone has none.
pub(crate) fn files_of(target: &Path) -> Result<Folder> {
    Ok(folder_of(target).map(folder).transpose()?.unwrap_or_default())
}

/// The paths, within `directory`, of the files that belong to a cluster's folder.
pub(crate) fn own_files(directory: &Path) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for prefix in [String::new(), format!("{}/", folder::KUBECONFIGS)] {
        let listed = directory.join(&prefix);
        let cannot = |error| Error::new(format!("cannot list {}: {error}", name(&listed)));
        for entry in
            if listed.is_dir() { Some(fs::read_dir(&listed).map_err(cannot)?) } else { None }.into_iter().flatten()
        {
            names.push(format!("{prefix}{}", entry.map_err(cannot)?.file_name().to_string_lossy()));
        }
    }
    names.retain(|name| folder::is_own_file(name));
    Ok(names)
}

/// A cluster's folder, which need not exist.
pub(crate) fn folder(directory: &Path) -> Result<Folder> {
    let read = |own: String| {
        let path = directory.join(&own);
        Ok((own, read(&path).map_err(|error| error.within(name(&path)))?))
    };
    own_files(directory)?.into_iter().map(read).collect()
}

/// The certificates in files, bundles and folders. Each path must give at least one.
pub(crate) fn certificates(paths: &[PathBuf], passwords: &Passwords) -> Result<Vec<Certificate>> {
    let in_file = |path: &Path| parse(path, |bytes| Bundle::read_certificates(bytes, &|| passwords.get()));
    let mut all = Vec::new();
    for path in paths {
        if !path.is_dir() {
            all.extend(in_file(path)?);
            continue;
        }
        let before = all.len();
        for file in tree::files_under(path)? {
            match in_file(&file) {
                Err(error) if tree::is_named_like_certificate(&file) => return Err(error),
                found => all.extend(found.unwrap_or_default()),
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

#[derive(Args, Default)]
pub(crate) struct Passwords {
    /// A file whose first line is the password of an encrypted key or PFX [default: PKI_PASSWORD, or a prompt]
    #[arg(long, value_name = "FILE")]
    password_file: Option<PathBuf>,
    #[arg(skip)]
    answer: OnceLock<Result<Secret>>,
}

impl Passwords {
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
