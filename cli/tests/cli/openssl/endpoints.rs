//! A real TLS server on loopback.

use std::net::{TcpListener, TcpStream};

use super::{Make, SERVER, in_days, make, three_levels};
use crate::support::Sandbox;
use crate::support::processes::{Process, free_port, wait_until};

fn serve(sandbox: &Sandbox, flags: &str) -> (Process, String) {
    let port = free_port();
    let command = sandbox
        .command("openssl", &format!("s_server -www -accept 127.0.0.1:{port} -cert leaf.crt -key leaf.key {flags}"));
    let server = Process::start(sandbox, "server.log", command);
    wait_until(|| TcpStream::connect(("127.0.0.1", port)).is_ok(), || sandbox.read("server.log"));
    (server, format!("https://127.0.0.1:{port}"))
}

#[test]
fn the_presented_chain_is_judged() {
    let sandbox = three_levels();
    for flags in ["", "-tls1_2", "-Verify 1", "-Verify 1 -tls1_2"] {
        let (_server, url) = serve(&sandbox, &format!("-cert_chain inter.crt {flags}"));
        sandbox.expect(&format!("--root root.crt {url}/any/path?sig=planted"), 0, &[]).hides("planted");
    }
    let (_server, url) = serve(&sandbox, "-cert_chain inter.crt");
    sandbox.expect(&url, 1, &["wrong-root"]);
    sandbox.expect(&format!("{url} --cloud-root root.crt"), 0, &[]);
    sandbox.expect(&format!("--root root.crt {}", url.replace("127.0.0.1", "localhost")), 1, &["wrong-name"]);
    sandbox.expect(&format!("--root root.crt {url} {}", in_days(4000)), 1, &["expired"]);
    sandbox.pki(&format!("inspect {url}")).ok().says("└─ CN=inter").says("   └─ CN=leaf");
    let (_server, url) = serve(&sandbox, "");
    sandbox.expect(&format!("--root root.crt {url}"), 1, &["missing-intermediate"]);
}

#[test]
fn any_key_that_go_can_use_will_do() {
    for key in ["rsa:2048", "ed25519", "ec -pkeyopt ec_paramgen_curve:P-521"] {
        let sandbox = three_levels();
        sandbox.sh("rm leaf.key").ok();
        Make { key, ..make("leaf", "root", SERVER) }.sign(&sandbox);
        let (_server, url) = serve(&sandbox, "");
        sandbox.expect(&format!("--root root.crt {url}"), 0, &[]);
    }
}

#[test]
fn a_silent_or_absent_server_is_not_a_pass() {
    let mut sandbox = three_levels();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    sandbox
        .expect(&format!("--root root.crt https://{} --timeout 1s", silent.local_addr().unwrap()), 2, &["unreachable"])
        .says("timed out");
    let (_server, url) = serve(&sandbox, "-cert_chain inter.crt");
    sandbox.set("HTTPS_PROXY", &format!("http://me:planted@127.0.0.1:{}", free_port()));
    sandbox.expect(&format!("--root root.crt {url}"), 2, &["unreachable"]).says("refused").hides("planted");
    sandbox.set("no_proxy", "127.0.0.1");
    sandbox.expect(&format!("--root root.crt {url}"), 0, &[]);
}
