//! A custom cloud's roots, in the forms that nodes and apimodels take.

use crate::formats::document::{Node, to_yaml};
use crate::text::to_base64;
use crate::x509::Certificate;
use crate::{Result, Secret};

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

pub(crate) fn write(roots: &[Certificate], form: TrustForm) -> Result<Secret> {
    let encoded = roots.iter().map(|root| to_base64(root.to_pem()));
    let mut commands = vec!["update-ca-certificates".into()];
    match form {
        TrustForm::Pem => return Ok(Secret::new(roots.iter().map(Certificate::to_pem).collect())),
        TrustForm::Value => {
            return Ok(Secret::new(encoded.map(|root| root.expose().clone()).collect::<Vec<_>>().join(",") + "\n"));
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
    Ok(Secret::new(format!("#cloud-config\n{}", to_yaml(&[config])?.expose())))
}
