//! Markdown is read as the page that it makes, so HTML in it hides and strikes text as on a page.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use super::{Block, Document, Result, Unreadable, html};

const MOST_DEPTH: usize = 100;
/// Any other tag within a line is text, as in `List<String>` or `<your token>`.
const INLINE_TAGS: &str = "a abbr b br code del details div em font i img input ins kbd li mark ol p s script small \
    span strike strong style sub summary sup table td template th tr u ul";

pub fn read(text: &str, is_mdx: bool) -> Result<Document> {
    let (front_matter, body) = split_front_matter(text);
    if field(front_matter, "draft") == Some("true")
        || field(front_matter, "published") == Some("false")
    {
        return Err(Unreadable::Draft);
    }
    let mut document = html::read(&page(&without_source_only(body, is_mdx), is_mdx)?);
    let title = field(front_matter, "title").and_then(|title| Block::heading(0, title));
    if let Some(title) =
        title.filter(|title| document.blocks.first().map(Block::words) != Some(title.words()))
    {
        document.blocks.insert(0, title);
    }
    Ok(document)
}

/// Front matter is YAML between `---` or TOML between `+++`. A rule with prose under it is not.
fn split_front_matter(text: &str) -> (&str, &str) {
    let split = |fence: &str| {
        let rest = text.trim_start().strip_prefix(fence)?;
        let (matter, body) = rest.split_once(&format!("\n{fence}"))?;
        let first = matter
            .lines()
            .skip(1)
            .find(|line| !line.trim().is_empty() && !line.starts_with('#'))?;
        let (key, _) = first.split_once([':', '='])?;
        (!key.trim().contains(' ')).then_some((matter, body))
    };
    split("---").or_else(|| split("+++")).unwrap_or(("", text))
}

fn field<'a>(front_matter: &'a str, name: &str) -> Option<&'a str> {
    let value = front_matter
        .lines()
        .find_map(|line| line.strip_prefix(name)?.trim_start().strip_prefix([':', '=']))?;
    Some(match value.trim() {
        quoted if quoted.starts_with(['"', '\'']) => quoted.trim_matches(['"', '\'']),
        bare => match bare.split(" #").next()?.trim() {
            "True" | "TRUE" | "yes" => "true",
            "False" | "FALSE" | "no" => "false",
            other => other,
        },
    })
}

/// Takes out what site builders never show: their comments, and MDX's imports and exports.
fn without_source_only(text: &str, is_mdx: bool) -> String {
    const COMMENTS: [(&str, &str); 4] =
        [("<!--", "-->"), ("{/*", "*/}"), ("{% comment %}", "{% endcomment %}"), ("{{/*", "*/}}")];
    let is_code = |event: &Event| {
        matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))))
    };
    let mut code =
        Parser::new(text).into_offset_iter().filter(|(event, _)| is_code(event)).peekable();
    let (mut kept, mut at, mut unclosed) = (String::with_capacity(text.len()), 0, Vec::new());
    while let Some(rest) = text.get(at..)
        && let Some(next) = rest.chars().next()
    {
        while code.next_if(|(_, range)| range.start < at).is_some() {}
        let begins_line = at == 0 || text.as_bytes()[at - 1] == b'\n';
        let comment =
            COMMENTS.iter().find(|marks| rest.starts_with(marks.0) && !unclosed.contains(marks));
        if let Some((_, range)) = code.next_if(|(_, range)| range.start == at) {
            kept += rest.split_at(range.len()).0;
            at = range.end;
        } else if let Some(marks @ (_, end)) = comment {
            match rest.find(end) {
                Some(length) => at += length + end.len(),
                None => unclosed.push(marks),
            }
        } else if begins_line && is_statement(rest, is_mdx) {
            // It ends at an empty line outside any braces.
            let mut open = 0;
            let is_within = |line: &&str| {
                open += line.matches(['{', '[']).count() as i64
                    - line.matches(['}', ']']).count() as i64;
                open > 0 || !line.trim().is_empty()
            };
            at += rest.split_inclusive('\n').take_while(is_within).map(str::len).sum::<usize>();
        } else {
            kept.push(next);
            at += next.len_utf8();
        }
    }
    kept
}

/// Docusaurus takes a `.md` file as MDX too, so an import is told by its form.
fn is_statement(rest: &str, is_mdx: bool) -> bool {
    let line = || rest.lines().next().unwrap_or_default();
    match rest.starts_with("import ") {
        true => is_mdx || line().contains(" from '") || line().contains(" from \""),
        false => is_mdx && rest.starts_with("export "),
    }
}

fn page(text: &str, is_mdx: bool) -> Result<String> {
    let options = Options::ENABLE_TABLES
        | Options::ENABLE_STRIKETHROUGH
        | Options::ENABLE_TASKLISTS
        | Options::ENABLE_FOOTNOTES
        | Options::ENABLE_HEADING_ATTRIBUTES;
    let (mut page, mut depth, mut deepest, mut fence) = (String::new(), 0_usize, 0, String::new());
    let events = Parser::new_ext(text, options).into_offset_iter().flat_map(|(event, range)| {
        depth += usize::from(matches!(event, Event::Start(_)));
        deepest = deepest.max(depth);
        depth -= usize::from(matches!(event, Event::End(_)));
        let (raw, words) =
            (|tag: &'static str| Event::Html(tag.into()), |text: String| Event::Text(text.into()));
        let source = text.get(range).unwrap_or_default();
        match event {
            // People write price lists a line at a time.
            Event::SoftBreak => vec![Event::HardBreak],
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(title))) => {
                fence = source.trim_start().chars().take_while(|c| "`~".contains(*c)).collect();
                vec![raw("<pre>"), words(format!("{fence}{title}\n"))]
            }
            Event::Start(Tag::CodeBlock(_)) => vec![raw("<pre>")],
            Event::End(TagEnd::CodeBlock) => vec![words(std::mem::take(&mut fence)), raw("</pre>")],
            // Without its marks, 2*3*4 would read as 234.
            Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis) => {
                vec![words(source.chars().take(1).collect())]
            }
            Event::InlineHtml(tag) if !is_mdx && !is_known(&tag) => vec![Event::Text(tag)],
            other => vec![other],
        }
    });
    pulldown_cmark::html::push_html(&mut page, events);
    if deepest > MOST_DEPTH { Err(Unreadable::TooCostly) } else { Ok(page) }
}

fn is_known(tag: &str) -> bool {
    let name =
        tag.trim_start_matches(['<', '/']).split([' ', '\n', '/', '>']).next().unwrap_or_default();
    INLINE_TAGS.split_whitespace().any(|known| known.eq_ignore_ascii_case(name))
}
