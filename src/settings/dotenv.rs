//! A `.env` file. Its syntax takes `$NAME` and quotes out of a value, which would shorten a secret
//! without a word, so such a value is refused if the bot reads it.

use std::{collections::BTreeMap, path::Path};

use anyhow::anyhow;

/// A value, or why it cannot be trusted.
pub type Variables = BTreeMap<String, Result<String, String>>;

pub fn parse(path: &Path, text: &str) -> anyhow::Result<Variables> {
    let mut variables = Variables::new();
    for entry in dotenvy::from_read_iter(text.as_bytes()) {
        let (name, value) = entry.map_err(|error| misread(path, text, &error))?;
        let is_set = |name: &str| {
            variables.get(name).is_some_and(Result::is_ok)
                || std::env::vars_os().any(|(set, _)| set == name)
        };
        let takes_from_refused = |written: &str| {
            variables
                .iter()
                .any(|(other, value)| value.is_err() && written == format!("${{{other}}}"))
        };
        let value = match written_value(text, &name) {
            Some(written)
                if loses_characters(written, is_set)
                    || takes_from_refused(written.trim_matches('"')) =>
            {
                Err(format!(
                    "its value in {} has a `$` or a quote that would be taken out of it; put the whole \
                 value in single quotes, as in {name}='…'",
                    path.display()
                ))
            }
            _ => Ok(value),
        };
        variables.insert(name, value);
    }
    Ok(variables)
}

/// As it stands in the file, without a comment after it.
fn written_value<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines().rev().find_map(|line| {
        let (key, value) = line.split_once('=')?;
        let is_it = key.trim().trim_start_matches("export ").trim() == name;
        is_it.then(|| {
            value.split(" #").flat_map(|text| text.split("\t#")).next().unwrap_or(value).trim()
        })
    })
}

fn loses_characters(written: &str, is_set: impl Fn(&str) -> bool) -> bool {
    let unescaped =
        written.replace("\\\\", "").replace("\\$", "").replace("\\\"", "").replace("\\'", "");
    let inside = |quote| {
        unescaped.strip_prefix(quote)?.strip_suffix(quote).filter(|text| !text.contains(quote))
    };
    let text = match (inside('\''), inside('"')) {
        (Some(_), _) => return false,
        (_, Some(text)) => text,
        _ if unescaped.contains(['\'', '"']) => return true,
        _ => &unescaped,
    };
    text.split('$').skip(1).any(|after| {
        match after.strip_prefix('{').and_then(|rest| rest.split_once('}')) {
            // A value that is nothing but `${OTHER}` is simply not set when OTHER is not.
            Some((name, _)) => !is_set(name) && text != format!("${{{name}}}"),
            None => !is_set(after.split(|c: char| !c.is_alphanumeric()).next().unwrap_or_default()),
        }
    })
}

fn misread(path: &Path, text: &str, error: &dotenvy::Error) -> anyhow::Error {
    let fragment = match error {
        dotenvy::Error::LineParse(fragment, _) => {
            fragment.lines().next().unwrap_or_default().trim()
        }
        _ => "",
    };
    let line = text.lines().position(|line| line.contains(fragment)).unwrap_or_default() + 1;
    anyhow!(
        "{}, line {line}: write NAME=value, in single quotes if the value has spaces or signs",
        path.display()
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_value_is_taken_whole_or_refused() {
        for (written, expected) in [
            ("k7$Qw9z", None),
            ("\"k7$Qw9z\"", None),
            ("$Qw9z", None),
            ("k7$", None),
            ("k7$$OTHER", None),
            ("k7${UNSET}", None),
            ("k7'Qw'9z", None),
            ("'k7$Qw9z' # don't $hare", Some("k7$Qw9z")),
            ("k7\\$Qw9z", Some("k7$Qw9z")),
            ("k7#Qw9z", Some("k7#Qw9z")),
            ("${OTHER}", Some("other")),
            ("$OTHER/x", Some("other/x")),
            ("${UNSET}", Some("")),
            ("${CUT}", None),
            ("\"a${CUT}\"", None),
        ] {
            let file = format!("OTHER=other\r\nCUT=k7$Qw9z\r\nexport KEY = {written}\r\n");
            let variables = super::parse(".env".as_ref(), &file).ok();
            assert_eq!(
                variables.as_ref().and_then(|all| all["KEY"].as_deref().ok()),
                expected,
                "{written}"
            );
        }
    }
}
