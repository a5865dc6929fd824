//! The names that a CA may and may not certify, by Go's reading of RFC 5280, section 4.2.1.10.
//!
//! Go holds only alternative names to them, never the subject. For mailboxes and URIs as for hosts, it takes a domain
//! to include its subdomains.

use std::collections::HashSet;
use std::net::IpAddr;

use super::{ADDRESS, HOST, MAILBOX, URI, syntax};
use crate::x509::Name;
use crate::x509::der::{Der, SEQUENCE, constructed};

/// How a name breaks a CA's name constraints.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Breach {
    /// The CA permits only other names of this form.
    NotPermitted,
    /// The CA excludes it.
    Excluded,
    /// It is malformed, or a URI without a host name. Go refuses such a name under any constraints.
    Incomparable,
}

#[derive(Debug)]
pub(in crate::x509) struct NameConstraints {
    permitted: Subtrees,
    excluded: Subtrees,
    /// Whether it constrains a form that Go ignores, such as directory names.
    pub(super) has_other_forms: bool,
}

impl NameConstraints {
    pub(super) fn read(mut value: Der<'_>) -> Option<Self> {
        let mut lists = value.field(SEQUENCE)?;
        let (permitted, excluded) = (lists.optional(constructed(0))?, lists.optional(constructed(1))?);
        if !value.is_empty() || !lists.is_empty() || permitted.is_empty() && excluded.is_empty() {
            return None;
        }
        let (permitted, mut excluded) = (Subtrees::read(permitted)?, Subtrees::read(excluded)?);
        for domains in [&mut excluded.hosts, &mut excluded.mail_domains, &mut excluded.uri_hosts] {
            domains.catch_wildcards();
        }
        Some(Self { has_other_forms: permitted.has_other_forms || excluded.has_other_forms, permitted, excluded })
    }

    pub(in crate::x509) fn breach(&self, name: &Name) -> Option<Breach> {
        let comparable = match name {
            Name::Receptor(_) => return None,
            Name::Ip(address) => Some(Comparable::Address(*address)),
            Name::Dns(host) => syntax::is_domain(host).then(|| Comparable::Host(host.to_ascii_lowercase())),
            Name::Email(mailbox) => syntax::mailbox(mailbox).map(Comparable::Mailbox),
            Name::Uri(uri) => host_name_of(uri).map(Comparable::UriHost),
        };
        match comparable {
            None => Some(Breach::Incomparable),
            Some(name) if self.permitted.hold(&name) == Some(false) => Some(Breach::NotPermitted),
            Some(name) => (self.excluded.hold(&name) == Some(true)).then_some(Breach::Excluded),
        }
    }
}

/// A name in the form in which it is compared, with domains in lower case.
enum Comparable {
    Address(IpAddr),
    Host(String),
    Mailbox((String, String)),
    UriHost(String),
}

fn host_name_of(uri: &str) -> Option<String> {
    let with_port = syntax::uri_host(uri).filter(|host| !host.is_empty() && !host.starts_with('['))?;
    let host = match with_port.rsplit_once(':') {
        Some((host, _)) if host.contains([':', ']']) => return None,
        Some((host, _)) => host,
        None => &with_port,
    };
    (syntax::is_domain(host) && host.parse::<IpAddr>().is_err()).then(|| host.to_ascii_lowercase())
}

#[derive(Debug, Default)]
struct Subtrees {
    hosts: Domains,
    uri_hosts: Domains,
    mail_domains: Domains,
    mailboxes: HashSet<(String, String)>,
    /// Sorted, and none inside the one before it.
    networks: Vec<Network>,
    has_other_forms: bool,
}

impl Subtrees {
    fn read(list: Der<'_>) -> Option<Self> {
        let mut read = Self::default();
        for (tag, content) in list.each(|list| list.field(SEQUENCE)?.any())? {
            let text = syntax::ascii(content);
            match tag {
                HOST => read.hosts.add(text?)?,
                URI => read.uri_hosts.add(text.filter(|host| host.parse::<IpAddr>().is_err())?)?,
                MAILBOX if content.contains(&b'@') => read.mailboxes.extend([syntax::mailbox(text?)?]),
                MAILBOX => read.mail_domains.add(text?)?,
                ADDRESS => read.networks.push(Network::read(content)?),
                _ => read.has_other_forms = true,
            }
        }
        read.networks.sort();
        read.networks.dedup_by(|next, kept| kept.includes(next));
        Some(read)
    }

    /// Whether one of them holds the name. `None` if there is none of its form.
    fn hold(&self, name: &Comparable) -> Option<bool> {
        match name {
            Comparable::Host(host) => self.hosts.hold(host),
            Comparable::UriHost(host) => self.uri_hosts.hold(host),
            Comparable::Mailbox(mailbox) if self.mailboxes.contains(mailbox) => Some(true),
            Comparable::Mailbox((_, domain)) => {
                self.mail_domains.hold(domain).or((!self.mailboxes.is_empty()).then_some(false))
            }
            Comparable::Address(address) => (!self.networks.is_empty()).then(|| self.hold_address(*address)),
        }
    }

    /// Go tries only the nearest network of the same family, which shows when a network has host bits set.
    fn hold_address(&self, address: IpAddr) -> bool {
        let ipv4_count = self.networks.partition_point(|network| network.start.is_ipv4());
        let (ipv4, ipv6) = self.networks.split_at(ipv4_count);
        let family = if address.is_ipv4() { ipv4 } else { ipv6 };
        let below = family.partition_point(|network| network.start < address);
        family.get(below).is_some_and(|network| network.start == address)
            || family.get(below.saturating_sub(1)).is_some_and(|network| network.contains(address))
    }
}

#[derive(Debug, Default)]
struct Domains {
    /// In lower case. A leading dot leaves out the domain itself, and the empty domain holds every name.
    listed: HashSet<String>,
    /// The parents of excluded domains, with a leading dot. A wildcard below one could stand for an excluded name.
    wildcard_parents: HashSet<String>,
}

impl Domains {
    fn add(&mut self, domain: &str) -> Option<()> {
        self.listed.insert(domain.to_ascii_lowercase());
        (domain != "." && syntax::is_domain(domain.strip_prefix('.').unwrap_or(domain))).then_some(())
    }

    fn catch_wildcards(&mut self) {
        self.wildcard_parents = self.listed.iter().filter_map(|domain| parent(domain)).map(str::to_owned).collect();
    }

    fn hold(&self, name: &str) -> Option<bool> {
        let parents = name.match_indices('.').flat_map(|(dot, _)| [&name[dot..], &name[dot + 1..]]);
        let is_listed = ["", name].into_iter().chain(parents).any(|domain| self.listed.contains(domain));
        let is_caught = name.starts_with('*') && parent(name).is_some_and(|it| self.wildcard_parents.contains(it));
        (!self.listed.is_empty()).then_some(is_listed || is_caught)
    }
}

fn parent(domain: &str) -> Option<&str> {
    domain.find('.').map(|dot| &domain[dot..])
}

/// An address range as it is written, so `start` may have host bits set.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Network {
    start: IpAddr,
    prefix: u8,
}

impl Network {
    fn read(bytes: &[u8]) -> Option<Self> {
        let (start, mask) = bytes.split_at(bytes.len() / 2);
        let (start, mask) = (super::address(start)?, super::address(mask)?);
        Some(Self { start, prefix: ipnet::ip_mask_to_prefix(mask).ok()? })
    }

    fn includes(&self, other: &Self) -> bool {
        let end = ipnet::IpNet::new_assert(other.start, other.prefix).broadcast();
        self.start.is_ipv4() == other.start.is_ipv4() && self.contains(other.start) && self.contains(end)
    }

    /// Go reads an IPv4-mapped address as IPv4, on both sides.
    fn contains(&self, address: IpAddr) -> bool {
        let start = self.start.to_canonical();
        let prefix = if start == self.start { self.prefix } else { self.prefix.saturating_sub(96) };
        ipnet::IpNet::new_assert(start, prefix).contains(&address.to_canonical())
    }
}
