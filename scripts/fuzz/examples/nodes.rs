//! What nodes and their API reply. The input holds the replies, parted by NUL, and each request gets the next.

#![no_main]

use std::sync::atomic::{AtomicUsize, Ordering};

use aks_pki::apimodel::{ApiModel, Cluster, Overrides};
use aks_pki::check::Criteria;
use aks_pki::nodes::{Access, Reply, Site, Survey, read_secrets};
use aks_pki_fuzz::{checker, now, word};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut model = ApiModel::starter();
    model.apply(&Overrides { masters: Some(1), ..Overrides::default() }).expect("one master is valid");
    let cluster = Cluster::new(model).expect("the starter is valid");
    let site = Site::of(&cluster).expect("the starter is valid");
    let (replies, asked) = (Vec::from_iter(text.split('\0')), AtomicUsize::new(0));
    let next = || replies[asked.fetch_add(1, Ordering::Relaxed) % replies.len()];
    let access = Access { send: &|_, _| Ok(Reply { output: next().into(), status: 0 }), now: &now };
    let survey = Survey::take(&site, &[], access).expect("no node is named");
    let reports = aks_pki::rollout::audit(&survey, cluster.definition(), None, &checker(Criteria::default()));
    reports.iter().for_each(|node| word(&node.report));
    read_secrets(&site, access);
});
