//! Word's styles, each of which may build on another.

use std::collections::HashMap;

use roxmltree::Node;

use crate::document::package::Element;

/// Styles that build on each other in a circle end here.
const MOST_ANCESTORS: usize = 20;

pub struct Styles<'a> {
    by_id: HashMap<&'a str, Node<'a, 'a>>,
    /// That of a paragraph which names none.
    usual: Option<&'a str>,
}

/// The `rPr` or `pPr` elements that apply to something, the nearest first.
pub struct Properties<'a>(Vec<Node<'a, 'a>>);

impl<'a> Styles<'a> {
    pub fn new(root: Node<'a, 'a>) -> Self {
        let is_usual =
            |style: &Node| style.is_set("default") && style.get("type") == Some("paragraph");
        Self {
            by_id: root
                .each("style")
                .filter_map(|style| Some((style.get("styleId")?, style)))
                .collect(),
            usual: root.each("style").find(is_usual).and_then(|style| style.get("styleId")),
        }
    }

    /// A style, and those that it builds on.
    pub fn lineage(&self, id: Option<&str>) -> impl Iterator<Item = Node<'a, 'a>> + use<'a, '_> {
        let first = id.and_then(|id| self.by_id.get(id)).copied();
        std::iter::successors(first, |style| self.by_id.get(style.value("basedOn")?).copied())
            .take(MOST_ANCESTORS)
    }

    pub fn of_paragraph(&self, paragraph: Node<'a, 'a>) -> impl Iterator<Item = Node<'a, 'a>> {
        self.lineage(paragraph.child("pPr").and_then(|own| own.value("pStyle")).or(self.usual))
    }

    pub fn paragraph_properties(&self, paragraph: Node<'a, 'a>) -> Properties<'a> {
        let sources = [paragraph].into_iter().chain(self.of_paragraph(paragraph));
        Properties(sources.filter_map(|source| source.child("pPr")).collect())
    }

    /// `run` may also be a `pPr`, for its paragraph's mark.
    pub fn run_properties(&self, run: Node<'a, 'a>) -> Properties<'a> {
        let own = Vec::from_iter(run.each("rPr"));
        let named = self.lineage(own.iter().find_map(|own| own.value("rStyle")));
        let paragraph = run.ancestors().find(|outer| outer.name() == "p");
        let inherited =
            named.chain(paragraph.into_iter().flat_map(|outer| self.of_paragraph(outer)));
        Properties(
            own.iter().copied().chain(inherited.filter_map(|style| style.child("rPr"))).collect(),
        )
    }

    /// A style's id is in the writer's language, but its name is always English.
    pub fn heading_level(&self, paragraph: Node<'a, 'a>) -> Option<usize> {
        let level_of = |source: Node<'a, 'a>| {
            let name = source.value("name").unwrap_or_default().to_lowercase();
            let outline = || {
                Some(
                    source.child("pPr")?.value("outlineLvl")?.parse::<u8>().ok()?.saturating_add(1),
                )
            };
            (name == "title")
                .then_some(0)
                .or_else(|| name.strip_prefix("heading ")?.parse().ok())
                .or_else(outline)
        };
        let level =
            [paragraph].into_iter().chain(self.of_paragraph(paragraph)).find_map(level_of)?;
        // The tenth level is body text.
        (level <= 9).then_some(level.into())
    }
}

impl<'a> Properties<'a> {
    pub fn each(&self, name: &str) -> impl Iterator<Item = Node<'a, 'a>> {
        self.0.iter().filter_map(move |properties| properties.child(name))
    }

    pub fn value(&self, name: &str) -> Option<&'a str> {
        self.each(name).next()?.get("val")
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.0.iter().find_map(|properties| properties.switch(name)) == Some(true)
    }
}
