//! The certificates of a kubeconfig, each with the roots that the file itself gives it.

use super::Sets;
use crate::formats::document::Node;
use crate::formats::{CertificateSet, Issuers, Load, Obstacle, Order, Unreadable, kubeconfig};
use crate::x509::Purpose;
use crate::{Error, Remedy, Result};

pub(super) fn sets(document: &Node, load: Load<'_>) -> Result<Sets> {
    let references = kubeconfig::fields_with_references(document)?;
    if !references.is_empty() {
        let error = Error::new("a Key Vault reference").hint(Remedy::ExportKubeconfig);
        let wrong = |field: String| {
            Err(Unreadable { obstacle: Obstacle::Reference, ..Unreadable::damaged(&field, error.clone()) })
        };
        return Ok(references.into_iter().map(wrong).collect());
    }
    let config = kubeconfig::read(document, load)?;
    let clusters = config.clusters.into_iter().filter(|cluster| !cluster.roots.is_empty());
    let clusters = clusters.map(|cluster| {
        if cluster.skips_server_check {
            let error = Error::new("it has both a CA and insecure-skip-tls-verify, which kubectl refuses");
            return Err(Unreadable::damaged(&cluster.field, error.hint("remove insecure-skip-tls-verify")));
        }
        Ok(CertificateSet {
            field: Some(cluster.field),
            certificates: cluster.roots.clone(),
            issuers: Issuers::DefaultRoots(cluster.roots),
            ..CertificateSet::default()
        })
    });
    let users = config.users.into_iter().map(|user| CertificateSet {
        field: Some(user.field),
        certificates: user.certificates,
        order: Order::LeafFirst,
        keys: user.keys.iter().map(|key| key.public_key().clone()).collect(),
        issuers: Issuers::ServerRoots(user.roots),
        purposes: &[Purpose::Client],
        ..CertificateSet::default()
    });
    Ok(clusters.chain(users.map(Ok)).collect())
}
