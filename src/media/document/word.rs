//! A Word document as it reads with its changes accepted: a line for each paragraph or table row.

use std::io::{Read, Seek};

use roxmltree::{Document, Node};
use zip::ZipArchive;

pub const BODY: &str = "word/document.xml";
const BESIDES: [&str; 4] = ["word/header", "word/footer", "word/footnotes", "word/endnotes"];

pub fn text(mut archive: ZipArchive<impl Read + Seek>) -> anyhow::Result<String> {
    let mut text = String::new();
    for wanted in [BODY].into_iter().chain(BESIDES) {
        for index in 0..archive.len() {
            let part = archive.by_index(index)?;
            if part.name()?.starts_with(wanted) {
                let xml = std::io::read_to_string(part)?;
                text += &within(Document::parse(&xml)?.root());
            }
        }
    }
    Ok(text)
}

fn within(node: Node) -> String {
    node.children().map(of).collect()
}

fn of(node: Node) -> String {
    let has = |name| node.descendants().any(|inner| inner.tag_name().name() == name);
    match node.tag_name().name() {
        "t" => node.text().unwrap_or_default().into(),
        "tab" => "\t".into(),
        "br" | "cr" => "\n".into(),
        "noBreakHyphen" => "-".into(),
        "pPr" if has("numPr") => "- ".into(),
        "drawing" if !has("t") => "[a picture]".into(),
        // Formatting, text that was taken out, and a second copy for older readers.
        "pPr" | "del" | "moveFrom" | "Fallback" => String::new(),
        "p" => within(node) + "\n",
        "tc" => within(node).trim().replace('\n', " ") + " | ",
        "tr" => format!("| {}\n", within(node).trim_end()),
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
        assert_eq!(within(Document::parse(xml).unwrap().root()), "Tea & cake\n| soup |  | 4 |\n");
    }
}
