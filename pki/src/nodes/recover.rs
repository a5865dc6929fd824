//! Reading a master's private keys, for a profile that was lost. Nothing else in this module takes a key off a node.

use std::collections::BTreeMap;

use super::{Access, Host, Request, Site, Unreached, in_parallel};
use crate::apimodel::{Source, TABLE, administrator, folder};
use crate::definition::{Entry, Profile, Table, Value};
use crate::text::from_base64;
use crate::{Error, Result, Secret, SecretBytes};

/// All that one master has of its cluster's profile.
#[derive(Debug, Default)]
pub struct MasterSecrets {
    /// Certificates and keys, under their names in a cluster's folder. The administrator's pair comes from the kubeconfig.
    pub files: BTreeMap<String, SecretBytes>,
    /// The key under which etcd holds Secrets, as `etcdEncryptionKey` takes it.
    pub etcd_encryption_key: Option<Secret>,
}

impl MasterSecrets {
    /// As a source to recover a profile from. `name` is for messages.
    pub fn into_source(self, name: &str) -> Result<Source> {
        let value =
            |(file, bytes): (&String, &SecretBytes)| Some(Value::from_file(folder::part_in(file)?, bytes.expose()));
        let profile: Profile = self.files.iter().filter_map(value).collect();
        if !profile.has_leaves() {
            return Err(Error::new("it has no certificates in /etc/kubernetes/certs").within(name));
        }
        Ok(Source::new(name, profile, self.etcd_encryption_key))
    }
}

/// Asks each master, in the order of [`Site::masters`].
pub fn read_secrets(site: &Site, access: Access<'_>) -> Vec<Result<MasterSecrets, Unreached>> {
    in_parallel(&site.masters, site.masters.len(), |master| read_master(site, master, access))
}

fn read_master(site: &Site, master: &Host, access: Access<'_>) -> Result<MasterSecrets, Unreached> {
    let parts = TABLE.stored_entries(Table::MOST_MASTERS).flat_map(Entry::parts);
    let names: Vec<String> = parts.map(|part| part.file_name()).collect();
    let request =
        Request::new("read_secrets", 60).with(site.linux_user.as_deref().unwrap_or_default()).with(names.join(" "));
    // What a failed request printed last could be a key, so the reason is not passed on.
    let reply = (access.send)(master, &request)?;
    if reply.status != 0 {
        return Err(super::Problem::Failed.because("its files cannot be read"));
    }
    let mut secrets = MasterSecrets::default();
    for (name, value) in reply.output.expose().lines().filter_map(|line| line.split_once(' ')) {
        let name = match name {
            "client-certificate-data" => administrator().certificate().file_name(),
            "client-key-data" => administrator().key().file_name(),
            name => name.to_owned(),
        };
        if name == "encryption-key" {
            secrets.etcd_encryption_key = Some(value.into());
        } else if let Some(content) = from_base64(value).filter(|_| names.contains(&name)) {
            secrets.files.insert(name, content);
        }
    }
    Ok(secrets)
}
