//! The CA that signs one more certificate: a user's own, or a cluster's.

use crate::definition::{Entry, Profile};
use crate::formats::given;
use crate::x509::{Certificate, Issuer};
use crate::{Error, Input, Result};

/// The CA that signs.
#[derive(Debug)]
pub struct Signer {
    pub(super) issuer: Issuer,
    pub(super) cluster: Option<ClusterAccess>,
    /// What a peer needs to get from a new certificate to a root that it trusts.
    pub(super) links: Vec<Certificate>,
}

/// What a kubeconfig says about a cluster.
#[derive(Debug)]
pub(crate) struct ClusterAccess {
    pub(crate) name: String,
    pub(crate) server: Result<String>,
}

impl Signer {
    /// The CA in a user's files, with any intermediates above it.
    pub fn new(issuer: Issuer) -> Self {
        Self { links: issuer.links(), issuer, cluster: None }
    }

    /// A cluster's CA from its Secret. `None` if the file holds no Secret.
    pub fn of_secrets(bytes: &[u8]) -> Result<Option<Self>> {
        let Some(bundle) = given::in_secrets(bytes)? else { return Ok(None) };
        let issuer = Issuer::from_bundle(&bundle)?;
        let cluster = ClusterAccess { name: "kubernetes".to_owned(), server: Err(no_server()) };
        Ok(Some(Self { cluster: Some(cluster), ..Self::new(issuer) }))
    }

    pub(crate) fn of_cluster(profile: &Profile, ca: Entry, cluster: ClusterAccess) -> Result<Self> {
        let authority = profile.authority(ca)?;
        profile.refuse_first_stage()?;
        let own = Some(authority.certificate()).filter(|ca| !ca.is_self_signed());
        let links = profile.cross_certificate(ca).or(own).into_iter().cloned().collect();
        let issuer = Issuer::new(std::slice::from_ref(authority.certificate()), authority.key().clone())?;
        Ok(Self { issuer, links, cluster: Some(cluster) })
    }
}

pub(super) fn no_server() -> Error {
    Error::new("a kubeconfig needs the API server's address").hint(Input::Server)
}
