//! Writes an equation on one line, as people type them.

use roxmltree::Node;

use crate::document::package::Element;

pub fn written(node: Node) -> String {
    let part = |name| node.child(name).map(written).unwrap_or_default();
    let whole = |name| bracketed(part(name));
    let after = |sign, name| {
        if part(name).is_empty() { String::new() } else { format!("{sign}{}", whole(name)) }
    };
    let sign =
        |name, usual| node.first_element_child().and_then(|own| own.value(name)).unwrap_or(usual);
    let all = |name, between| Vec::from_iter(node.each(name).map(written)).join(between);
    match node.name() {
        "t" => node.text().unwrap_or_default().into(),
        "del" => String::new(),
        "f" => format!(" {}/{} ", whole("num"), whole("den")),
        "sSup" | "sSub" | "sSubSup" => {
            format!("{}{}{}", part("e"), after('_', "sub"), after('^', "sup"))
        }
        "rad" if part("deg").is_empty() => format!("√{}", whole("e")),
        "rad" => format!("{}^(1/{})", whole("e"), whole("deg")),
        "d" => format!(
            "{}{}{}",
            sign("begChr", "("),
            all("e", sign("sepChr", "|")),
            sign("endChr", ")")
        ),
        "nary" => {
            format!("{}{}{} {}", sign("chr", "∫"), after('_', "sub"), after('^', "sup"), part("e"))
        }
        "func" => format!("{} {}", part("fName"), whole("e")),
        "limLow" => format!("{}{}", part("e"), after('_', "lim")),
        "m" => all("mr", "; "),
        "mr" => all("e", ", "),
        "eqArr" => all("e", "; "),
        _ => node.children().map(written).collect(),
    }
}

fn bracketed(term: String) -> String {
    let term = term.trim();
    let is_simple = term.chars().count() == 1 || term.chars().all(|c| c.is_numeric() || c == '.');
    if is_simple { term.into() } else { format!("({term})") }
}
