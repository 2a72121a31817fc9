//! The invariants of `docs/architecture.md` that the compiler cannot hold.

use std::{fs, path::Path};

/// Lines of code under a folder that hold one of these words. Tests and doc comments, which hold
/// the program's help, may name anything.
fn lines_with(path: &Path, words: &[&str]) -> Vec<String> {
    if path.is_dir() {
        return fs::read_dir(path)
            .unwrap()
            .flat_map(|entry| lines_with(&entry.unwrap().path(), words))
            .collect();
    }
    let source = fs::read_to_string(path).unwrap();
    let code = source
        .split("#[cfg(test)]\nmod tests {")
        .next()
        .unwrap()
        .lines()
        .filter(|_| !path.ends_with("tests.rs"));
    let is_doc = |line: &&str| line.trim_start().starts_with("///") || line.starts_with("//!");
    let found = code.filter(|line| {
        !is_doc(line) && words.iter().any(|word| line.to_lowercase().contains(word))
    });
    found.map(|line| format!("{}: {line}", path.display())).collect()
}

#[test]
fn the_core_names_no_platform() {
    assert_eq!(
        lines_with(Path::new("src"), &["telegram", "discord", "teloxide", "serenity"]),
        [""; 0]
    );
}

#[test]
fn adapters_never_touch_the_store() {
    let doors = ["store::", "records::", "worker::", "turn::", "rusqlite", "postgres", "inbox.0"];
    assert_eq!(lines_with(Path::new("adapters"), &doors), [""; 0]);
}

#[test]
fn only_the_store_knows_which_database_it_is() {
    let mut found = lines_with(Path::new("src"), &["rusqlite", "postgres::"]);
    found.retain(|line| !line.starts_with("src/store/") && !line.starts_with("src/simulation/"));
    assert_eq!(found, [""; 0]);
}
