//! The library's remedies and notes, worded with this command's own commands and flags.

use aks_pki::plan::Note;
use aks_pki::{Input, Remedy};

use crate::shell;

/// `target` is the cluster or file that it is about, as one word of a shell command.
pub(crate) fn remedy(step: &Remedy, target: Option<&str>) -> String {
    let cluster = target.unwrap_or("CLUSTER");
    match step {
        Remedy::Manual(advice) => advice.clone(),
        Remedy::Either(both) => format!("{}; or {}", remedy(&both.0, target), remedy(&both.1, target)),
        Remedy::Give(wanted) => input(wanted),
        Remedy::IssueProfile => format!(
            "if the cluster is running, use the apimodel that aks-engine wrote under _output, or recover its certificates \
             with `pki init {cluster} --from-nodes --ssh DEST` or `pki init {cluster} --from COPY`; only for a new \
             cluster, run `pki init {cluster}`"
        ),
        Remedy::RecoverFromNodes => {
            format!("recover it from a copy of a master's files, with `pki init {cluster} --from COPY`")
        }
        Remedy::Renew => format!("run `pki renew {cluster}`"),
        Remedy::RenewDates(dates) => {
            let periods = [
                ("expires-within", dates.within_days),
                ("validity", dates.validity_days),
                ("ca-validity", dates.ca_validity_days),
            ];
            let periods = periods.into_iter().filter_map(|(flag, days)| Some(format!(" --{flag} {}d", days?)));
            let flags: String = dates.ca.iter().map(|ca| format!(" --only {ca} --all")).chain(periods).collect();
            format!("run `pki renew {cluster}{flags}`")
        }
        Remedy::RenewWithNewKey(entry) => format!("run `pki renew {cluster} --new-key --only {entry}`"),
        Remedy::RenewOriginal => "make this change in the apimodel that holds the certificates, such as the output \
            folder's apimodel.json, and run `pki renew` on that"
            .to_owned(),
        Remedy::RenewCa => {
            format!("run `pki renew {cluster} --only ca --all`, which extends the CA under the same name and key")
        }
        Remedy::RenewIntermediate => format!(
            "run `pki renew {cluster} --only ca --all --parent-cert FILE --parent-key FILE`; or {}",
            remedy(&Remedy::RequestCa, target)
        ),
        Remedy::RequestCa => format!(
            "have the request from `pki issue ca ca --request --from {cluster} -o request` signed, and give the result \
             to `pki renew {cluster} --ca-cert FILE`"
        ),
        Remedy::RotateUnderParent => {
            "move its folder to a new CA with `pki rotate-ca FOLDER --parent-cert FILE --parent-key FILE -o rotation`"
                .to_owned()
        }
        Remedy::RotateToGivenCa => {
            format!("move to that CA with `pki rotate-ca {cluster} --ca-cert FILE --ca-key FILE -o rotation`")
        }
        Remedy::ReplaceKeysAfterwards => "leave out --new-key and roll that out; then run `pki rotate-ca --new-key` on the result, which needs no outage".to_owned(),
        Remedy::RotateAtOnce => "add --at-once, which changes all nodes together, with a short outage".to_owned(),
        Remedy::ChooseNewCa => "give the CA that signs the new one with --parent-cert and --parent-key, or a new \
            intermediate with --ca-cert; or pass --self-signed"
            .to_owned(),
        Remedy::UseAsParent => {
            "give it with --parent-cert and --parent-key instead, so that it signs a CA for this cluster alone"
                .to_owned()
        }
        Remedy::UseVaultKeyAsParent => "if its key cannot leave the vault, let it sign a CA for this cluster: leave \
            caCertificate and caPrivateKey empty, and pass --parent-cert FILE --parent-key https://VAULT/keys/NAME"
            .to_owned(),
        Remedy::AcceptSharedCa => "pass --shared-ca if that is acceptable".to_owned(),
        Remedy::KeepToKubeadmJobs => "`pki verify`, `pki inspect` and `pki renew` take such a tree".to_owned(),
        Remedy::WithCaKey(step) => remedy(step, Some(&format!("{cluster} --ca-key CA_KEY"))),
        Remedy::RenewFrontProxy => "run `pki rollout CLUSTER --ssh DEST --front-proxy`".to_owned(),
        Remedy::Rollout => format!("run `pki rollout {cluster} --ssh DEST`"),
        Remedy::AddName(name) => {
            format!("run `pki renew {cluster} --san {}`", shell::word(name))
        }
        Remedy::RotateCa => format!("move to a new CA with `pki rotate-ca {cluster} -o rotation`"),
        Remedy::RotateKeys => format!("if nodes had this key, run `pki rotate-ca {cluster} --new-key -o rotation`"),
        Remedy::IssueCa => "make one with `pki issue ca`".to_owned(),
        Remedy::Push => format!("store it with `pki push {cluster} --vault VAULT_ID -o FILE`"),
        Remedy::ExtendSecrets => format!(
            "run `pki fetch {cluster} -o FOLDER`, then `pki push FOLDER --expires-in 1y --vault VAULT_ID -o FILE`"
        ),
        Remedy::Fetch => format!("run `pki fetch {cluster} -o FOLDER`, and use that folder"),
        Remedy::FetchOneSecret => {
            "get the value with `pki fetch REFERENCE -o FILE`, and give that to --ca-cert".to_owned()
        }
        Remedy::WriteElsewhereAndPush => {
            "add `-o FOLDER`, then store the new keys with `pki push FOLDER --force --vault ID -o FILE`".to_owned()
        }
        Remedy::ExportKubeconfig => "write a working one with `pki export kubeconfig APIMODEL -o FILE`".to_owned(),
        Remedy::ExportTrust => "`pki export trust --as value --cloud-root FILE` prints the right value".to_owned(),
        Remedy::UpdateParameters => format!("run `pki export arm-parameters {cluster} --merge FILE -o FILE` on it"),
        Remedy::Force => "pass --force, which keeps the old files or versions".to_owned(),
        Remedy::AcceptEtcdAccess => "pass --allow-etcd-access if that is acceptable".to_owned(),
        Remedy::MakePrivate => format!("run `{}`", shell::make_private(target.unwrap_or("FILE"))),
        Remedy::PickOneEntry => "pick one with --only".to_owned(),
    }
}

fn input(wanted: &Input) -> String {
    let advice = match wanted {
        Input::Cloud(Some(portal)) => {
            return format!(
                "pass `--cloud {portal}` if that is your portal, or --cloud with a JSON file of the environment"
            );
        }
        Input::Cloud(None) => {
            "pass --cloud (or set PKI_CLOUD): the cloud's name, its portal URL, or a JSON file of its environment"
        }
        Input::Ca => "give the CA with --ca-cert and --ca-key",
        Input::CaKey => "give the key's file with --ca-key",
        Input::Password => "check --password-file or PKI_PASSWORD; blanks at the end of the line count",
        Input::Root => "if you trust its root, pass that with --root",
        Input::Intermediate => "pass the intermediate with --intermediate",
        Input::RevocationList => "pass that CRL with --crl",
        Input::CloudRoot => "pass a custom cloud's root with --cloud-root",
        Input::Credential => {
            "without --auth, set AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET, or another of the variables \
             in `pki fetch --help`"
        }
        Input::VaultApiVersion => "if it does not know the API version, pass another with --vault-api-version",
        Input::LongerTimeout => "raise --timeout",
        Input::DnsPrefix => "set it in the apimodel, or with `pki init --dns-prefix`",
        Input::Location => "set it in the apimodel, or with `pki init --location`",
        Input::Masters => "set it in the apimodel, or with `pki init --masters`",
        Input::Server => "give --server",
        Input::AlternativeName => "add one with --san",
        Input::SecretName => "give --name; AWX Operator looks for NAME-receptor-ca",
        Input::SecretExpiry => "if the policy demands an expiry date, pass --expires-in",
        Input::Validity => "say how long they are to last with --validity",
        Input::LongerCaValidity => "give a longer --ca-validity",
    };
    advice.to_owned()
}

pub(crate) fn note(note: Note) -> String {
    let text = match note {
        Note::EndsWithCa(end) => return format!("No certificate outlives its CA, so new ones end early, at {end}."),
        Note::EndsWithParent(end) => {
            return format!("No certificate outlives the parent, so the CA and all under it end by {end}.");
        }
        Note::NameAbsent(name) => return format!("Not used: --remove-san {name}, as no certificate has that name."),
        Note::SwitchBefore(end) => {
            return format!("Stage 2 must be on every node before the old CA expires, at {end}.");
        }
        Note::KeepsShortLifetime(days) => {
            return format!(
                "The old certificates lasted {days} days, until their CA ended, and the new ones last as long. \
                 --validity sets another length."
            );
        }
        Note::TokensInvalidated => {
            "The API server gets another key, which also signs service-account tokens: on a running cluster, every \
             existing token becomes invalid."
        }
        Note::TokenKeyKept => {
            "The API server keeps its key, which signs service-account tokens. To replace it too, run `pki renew` with `--new-key --only apiserver`."
        }
        Note::NothingRevoked => {
            "Nothing is revoked: an old key works until its certificate expires. After a leak, run `pki rotate-ca --new-key`."
        }
        Note::CaIsNotRsa => {
            "aks-engine cannot itself sign with this CA, so run `pki renew` before it needs a new certificate."
        }
        Note::LeavesKeepDates => {
            "The other certificates keep their dates. `pki renew --all --validity PERIOD` renews them."
        }
        Note::RecoveredExpired => {
            "Some of what was recovered has expired, so nothing was issued. Run `pki renew` on the new folder."
        }
        Note::NoRoomToCrossSign => {
            "The parent's path length allows no CA below this one, so a later `pki rotate-ca` needs --at-once, and an outage."
        }
        Note::Outage => {
            "Nodes with the old CA and nodes with the new one do not trust each other, so the cluster is down until \
             all have changed."
        }
        Note::AllUnused => "Not used: --all, as --only names the certificates to renew.",
        Note::NewKeyUnused => "Not used: --new-key, as nothing is due. Add --all or --only.",
        Note::KeyTypeUnused => "Not used: --key-type, as no key is made. `pki renew --new-key` makes keys.",
        Note::ValidityUnused => "Not used: --validity, as no leaf is issued. `pki renew --all` issues them.",
        Note::CaValidityUnused => "Not used: --ca-validity, as the CA stays. `pki renew --only ca` extends it.",
    };
    text.to_owned()
}
