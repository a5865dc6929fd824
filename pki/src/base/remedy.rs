//! What to do about an error or a finding.

/// The next step. A program words it for its own interface, as `pki` does with its commands and flags.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "most variants say it all")]
pub enum Remedy {
    /// A step that is taken without this toolkit, in words.
    Manual(String),
    /// The first step, or else the second.
    Either(Box<(Remedy, Remedy)>),
    /// Supply this to the next run.
    Give(Input),
    /// Issue a profile, unless the cluster is running and so has one somewhere.
    IssueProfile,
    RecoverFromNodes,
    Renew,
    /// Renew what is outside its dates, or soon will be.
    RenewDates(Box<Dates>),
    /// Renew the entry of this name, with a new key.
    RenewWithNewKey(String),
    /// Make the change in the apimodel that holds the certificates, and renew that.
    RenewOriginal,
    /// Extend the CA, and renew everything under it.
    RenewCa,
    /// Have the CA's parent sign it again, here or by way of a request.
    RenewIntermediate,
    /// Write a request for the key of the cluster's CA.
    RequestCa,
    RenewFrontProxy,
    /// This step, given the key of a CA that is kept elsewhere.
    WithCaKey(Box<Remedy>),
    /// Bring the nodes to the profile.
    Rollout,
    /// Add this name to the API server's certificate.
    AddName(String),
    RotateCa,
    RotateUnderParent,
    RotateToGivenCa,
    /// Repeat the rotation without cross-signing, at the price of an outage.
    RotateAtOnce,
    /// Keep the keys for now, and replace them in a second rotation.
    ReplaceKeysAfterwards,
    /// Say who signs the new CA, or that nobody is to.
    ChooseNewCa,
    /// Let this CA sign one for the cluster, instead of being it.
    UseAsParent,
    /// The same for a CA whose key stays in its vault.
    UseVaultKeyAsParent,
    AcceptSharedCa,
    /// Change the CA and every key.
    RotateKeys,
    IssueCa,
    Push,
    /// Give the secrets in a vault a later expiry date.
    ExtendSecrets,
    /// Turn the references into a folder of values, and use that.
    Fetch,
    FetchOneSecret,
    /// Repeat the run with a folder for its result, and push that.
    WriteElsewhereAndPush,
    ExportKubeconfig,
    ExportTrust,
    UpdateParameters,
    /// Repeat the run, and let it replace what is in the way.
    Force,
    AcceptEtcdAccess,
    PickOneEntry,
    /// Leave the file to its owner alone.
    MakePrivate,
    /// Check, list or renew it, which is all that can be done with kubeadm's layout.
    KeepToKubeadmJobs,
}

/// What a renewal needs so that its certificates last long enough.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dates {
    /// The CA to extend, with everything under it. Several have commas between them.
    pub ca: Option<String>,
    /// What is to count as expiring.
    pub within_days: Option<i64>,
    /// A longer life for leaves.
    pub validity_days: Option<i64>,
    /// A longer life for the CA.
    pub ca_validity_days: Option<i64>,
}

/// Something that a run can be given.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "most variants say it all")]
pub enum Input {
    Ca,
    CaKey,
    Password,
    Root,
    Intermediate,
    RevocationList,
    /// The cloud, with the portal that an apimodel suggests.
    Cloud(Option<String>),
    CloudRoot,
    Credential,
    VaultApiVersion,
    LongerTimeout,
    DnsPrefix,
    Location,
    Masters,
    Server,
    AlternativeName,
    SecretName,
    SecretExpiry,
    Validity,
    LongerCaValidity,
}

impl Remedy {
    /// This step, or else `other`.
    #[must_use]
    pub fn or(self, other: impl Into<Self>) -> Self {
        Self::Either(Box::new((self, other.into())))
    }

    pub(crate) fn manual(advice: impl Into<String>) -> Self {
        Self::Manual(advice.into())
    }
}

impl From<&str> for Remedy {
    fn from(advice: &str) -> Self {
        Self::manual(advice)
    }
}

impl From<String> for Remedy {
    fn from(advice: String) -> Self {
        Self::Manual(advice)
    }
}

impl From<Input> for Remedy {
    fn from(input: Input) -> Self {
        Self::Give(input)
    }
}
