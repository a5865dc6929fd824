//! A custom cloud's roots, in the forms that nodes and apimodels take.

use jiff::Timestamp;

use crate::apimodel::ApiModel;
use crate::check::{Checker, Refusal, refuse_faults};
use crate::formats::document::{Node, to_yaml};
use crate::text::to_base64;
use crate::x509::Certificate;
use crate::{Error, Input, Result, Secret};

/// How to write roots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TrustForm {
    /// A PEM bundle.
    Pem,
    /// The value of `customCloudRootCertificates`.
    Value,
    /// cloud-init that makes a node trust them.
    AgentCloudInit,
    /// The same, which also mounts the trust store into the controller manager.
    MasterCloudInit,
}

/// Fills the two placeholders that aks-engine leaves in the manifest, at whatever depth they are indented.
const MOUNT: &str = r#"manifest=/etc/kubernetes/manifests/kube-controller-manager.yaml
[ ! -f "$manifest" ] || sed -i -E -e 's#^( *)<volumeMountssl>#\1- {name: ssl, mountPath: /etc/ssl/certs, readOnly: true}#' -e 's#^( *)<volumessl>#\1- {name: ssl, hostPath: {path: /etc/ssl/certs}}#' "$manifest"
"#;

/// A custom cloud's roots: the CAs among `given`, or else the apimodel's. `None` for a cloud that needs none.
pub fn trust(
    model: Option<&ApiModel>,
    given: &[Certificate],
    form: TrustForm,
    at: Timestamp,
) -> Result<Option<String>, Refusal> {
    let mut roots = match model {
        Some(model) if !model.has_custom_cloud() => return Ok(None),
        Some(model) if given.is_empty() => model.cloud_roots().map_err(|error| error.within(ApiModel::CLOUD_ROOTS))?,
        // A file such as waagent's Certificates.pem holds other certificates too.
        _ => given.iter().filter(|certificate| certificate.why_not_a_signer().is_none()).cloned().collect(),
    };
    let mut seen = std::collections::HashSet::new();
    roots.retain(|root| seen.insert(root.clone()));
    if roots.is_empty() {
        return Err(Error::new("no CA certificate of the custom cloud was given").hint(Input::CloudRoot).into());
    }
    refuse_faults(Checker::plain(at).roots_themselves(&roots))?;
    Ok(Some(write(&roots, form)?))
}

fn write(roots: &[Certificate], form: TrustForm) -> Result<String> {
    let encoded = roots.iter().map(|root| to_base64(root.to_pem()));
    let mut commands = vec!["update-ca-certificates".into()];
    match form {
        TrustForm::Pem => return Ok(roots.iter().map(Certificate::to_pem).collect()),
        TrustForm::Value => {
            return Ok(encoded.map(|root| root.expose().clone()).collect::<Vec<_>>().join(",") + "\n");
        }
        TrustForm::AgentCloudInit => {}
        TrustForm::MasterCloudInit => commands.push(MOUNT.into()),
    }
    let file = |(number, content): (usize, Secret)| {
        let path = format!("/usr/local/share/ca-certificates/customCloudRootCertificate{number}.crt");
        Node::map([
            ("path", path.as_str().into()),
            ("permissions", "0644".into()),
            ("encoding", "b64".into()),
            ("content", content.into()),
        ])
    };
    let config = Node::map([
        ("write_files", Node::List((1..).zip(encoded).map(file).collect())),
        ("runcmd", Node::List(commands)),
    ]);
    Ok(format!("#cloud-config\n{}", to_yaml(&[config])?.expose()))
}
