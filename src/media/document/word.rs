//! A Word document as it reads with its changes accepted: a line for each paragraph or table row,
//! with headings, links and struck-out text marked as in Markdown.

use std::{
    collections::BTreeMap,
    io::{Read, Seek},
};

use roxmltree::{Document, Node};
use zip::ZipArchive;

pub const BODY: &str = "word/document.xml";
const BESIDES: [&str; 4] = ["word/header", "word/footer", "word/footnotes", "word/endnotes"];
/// Word's own limit.
const MOST_COLUMNS: usize = 63;

/// What a part's text refers to by id.
#[derive(Default)]
struct Reader {
    heading_levels: BTreeMap<String, usize>,
    links: BTreeMap<String, String>,
}

pub fn text(mut archive: ZipArchive<impl Read + Seek>) -> anyhow::Result<String> {
    let (mut text, mut reader) = (String::new(), Reader::default());
    reader.heading_levels =
        by_id(&mut archive, "word/styles.xml", heading_level).unwrap_or_default();
    for wanted in [BODY].into_iter().chain(BESIDES) {
        for index in 0..archive.len() {
            let part = archive.by_index(index)?;
            if part.name()?.starts_with(wanted) {
                let links = part.name()?.replace("word/", "word/_rels/") + ".rels";
                let xml = std::io::read_to_string(part)?;
                reader.links = by_id(&mut archive, &links, link).unwrap_or_default();
                text += &reader.within(Document::parse(&xml)?.root());
            }
        }
    }
    Ok(text)
}

fn by_id<T>(
    archive: &mut ZipArchive<impl Read + Seek>,
    part: &str,
    entry: fn(Node) -> Option<(String, T)>,
) -> anyhow::Result<BTreeMap<String, T>> {
    let xml = std::io::read_to_string(archive.by_name(part)?)?;
    Ok(Document::parse(&xml)?.root_element().children().filter_map(entry).collect())
}

/// A style's id is in the writer's language, but its name is always English.
fn heading_level(style: Node) -> Option<(String, usize)> {
    let name = value_of(style, "name")?.to_lowercase();
    let level: usize = name.strip_prefix("heading ")?.parse().ok()?;
    Some((attribute(style, "styleId")?.into(), level.clamp(1, 6)))
}

fn link(relation: Node) -> Option<(String, String)> {
    Some((attribute(relation, "Id")?.into(), attribute(relation, "Target")?.into()))
}

impl Reader {
    fn within(&self, node: Node) -> String {
        node.children().map(|child| self.of(child)).collect()
    }

    fn of(&self, node: Node) -> String {
        let has = |name| named(node, name).next().is_some();
        match node.tag_name().name() {
            "t" => node.text().unwrap_or_default().into(),
            "tab" => "\t".into(),
            "br" | "cr" => "\n".into(),
            "noBreakHyphen" => "-".into(),
            "pPr"
                if let Some(level) =
                    value_of(node, "pStyle").and_then(|id| self.heading_levels.get(id)) =>
            {
                "#".repeat(*level) + " "
            }
            "pPr" if has("numPr") => "- ".into(),
            "drawing" if !has("t") => "[a picture]".into(),
            // Formatting, text that was taken out, and a second copy for older readers.
            "pPr" | "del" | "moveFrom" | "Fallback" => String::new(),
            "r" if let Some(format) = child(node, "rPr") => formatted(self.within(node), format),
            "hyperlink"
                if let Some(address) = attribute(node, "id").and_then(|id| self.links.get(id)) =>
            {
                format!("[{}]({address})", self.within(node))
            }
            "p" => self.within(node) + "\n",
            "tbl" => self.table(node),
            _ => self.within(node),
        }
    }

    /// A merged cell is repeated in each of its rows and columns, unless it is a title.
    fn table(&self, table: Node) -> String {
        let (mut text, mut above) = (String::new(), Vec::<String>::new());
        for row in parts_of(table, "tr") {
            let (mut cells, is_title) = (Vec::new(), parts_of(row, "tc").count() == 1);
            for cell in parts_of(row, "tc") {
                let format = child(cell, "tcPr").unwrap_or(cell);
                let goes_on = child(format, "vMerge").is_some()
                    && value_of(format, "vMerge") != Some("restart");
                let words = above.get(cells.len()).filter(|_| goes_on).cloned();
                let words = words.unwrap_or_else(|| self.within(cell).trim().replace('\n', " "));
                let span = value_of(format, "gridSpan").and_then(|span| span.parse().ok());
                cells.extend(vec![
                    words;
                    span.filter(|_| !is_title).unwrap_or(1).clamp(1, MOST_COLUMNS)
                ]);
            }
            text += &format!("| {} |\n", cells.join(" | "));
            above = cells;
        }
        text + "\n"
    }
}

/// Without these marks, an old price or a footnote's number would run into the price beside it.
fn formatted(text: String, format: Node) -> String {
    let is_on = |name| {
        child(format, name).is_some()
            && !matches!(value_of(format, name), Some("0" | "false" | "off"))
    };
    match value_of(format, "vertAlign") {
        _ if is_on("vanish") || text.is_empty() => String::new(),
        _ if is_on("strike") || is_on("dstrike") => format!("~~{text}~~"),
        Some("superscript") => format!("^{text}"),
        _ => text,
    }
}

/// A table's rows or a row's cells, however they are wrapped, but not those of a table within.
fn parts_of<'a, 'b>(whole: Node<'a, 'b>, name: &'a str) -> impl Iterator<Item = Node<'a, 'b>> {
    named(whole, name).filter(move |part| {
        part.ancestors().find(|outer| outer.tag_name() == whole.tag_name()) == Some(whole)
    })
}

fn named<'a, 'b>(node: Node<'a, 'b>, name: &'a str) -> impl Iterator<Item = Node<'a, 'b>> {
    node.descendants().filter(move |inner| inner.tag_name().name() == name)
}

fn child<'a, 'b>(node: Node<'a, 'b>, name: &str) -> Option<Node<'a, 'b>> {
    node.children().find(|inner| inner.tag_name().name() == name)
}

fn value_of<'a>(node: Node<'a, '_>, name: &str) -> Option<&'a str> {
    attribute(child(node, name)?, "val")
}

fn attribute<'a>(node: Node<'a, '_>, name: &str) -> Option<&'a str> {
    Some(node.attributes().find(|attribute| attribute.name() == name)?.value())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_document_reads_as_it_looks() {
        let reader = Reader {
            links: [("a".into(), "https://x.example".into())].into(),
            ..Reader::default()
        };
        for (xml, expected) in [
            (
                "<p><r><t>Tea &amp; </t></r><del><t>old</t></del><ins><t>cake</t></ins></p>",
                "Tea & cake\n",
            ),
            (
                "<p><r><rPr><strike/></rPr><t>49</t></r><r><rPr><strike val='0'/></rPr><t>39</t></r></p>",
                "~~49~~39\n",
            ),
            (
                "<p><t>20</t><r><rPr><vertAlign val='superscript'/></rPr><t>1</t></r><r><rPr><vanish/></rPr><t>7</t></r></p>",
                "20^1\n",
            ),
            ("<hyperlink id='a'><t>here</t></hyperlink>", "[here](https://x.example)"),
            (
                "<tbl><tr><tc><t>soup</t></tc><tc><p/></tc><tc><t>4</t></tc></tr>\
                 <tr><tc><tcPr><vMerge/></tcPr></tc><tc><tcPr><gridSpan val='2'/></tcPr><t>5</t></tc></tr></tbl>",
                "| soup |  | 4 |\n| soup | 5 | 5 |\n\n",
            ),
        ] {
            assert_eq!(reader.within(Document::parse(xml).unwrap().root()), expected);
        }
    }
}
