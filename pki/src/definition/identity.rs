//! Who a client certificate must be to the API server, which takes its CN as the user and each O as a group.

use super::{ADMIN_GROUP, Definition, Entry};
use crate::x509::Subject;

#[derive(Clone, Debug, Default)]
pub(crate) struct Identity {
    /// Any of these will do, and the first is issued. With none, any user will.
    pub(crate) users: Vec<String>,
    pub(crate) groups: &'static [&'static str],
}

impl Definition {
    pub(crate) fn identity(&self, entry: Entry) -> Identity {
        self.names.identities.get(&entry).cloned().unwrap_or_else(|| Identity::of_row(entry))
    }
}

impl Identity {
    pub(crate) fn of_row(entry: Entry) -> Self {
        Self { users: Vec::new(), groups: entry.leaf().map_or(&[], |leaf| leaf.groups) }
    }

    /// Who may do anything needs no other group.
    pub(crate) fn missing_group(&self, subject: &Subject) -> Option<&'static str> {
        let own = subject.organizations();
        self.groups.iter().copied().find(|group| !own.iter().any(|own| own == group || own == ADMIN_GROUP))
    }

    pub(crate) fn allows_user(&self, subject: &Subject) -> bool {
        self.users.is_empty() || subject.common_name().is_some_and(|user| self.users.contains(&user))
    }
}
