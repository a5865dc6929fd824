//! Asking the API without pause, as a client of the cluster would, while something is done to it.

use std::process::{Child, Stdio};

use crate::bed::{Bed, agent, master_address};

pub(crate) struct Watch<'a> {
    bed: &'a Bed,
    child: Child,
    refusals: Vec<usize>,
}

impl<'a> Watch<'a> {
    /// Each round must find a master that is ready and answers the token. It trusts the roots of these folders.
    pub(crate) fn start(bed: &'a Bed, folders: &[&str]) -> Self {
        let roots: String = folders.iter().map(|folder| bed.sandbox.read(&format!("{folder}/ca.crt"))).collect();
        bed.sandbox.write("roots", roots);
        bed.sandbox.write("token", format!("Authorization: Bearer {}", bed.token()));
        let (roots, token) = (bed.copy_to(&agent(0), "roots"), bed.copy_to(&agent(0), "token"));
        let masters: Vec<String> = (0..bed.masters).map(master_address).collect();
        let script = format!(
            "rm -f /run/stop; until [[ -e /run/stop ]]; do
                result=failed
                for master in {}; do
                    curl --silent --fail --max-time 10 --cacert {roots} --header @{token} --fail-early \
                        https://$master/readyz https://$master/api/v1/namespaces/default/secrets/robot >/dev/null && result=ok && break
                done
                echo $result; sleep 0.3
            done",
            masters.join(" ")
        );
        Self {
            bed,
            refusals: refusals(bed),
            child: bed.command_on(&agent(0), &script).stdout(Stdio::piped()).spawn().unwrap(),
        }
    }

    #[track_caller]
    pub(crate) fn assert_no_outage(self) {
        self.bed.on(&agent(0), "touch /run/stop").ok();
        let rounds = String::from_utf8(self.child.wait_with_output().unwrap().stdout).unwrap();
        assert!(rounds.lines().count() > 10 && !rounds.contains("failed"), "{}", rounds.replace('\n', " "));
        assert_eq!(refusals(self.bed)[..self.refusals.len()], self.refusals, "a kubelet was refused");
    }
}

/// For each node, how often its kubelet has been refused, or has refused a server.
fn refusals(bed: &Bed) -> Vec<usize> {
    let signs = ["Unauthorized", "provide credentials", "x509: "];
    let count = |node: &String| {
        let log =
            String::from_utf8_lossy(&std::fs::read(bed.sandbox.path(&format!("bed/{node}/log/kubelet.log"))).unwrap())
                .into_owned();
        log.lines().filter(|line| signs.iter().any(|sign| line.contains(sign))).count()
    };
    bed.nodes().iter().map(count).collect()
}
