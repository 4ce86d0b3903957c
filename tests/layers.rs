//! Keeps the layers of `docs/internals/architecture.md`, and keeps import cycles out.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// A module imports only from the rows above its own.
const LAYERS: [&[&str]; 10] = [
    &["cluster"],
    &["planner", "checker", "support"],
    &["explain", "store"],
    &["api"],
    &["audit", "client"],
    &["service", "agent", "sim"],
    &["mirror"],
    &["yarn", "kubernetes"],
    &["server"],
    &["cli"],
];

type Module = Vec<String>;
/// For each folder, which of its modules imports which other.
type Imports = BTreeMap<Module, BTreeSet<(String, String)>>;

#[test]
fn a_module_imports_only_from_lower_layers() {
    let layer = |module: &str| {
        let row = LAYERS.iter().position(|row| row.contains(&module));
        row.unwrap_or_else(|| panic!("{module} needs a layer"))
    };
    let top_level = &imports()[&Module::new()];
    let upward: Vec<_> = top_level.iter().filter(|(from, to)| layer(from) <= layer(to)).collect();
    assert!(top_level.contains(&("planner".into(), "cluster".into())), "no imports were found");
    assert!(upward.is_empty(), "{upward:?}");
}

#[test]
fn no_folder_has_an_import_cycle() {
    let mut cycles = imports();
    for edges in cycles.values_mut() {
        // An edge to a module that imports nothing, or from one that nothing imports, is in no cycle.
        while let Some(loose) = edges.iter().find(|(from, to)| {
            !edges.iter().any(|edge| edge.0 == *to) || !edges.iter().any(|edge| edge.1 == *from)
        }) {
            edges.remove(&loose.clone());
        }
    }
    cycles.retain(|_, edges| !edges.is_empty());
    assert!(cycles.is_empty(), "{cycles:?}");
}

fn imports() -> Imports {
    let mut sources = BTreeMap::new();
    read_sources(Path::new("src"), &[], &mut sources);
    let paths: BTreeMap<_, _> =
        sources.iter().map(|(module, text)| (module.clone(), paths_in(module, text))).collect();
    let mut imports = Imports::new();
    for (from, named) in &paths {
        for to in named.iter().map(|path| follow_reexports(path, &paths)) {
            let shared = from.iter().zip(&to).take_while(|(own, other)| own == other).count();
            if shared < from.len() && shared < to.len() && paths.contains_key(&to[..=shared]) {
                let edge = (from[shared].clone(), to[shared].clone());
                imports.entry(from[..shared].to_vec()).or_default().insert(edge);
            }
        }
    }
    imports
}

/// Reads each module's code, without its comments and its tests, which may import anything.
fn read_sources(folder: &Path, module: &[String], sources: &mut BTreeMap<Module, String>) {
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap().to_string();
        let own = if name == "mod" {
            module.to_vec()
        } else {
            [module, std::slice::from_ref(&name)].concat()
        };
        if ["tests", "lib", "main"].contains(&name.as_str()) {
            continue;
        } else if path.is_dir() {
            read_sources(&path, &own, sources);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = std::fs::read_to_string(&path).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
            sources.insert(own, code.filter(|line| !line.trim().starts_with("//")).collect());
        }
    }
}

/// Every path that starts with `crate`, `super` or `self`, made absolute.
fn paths_in(module: &[String], code: &str) -> Vec<Module> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let starts = ["crate::", "super::", "self::"].into_iter().flat_map(|it| code.match_indices(it));
    let starts = starts.filter(|(at, _)| !code[..*at].ends_with(|c| is_word(c) || c == ':'));
    let mut paths = Vec::new();
    for (at, _) in starts.filter(|(at, _)| !code[..*at].ends_with("pub(in ")) {
        let end = code[at..].find(|c| !is_word(c) && c != ':').unwrap() + at;
        let list = code[end..].strip_prefix('{').filter(|_| code[..end].ends_with(':'));
        for item in list.map_or("", |list| list.split('}').next().unwrap()).split(',') {
            let mut path = module.to_vec();
            let written = format!("{}{}", &code[at..end], item.trim().split(' ').next().unwrap());
            for part in written.split("::").filter(|part| !["self", ""].contains(part)) {
                match part {
                    "crate" => path.clear(),
                    "super" => _ = path.pop(),
                    _ => path.push(part.into()),
                }
            }
            paths.push(path);
        }
    }
    paths
}

/// A name that a folder's `mod.rs` takes from one of its modules counts as that module's.
fn follow_reexports(path: &[String], paths: &BTreeMap<Module, Vec<Module>>) -> Module {
    let known = (0..=path.len()).rfind(|&len| paths.contains_key(&path[..len])).unwrap_or(0);
    let (folder, name) = (&path[..known], path.get(known));
    let mut own = paths.get(folder).into_iter().flatten();
    match own.find(|it| it.len() > known + 1 && it.starts_with(folder) && it.last() == name) {
        Some(origin) => follow_reexports(origin, paths),
        None => path.to_vec(),
    }
}
