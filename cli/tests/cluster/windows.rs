//! The scripts for Windows agents, under real PowerShell. The agent is one of the bed's, dressed up: its `c:` is a
//! folder, and its services are the bed's units.

use crate::bed::{Bed, CERTS};
use crate::support::{Run, base64, key_line, unbase64};

const NODE: &str = "1234k8s010";
const DRIVE: &str = "/var/lib/c";

#[test]
#[ignore = "needs the bed and PowerShell"]
fn on_the_bed_powershell_changes_a_windows_agent() {
    let mut bed = Bed::start(1, 0);
    bed.add_agent(NODE);
    dress_up(&bed);
    let file = |name: &str| bed.on(NODE, &format!("cat {DRIVE}/{name}")).ok().stdout;
    let assert_holds = |folder: &str| {
        let config = file("k/config");
        for (field, name) in [
            ("certificate-authority-data", "ca.crt"),
            ("client-certificate-data", "client.crt"),
            ("client-key-data", "client.key"),
        ] {
            let value = config.split(&format!("{field}: \"")).nth(1).unwrap().split('"').next().unwrap();
            assert_eq!(unbase64(value), bed.sandbox.read(&format!("{folder}/{name}")), "{field}");
        }
        assert_eq!(file("k/ca.crt").trim(), bed.sandbox.read(&format!("{folder}/ca.crt")).trim());
        assert!(config.contains("server: https://10.255.255.5:443\r\n"));
    };
    bed.pki("rollout c").ok().says("nothing to do");

    bed.sandbox.pki("rotate-ca c -o r --new-key").ok();
    bed.pki("rollout r --yes")
        .ok()
        .says("Windows agents go one at a time")
        .hides(key_line(&bed.sandbox.read("r/3-finish/client.key")));
    assert_holds("r/3-finish");
    let own = format!("{DRIVE}/var/lib/kubelet/pki/kubelet-client-current.pem");
    bed.on(NODE, &format!("test -L {own}; openssl verify -CAfile {DRIVE}/k/ca.crt {own}")).ok();
    bed.pki("rollout r").ok().says("nothing to do");

    bed.sandbox.sh("pki renew r/3-finish -o renewed --all; pki export node renewed --agent -o out").ok();
    let by_hand = format!("powershell -File {}/install.ps1", bed.copy_to(NODE, "out"));
    bed.on(NODE, &by_hand).ok().says("done");
    assert_holds("renewed");
    bed.on(NODE, &by_hand).ok().says("nothing differs");
    bed.on(NODE, &format!("{by_hand} rollback")).ok();
    assert_holds("r/3-finish");

    // A service that will not start with the new files.
    bed.on(NODE, &format!("touch {DRIVE}/fail-once")).ok();
    bed.pki("rollout renewed --yes").exits(1).says(&format!("{NODE} failed its gate")).hides("fails with those too");
    assert_holds("r/3-finish");
    bed.pki("rollout renewed --yes").ok();
    bed.pki("rollout renewed --yes --rollback").ok();
    assert_holds("r/3-finish");
    bed.assert_works();
}

fn dress_up(bed: &Bed) {
    let data = |name: &str| base64(bed.sandbox.read(&format!("c/{name}")));
    let config = format!(
        "---\napiVersion: v1\nclusters:\n- cluster:\n    certificate-authority-data: \"{}\"\n    server: https://10.255.255.5:443\n  name: \"demo\"\n\
        contexts:\n- context:\n    cluster: \"demo\"\n    user: \"demo-admin\"\n  name: \"demo\"\ncurrent-context: \"demo\"\nkind: Config\n\
        users:\n- name: \"demo-admin\"\n  user:\n    client-certificate-data: \"{}\"\n    client-key-data: \"{}\"\n",
        data("ca.crt"),
        data("client.crt"),
        data("client.key")
    );
    let folder = format!("bed/{NODE}/lib/c");
    bed.sandbox.write(&format!("{folder}/k/config"), config.replace('\n', "\r\n"));
    bed.sandbox.write(&format!("{folder}/k/ca.crt"), bed.sandbox.read("c/ca.crt") + "\r\n");
    bed.sandbox.write(&format!("{folder}/modules/Services/Services.psm1"), include_str!("services.psm1"));
    let mut powershell = std::env::var("PKI_TEST_POWERSHELL").expect("scripts/test sets PKI_TEST_POWERSHELL");
    // A node has its own /tmp and /home, so it may not see what was installed in this checkout.
    if let Some(tools) = powershell.strip_suffix("/powershell/bin/pwsh") {
        Run::of(bed.sandbox.command("cp", "-a").arg(format!("{tools}/powershell")).arg(&folder)).ok();
        powershell = format!("{DRIVE}/powershell/bin/pwsh");
    }
    let script = format!(
        r#"systemctl stop kubelet
        mkdir -p {DRIVE}/var/lib/kubelet; mv /var/lib/kubelet/pki {DRIVE}/var/lib/kubelet
        (cd {DRIVE}/var/lib/kubelet/pki; ln -sf "$PWD"/kubelet-client-2*.pem kubelet-client-current.pem)
        sed -i 's|=/var/lib/kubelet/kubeconfig|={DRIVE}/k/config --cert-dir={DRIVE}/var/lib/kubelet/pki|; s|{CERTS}/ca.crt|{DRIVE}/k/ca.crt|' /etc/bed/kubelet
        rm {CERTS}/ca.crt {CERTS}/client.*; echo 'sleep infinity' >/etc/bed/kubeproxy; systemctl start kubelet kubeproxy
        ln -s /mnt/kubectl {DRIVE}/k/kubectl.exe; ln -s /usr/bin/true /usr/local/bin/icacls
        printf '#!/bin/sh\nexec sudo env HOME=/tmp SystemDrive={DRIVE} COMPUTERNAME={name} PSModulePath={DRIVE}/modules %s "$@"\n' \
            'DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 POWERSHELL_TELEMETRY_OPTOUT=1 POWERSHELL_UPDATECHECK=Off {powershell}' >/usr/local/bin/powershell
        chmod +x /usr/local/bin/powershell"#,
        name = NODE.to_uppercase(),
    );
    bed.on(NODE, &script).ok();
}
