//! The shape of the command's source.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use walkdir::WalkDir;

/// The code of each top-level module, without its comments.
fn modules() -> BTreeMap<String, String> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut modules = BTreeMap::<String, String>::new();
    for entry in WalkDir::new(&source).into_iter().map(Result::unwrap).filter(|entry| entry.file_type().is_file()) {
        let top = Path::new(entry.path().strip_prefix(&source).unwrap().iter().next().unwrap());
        let text = fs::read_to_string(entry.path()).unwrap();
        let code = text.split_inclusive('\n').filter(|line| !line.trim_start().starts_with("//"));
        modules.entry(top.file_stem().unwrap().to_str().unwrap().to_owned()).or_default().extend(code);
    }
    modules
}

/// The names that follow `crate::`, alone or in a list.
fn imports(code: &str) -> BTreeSet<&str> {
    fn first_word(path: &str) -> &str {
        path.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap()
    }
    let mut names = BTreeSet::new();
    for path in code.split("crate::").skip(1) {
        match path.strip_prefix('{') {
            Some(list) => names.extend(list.split(';').next().unwrap().split(',').map(first_word)),
            None => names.extend([first_word(path)]),
        }
    }
    names
}

/// The module that a name in the crate's root comes from. What `main.rs` defines itself belongs to `main`.
fn home<'a>(name: &'a str, modules: &'a BTreeMap<String, String>) -> &'a str {
    if modules.contains_key(name) {
        return name;
    }
    let imported = |line: &'a str| line.strip_prefix("use ")?.strip_suffix(';')?.strip_suffix(name)?.strip_suffix("::");
    modules["main"].lines().find_map(imported).unwrap_or("main")
}

#[test]
fn imports_go_one_way() {
    let modules = modules();
    let mut graph: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for (module, code) in &modules {
        let imported = imports(code).into_iter().map(|name| home(name, &modules));
        graph.insert(module, imported.filter(|other| other != module).collect());
    }
    graph.insert("main", modules.keys().map(String::as_str).filter(|module| *module != "main").collect());
    assert!(graph["commands"].contains("args"), "imports were not seen");

    // Take away the modules that import none of those left. Only a circle, and what imports it, can remain.
    while let Some((&lowest, _)) = graph.iter().find(|(_, imports)| !imports.iter().any(|to| graph.contains_key(to))) {
        graph.remove(lowest);
    }
    assert!(graph.is_empty(), "there is a circle among {graph:#?}");
}

#[test]
fn only_the_store_touches_files() {
    // `ssh` keeps sockets in a temporary folder, which is neither an input nor an output.
    for (module, code) in modules().iter().filter(|(module, _)| !["store", "ssh"].contains(&module.as_str())) {
        for raw in ["std::fs", "{fs", " fs::", "OpenOptions", "WalkDir"] {
            assert!(!code.contains(raw), "{module} uses {raw}");
        }
    }
}
