//! The manual and the help say what the product does.

use std::collections::BTreeSet;
use std::path::PathBuf;

use aks_pki::check::Code;

use crate::support::cloud::{Cloud, vault_id};
use crate::support::{Sandbox, model, repository};

fn files(folder: &str, extension: &str) -> Vec<(PathBuf, String)> {
    let paths = walkdir::WalkDir::new(repository().join(folder)).into_iter().map(|entry| entry.unwrap().into_path());
    let wanted = paths.filter(|path| path.extension().is_some_and(|own| own == extension));
    wanted.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

fn page(name: &str) -> String {
    std::fs::read_to_string(repository().join(name)).unwrap()
}

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

/// Examples that need a cloud or a node are marked `shell` instead.
#[test]
fn each_pages_examples_run_in_order() {
    let mut count = 0;
    for (_, page) in files("docs", "md") {
        let sandbox = Sandbox::new();
        sandbox.write("cluster.json", model().to_string());
        for script in blocks(&page, "sh") {
            sandbox.sh(script).ok();
            count += 1;
        }
    }
    assert!(count > 10, "{count}");
}

/// The cluster's tests cover `rollout`, which is the last step.
#[test]
fn getting_started_leads_from_init_through_the_vault_to_a_renewal() {
    let (mut cloud, manual) = (Cloud::new(), page("docs/getting-started.md"));
    cloud.write("cluster.json", model().to_string());
    cloud.set("SSL_CERT_FILE", "tls/root.crt");
    cloud.join("hub-root.pem", &["tls/root.crt"]);
    cloud.set("VAULT_ID", &vault_id("kv1"));
    cloud.pki("init cluster.json --key-type p256 --validity 20d -o _output/demo").ok();
    let lines = blocks(&manual, "shell").into_iter().skip(1).flat_map(str::lines);
    let commands: Vec<&str> = lines.filter(|line| line.starts_with("pki ") && !line.contains("--ssh")).collect();
    assert!(["push", "fetch", "renew"].iter().all(|name| commands.iter().any(|line| line.contains(name))));
    for command in commands {
        cloud.sh(command).ok();
    }
    let renewed = cloud.read("cluster/apiserver.crt");
    assert_ne!(renewed, cloud.read("_output/demo/apiserver.crt"));
    cloud.pki("fetch cluster.refs.json -o elsewhere").ok();
    assert_eq!(cloud.read("elsewhere/apiserver.crt"), renewed);
}

#[test]
fn the_readme_shows_a_real_finding_whose_advice_works() {
    let (sandbox, readme) = (Sandbox::new(), page("README.md"));
    sandbox.pki("init --dns-prefix demo --key-type p256 -o _output/demo").ok();
    let (command, output) = blocks(&readme, "console")[0].strip_prefix("$ ").unwrap().split_once('\n').unwrap();
    assert_eq!(sandbox.sh(command).exits(1).stdout, output);
    let advice = output.split('`').nth(1).unwrap();
    sandbox.sh(advice).ok();
    sandbox.sh(command).ok();
}

/// `scripts/test` then checks that `pki` reported each documented code in some test.
#[test]
fn the_manual_lists_exactly_the_findings() {
    let manual = page("docs/findings.md");
    let first_cells = manual.lines().filter_map(|line| line.strip_prefix("| `")?.split('|').next());
    let documented: BTreeSet<&str> =
        first_cells.flat_map(|cell| cell.split('`').step_by(2)).filter(|code| !code.trim().is_empty()).collect();
    assert_eq!(documented, Code::ALL.iter().map(|code| code.as_str()).collect());
}

#[test]
fn every_command_has_an_example_a_man_page_and_documented_flags() {
    let (sandbox, reference) = (Sandbox::new(), page("docs/commands.md"));
    sandbox.sh("mkdir man; pki manpages man").ok();
    let mut commands = vec![String::new()];
    let mut count = 0;
    while let Some(command) = commands.pop() {
        let help = sandbox.pki(&format!("{command} --help")).ok().says("Example").stdout;
        let listed = help.split("\n\n").filter(|part| part.starts_with("Commands:") || part.starts_with("Formats:"));
        let names = listed.flat_map(|part| part.lines().skip(1)).filter_map(|line| line.split_whitespace().next());
        commands.extend(names.filter(|name| *name != "help").map(|name| format!("{command} {name}")));
        let flags = help
            .lines()
            .filter(|line| line.trim_start().starts_with('-'))
            .filter_map(|line| line.split([' ', ',']).find(|word| word.starts_with("--")));
        for flag in flags.filter(|flag| !["--help", "--version"].contains(flag)) {
            assert!(reference.contains(&format!("`{flag}")), "{flag} of pki{command} is not documented");
        }
        assert!(sandbox.read(&format!("man/pki{}.1", command.replace(' ', "-"))).contains("Example"));
        count += 1;
    }
    assert_eq!(count, 20);
    sandbox.pki("completions bash").ok().says("--allow-etcd-access").says("--namespace");
}

#[test]
fn every_link_leads_somewhere() {
    let top_pages = ["README.md", "CHANGELOG.md"].map(|name| (repository().join(name), page(name)));
    for (path, page) in files("docs", "md").into_iter().chain(top_pages) {
        for link in page
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split(')').next())
            .filter(|link| !link.starts_with("https:"))
        {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = std::fs::read_to_string(if file.is_empty() {
                path.clone()
            } else {
                path.with_file_name("").join(file)
            })
            .expect(link);
            let mut headings =
                target.lines().filter_map(|line| Some(line.strip_prefix("##")?.trim_start_matches(['#', ' '])));
            assert!(anchor.is_empty() || headings.any(|title| anchor_of(title) == anchor), "{link} in {path:?}");
        }
    }
}

/// As GitHub makes it: in lower case, with dashes for spaces, and without punctuation.
fn anchor_of(heading: &str) -> String {
    heading.to_lowercase().replace(' ', "-").chars().filter(|c| c.is_alphanumeric() || "-_".contains(*c)).collect()
}
