//! Renewing the front proxy. Its CA's key was thrown away, so that takes a new CA, in three steps.

use super::fleet::Node;
use super::pass::{Job, Work};
use super::{Event, PlannedNode, PlannedStep, Run, Stopped};
use crate::apimodel::TABLE;
use crate::definition::{Entry, EntryPart, Kind};
use crate::formats::File;
use crate::nodes::{Change, HeldKey, Progress, Request, Stage, published};
use crate::plan::AT_ONCE;
use crate::x509::{Authority, Certificate, KeyType, Subject, Template, Validity, generate_keys};
use crate::{Period, Result};

/// Trust both CAs, change the pair, and drop the old CA.
const TRUST: &str = "front-proxy-trust";
pub(super) const PAIR: &str = "front-proxy-pair";
const FINISH: &str = "front-proxy-finish";
pub(super) const REQUEST_HEADER_CAS: &str = "requestheader-client-ca-file";

/// Its CA and its pair.
pub(super) fn entries() -> (Entry, Entry) {
    let pair = TABLE.entries(1).find(|entry| entry.row().is_made_on_nodes && !entry.is_ca());
    pair.and_then(|pair| Some((pair.issuer()?, pair))).expect("they are in the table")
}

impl Run<'_> {
    /// Whoever held the old CA could read the proxy's key from etcd, so a rotation ends by replacing it.
    pub(super) fn front_proxy_is_due(&self, will_end_rotation: bool) -> Result<bool, Stopped> {
        let (ca, pair) = entries();
        let Some(first) = self.fleet.masters().find(|master| master.state.file(ca.certificate()).is_some()) else {
            return if self.options.front_proxy { Err(Stopped::NoFrontProxy) } else { Ok(false) };
        };
        let horizon = Period::days(30).after((self.access.now)());
        let is_sound = |master: &Node| {
            let (cas, key) = (master.state.chain(ca), master.state.file(pair.key()).and_then(|file| file.key.clone()));
            let works = |own: &Certificate| {
                cas.iter().any(|ca| own.is_issued_by(ca) && ca.not_after().min(own.not_after()) > horizon)
                    && key == Some(HeldKey::Public(own.public_key().clone()))
            };
            cas == first.state.chain(ca) && master.state.chain(pair).first().is_some_and(works)
        };
        let is_under_way = |master: &Node| {
            let open = master.state.records.iter().filter(|record| {
                record.is_open && matches!(record.progress, Progress::Installed | Progress::Installing)
            });
            let steps = [Stage::Finished.folder().unwrap_or_default(), AT_ONCE, TRUST, PAIR, FINISH];
            open.map(|record| record.purpose.step.as_str())
                .rfind(|step| steps.contains(step))
                .is_some_and(|step| step != FINISH)
        };
        let needs_it = self.fleet.masters().any(|master| is_under_way(master) || !is_sound(master));
        Ok(self.options.front_proxy || will_end_rotation || needs_it && !self.target.site.has_cosmos_etcd)
    }

    pub(super) fn planned_front_proxy(&self) -> Option<PlannedStep> {
        let (ca, pair) = entries();
        let planned = |master: &Node| PlannedNode {
            name: master.name.clone(),
            os: master.host.os,
            files: [ca.certificate(), pair.certificate(), pair.key()].map(EntryPart::file_name).to_vec(),
            restarts: self.restarts_for(master.host.machine, ca.certificate()),
        };
        Some(PlannedStep { name: "front-proxy".to_owned(), nodes: self.fleet.masters().map(planned).collect() })
    }

    /// A run that was killed took its new key with it, so the next begins again, and keeps trusting what any master does.
    pub(super) fn renew_front_proxy(&mut self) -> Result<(), Stopped> {
        let (ca, pair) = entries();
        let (new_ca, new_pair) = self.new_front_proxy()?;
        let mut trusted: Vec<Certificate> = Vec::new();
        for old in self.fleet.masters().flat_map(|master| master.state.chain(ca)).chain([&new_ca]) {
            if !trusted.contains(old) {
                trusted.push(old.clone());
            }
        }
        let ca_file = |cas: &[Certificate]| {
            vec![(
                ca.certificate(),
                File::public(ca.certificate().file_name(), cas.iter().map(Certificate::to_pem).collect()),
            )]
        };
        self.change_masters(TRUST, &ca_file(&trusted))?;
        self.await_admitted(&new_ca)?;
        self.change_masters(PAIR, &pair.parts().into_iter().zip(new_pair).collect::<Vec<_>>())?;
        self.change_masters(FINISH, &ca_file(&[new_ca]))
    }

    /// Aggregated API servers learn of a CA from a ConfigMap, a moment after it has it.
    pub(super) fn await_admitted(&self, ca: &Certificate) -> Result<(), Stopped> {
        (self.report)(Event::Waiting("aggregated API servers to trust the front proxy"));
        self.access.retry(120, || match published::admitted(self.api(), REQUEST_HEADER_CAS)?.contains(ca) {
            true => Ok(()),
            false => Err(Stopped::Stuck {
                what: "the front proxy's CA to be published",
                names: vec!["extension-apiserver-authentication".to_owned()],
            }),
        })?;
        std::thread::sleep(std::time::Duration::from_secs(1));
        Ok(())
    }

    /// A master that is rebuilt takes its front proxy from etcd.
    pub(super) fn store_front_proxy(&self) -> Result<(), Stopped> {
        let master = &self.fleet.nodes[0];
        let stored = self.access.retry(30, || self.access.ask(&master.host, &Request::new("store_front_proxy", 90)));
        stored
            .map(drop)
            .map_err(|failure| Stopped::NotChanged { node: master.name.clone(), reason: failure.to_string() })
    }

    fn change_masters(&mut self, step: &'static str, parts: &[(EntryPart, File)]) -> Result<(), Stopped> {
        let job = |node| {
            let node: &Node = node;
            let restarts = parts.iter().flat_map(|(part, _)| self.restarts_for(node.host.machine, *part)).collect();
            Job {
                node,
                work: Work::Install(
                    Change { parts: parts.to_vec(), restarts: Some(restarts), ..Change::default() },
                    step,
                ),
            }
        };
        self.pass(step, &self.fleet.masters().map(job).collect::<Vec<_>>(), false)?;
        self.fleet.read_masters_again(&self.target.site, self.access)
    }

    /// RSA-2048, as aks-engine makes it. The CA has a name of its own, or OpenSSL would try the old one for the new pair.
    fn new_front_proxy(&self) -> Result<(Certificate, [File; 2])> {
        let ((ca, pair), now) = (entries(), (self.access.now)());
        let (Kind::Ca { common_name, .. }, Some(leaf)) = (&ca.row().kind, pair.leaf()) else {
            unreachable!("the table says so")
        };
        let mut keys = generate_keys(&[KeyType::Rsa2048; 2], &|_, _| {})?;
        let (key, validity) = (keys.remove(1), Validity::new(now, Period::years(30)));
        let name = Subject::new(&format!("{common_name}-{}", now.as_second()), &[] as &[&str]);
        let authority = Authority::self_signed(&Template::ca(name, validity), keys.remove(0))?;
        let template =
            Template::leaf(Subject::new(leaf.common_name, leaf.groups), Vec::new(), leaf.purposes.to_vec(), validity);
        let certificate =
            File::public(pair.certificate().file_name(), authority.sign(&template, key.public_key())?.to_pem());
        Ok((authority.certificate().clone(), [certificate, File::secret(pair.key().file_name(), key.to_pem()?)]))
    }
}
