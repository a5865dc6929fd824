//! Real etcd, kube-apiserver and kubectl as the judges.

#[cfg(target_os = "linux")]
mod kubeadm;

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::support::cloud::Cloud;
use crate::support::processes::{Access, ControlPlane, wait_until};
use crate::support::{Sandbox, base64};

const INIT: &str = "init --dns-prefix demo -o c";

#[test]
#[ignore = "needs etcd and Kubernetes"]
fn boots_with_rsa() {
    let sandbox = Sandbox::new();
    sandbox.pki(INIT).ok();
    ControlPlane::boot(&sandbox, "c").access.assert_writes_and_reads("c");
}

#[test]
#[ignore = "needs etcd and Kubernetes"]
fn boots_with_p256() {
    let sandbox = Sandbox::with_cluster();
    ControlPlane::boot(&sandbox, "c").access.assert_writes_and_reads("c");
}

#[test]
#[ignore = "needs etcd, Kubernetes and OpenSSL"]
fn boots_from_an_active_directory_intermediate() {
    let sandbox = Sandbox::new();
    crate::openssl::company_ca(&sandbox);
    sandbox.pki(&format!("{INIT} --key-type p256 --ca-cert chain.pem --ca-key issuing.key")).ok();
    ControlPlane::boot(&sandbox, "c").access.assert_writes_and_reads("c");
}

#[test]
#[ignore = "needs etcd and Kubernetes"]
fn boots_from_what_was_pushed_and_fetched() {
    let mut cloud = Cloud::pushed();
    cloud.online("fetch refs.json -o f").ok();
    cloud.variables.remove("HTTPS_PROXY");
    ControlPlane::boot(&cloud, "f").access.assert_writes_and_reads("f");
}

#[test]
#[ignore = "needs etcd and Kubernetes"]
fn an_expired_cluster_boots_after_renew() {
    let sandbox = Sandbox::new();
    sandbox.pki(&format!("{INIT} --key-type p256 --at 2015-01-01 --validity 1y --ca-validity 2y")).ok();
    sandbox.expect("c", 1, &["expired"]);
    sandbox.sh("pki renew c --only ca; pki renew c").ok();
    ControlPlane::boot(&sandbox, "c").access.assert_writes_and_reads("c");
}

#[test]
#[ignore = "needs etcd and Kubernetes"]
fn exports_and_issued_users_are_accepted() {
    let sandbox = Sandbox::with_cluster();
    sandbox.sh("for n in 0 1 2; do pki export node c --master $n -o m$n; done").ok();
    let plane = ControlPlane::boot_from(&sandbox, ["m0", "m1", "m2"], "c");
    sandbox.pki(&format!("export kubeconfig c --server {} -o admin", plane.access.server())).ok();
    let kubectl = |arguments: &str| sandbox.run("kubectl", &format!("--kubeconfig admin {arguments}")).ok();

    kubectl("create namespace no");
    sandbox.pki("export secrets c --namespace no -o all.yaml").ok();
    assert_eq!(kubectl("apply -f all.yaml").stdout.lines().count(), 8);
    for name in ["no", "1e3", "y", "null", "0x1f", "012", "0o17", "2001-01-01", "1.5"] {
        sandbox.pki(&format!("export secrets c --only etcdpeer1 --namespace no --name {name} -o {name}.yaml")).ok();
        kubectl(&format!("apply -f {name}.yaml"));
        let secret = kubectl(&format!("get secret {name} --namespace no --output json")).json();
        assert_eq!(secret["type"], "kubernetes.io/tls");
        for (entry, file) in [("tls.crt", "etcdpeer1.crt"), ("tls.key", "etcdpeer1.key"), ("ca.crt", "ca.crt")] {
            assert_eq!(secret["data"][entry], base64(sandbox.read(&format!("c/{file}"))));
        }
    }
    sandbox.write("live.yaml", kubectl("get secrets --namespace no --output yaml").stdout);
    sandbox.expect("live.yaml --root c/ca.crt", 0, &[]);
    sandbox.pki("redact live.yaml").ok().hides("LS0t");

    sandbox
        .pki(
            "issue user 'ci: robot' --group deploy --group audit --from c --allow-etcd-access --key-type p256 -o robot",
        )
        .ok();
    let user = &plane.access.kubectl("robot", "auth whoami --output json").ok().json()["status"]["userInfo"];
    assert_eq!(
        (&user["username"], &user["groups"]),
        (&"ci: robot".into(), &["deploy", "audit", "system:authenticated"].into())
    );
    plane.access.kubectl("robot", "get secrets").exits(1).says("Forbidden");
}

/// Ends the writer even if the test fails.
struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// Writes through etcd and through the API server until stopped, and gives the numbers that each acknowledged.
fn keep_writing(access: Access<'_>, stage: &Mutex<&str>, is_stopped: &AtomicBool) -> (Vec<u32>, Vec<u32>) {
    let (mut direct, mut through_api) = (Vec::new(), Vec::new());
    for number in (0..).take_while(|_| !is_stopped.load(Ordering::Relaxed)) {
        let files = *stage.lock().unwrap();
        direct.extend((access.etcdctl(files, &format!("put /written/{number}. x")).code == Some(0)).then_some(number));
        through_api.extend(
            (access.admin(files, &format!("create configmap w{number}x --namespace kube-system")).code == Some(0))
                .then_some(number),
        );
    }
    (direct, through_api)
}

#[test]
#[ignore = "needs etcd and Kubernetes"]
fn a_rotation_rolls_out_under_continuous_writes() {
    let sandbox = Sandbox::with_cluster();
    sandbox.pki("rotate-ca c -o r").ok();
    sandbox.pki("issue user robot --from r/2-switch --allow-etcd-access --key-type p256 -o robot").ok();
    let mut plane = ControlPlane::boot(&sandbox, "c");
    let access = plane.access;
    access.admin("c", "create serviceaccount early --namespace kube-system").ok();
    let token = access.admin("c", "create token early --namespace kube-system").ok().stdout;
    let (current, is_stopped) = (Mutex::new("c"), AtomicBool::new(false));
    let last = "r/3-finish";
    let (direct, through_api) = std::thread::scope(|scope| {
        let writer = scope.spawn(|| keep_writing(access, &current, &is_stopped));
        let stop = Stop(&is_stopped);
        for stage in ["r/1-reissue", "r/2-switch", last] {
            let previous = *current.lock().unwrap();
            for member in 0..3 {
                plane.members[member] = None;
                // With one member down, a quorum needs the other two to trust each other, whatever stage each is at.
                wait_until(
                    || access.etcdctl(previous, "put /quorum held").code == Some(0),
                    || sandbox.read("etcd.log"),
                );
                plane.start_member(member, stage);
                plane.wait_for_etcd(previous);
            }
            plane.start_api_server(stage, previous);
            *current.lock().unwrap() = stage;
            access.kubectl("robot", "auth whoami").ok().says("robot");
        }
        drop(stop);
        writer.join().unwrap()
    });
    assert!(direct.len() > 5 && through_api.len() > 5, "{direct:?} {through_api:?}");
    direct.iter().fold(access.etcdctl(last, "get /written/ --prefix --keys-only").ok(), |all, number| {
        all.says(&format!("/written/{number}."))
    });
    through_api.iter().fold(access.admin(last, "get configmaps --namespace kube-system").ok(), |all, number| {
        all.says(&format!("w{number}x"))
    });

    let trusting_new = format!("--certificate-authority {last}/ca.crt");
    let as_early = format!("{trusting_new} --token {} auth whoami", token.trim());
    access.kubectl("/dev/null", &as_early).ok().says("system:serviceaccount:kube-system:early");
    let as_old_admin = format!(
        "{trusting_new} --client-certificate c/kubectlClient.crt --client-key c/kubectlClient.key get --raw /api"
    );
    access.kubectl("/dev/null", &as_old_admin).exits(1).says("Unauthorized");
}
