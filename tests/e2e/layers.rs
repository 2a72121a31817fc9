//! Holds the real import graph to the layers of `docs/architecture.md`.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// These are not in the binary, and may use anything.
const HARNESSES: [&str; 2] = ["simulation", "bench"];

/// A source file without its tests.
struct Source {
    path: PathBuf,
    /// The top-level module that it belongs to.
    module: String,
    tokens: Vec<TokenTree>,
}

fn sources() -> Vec<Source> {
    let (mut paths, mut sources) = (vec![PathBuf::from("src"), "adapters".into()], Vec::new());
    while let Some(path) = paths.pop() {
        let inside = path.strip_prefix("src").unwrap_or(&path);
        let module = inside
            .iter()
            .next()
            .map_or("", |first| first.to_str().unwrap())
            .trim_end_matches(".rs");
        if path.is_dir() {
            paths.extend(fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
        } else if !(HARNESSES.contains(&module)
            || ["lib", "main"].contains(&module)
            || path.to_str().unwrap().ends_with("tests.rs"))
        {
            let tokens = without_tests(fs::read_to_string(&path).unwrap().parse().unwrap());
            sources.push(Source { module: module.into(), path, tokens });
        }
    }
    sources
}

/// Drops documentation, and each item after `#[cfg(test)]`.
fn without_tests(stream: TokenStream) -> Vec<TokenTree> {
    let (mut kept, mut tokens) = (Vec::new(), stream.into_iter());
    while let Some(token) = tokens.next() {
        match token.to_string().replace(' ', "") {
            text if text == "[cfg(test)]" => drop(tokens.find(|token| match token {
                TokenTree::Group(group) => group.delimiter() == Delimiter::Brace,
                other => other.to_string() == ";",
            })),
            text if text.starts_with("[doc=") => {}
            _ => kept.push(token),
        }
    }
    kept
}

/// Calls `visit` with each list of tokens, however deep in brackets it is.
fn walk(tokens: &[TokenTree], visit: &mut impl FnMut(&[TokenTree])) {
    visit(tokens);
    for token in tokens {
        if let TokenTree::Group(group) = token {
            walk(&without_tests(group.stream()), visit);
        }
    }
}

/// The top-level modules that a file names, by `crate::` or by enough of `super::`.
fn imports(source: &Source) -> BTreeSet<String> {
    let depth = source.path.strip_prefix("src").unwrap_or(&source.path).iter().count();
    let depth = depth - usize::from(source.path.ends_with("mod.rs"));
    let mut found = named_after(source, &["crate::".to_owned(), "super::".repeat(depth)]);
    found.remove(&source.module);
    found
}

/// The names that follow one of these paths, alone or in braces.
fn named_after(source: &Source, roots: &[String]) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    walk(&source.tokens, &mut |tokens| {
        let mut path = String::new();
        for token in tokens {
            match token {
                TokenTree::Group(group)
                    if roots.iter().any(|root| {
                        path.strip_suffix(root).is_some_and(|before| !before.ends_with("::"))
                    }) =>
                {
                    let items = Vec::from_iter(group.stream());
                    let items = items.split(|token| token.to_string() == ",");
                    found.extend(items.filter_map(<[_]>::first).map(ToString::to_string));
                }
                TokenTree::Ident(name)
                    if roots.iter().any(|root| {
                        path.strip_suffix(root).is_some_and(|before| !before.ends_with("::"))
                    }) =>
                {
                    found.extend([name.to_string()])
                }
                _ => {}
            }
            path += &if let TokenTree::Group(_) = token { "()".into() } else { token.to_string() };
        }
    });
    found
}

/// Each module's row in the table of layers, counted from the top.
fn layers() -> BTreeMap<String, usize> {
    let manual = fs::read_to_string("docs/architecture.md").unwrap();
    let table = manual.split("## Layers").nth(1).unwrap().split("\n## ").next().unwrap();
    let rows = table.lines().filter_map(|line| line.strip_prefix("| `")?.split('|').next());
    let modules = |(row, names): (usize, &str)| {
        Vec::from_iter(
            names
                .split('`')
                .step_by(2)
                .filter(|name| !name.trim().is_empty())
                .map(|name| (name.to_owned(), row)),
        )
    };
    rows.enumerate().flat_map(modules).collect()
}

#[test]
fn imports_point_down_and_form_no_circle() {
    let (layers, mut graph) = (layers(), BTreeMap::<String, BTreeSet<String>>::new());
    let bottom = *layers.values().max().unwrap();
    for source in sources() {
        let layer =
            |module: &str| *layers.get(module).unwrap_or_else(|| panic!("{module} is in no layer"));
        for import in imports(&source) {
            let (from, to) = (layer(&source.module), layer(&import));
            assert!(to >= from && from < bottom, "{} imports {import}", source.path.display());
            assert!(
                !["adapters", "respond"].contains(&&*import) || source.module == "cli",
                "{} names {import}",
                source.path.display()
            );
            graph.entry(source.module.clone()).or_default().insert(import);
        }
    }
    assert!(graph["turn"].contains("records") && graph["adapters"].contains("platform"));
    assert_eq!(circles(graph), BTreeMap::new());
}

/// Within a folder, a file may use what its `mod.rs` defines, but no sibling that uses it in turn.
#[test]
fn no_folder_has_a_circle_of_files() {
    let name = |path: &Path| path.file_stem().unwrap().to_str().unwrap().to_owned();
    let mut graph = BTreeMap::<String, BTreeSet<String>>::new();
    for source in sources() {
        let module = source
            .path
            .with_extension("")
            .iter()
            .map(|part| name(part.as_ref()))
            .collect::<Vec<_>>();
        let depth = module.len() - usize::from(source.path.ends_with("mod.rs"));
        // Each folder that holds the file, but for `src`, which the layers cover.
        for at in 2..depth {
            let roots =
                ["super::".repeat(depth - at), format!("crate::{}::", module[1..at].join("::"))];
            let folder = module[..at].join("/");
            let siblings =
                named_after(&source, &roots).into_iter().filter(|sibling| *sibling != module[at]);
            graph
                .entry(format!("{folder}/{}", module[at]))
                .or_default()
                .extend(siblings.map(|sibling| format!("{folder}/{sibling}")));
        }
    }
    assert!(graph["src/turn/gate"].contains("src/turn/freshness"));
    assert_eq!(Vec::from_iter(circles(graph).into_keys()), [""; 0]);
}

/// Peels off modules that import none of those that are left. Only circles, and what imports them, remain.
fn circles(mut graph: BTreeMap<String, BTreeSet<String>>) -> BTreeMap<String, BTreeSet<String>> {
    while let Some(leaf) =
        graph.iter().find(|(_, imports)| imports.iter().all(|import| !graph.contains_key(import)))
    {
        graph.remove(&leaf.0.clone());
    }
    graph
}

/// The files outside `allowed` with a name or a string that holds one of these.
fn files_with(words: &[&str], allowed: &[&str]) -> Vec<PathBuf> {
    let has_word = |source: &Source| {
        let mut has_word = false;
        walk(&source.tokens, &mut |tokens| {
            let leaves = tokens.iter().filter(|token| !matches!(token, TokenTree::Group(_)));
            has_word |= leaves
                .map(ToString::to_string)
                .any(|text| words.iter().any(|word| text.contains(word)));
        });
        has_word
    };
    let outside = sources().into_iter().filter(|source| !allowed.contains(&&*source.module));
    outside.filter(has_word).map(|source| source.path).collect()
}

#[test]
fn platforms_databases_and_sql_each_stay_in_their_place() {
    let none: [&Path; 0] = [];
    assert_eq!(files_with(&["elegram", "iscord", "teloxide", "serenity"], &["adapters"]), none);
    assert_eq!(files_with(&["rusqlite"], &["store"]), none);
    assert_eq!(
        files_with(&["SELECT ", "INSERT INTO", "UPDATE ", "DELETE FROM"], &["records", "store"]),
        none
    );
}
