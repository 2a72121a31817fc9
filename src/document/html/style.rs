//! Which elements of a page are hidden or struck. Only the page's own styles are known.

use std::collections::HashMap;

use scraper::{ElementRef, Html, Selector};

use crate::document::blocks::{Colour, WHITE, colour, is_same_shade};

/// The common frameworks' classes, whose style sheets are in other files.
const USUAL_RULES: &str = ".hidden, .d-none, .is-hidden, [hidden], dialog:not([open]) { display: none } \
    .sr-only, .visually-hidden, .invisible { visibility: hidden } \
    [class*=':block'], [class*=':flex'], [class*='d-md-'], [class*='d-lg-'] { display: block } \
    s, del, strike, .line-through, .text-decoration-line-through { text-decoration: line-through }";

/// Each element's declarations, in the order in which they apply. Elements are known by address.
pub struct Styles(HashMap<*const scraper::node::Element, String>);

impl Styles {
    pub fn of(page: &Html) -> Self {
        let sheets = page.root_element().descendent_elements().filter(|element| {
            element.value().name() == "style" && element.attr("media") != Some("print")
        });
        let sheets =
            Vec::from_iter(sheets.map(|sheet| without_comments(&String::from_iter(sheet.text()))));
        let mut rules = Vec::from_iter(sheets.iter().flat_map(|sheet| rules_of(sheet)));
        rules.sort_by_key(|(selector, _)| {
            (selector.matches('#').count(), selector.matches(['.', '[', ':']).count())
        });
        let mut declarations = HashMap::<_, String>::new();
        for (selector, body) in rules_of(USUAL_RULES).into_iter().chain(rules) {
            let Ok(selector) = Selector::parse(selector) else { continue };
            for element in page.select(&selector) {
                declarations.entry(&raw const *element.value()).or_default().extend([body, ";"]);
            }
        }
        Self(declarations)
    }

    pub fn is_hidden(&self, element: ElementRef) -> bool {
        let property = |name| self.property(element, name);
        let length = |name| {
            property(name)?
                .trim_end_matches(|c: char| c.is_alphabetic() || c == '%')
                .parse::<f32>()
                .ok()
        };
        let is =
            |name, values: &[&str]| property(name).is_some_and(|value| values.contains(&&*value));
        // A box with no font size of its own may hold others that have one.
        let is_leaf = element.child_elements().next().is_none();
        is("display", &["none"])
            || is("visibility", &["hidden", "collapse"])
            || is("color", &["transparent"])
            || length("opacity") == Some(0.0)
            || (is_leaf && length("font-size") == Some(0.0))
            || ["left", "top", "text-indent"]
                .into_iter()
                .any(|name| length(name).is_some_and(|by| by <= -999.0))
            || (is("overflow", &["hidden"])
                && ["height", "max-height", "width"]
                    .into_iter()
                    .any(|name| length(name) == Some(0.0)))
            || (is_leaf && self.is_in_background_colour(element))
    }

    /// Whether it keeps its place when it is hidden.
    pub fn takes_room(&self, element: ElementRef) -> bool {
        self.property(element, "display").is_none_or(|display| display != "none")
    }

    /// Whether an element within a line has room around it.
    pub fn stands_apart(&self, element: ElementRef) -> bool {
        let layout = element
            .parent()
            .and_then(ElementRef::wrap)
            .and_then(|parent| self.property(parent, "display"));
        let spacings = [
            "display",
            "float",
            "margin",
            "margin-left",
            "margin-right",
            "padding-left",
            "padding-right",
        ];
        layout.is_some_and(|layout| layout.contains("flex") || layout.contains("grid"))
            || spacings.iter().any(|name| {
                self.property(element, name)
                    .is_some_and(|value| !["0", "inline"].contains(&&*value))
            })
    }

    pub fn is_struck(&self, element: ElementRef) -> bool {
        let mut lines = ["text-decoration", "text-decoration-line"].into_iter();
        lines.any(|name| {
            self.property(element, name).is_some_and(|line| line.contains("line-through"))
        })
    }

    fn is_in_background_colour(&self, element: ElementRef) -> bool {
        let outer =
            || [element].into_iter().chain(element.ancestors().filter_map(ElementRef::wrap));
        let inherited = outer().find_map(|outer| {
            self.property(outer, "color").or(outer.attr("color").map(str::to_lowercase))
        });
        let Some(ink) = inherited.and_then(|value| css_colour(&value)) else { return false };
        let background = outer().find_map(|outer| {
            let mut names = ["background-color", "background", "background-image"].into_iter();
            let set = names.find_map(|name| self.property(outer, name));
            // A class may get its background from a style sheet in another file.
            set.or(outer.attr("bgcolor").map(str::to_lowercase))
                .or(outer.attr("class").filter(|_| outer != element).map(|_| "unknown".into()))
        });
        background
            .map_or(Some(WHITE), |value| css_colour(&value))
            .is_some_and(|paper| is_same_shade(ink, paper))
    }

    fn property(&self, element: ElementRef, name: &str) -> Option<String> {
        let from_sheets = self.0.get(&&raw const *element.value()).map(String::as_str);
        let all =
            from_sheets.into_iter().chain(element.attr("style")).flat_map(|body| body.split(';'));
        let values = all.filter_map(|declaration| declaration.split_once(':'));
        let values = values.filter(|(named, _)| named.trim().eq_ignore_ascii_case(name));
        let (_, value) = values.max_by_key(|(_, value)| value.contains("!important"))?;
        Some(value.replace("!important", "").trim().to_lowercase())
    }
}

fn without_comments(sheet: &str) -> String {
    let mut parts = sheet.split("/*");
    let first = parts.next();
    first.into_iter().chain(parts.filter_map(|part| Some(part.split_once("*/")?.1))).collect()
}

/// Each selector with its declarations. Rules within `@media` and the like hold only sometimes.
fn rules_of(sheet: &str) -> Vec<(&str, &str)> {
    let (mut rules, mut depth, mut start) = (Vec::new(), 0_usize, 0);
    for (at, brace) in sheet.match_indices(['{', '}']) {
        depth = if brace == "{" { depth + 1 } else { depth.saturating_sub(1) };
        if depth == 0 {
            if let Some((selectors, body)) =
                sheet.get(start..at).and_then(|rule| rule.split_once('{'))
            {
                let selectors = selectors.rsplit(';').next().unwrap_or_default();
                rules.extend(
                    selectors
                        .split(',')
                        .filter(|_| !selectors.contains('@'))
                        .map(|one| (one.trim(), body)),
                );
            }
            start = at + 1;
        }
    }
    rules
}

fn css_colour(value: &str) -> Option<Colour> {
    match &*value.replace(' ', "") {
        "white" | "#fff" | "rgb(255,255,255)" => Some(WHITE),
        "black" | "#000" | "rgb(0,0,0)" => Some([0; 3]),
        other => colour(other.strip_prefix('#').filter(|digits| digits.len() == 6)?),
    }
}
