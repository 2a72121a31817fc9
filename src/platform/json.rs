//! Reads a platform's JSON so that one odd field does not cost the whole message.

use std::borrow::Cow;

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;

const MOST_FIELDS_LEFT_OUT: usize = 32;

pub struct Read<T> {
    pub value: T,
    /// False if a field that `T` wants had the wrong shape, and was left out.
    pub is_whole: bool,
}

pub fn read<T: DeserializeOwned>(json: &str) -> Option<Read<T>> {
    let json = without_half_characters(json);
    if let Ok(value) = serde_json::from_str(&json) {
        return Some(Read { value, is_whole: true });
    }
    let mut tree: Value = serde_json::from_str(&json).ok()?;
    for _ in 0..MOST_FIELDS_LEFT_OUT {
        match serde_path_to_error::deserialize(&tree) {
            Ok(value) => return Some(Read { value, is_whole: false }),
            Err(error) => remove(&mut tree, &error.path().iter().collect::<Vec<_>>())?,
        }
    }
    None
}

/// Every text and number that stands under one of these keys, however deep, in order.
pub fn texts(tree: &Value, keys: &[&str]) -> Vec<String> {
    let under = |(key, value): (&String, &Value)| match value {
        Value::String(text) if keys.contains(&key.as_str()) && !text.is_empty() => {
            vec![text.clone()]
        }
        Value::Number(number) if keys.contains(&key.as_str()) => vec![number.to_string()],
        inner => texts(inner, keys),
    };
    match tree {
        Value::Object(fields) => fields.iter().flat_map(under).collect(),
        Value::Array(items) => items.iter().flat_map(|item| texts(item, keys)).collect(),
        _ => Vec::new(),
    }
}

fn remove(tree: &mut Value, path: &[&Segment]) -> Option<()> {
    match (tree, path) {
        (Value::Object(fields), [Segment::Map { key }]) => fields.remove(key).map(drop),
        (Value::Array(items), [Segment::Seq { index }]) => {
            (*index < items.len()).then(|| drop(items.remove(*index)))
        }
        (tree, [Segment::Map { key }, rest @ ..]) => remove(tree.get_mut(key)?, rest),
        (tree, [Segment::Seq { index }, rest @ ..]) => remove(tree.get_mut(index)?, rest),
        _ => None,
    }
}

/// A text that was cut inside an emoji holds half of a UTF-16 pair, such as `\ud83d`. JSON allows
/// that and Rust's strings do not, so it becomes U+FFFD.
fn without_half_characters(json: &str) -> Cow<'_, str> {
    let unit_at =
        |at: usize| u16::from_str_radix(json.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let (mut mended, mut escape_ends) = (Cow::Borrowed(json), 0);
    for (at, _) in json.match_indices('\\') {
        if at < escape_ends {
            continue;
        }
        escape_ends = at + 2;
        match (unit_at(at), unit_at(at + 6)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => escape_ends = at + 12,
            (Some(0xd800..0xe000), _) => mended.to_mut().replace_range(at..at + 6, "\\ufffd"),
            _ => {}
        }
    }
    mended
}

#[cfg(test)]
mod tests {
    use super::read;

    #[derive(serde::Deserialize)]
    struct Message {
        #[expect(dead_code)]
        id: i64,
        text: String,
        #[serde(default)]
        sizes: Vec<u8>,
    }

    #[test]
    fn as_much_is_read_as_can_be() {
        for (json, expected) in [
            (r#"{"id":1,"text":"\ud83d\ude00 \\ud83d"}"#, Some(("😀 \\ud83d", vec![], true))),
            (r#"{"id":1,"text":"a\ud83d \ude00\ud83d"}"#, Some(("a� ��", vec![], true))),
            (r#"{"id":1,"text":"a","sizes":[1,"x",3]}"#, Some(("a", vec![1, 3], false))),
            (r#"{"id":1,"text":"a","sizes":7}"#, Some(("a", vec![], false))),
            (r#"{"id":"x","text":"a"}"#, None),
            ("nonsense", None),
        ] {
            let read = read::<Message>(json);
            let got = read
                .as_ref()
                .map(|read| (&*read.value.text, read.value.sizes.clone(), read.is_whole));
            assert_eq!(got, expected, "{json}");
        }
    }
}
