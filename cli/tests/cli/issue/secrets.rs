//! Exported Secrets as the input of other commands.

use crate::support::Sandbox;

#[test]
fn exported_secrets_serve_as_ca_root_and_source() {
    let sandbox = Sandbox::with_cluster();
    sandbox.sh("pki export secrets c -o leaves.yaml; pki export secrets c --only ca -o ca.yaml").ok();
    sandbox.pki("export secrets c --only ca,client,apiserver -o mixed.yaml").ok();
    for (signer, root) in
        [("--ca-cert ca.yaml", "leaves.yaml"), ("--ca-cert mixed.yaml", "ca.yaml"), ("--from ca.yaml", "mixed.yaml")]
    {
        sandbox.pki(&format!("issue server a.test {signer} --key-type p256 -o a --force")).ok();
        sandbox.expect(&format!("--root {root} a/a.test.crt"), 0, &[]);
    }
    sandbox.pki("issue server a.test --ca-cert leaves.yaml --dry-run").exits(2).says("holds a CA with its key");
    sandbox.pki("issue user ann --from ca.yaml --server api.test --dry-run").exits(2).says("--allow-etcd-access");
    sandbox.sh("pki issue server a.test --from - --dry-run <c/apimodel.json").ok();
    sandbox.pki("init in.json --parent-cert ca.yaml --key-type p256 -o child").ok();
    sandbox.expect("child --root ca.yaml", 0, &[]);

    sandbox.pki("init in.json --from leaves.yaml ca.yaml -o recovered").ok();
    for name in sandbox.snapshot("c").keys().filter(|name| name.ends_with(".crt") || name.ends_with(".key")) {
        assert_eq!(sandbox.read(&format!("recovered/{name}")), sandbox.read(&format!("c/{name}")));
    }
    sandbox.pki("export secrets c --only client --name other -o other.yaml").ok();
    sandbox.write("both.yaml", format!("{}---\n{}", sandbox.read("ca.yaml"), sandbox.read("other.yaml")));
    sandbox.pki("issue server a.test --ca-cert in.json --dry-run").exits(2).says("no certificate or key in it");
    sandbox.pki("init in.json --from both.yaml -o d").exits(2).says("named for a role");
}
