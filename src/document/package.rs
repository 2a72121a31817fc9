//! An office file: a zip archive of XML parts, which name each other by relations.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    io::{Cursor, Read},
    str::FromStr,
};

use percent_encoding::percent_decode_str;
use roxmltree::{Node, ParsingOptions};
use url::Url;
use zip::{ZipArchive, result::ZipError};

use super::{Result, Unreadable, damaged};
use crate::support::files;

pub struct Package<'a>(RefCell<ZipArchive<Cursor<&'a [u8]>>>);

pub struct Relation {
    /// The last word of its type, such as `styles`.
    pub kind: String,
    /// A part's path, or an address outside the package.
    pub target: String,
}

/// A part's relations, by their ids.
#[derive(Default)]
pub struct Relations(BTreeMap<String, Relation>);

impl<'a> Package<'a> {
    pub fn open(file: &'a [u8]) -> Result<Self> {
        Ok(Self(RefCell::new(ZipArchive::new(Cursor::new(file)).map_err(damaged)?)))
    }

    pub fn text(&self, part: &str) -> Result<String> {
        let (mut archive, mut bytes) = (self.0.borrow_mut(), Vec::new());
        match archive.by_name(part) {
            Ok(mut entry) => entry.read_to_end(&mut bytes).map_err(damaged)?,
            Err(ZipError::UnsupportedArchive(ZipError::PASSWORD_REQUIRED)) => {
                return Err(Unreadable::Locked);
            }
            Err(error) => return Err(damaged(format!("{part}: {error}"))),
        };
        Ok(files::text(&bytes).map_err(|_| damaged(format!("{part} is not text")))?.into())
    }

    pub fn main_part(&self) -> Option<String> {
        let named = self.relations("").of_kind("officeDocument").next().map(str::to_owned);
        let usual = ["word/document.xml", "xl/workbook.xml"].into_iter();
        named.or_else(|| {
            usual.map(String::from).find(|part| self.0.borrow().index_for_name(part).is_some())
        })
    }

    pub fn relations(&self, part: &str) -> Relations {
        let (folder, name) = part.split_at(part.rfind('/').map_or(0, |slash| slash + 1));
        let xml = self.text(&format!("{folder}_rels/{name}.rels")).unwrap_or_default();
        let Ok(tree) = parse(&xml) else { return Relations::default() };
        let relation = |node: Node| {
            let target = match (node.get("Target")?, node.get("TargetMode")) {
                (address, Some("External")) => address.into(),
                (path, _) => {
                    let resolved = Url::parse(&format!("file:///{part}")).ok()?.join(path).ok()?;
                    percent_decode_str(resolved.path().trim_start_matches('/'))
                        .decode_utf8_lossy()
                        .into()
                }
            };
            let kind = node.get("Type")?.rsplit('/').next()?.into();
            Some((node.get("Id")?.into(), Relation { kind, target }))
        };
        Relations(tree.root_element().children().filter_map(relation).collect())
    }

    /// The part of this kind that `main` names or has beside it, or an empty one.
    pub fn companion(&self, main: &str, kind: &str) -> Result<String> {
        let beside =
            format!("{}/{kind}.xml", main.rsplit_once('/').map_or("", |(folder, _)| folder));
        let part = self.relations(main).of_kind(kind).next().map_or(beside, str::to_owned);
        let exists = self.0.borrow().index_for_name(&part).is_some();
        if exists { self.text(&part) } else { Ok("<none/>".into()) }
    }
}

impl Relations {
    pub fn of_kind(&self, kind: &str) -> impl Iterator<Item = &str> {
        self.0.values().filter(move |relation| relation.kind == kind).map(|found| &*found.target)
    }

    /// The one that an element names by its `r:id`.
    pub fn named_by(&self, node: Node) -> Option<&Relation> {
        self.0.get(node.get("id")?)
    }
}

pub fn parse(xml: &str) -> Result<roxmltree::Document<'_>> {
    let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
    roxmltree::Document::parse_with_options(xml, options).map_err(damaged)
}

/// Looks elements and attributes up by their local names, since each format has several namespaces.
pub trait Element<'a>: Copy {
    fn name(self) -> &'a str;
    fn get(self, attribute: &str) -> Option<&'a str>;
    fn each(self, name: &str) -> impl Iterator<Item = Self>;
    fn each_within(self, name: &str) -> impl Iterator<Item = Self>;

    fn child(self, name: &str) -> Option<Self> {
        self.each(name).next()
    }

    fn number<T: FromStr>(self, attribute: &str) -> Option<T> {
        self.get(attribute)?.parse().ok()
    }

    fn is_set(self, attribute: &str) -> bool {
        matches!(self.get(attribute), Some("1" | "true" | "on"))
    }

    /// The `val` of a child.
    fn value(self, child: &str) -> Option<&'a str> {
        self.child(child)?.get("val")
    }

    /// A child such as `<strike/>` is on unless its `val` says otherwise.
    fn switch(self, child: &str) -> Option<bool> {
        Some(!matches!(self.child(child)?.get("val"), Some("0" | "false" | "off")))
    }
}

impl<'a> Element<'a> for Node<'a, 'a> {
    fn name(self) -> &'a str {
        self.tag_name().name()
    }

    fn get(self, attribute: &str) -> Option<&'a str> {
        Some(self.attributes().find(|found| found.name() == attribute)?.value())
    }

    fn each(self, name: &str) -> impl Iterator<Item = Self> {
        self.children().filter(move |child| child.name() == name)
    }

    fn each_within(self, name: &str) -> impl Iterator<Item = Self> {
        self.descendants().filter(move |inner| inner.name() == name)
    }
}
