//! Advice for a key that exists, but is written under the wrong heading.

const EXAMPLE: &str = include_str!("../../data/lullbot.example.toml");

/// Where `key` belongs, if that is not in `table`. The top level is the empty table.
pub fn advice(table: &str, key: &str) -> Option<String> {
    let homes = homes_of(key);
    match *homes.first()? {
        _ if homes.contains(&table) => None,
        "" => Some(format!("`{key}` belongs in no table; move it up, above the first [heading]")),
        // In a table, it is as likely to be a slip for one of that table's own keys.
        _ if !table.is_empty() && homes.len() > 1 => None,
        _ => Some(format!("`{key}` belongs under [{}]", homes.join("] or ["))),
    }
}

/// The example file has every key, some of them commented out.
fn homes_of(key: &str) -> Vec<&'static str> {
    let (mut table, mut homes) = ("", Vec::new());
    for line in EXAMPLE.lines().map(|line| line.trim_start_matches("#~ ")) {
        if let Some(heading) = line.strip_prefix('[') {
            table = heading.trim_end_matches(']');
        } else if line.split(" = ").next() == Some(key) && !table.contains('.') {
            homes.push(table);
        }
    }
    homes
}
