//! A module imports only from the groups above its own in `lib.rs`.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

fn files(path: PathBuf) -> Vec<PathBuf> {
    fs::read_dir(&path)
        .map_or_else(|_| vec![path], |entries| entries.flat_map(|entry| files(entry.unwrap().path())).collect())
}

#[test]
fn imports_go_one_way() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let root = fs::read_to_string(source.join("lib.rs")).unwrap();
    let mut layers = HashMap::new();
    for (layer, group) in root.split("\n\n").enumerate() {
        layers.extend(group.lines().filter_map(|line| Some((line.split_once("mod ")?.1.strip_suffix(';')?, layer))));
    }
    let mut imports = 0;
    for (module, layer) in &layers {
        for file in [files(source.join(module)), files(source.join(format!("{module}.rs")))].concat() {
            for path in fs::read_to_string(&file).unwrap_or_default().split("crate::").skip(1) {
                let names = path.strip_prefix('{').map_or_else(
                    || path.split(|c: char| !c.is_alphanumeric()).take(1).collect(),
                    |list| list.split('}').next().unwrap().split(',').map(str::trim).collect::<Vec<_>>(),
                );
                for imported in
                    names.into_iter().filter(|name| name != module).filter_map(|name| layers.get_key_value(name))
                {
                    assert!(imported.1 < layer, "{} imports {}", file.display(), imported.0);
                    imports += 1;
                }
            }
        }
    }
    assert!(imports > 100, "only {imports} imports were seen");
}
