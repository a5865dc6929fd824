//! The manual and the help say what the product does.

use std::collections::BTreeSet;
use std::path::PathBuf;

use aks_pki::check::Code;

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

#[test]
fn the_readme_shows_real_output() {
    let (sandbox, readme) = (Sandbox::new(), page("README.md"));
    for entry in blocks(&readme, "console")[0].split("$ ").skip(1) {
        let (command, output) = entry.split_once('\n').unwrap();
        assert_eq!(sandbox.sh(command).ok().stdout, output);
    }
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
    for (path, page) in files("docs", "md").into_iter().chain([(repository().join("README.md"), page("README.md"))]) {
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
            assert!(
                anchor.is_empty()
                    || headings.any(|title| title.to_lowercase().replace(' ', "-").replace('\'', "") == anchor),
                "{link}"
            );
        }
    }
}
