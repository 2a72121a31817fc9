//! Three-way merges: by key for JSON objects, by item for JSON arrays, and by line for the rest.
//!
//! Two equal changes to one place collide like any others: writers who each raise a count from 1
//! to 2 did not mean the same thing.

use std::ops::Range;

use serde_json::{Map, Value};
use similar::{Algorithm, DiffTag, capture_diff_slices};

/// A diff may take the square of this, inside a transaction.
const MOST_LINES: usize = 2000;

/// `theirs` is what the note says now, and `ours` what the late writer made of `base`.
pub fn three_way(base: &str, theirs: &str, ours: &str) -> Option<String> {
    let json = |text: &str| serde_json::from_str::<Value>(text).ok();
    let by_line = by_line(base, theirs, ours);
    match (json(base), json(theirs), json(ours)) {
        (
            Some(old @ Value::Object(_)),
            Some(left @ Value::Object(_)),
            Some(right @ Value::Object(_)),
        )
        | (
            Some(old @ Value::Array(_)),
            Some(left @ Value::Array(_)),
            Some(right @ Value::Array(_)),
        ) => {
            let merged = of_json(&old, &left, &right)?;
            // Where both ways agree, lines keep the writers' own layout.
            by_line.filter(|text| json(text).as_ref() == Some(&merged)).or_else(|| {
                let layout = if theirs.trim().contains('\n') {
                    format!("{merged:#}")
                } else {
                    merged.to_string()
                };
                Some(layout + if theirs.ends_with('\n') { "\n" } else { "" })
            })
        }
        (_, Some(_), Some(_)) => by_line.filter(|text| json(text).is_some()),
        _ => by_line,
    }
}

fn of_json(base: &Value, theirs: &Value, ours: &Value) -> Option<Value> {
    match (base, theirs, ours) {
        (Value::Object(old), Value::Object(left), Value::Object(right)) => {
            by_key(old, left, right).map(Value::Object)
        }
        (Value::Array(old), Value::Array(left), Value::Array(right)) => {
            let texts = [old, left, right]
                .map(|items| items.iter().map(Value::to_string).collect::<Vec<_>>());
            let [old, left, right] =
                texts.each_ref().map(|items| items.iter().map(String::as_str).collect::<Vec<_>>());
            by_item(&old, &left, &right)?
                .into_iter()
                .map(|item| serde_json::from_str::<Value>(item).ok())
                .collect()
        }
        _ => None,
    }
}

type Object = Map<String, Value>;

fn by_key(base: &Object, theirs: &Object, ours: &Object) -> Option<Object> {
    let mut merged = Object::new();
    for key in theirs.keys().chain(ours.keys()) {
        let value = match (base.get(key), theirs.get(key), ours.get(key)) {
            _ if merged.contains_key(key) => continue,
            (old, left, right) if right == old => left.cloned(),
            (old, left, right) if left == old => right.cloned(),
            (Some(old), Some(left), Some(right)) => Some(of_json(old, left, right)?),
            _ => return None,
        };
        merged.extend(value.map(|value| (key.clone(), value)));
    }
    Some(merged)
}

/// Lines of the base, and what takes their place.
struct Edit<'a> {
    replaces: Range<usize>,
    lines: &'a [&'a str],
}

fn by_line(base: &str, theirs: &str, ours: &str) -> Option<String> {
    let [old, left, right] = [base, theirs, ours].map(|text| text.lines().collect::<Vec<_>>());
    let newline = if theirs.contains("\r\n") { "\r\n" } else { "\n" };
    Some(
        by_item(&old, &left, &right)?.join(newline)
            + if theirs.ends_with('\n') { newline } else { "" },
    )
}

fn by_item<'a>(old: &[&'a str], left: &'a [&'a str], right: &'a [&'a str]) -> Option<Vec<&'a str>> {
    if old.len().max(left.len()).max(right.len()) > MOST_LINES {
        return None;
    }
    let (mut all, own) = (edits(old, left), edits(old, right));
    if own.iter().any(|own| all.iter().any(|other| collide(own, other))) {
        return None;
    }
    all.extend(own);
    all.sort_by_key(|edit| (edit.replaces.start, edit.replaces.end));
    let (mut merged, mut at) = (Vec::new(), 0);
    for edit in all {
        merged.extend_from_slice(old.get(at..edit.replaces.start)?);
        merged.extend_from_slice(edit.lines);
        at = edit.replaces.end;
    }
    merged.extend_from_slice(old.get(at..)?);
    Some(merged)
}

fn edits<'a>(old: &[&str], new: &'a [&'a str]) -> Vec<Edit<'a>> {
    let mut edits = Vec::new();
    for (tag, replaces, with) in
        capture_diff_slices(Algorithm::Myers, old, new).into_iter().map(|op| op.as_tag_tuple())
    {
        edits.extend((tag != DiffTag::Equal).then(|| Edit { replaces, lines: &new[with] }));
    }
    edits
}

/// Different lines added at one place are both kept.
fn collide(a: &Edit, b: &Edit) -> bool {
    let overlap = a.replaces.start < b.replaces.end && b.replaces.start < a.replaces.end;
    overlap
        || (a.replaces == b.replaces
            && a.lines.iter().any(|line| !line.is_empty() && b.lines.contains(line)))
}

#[cfg(test)]
mod tests {
    use super::three_way;

    #[test]
    fn edits_to_different_places_are_merged() {
        for (base, theirs, ours, merged) in [
            ("a\nb\nc\n", "A\nb\nc\n", "a\nB\nc\n", "A\nB\nc\n"),
            ("a", "a\nb", "a\nc", "a\nb\nc"),
            ("a\nb\nc", "b\nc", "a\nb\nc\nd", "b\nc\nd"),
            ("a\r\nb\r\n", "A\r\nb\r\n", "a\nB\n", "A\r\nB\r\n"),
            (
                r#"{"a":1,"b":{"c":1}}"#,
                r#"{"b":{"c":2}}"#,
                r#"{"a":1,"b":{"c":1,"d":1}}"#,
                r#"{"b":{"c":2,"d":1}}"#,
            ),
            ("[\n]", "[\n1\n]", "[\n2\n]", "[\n  1,\n  2\n]"),
            (r#"{"a":[1,2]}"#, r#"{"a":[2]}"#, r#"{"a":[1,2,3]}"#, r#"{"a":[2,3]}"#),
        ] {
            assert_eq!(three_way(base, theirs, ours).as_deref(), Some(merged));
        }
    }

    #[test]
    fn edits_to_one_place_collide() {
        for (base, theirs, ours) in [
            ("a\nb", "a\nx", "a\ny"),
            ("count: 1", "count: 2", "count: 2"),
            ("a\nb\nc", "a", "a\nb\nnew\nc"),
            ("a", "a\nb", "a\nb"),
            (r#"{"n":1}"#, r#"{"n":2}"#, r#"{"n":2}"#),
            (r#"{"n":1}"#, "{}", r#"{"n":2}"#),
            ("[0, 5]", "[1, 5]", "[2, 5]"),
        ] {
            assert_eq!(three_way(base, theirs, ours), None, "{base:?}");
        }
    }
}
