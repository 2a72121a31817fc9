//! A Word document as it reads with its changes accepted: a line for each paragraph or table row,
//! with headings marked as in Markdown.

use std::{
    collections::BTreeMap,
    io::{Read, Seek},
};

use roxmltree::{Document, Node};
use zip::ZipArchive;

pub const BODY: &str = "word/document.xml";
const BESIDES: [&str; 4] = ["word/header", "word/footer", "word/footnotes", "word/endnotes"];

/// The level of each style that is a heading's, by its id.
type Levels = BTreeMap<String, usize>;

pub fn text(mut archive: ZipArchive<impl Read + Seek>) -> anyhow::Result<String> {
    let (mut text, levels) = (String::new(), heading_levels(&mut archive).unwrap_or_default());
    for wanted in [BODY].into_iter().chain(BESIDES) {
        for index in 0..archive.len() {
            let part = archive.by_index(index)?;
            if part.name()?.starts_with(wanted) {
                let xml = std::io::read_to_string(part)?;
                text += &within(Document::parse(&xml)?.root(), &levels);
            }
        }
    }
    Ok(text)
}

/// A style's id is in the writer's language, but its name is always English.
fn heading_levels(archive: &mut ZipArchive<impl Read + Seek>) -> anyhow::Result<Levels> {
    let xml = std::io::read_to_string(archive.by_name("word/styles.xml")?)?;
    let level_of = |style: Node| {
        let level = value_of(style, "name")?
            .to_lowercase()
            .strip_prefix("heading ")?
            .parse::<usize>()
            .ok()?;
        Some((attribute(style, "styleId")?.into(), level.clamp(1, 6)))
    };
    Ok(Document::parse(&xml)?.root_element().children().filter_map(level_of).collect())
}

fn value_of<'a>(node: Node<'a, '_>, child: &str) -> Option<&'a str> {
    attribute(node.children().find(|inner| inner.tag_name().name() == child)?, "val")
}

fn attribute<'a>(node: Node<'a, '_>, name: &str) -> Option<&'a str> {
    Some(node.attributes().find(|attribute| attribute.name() == name)?.value())
}

fn within(node: Node, levels: &Levels) -> String {
    node.children().map(|child| of(child, levels)).collect()
}

fn of(node: Node, levels: &Levels) -> String {
    let within = |node| within(node, levels);
    let has = |name| node.descendants().any(|inner| inner.tag_name().name() == name);
    match node.tag_name().name() {
        "t" => node.text().unwrap_or_default().into(),
        "tab" => "\t".into(),
        "br" | "cr" => "\n".into(),
        "noBreakHyphen" => "-".into(),
        "pPr" if let Some(level) = value_of(node, "pStyle").and_then(|id| levels.get(id)) => {
            "#".repeat(*level) + " "
        }
        "pPr" if has("numPr") => "- ".into(),
        "drawing" if !has("t") => "[a picture]".into(),
        // Formatting, text that was taken out, and a second copy for older readers.
        "pPr" | "del" | "moveFrom" | "Fallback" => String::new(),
        "p" => within(node) + "\n",
        "tc" => within(node).trim().replace('\n', " ") + " | ",
        "tr" => format!("| {}\n", within(node).trim_end()),
        "tbl" => within(node) + "\n",
        _ => within(node),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_stay_rows_and_deleted_text_is_gone() {
        let xml = "<body><p><r><t>Tea &amp; </t></r><del><t>old</t></del><ins><t>cake</t></ins></p>
            <tbl><tr><tc><p><t>soup</t></p></tc><tc><p/></tc><tc><p><t>4</t></p></tc></tr></tbl></body>";
        assert_eq!(
            within(Document::parse(xml).unwrap().root(), &Levels::new()),
            "Tea & cake\n| soup |  | 4 |\n\n"
        );
    }
}
