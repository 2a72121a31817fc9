//! The numbers and bullets of lists and headings. Word stores none, and counts them as it shows them.

use std::collections::{HashMap, HashSet};

use roxmltree::Node;

use super::styles::Styles;
use crate::document::{package::Element, symbols};

const LEVELS: usize = 9;

pub struct Numbering<'a> {
    lists: HashMap<&'a str, Node<'a, 'a>>,
    definitions: HashMap<&'a str, Node<'a, 'a>>,
    /// The last number at each level. Lists with one definition count on from each other.
    counters: HashMap<&'a str, [Option<u32>; LEVELS]>,
    begun: HashSet<(&'a str, usize)>,
}

impl<'a> Numbering<'a> {
    pub fn new(root: Node<'a, 'a>) -> Self {
        let by =
            |name, id| root.each(name).filter_map(|node| Some((node.get(id)?, node))).collect();
        let (lists, definitions) = (by("num", "numId"), by("abstractNum", "abstractNumId"));
        Self { lists, definitions, counters: HashMap::new(), begun: HashSet::new() }
    }

    /// Counts the paragraph, and returns what stands before its text.
    pub fn label(&mut self, paragraph: Node<'a, 'a>, styles: &Styles<'a>) -> Option<String> {
        let properties = styles.paragraph_properties(paragraph);
        let setting = |name| properties.each("numPr").find_map(|numbering| numbering.value(name));
        let id = setting("numId")?;
        let (list, definition) = (*self.lists.get(id)?, self.definition(id)?);
        let at = |parent: Node<'a, 'a>, name, depth| {
            parent.each(name).find(|it| it.number("ilvl") == Some(depth))
        };
        let level = |depth: usize| {
            at(list, "lvlOverride", depth)
                .and_then(|it| it.child("lvl"))
                .or(at(definition, "lvl", depth))
        };
        let by_style = || {
            let style = styles.of_paragraph(paragraph).next()?.get("styleId");
            definition.each("lvl").find(|level| level.value("pStyle") == style)?.number("ilvl")
        };
        let depth = setting("ilvl")
            .and_then(|depth| depth.parse().ok())
            .or_else(by_style)
            .unwrap_or(0)
            .min(LEVELS - 1);
        let start = |depth| {
            level(depth).and_then(|level| level.value("start")?.parse().ok()).unwrap_or(1_u32)
        };

        let counters = self.counters.entry(definition.get("abstractNumId")?).or_default();
        let restart =
            at(list, "lvlOverride", depth).and_then(|it| it.value("startOverride")?.parse().ok());
        let next = counters[depth].map_or(start(depth), |last| last.saturating_add(1));
        counters[depth] = Some(restart.filter(|_| self.begun.insert((id, depth))).unwrap_or(next));
        counters[depth + 1..].fill(None);

        let own = level(depth)?;
        let mut label = own.value("lvlText").unwrap_or_default().to_owned();
        if own.value("numFmt") == Some("bullet") {
            label = bullet(own, &label).into();
        }
        for (outer, counter) in counters.iter_mut().enumerate().take(depth + 1) {
            let form = level(outer)
                .and_then(|level| level.value("numFmt"))
                .filter(|_| own.child("isLgl").is_none());
            label = label.replace(
                &format!("%{}", outer + 1),
                &written(*counter.get_or_insert(start(outer)), form),
            );
        }
        Some(format!("{}{label} ", "  ".repeat(depth)))
    }

    /// A definition may only point to the one that a numbering style has.
    fn definition(&self, list: &str) -> Option<Node<'a, 'a>> {
        let own = *self.definitions.get(self.lists.get(list)?.value("abstractNumId")?)?;
        let Some(style) = own.value("numStyleLink") else { return Some(own) };
        self.definitions.values().find(|other| other.value("styleLink") == Some(style)).copied()
    }
}

/// A tick, a cross or a box says something. Any other bullet is a dash.
fn bullet(level: Node, written: &str) -> char {
    let font = level.each_within("rFonts").find_map(|fonts| fonts.get("ascii")).unwrap_or_default();
    let sign = written.chars().next().map(|sign| symbols::shown(font, sign).unwrap_or(sign));
    sign.filter(|sign| "✓✔✗✘☐☑☒".contains(*sign)).unwrap_or('-')
}

pub fn written(number: u32, form: Option<&str>) -> String {
    let letter = |letters: &str| {
        let (count, before) = (letters.chars().count(), number.clamp(1, 999) as usize - 1);
        String::from_iter(letters.chars().nth(before % count)).repeat(before / count + 1)
    };
    match form.unwrap_or_default() {
        "none" => String::new(),
        "lowerLetter" => letter("abcdefghijklmnopqrstuvwxyz"),
        "upperLetter" => letter("ABCDEFGHIJKLMNOPQRSTUVWXYZ"),
        "thaiLetters" => letter("กขคงจฉชซฌญฎฏฐฑฒณดตถทธนบปผฝพฟภมยรลวศษสหฬอฮ"),
        "hebrew2" => letter("אבגדהוזחטיכלמנסעפצקרשת"),
        "hebrew1" if number <= 10 => letter("אבגדהוזחטי"),
        "lowerRoman" if number < 4000 => roman(number).to_lowercase(),
        "upperRoman" if number < 4000 => roman(number),
        "decimalZero" => format!("{number:02}"),
        _ => number.to_string(),
    }
}

fn roman(mut number: u32) -> String {
    let values = [1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1];
    let mut text = String::new();
    for (value, sign) in values.into_iter().zip("M CM D CD C XC L XL X IX V IV I".split(' ')) {
        text += &sign.repeat((number / value) as usize);
        number %= value;
    }
    text
}
