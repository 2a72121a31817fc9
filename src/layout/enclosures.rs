//! The `files` and `choices` that an agent may send beside its text, and their limits.

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use serde_json::Value;

use super::Layout;
use crate::{render::utf16_len, support::secret::digest, text::one_line};

const MOST_FILES: usize = 10;
const MOST_CHOICES: usize = 10;
const LONGEST_LABEL: usize = 80;
/// Of all files together. Every platform takes a file of this size.
const MOST_BYTES: usize = 10_000_000;
/// A body that holds those as base64, and a long text.
pub const LARGEST_BODY: usize = 16 << 20;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Enclosures {
    files: Vec<(String, Vec<u8>)>,
    choices: Vec<String>,
}

impl Enclosures {
    /// The error holds none of the agent's words.
    pub fn read(answer: &Value) -> Result<Self, String> {
        let list = |key: &str| match &answer[key] {
            Value::Null => Ok(&[][..]),
            Value::Array(items) => Ok(&items[..]),
            _ => Err(format!("`{key}` is not a list")),
        };
        let files = list("files")?.iter().enumerate().map(read_file).collect::<Result<_, _>>()?;
        let choices =
            list("choices")?.iter().enumerate().map(read_choice).collect::<Result<_, _>>()?;
        Self::default().and(Self { files, choices })
    }

    pub fn and(mut self, mut more: Self) -> Result<Self, String> {
        self.files.append(&mut more.files);
        self.choices.append(&mut more.choices);
        let is_repeated = |(at, label)| self.choices[..at].contains(label);
        if self.files.len() > MOST_FILES {
            Err(format!("it has over {MOST_FILES} `files`"))
        } else if self.files.iter().map(|(_, bytes)| bytes.len()).sum::<usize>() > MOST_BYTES {
            Err(format!("its `files` have over {} MB together", MOST_BYTES / 1_000_000))
        } else if self.choices.len() > MOST_CHOICES {
            Err(format!("it has over {MOST_CHOICES} `choices`"))
        } else if self.choices.iter().enumerate().any(is_repeated) {
            Err("two of its `choices` are the same".into())
        } else {
            Ok(self)
        }
    }

    /// The same for the same message, and for no other.
    pub fn digest_with(&self, text: &str) -> String {
        let files = self
            .files
            .iter()
            .map(|(name, bytes)| format!("\0{name}\0{}", BASE64_STANDARD_NO_PAD.encode(bytes)));
        digest(&format!(
            "{text}{}",
            String::from_iter(files.chain(self.choices.iter().map(|label| format!("\0{label}"))))
        ))
    }

    /// The whole message in words for the history, and its layout unless it is text alone. Choices must stand last, and
    /// under their text, so files then come before that.
    pub fn around(self, text: &str) -> (String, Option<Layout>) {
        if self == Self::default() {
            return (text.into(), None);
        }
        let (mut layout, mut lines) = (Layout::default(), vec![text.to_owned()]);
        if self.choices.is_empty() {
            layout.add_text(text, Vec::new());
        }
        for (name, bytes) in self.files {
            lines.push(format!("[Sent {name}]"));
            layout.add_file(&name, format!("[Sent {name}]"), bytes);
        }
        if !self.choices.is_empty() {
            lines.push(format!("[Choices: {}]", self.choices.join(" | ")));
            layout.add_text(text, self.choices);
        }
        (lines.join("\n").trim().into(), Some(layout))
    }
}

fn read_file((at, file): (usize, &Value)) -> Result<(String, Vec<u8>), String> {
    let name = file["name"]
        .as_str()
        .and_then(|path| path.rsplit(['/', '\\']).next())
        .map(|name| one_line(&name.replace('"', "'")));
    let name =
        name.filter(|name| !name.is_empty()).ok_or(format!("`files[{at}]` has no `name`"))?;
    // Tools wrap base64 in lines, or make an address of it.
    let written =
        file["base64"].as_str().and_then(|text| text.rsplit(',').next()).unwrap_or_default();
    let bytes = BASE64_STANDARD_NO_PAD
        .decode(written.replace(['\n', '\r', '='], ""))
        .ok()
        .filter(|bytes| !bytes.is_empty());
    Ok((name, bytes.ok_or(format!("`files[{at}].base64` is empty, or is not base64"))?))
}

fn read_choice((at, choice): (usize, &Value)) -> Result<String, String> {
    let label = choice
        .as_str()
        .map(String::from)
        .or_else(|| choice.as_number().map(ToString::to_string))
        .unwrap_or_default();
    let label = Vec::from_iter(label.split_whitespace()).join(" ");
    match utf16_len(&label) {
        1..=LONGEST_LABEL => Ok(label),
        _ => Err(format!("`choices[{at}]` must be a text of 1 to {LONGEST_LABEL} characters")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_is_past_a_limit_or_malformed_is_refused_by_name() {
        let file = json!({ "name": "../a.txt", "base64": "data:text/plain;base64,aG\nk=" });
        let read = Enclosures::read(&json!({ "files": [file], "choices": [" Yes ", 2] })).unwrap();
        assert_eq!(
            read,
            Enclosures {
                files: vec![("a.txt".into(), b"hi".into())],
                choices: vec!["Yes".into(), "2".into()]
            }
        );
        for (answer, words) in [
            (json!({ "files": vec![file; 11] }), "over 10 `files`"),
            (json!({ "files": [{ "name": "a", "base64": "#" }] }), "`files[0].base64`"),
            (json!({ "choices": Vec::from_iter(0..11) }), "over 10 `choices`"),
            (json!({ "choices": ["a", "x".repeat(81)] }), "`choices[1]`"),
            (json!({ "choices": ["a", "a"] }), "the same"),
            (json!({ "choices": "a" }), "not a list"),
        ] {
            assert!(Enclosures::read(&answer).unwrap_err().contains(words), "{words}");
        }
    }
}
