//! Whether the static pods and kubeconfigs use the tree's files as kubeadm set them up. The other checks rest on that.

use super::Tree;
use super::settings::{API_SERVER_POD, CONTROLLER_MANAGER_POD, ETCD_POD};
use super::table::{self, entry};
use crate::check::{Finding, Problem};

const CLIENT_CA: &str = "client-ca-file";
const PROXY_CA: &str = "requestheader-client-ca-file";
const ETCD_CA: &str = "trusted-ca-file";
const SIGNER: &str = "cluster-signing-cert-file";

/// Each flag that names a certificate, with the entry that kubeadm gives it.
const CERTIFICATES: [(&str, &str, &str); 12] = [
    (API_SERVER_POD, CLIENT_CA, table::CA),
    (API_SERVER_POD, "tls-cert-file", table::API_SERVER),
    (API_SERVER_POD, "kubelet-client-certificate", table::KUBELET_CLIENT),
    (API_SERVER_POD, PROXY_CA, table::PROXY_CA),
    (API_SERVER_POD, "proxy-client-cert-file", table::PROXY_CLIENT),
    (API_SERVER_POD, "etcd-cafile", table::ETCD_CA),
    (API_SERVER_POD, "etcd-certfile", table::ETCD_CLIENT),
    (CONTROLLER_MANAGER_POD, SIGNER, table::CA),
    (ETCD_POD, ETCD_CA, table::ETCD_CA),
    (ETCD_POD, "peer-trusted-ca-file", table::ETCD_CA),
    (ETCD_POD, "cert-file", table::ETCD_SERVER),
    (ETCD_POD, "peer-cert-file", table::ETCD_PEER),
];

impl Tree {
    pub(super) fn flag_findings(&self) -> Vec<Finding> {
        let cluster_ca = self.settings.flag(API_SERVER_POD, CLIENT_CA);
        let mut findings = Vec::new();
        for (pod, flag, name) in CERTIFICATES {
            let paths = self.settings.flag(pod, flag);
            let Some(path) = paths.first() else { continue };
            let restore = format!("set --{flag} to the tree's {}", entry(name).certificate().file_name());
            let finding = match flag {
                PROXY_CA if paths == cluster_ca => Finding::from(Problem::FrontProxySharesCa).remedy(restore),
                ETCD_CA if paths == cluster_ca => Finding::from(Problem::EtcdSharesCa).into_warning().remedy(restore),
                _ if is_file_of(name, path) => continue,
                _ => other_file(format!("--{flag}={path}")),
            };
            findings.push(finding.in_file(pod));
        }
        findings
    }

    pub(super) fn other_roots(&self) -> impl Iterator<Item = Finding> {
        self.kubeconfigs.iter().filter_map(|(owner, kubeconfig)| {
            let path = kubeconfig.roots_file.as_ref().filter(|path| !is_file_of(table::CA, path))?;
            Some(other_file(format!("certificate-authority: {path}")).in_file(self.place(owner.certificate())))
        })
    }

    /// Whether kube-controller-manager signs with `ca.crt`, which must then hold one certificate only.
    pub(super) fn signs_with_ca_file(&self) -> bool {
        let is_named =
            self.settings.flag(CONTROLLER_MANAGER_POD, SIGNER).iter().any(|path| is_file_of(table::CA, path));
        let has_key = self.definition.profile.get(entry(table::CA).key()).is_some();
        has_key && (is_named || !self.settings.has_pod(CONTROLLER_MANAGER_POD))
    }
}

fn other_file(place: String) -> Finding {
    let finding = Finding::from(Problem::PassedOver { places: vec![place] });
    finding.into_warning().remedy("check and renew that file by itself, on the node")
}

/// The folder is not compared, since `certificatesDir` may be anywhere.
fn is_file_of(name: &str, path: &str) -> bool {
    path.ends_with(&format!("/{}", entry(name).certificate().file_name()))
}
