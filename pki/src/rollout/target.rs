//! What the nodes are to have, and whether a node belongs to that cluster.

use jiff::Timestamp;
use ring::digest;

use super::Stopped;
use super::fleet::Node;
use crate::apimodel::{Cluster, ca};
use crate::check::{Checker, Code, Finding, Refusal, refuse_faults};
use crate::definition::{Definition, Entry, Profile};
use crate::nodes::{HeldKey, NodeState, Site, Stage};
use crate::plan::AT_ONCE;
use crate::x509::{Authority, Certificate, Name};
use crate::{Error, Result};

pub(super) const STAGES: [Stage; 3] = [Stage::Reissued, Stage::Switched, Stage::Finished];

/// The folders that a rotation's folder may hold, in order.
pub fn stage_folders() -> impl Iterator<Item = &'static str> {
    STAGES.into_iter().filter_map(Stage::folder).chain([AT_ONCE])
}

/// A cluster's folder, or stages of a rotation. A folder that is no part of a rotation counts as a last stage.
#[derive(Clone, Debug)]
pub struct Target {
    /// Where its nodes are.
    pub site: Site,
    pub(super) steps: Vec<Step>,
    pub(super) is_at_once: bool,
    /// Whether it is one stage's folder, picked out of a rotation's.
    pub(super) is_one_stage: bool,
    /// The CA that the nodes end with, as the old one signed it where that is known.
    pub(super) new_ca: Certificate,
    /// That CA with its key, which the first stage's folder lacks.
    pub(super) signer: Option<Authority>,
}

#[derive(Clone, Debug)]
pub(super) struct Step {
    pub(super) stage: Stage,
    pub(super) definition: Definition,
}

impl Target {
    /// `folders` are a cluster's folder, or those of one rotation in order, each with its name. `only` picks one of them;
    /// the others then only tell more about the two CAs.
    pub fn new(folders: &[(String, Cluster)], only: Option<&str>) -> Result<Self> {
        let step = |cluster: &Cluster| Step {
            stage: stage_of(cluster.definition().profile()),
            definition: cluster.definition().clone(),
        };
        let chosen: Vec<&(String, Cluster)> =
            folders.iter().filter(|(name, _)| only.is_none_or(|only| only == name)).collect();
        let (name, last) = chosen.last().ok_or_else(|| Error::new("there is no cluster's folder in it"))?;
        let steps: Vec<Step> = chosen.iter().map(|(_, cluster)| step(cluster)).collect();
        let own = steps
            .last()
            .and_then(Step::new_ca)
            .ok_or_else(|| Error::from(crate::Cause::ValueMissing).within(ca().certificate()))?;
        let has_same_ca = |step: &Step| step.new_ca().is_some_and(|other| other.public_key() == own.public_key());
        if !steps.iter().all(has_same_ca)
            || steps.windows(2).any(|pair| pair[0].stage as usize + 1 != pair[1].stage as usize)
        {
            return Err(Error::new("its folders are not the stages of one rotation, or one of them is missing"));
        }
        let related: Vec<Step> = folders.iter().map(|(_, cluster)| step(cluster)).filter(has_same_ca).collect();
        let with_key = related.iter().find(|step| step.stage > Stage::Reissued);
        Ok(Self {
            site: Site::of(last)?,
            is_at_once: name == AT_ONCE,
            is_one_stage: steps.len() == 1
                && (only.is_some_and(|name| !name.is_empty()) || steps[0].stage < Stage::Finished),
            new_ca: related.first().and_then(Step::new_ca).unwrap_or(own).clone(),
            signer: with_key.and_then(|step| step.definition.profile().authority(ca()).ok()),
            steps,
        })
    }

    /// Refuses certificates that would not work. A weak old CA is a reason to rotate, not to refuse.
    pub fn check(&self, now: Timestamp) -> Result<(), Refusal> {
        if self.site.has_cosmos_etcd && (self.is_at_once || self.steps[0].stage < Stage::Finished) {
            return Err(Error::new(Stopped::CosmosEtcd.to_string())
                .hint("deploy a new cluster under the new CA")
                .into());
        }
        self.steps.iter().try_for_each(|step| {
            let is_old_weakness = |finding: &Finding| {
                step.stage == Stage::Reissued
                    && finding.code() == Code::WeakKey
                    && finding.part == Some(ca().certificate())
            };
            refuse_faults(
                Checker::plain(now).findings(&step.definition).into_iter().filter(|finding| !is_old_weakness(finding)),
            )
            .map(drop)
        })
    }

    /// The stage of a node that belongs to this cluster. Only such a node is ever sent a key.
    pub(super) fn place(&self, node: &Node) -> Result<Stage, Stopped> {
        let foreign = |reason| Stopped::Foreign { node: node.name.clone(), reason };
        if !node.host.is_master()
            && node.state.file(ca().key()).is_some()
            && !node.state.chain(self.token_entry()).is_empty()
        {
            return Err(foreign("it is a master, at an address that the apimodel does not give"));
        } else if node.host.is_master() && !self.is_own_master(&node.state) {
            return Err(foreign("it has neither this API server's key, nor a CA's key and this cluster's name"));
        }
        let profile = self.steps[0].definition.profile();
        let has_own_key =
            profile.entries().into_iter().any(|entry| !entry.is_ca() && node.state.has_key_of(profile, entry));
        match Stage::of(&node.state, &self.new_ca) {
            Some(stage) => Ok(stage),
            None if !has_own_key && self.is_at_once && node.host.is_master() => {
                Err(Stopped::NoKeptKey { node: node.name.clone() })
            }
            None if !has_own_key => Err(foreign("it trusts another CA, and has other keys")),
            None if self.is_at_once => Ok(Stage::NotStarted),
            // A lost `ca.crt` can be put back.
            None if node.state.chain(ca()).is_empty() => Ok(self.steps[0].stage),
            None => Err(Stopped::OtherCa { node: node.name.clone() }),
        }
    }

    /// Two clusters may share a company's CA, so the CA alone does not tell.
    pub(super) fn is_own_master(&self, node: &NodeState) -> bool {
        let (profile, api_server) = (self.steps[0].definition.profile(), self.token_entry());
        let is_public_name = |name: &&Name| matches!(name, Name::Dns(host) if host.to_ascii_lowercase().starts_with(&format!("{}.", self.site.dns_prefix)));
        let names = profile.certificate(api_server).map_or(&[][..], Certificate::names);
        let has_name = node
            .chain(api_server)
            .first()
            .is_some_and(|served| names.iter().filter(is_public_name).any(|name| served.covers(name)));
        let has_ca_key = matches!(node.file(ca().key()).and_then(|file| file.key.as_ref()), Some(HeldKey::Public(_)));
        node.has_key_of(profile, api_server) || has_name && has_ca_key
    }

    /// The entry whose key signs service-account tokens.
    pub(super) fn token_entry(&self) -> Entry {
        self.steps[0].definition.entries().find(|entry| entry.row().signs_tokens).expect("every table has one")
    }

    /// Names what a rollout is to reach: a CA, or else these very certificates.
    pub(super) fn digest(&self, changes_ca: bool) -> String {
        let mut digest = digest::Context::new(&digest::SHA256);
        digest.update(self.new_ca.public_key().der());
        let certificates =
            self.steps.last().filter(|_| !changes_ca).map(|step| step.definition.profile().certificates());
        certificates.iter().flatten().for_each(|certificate| digest.update(certificate.der()));
        hex::encode(&digest.finish().as_ref()[..8])
    }
}

impl Step {
    fn new_ca(&self) -> Option<&Certificate> {
        let profile = self.definition.profile();
        match self.stage {
            Stage::Reissued => self.definition.leaves().find_map(|leaf| profile.chain(leaf).get(1)),
            Stage::Switched => profile.cross_certificate(ca()),
            _ => profile.certificate(ca()),
        }
    }
}

/// By content, so that a folder may have any name.
fn stage_of(profile: &Profile) -> Stage {
    let is_under_next_ca = |leaf: Entry| match (profile.chain(leaf), profile.certificate(ca())) {
        ([_, signer, ..], Some(ca)) => signer.public_key() != ca.public_key() && signer.is_issued_by(ca),
        _ => false,
    };
    let mut leaves = profile
        .entries()
        .into_iter()
        .filter(|entry| !entry.is_ca() && profile.certificate(*entry).is_some())
        .peekable();
    if leaves.peek().is_some() && leaves.all(is_under_next_ca) {
        Stage::Reissued
    } else if profile.cross_certificate(ca()).is_some() {
        Stage::Switched
    } else {
        Stage::Finished
    }
}
