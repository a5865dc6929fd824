//! Checking a tree: its entries by the table, and then what holds between them.

use super::settings::{API_SERVER_POD, CONTROLLER_MANAGER_POD, ETCD_POD, SCHEDULER_POD};
use super::table::{self, TABLE, entry};
use super::{Home, Tree, names};
use crate::Remedy;
use crate::check::{self, Checker, Finding, Problem, Report, Severity, Summary};
use crate::definition::Entry;
use crate::formats::kubeconfig::EMBED_CA;
use crate::x509::Certificate;

impl Tree {
    /// Checks each entry for its role under its own CA.
    pub fn check(&self, checker: &Checker) -> Report {
        let mut findings = [checker.profile(&self.definition).findings, self.own_findings(checker)].concat();
        if !self.signs_with_ca_file() {
            findings.retain(|finding| !matches!(finding.problem, Problem::CaBundle { .. }));
        }
        self.report(findings)
    }

    /// Its certificates without any check, and the findings about those that cannot be shown.
    pub fn inventory(&self) -> Report {
        let unread = check::inventory(&self.definition.profile).findings;
        self.report(unread.into_iter().chain(self.noticed.clone()).chain(self.kept_elsewhere()).collect())
    }

    fn report(&self, mut findings: Vec<Finding>) -> Report {
        let chain = |entry: Entry| {
            let summary = move |certificate| Summary::new(Some(self.place(entry.certificate())), certificate);
            self.definition.profile.chain(entry).iter().map(summary)
        };
        let is_own = |entry: &Entry| !self.borrowed.contains(entry);
        findings.retain(|finding| finding.part.is_none_or(|part| is_own(&part.entry)));
        let certificates = self.definition.entries().filter(is_own).flat_map(chain).collect();
        Report { findings: self.located(findings), certificates }
    }

    /// What no single entry shows.
    fn own_findings(&self, checker: &Checker) -> Vec<Finding> {
        let mut findings = self.noticed.clone();
        findings.extend(self.absent());
        findings.extend(self.shared_cas());
        findings.extend(self.flag_findings());
        findings.extend(self.other_roots());
        findings.extend(self.doubtful_subjects());
        findings.extend(self.kubeconfigs.keys().filter_map(|entry| self.stale_ca(*entry, checker)));
        findings.extend(self.without_ca());
        findings.extend(self.kept_elsewhere());
        if !self.has(table::API_SERVER) {
            findings.extend(checker.names_without_server());
        }
        findings
    }

    fn has(&self, name: &str) -> bool {
        self.definition.profile.entries().contains(&entry(name))
    }

    /// A worker, an etcd member and a copy of the shared keys each have less than a master.
    fn absent(&self) -> Vec<Finding> {
        const MASTER: [&str; 4] = [table::API_SERVER, table::KUBELET_CLIENT, table::PROXY_CLIENT, table::TOKEN_KEY];
        let is_master = MASTER[..3].iter().any(|name| self.has(name)) || self.settings.has_pod(API_SERVER_POD);
        let is_member = self.has(table::ETCD_SERVER) || self.has(table::ETCD_PEER) || self.settings.has_pod(ETCD_POD);
        let is_in_secrets = matches!(self.home, Home::Secrets(_));
        let is_needed = |needed: &Entry| match needed.row().name {
            table::CA | table::PROXY_CA | table::ETCD_CA | table::TOKEN_KEY if is_in_secrets => true,
            name if MASTER.contains(&name) => is_master,
            table::ETCD_SERVER | table::ETCD_PEER => is_member,
            table::ETCD_CLIENT => is_master && is_member,
            table::CONTROLLER_MANAGER => self.settings.has_pod(CONTROLLER_MANAGER_POD),
            table::SCHEDULER => self.settings.has_pod(SCHEDULER_POD),
            _ => self.definition.leaves().any(|leaf| leaf.issuer() == Some(*needed)),
        };
        let is_there = |entry: &Entry| {
            let is_unreadable = self.noticed.iter().any(|finding| finding.file == Some(self.place(entry.key())));
            self.has(entry.row().name) || self.kubeconfigs.contains_key(entry) || is_unreadable
        };
        let finding = |entry: Entry| {
            let finding = Finding::from(Problem::EntryAbsent { entry }).at(entry.certificate());
            let make = match entry.row().name.strip_suffix(".conf") {
                _ if is_in_secrets => return finding.into_warning().remedy("give all the cluster's Secrets together"),
                _ if entry.leaf().is_none() => return finding.remedy("restore it from another master or a backup"),
                Some(stem) => format!("kubeconfig {stem}"),
                None => format!("certs {entry}"),
            };
            finding.remedy(format!("restore it, or make it on the node with `kubeadm init phase {make} --config FILE`"))
        };
        TABLE.entries(1).filter(|entry| is_needed(entry) && !is_there(entry)).map(finding).collect()
    }

    /// Whoever can get a certificate from the cluster's CA must gain nothing else by it.
    fn shared_cas(&self) -> Vec<Finding> {
        let profile = &self.definition.profile;
        let vouches_for_cluster = |other: &Certificate| {
            let ca = profile.certificate(entry(table::CA));
            ca.is_some_and(|ca| ca.public_key() == other.public_key() || ca.is_issued_by(other))
        };
        let is_shared = |name| profile.chain(entry(name)).iter().any(vouches_for_cluster);
        let proxy = is_shared(table::PROXY_CA).then(|| Finding::from(Problem::FrontProxySharesCa));
        let etcd = is_shared(table::ETCD_CA).then(|| Finding::from(Problem::EtcdSharesCa).into_warning());
        let both = [(proxy, table::PROXY_CA), (etcd, table::ETCD_CA)];
        both.into_iter().filter_map(|(finding, name)| Some(finding?.at(entry(name).certificate()))).collect()
    }

    /// Subjects that work only with settings that the tree does not show. `renew` keeps them.
    fn doubtful_subjects(&self) -> Vec<Finding> {
        let profile = &self.definition.profile;
        let mut findings = Vec::new();
        let proxy = entry(table::PROXY_CLIENT);
        if let Some(certificate) = profile.certificate(proxy).filter(|_| !self.settings.has_pod(API_SERVER_POD))
            && certificate.subject().common_name().as_deref() != Some(table::PROXY_CLIENT)
        {
            let (users, subject) = (vec![table::PROXY_CLIENT.to_owned()], certificate.subject().clone());
            let remedy = "check all of /etc/kubernetes, whose manifests say which names the API server allows";
            let finding = Finding::from(Problem::WrongUser { entry: proxy, users, subject });
            findings.push(finding.remedy(remedy).at(proxy.certificate()));
        }
        if names::is_bound_by_name(profile) {
            let remedy = "if `kubectl logs` works, nothing; otherwise remove the pair, and have kubeadm make it again";
            let finding = Finding::from(Problem::KubeletClientWithoutGroup).into_warning().remedy(remedy);
            findings.push(finding.at(entry(table::KUBELET_CLIENT).certificate()));
        }
        findings
    }

    fn stale_ca(&self, owner: Entry, checker: &Checker) -> Option<Finding> {
        let (roots, ca) = (&self.kubeconfigs[&owner].roots, self.definition.profile.certificate(entry(table::CA))?);
        if roots.is_empty() || roots.contains(ca) {
            return None;
        }
        let copy = roots.iter().find(|root| root.public_key() == ca.public_key() && root.subject() == ca.subject());
        let still_works = copy.is_some_and(|copy| checker.at() <= copy.not_after());
        let problem = Problem::OtherCaInKubeconfig { certificate: copy.unwrap_or(&roots[0]).clone() };
        let severity = if still_works { Severity::Warning } else { Severity::Error };
        let remedy = Remedy::manual("restore the right CA").or(Remedy::Renew);
        Some(Finding::from(problem).severity(severity).remedy(remedy).at(owner.certificate()))
    }

    /// Whether the roots of the machine that uses such a kubeconfig include the cluster's CA cannot be seen from here.
    fn without_ca(&self) -> impl Iterator<Item = Finding> {
        let lacking =
            self.kubeconfigs.iter().filter(|(_, config)| config.roots.is_empty() && config.roots_file.is_none());
        lacking.map(|(owner, config)| {
            let skips_server_check = config.skips_server_check;
            let severity = if skips_server_check { Severity::Warning } else { Severity::Unchecked };
            let finding = Finding::from(Problem::NoCaInKubeconfig { skips_server_check });
            finding.severity(severity).remedy(EMBED_CA).at(owner.certificate())
        })
    }

    /// A path in a kubeconfig is the node's. On another machine, the file at that path would be somebody else's.
    fn kept_elsewhere(&self) -> impl Iterator<Item = Finding> {
        self.kubeconfigs.iter().filter_map(|(owner, kubeconfig)| {
            let finding = Finding::from(Problem::KeptElsewhere { path: kubeconfig.elsewhere.clone()? });
            let finding = if *owner == entry(table::KUBELET) {
                finding.remedy("nothing: the kubelet renews that file itself, and it can be checked on the node")
            } else {
                finding.severity(Severity::Unchecked).remedy("check this kubeconfig by itself, on the node")
            };
            Some(finding.at(owner.certificate()))
        })
    }
}
