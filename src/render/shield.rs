//! Hides from the parser the punctuation that is content and not markup, as in `20*30*15` or
//! `__init__.py`. In doubt, a character is kept and the formatting is lost.
//!
//! Unicode sets 32 code points aside for a program's own use, and ASCII has 32 marks.

use pulldown_cmark::{Event, Options, Parser, Tag};

use super::latex;

const MARKS: &str = r##"!"#$%&'()*+,-./:;<=>?@[\]^_`{|}~"##;
const FIRST_HIDDEN: u32 = 0xfdd0;
/// Counts as a letter, and shows nothing.
const GLUE: char = '\u{ffff}';
/// How far ahead a formula's end or a word's edge is looked for, which keeps the work linear.
const REACH: usize = 2000;

/// Code is left as it is.
pub fn shield(source: &str) -> String {
    let source = source.replace(|c| c == GLUE || shown(c).is_some(), "\u{fffd}");
    let (mut shielded, mut done) = (String::new(), 0);
    let slice = |from: usize, to: usize| source.get(from..to).unwrap_or_default();
    for (event, span) in Parser::new_ext(&source, Options::ENABLE_TABLES).into_offset_iter() {
        if matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_))) && span.start >= done {
            shielded += &prose(slice(done, span.start));
            shielded += slice(span.start, span.end);
            done = span.end;
        }
    }
    shielded + &prose(slice(done, source.len()))
}

pub fn reveal(text: &str) -> String {
    text.chars().filter(|c| *c != GLUE).map(|c| shown(c).unwrap_or(c)).collect()
}

fn shown(hidden: char) -> Option<char> {
    MARKS.chars().nth(u32::from(hidden).checked_sub(FIRST_HIDDEN)? as usize)
}

fn hide(text: &str) -> String {
    let hidden = |c| char::from_u32(FIRST_HIDDEN + MARKS.find(c)? as u32);
    text.chars().map(|c| hidden(c).unwrap_or(c)).collect()
}

fn prose(text: &str) -> String {
    let (mut shielded, mut at) = (String::new(), 0);
    while let Some(place) = Place::in_text(text, at) {
        let (length, replacement) = place.formula().unwrap_or_else(|| place.judge());
        shielded += &replacement;
        at += length;
    }
    shielded
}

/// A run of one mark, or else the text up to the next mark.
struct Place<'a> {
    before: &'a str,
    run: &'a str,
    after: &'a str,
    /// The run, and what follows it.
    rest: &'a str,
}

impl<'a> Place<'a> {
    fn in_text(text: &'a str, at: usize) -> Option<Self> {
        let before = text.get(text.ceil_char_boundary(at.saturating_sub(REACH))..at)?;
        let rest = text.get(at..text.floor_char_boundary(at + REACH))?;
        let length = match rest.chars().next()? {
            '\\' => Some(1),
            mark if mark.is_ascii_punctuation() => rest.find(|c| c != mark),
            _ => rest.find(|c: char| c.is_ascii_punctuation()),
        };
        let (run, after) = rest.split_at(length.unwrap_or(rest.len()));
        Some(Self { before, run, after, rest })
    }

    /// How much text is used up, and what stands for it.
    fn judge(&self) -> (usize, String) {
        let Self { run, after, .. } = *self;
        let is_content = match run.chars().next() {
            Some('\\') if self.is_escape() => return (2, self.rest.chars().take(2).collect()),
            Some('\\') => true,
            Some('&') => !after.starts_with("nbsp;"),
            Some('~') => run == "~" || self.is_between_digits(),
            Some('*') => self.is_product() || self.is_glob() || self.starts_a_sum(),
            Some('_') => self.is_in_name() || self.is_product(),
            Some('-' | '=') => self.starts_a_sum() || self.rules_off_a_sum(),
            Some('+') => self.starts_line() && run == "+",
            Some('>') => self.is_comparison(),
            _ => false,
        };
        let replacement = match run {
            _ if is_content => hide(run),
            "**" if self.closes_a_label() => format!("{GLUE}**"),
            "**" if self.opens_on_a_quote() => format!("**{GLUE}"),
            _ => run.into(),
        };
        (run.len(), replacement)
    }

    /// LaTeX between its delimiters: as Unicode if it is simple, and else whole, as code.
    fn formula(&self) -> Option<(usize, String)> {
        let delimiters = [("\\(", "\\)"), ("\\[", "\\]"), ("$$", "$$"), ("$", "$")];
        let (open, close) = delimiters.into_iter().find(|(open, _)| self.rest.starts_with(open))?;
        let (latex, after) = self.rest.strip_prefix(open)?.split_once(close)?;
        let has_notation = latex.contains(['\\', '^', '_']);
        let is_formula = match open {
            // Not two prices, and not two shell variables.
            "$" => {
                has_notation
                    && !self.before.ends_with(is_digit)
                    && latex.trim() == latex
                    && !latex.contains(['\n', '*'])
                    && !latex.ends_with(['/', '\\', ':', '-', '_', '"'])
                    && !after.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '{')
            }
            "\\(" => true,
            "$$" => has_notation || latex.contains('='),
            _ => has_notation || latex.contains([' ', '\n', '=']),
        };
        // A word outside any command or braces shows prose, a price or a pattern.
        let mut pieces = latex.split(|c: char| !c.is_alphabetic() && !"\\{".contains(c));
        let has_word =
            pieces.any(|piece| piece.len() > 2 && piece.chars().all(char::is_alphabetic));
        let is_prose = has_word && !latex.contains(['\\', '=', '^']);
        let latex_here =
            if self.line_before().starts_with('>') { &latex.replace("\n>", "\n") } else { latex };
        if !is_formula || is_prose || latex.trim().is_empty() || latex.contains("\n\n") {
            return None;
        }
        let as_code = || format!("`{}`", hide(&latex_here.trim().replace('\n', " ")));
        let text = latex::to_unicode(latex_here).map_or_else(as_code, |text| hide(&text));
        Some((open.len() + latex.len() + close.len(), text))
    }

    /// The word's parts before and after the run.
    fn word(&self) -> (&str, &str) {
        let head = self.before.rsplit(char::is_whitespace).next();
        (head.unwrap_or_default(), self.after.split(char::is_whitespace).next().unwrap_or_default())
    }

    fn is_escape(&self) -> bool {
        let (head, tail) = self.word();
        let has_folder = |part: &str| {
            let mut folders = part.split('\\').skip(1);
            folders.any(|name| name.starts_with(|c: char| c.is_alphanumeric() || c == '.'))
        };
        let is_path = head.ends_with([':', '%', '.', '\\']) || has_folder(head) || has_folder(tail);
        let is_list_dot = tail == "." && head.parse::<u32>().is_ok();
        let is_price = tail.strip_prefix('$').is_some_and(|price| price.starts_with(is_digit));
        !is_path && (tail.starts_with(['*', '_', '#', '|', '~', '`']) || is_list_dot || is_price)
    }

    fn is_between_digits(&self) -> bool {
        self.before.ends_with(is_digit) && self.after.starts_with(is_digit)
    }

    fn is_product(&self) -> bool {
        let Self { before, run, after, .. } = *self;
        if run.len() > 1 {
            let has_base = before.ends_with(|c: char| c.is_ascii_alphanumeric() || c == ')');
            let exponent = after.trim_start_matches(['-', '(']);
            let is_power = exponent.starts_with(is_digit)
                || (before.ends_with(is_digit)
                    && exponent.starts_with(|c: char| c.is_ascii_alphabetic()));
            return (run.len() == 2 && has_base && is_power && !self.is_inside_bold())
                || self.is_between_digits();
        }
        let touches_both = before.ends_with(|c: char| c.is_alphanumeric() || ")]%".contains(c))
            && after.starts_with(|c: char| c.is_alphanumeric() || c == '(');
        let left = before.trim_end_matches([' ', ')', '%', '!']);
        let right = after.trim_start_matches([' ', '(', '-', '+', '$', '.']);
        touches_both || (left.ends_with(is_digit) && right.starts_with(is_digit))
    }

    fn is_glob(&self) -> bool {
        let Self { before, run, after, .. } = *self;
        let is_ending =
            after.strip_prefix('.').is_some_and(|end| end.starts_with(char::is_alphabetic));
        match run {
            "*" if before.ends_with('(') && after.starts_with(')') => true,
            "*" if self.closes_italics() || before.ends_with("*/") => false,
            "*" => before.ends_with(['/', '\\', '.']) || after.starts_with('/') || is_ending,
            _ => {
                !self.is_inside_bold()
                    && (after.starts_with("/*")
                        || (before.ends_with('/') && after.starts_with('/')))
            }
        }
    }

    /// As in `*Really.*`, and not as in `file.*`.
    fn closes_italics(&self) -> bool {
        let last = self
            .line_before()
            .rsplit_once('*')
            .filter(|(_, since)| since.starts_with(char::is_alphanumeric));
        last.is_some_and(|(earlier, _)| {
            !earlier.ends_with(|c: char| c.is_alphanumeric() || ".\\".contains(c))
        })
    }

    /// As in `> 5 kg`, unless it begins a list or has more of a quote around it.
    fn is_comparison(&self) -> bool {
        let mut lines = self.after.lines();
        let first = lines.next().unwrap_or_default().trim_start();
        let is_item =
            first.split_once(". ").is_some_and(|(number, _)| number.parse::<u32>().is_ok());
        let is_quote = |line: &str| {
            line.strip_prefix('>').is_some_and(|rest| !rest.trim_start().starts_with(is_amount))
        };
        let neighbours = [lines.next(), self.before.lines().next_back()];
        self.starts_line()
            && first.starts_with(is_amount)
            && !is_item
            && !neighbours.into_iter().flatten().any(is_quote)
    }

    fn is_in_name(&self) -> bool {
        let (head, tail) = self.word();
        let is_dunder = self.run == "__" && (head.contains("__") || tail.contains("__"));
        let word = format!("{head}{}{tail}", self.run);
        let has_member = word
            .split('.')
            .skip(1)
            .any(|member| member.trim_start_matches('_').starts_with(char::is_alphabetic));
        is_dunder || has_member || word.contains(['/', '\\'])
    }

    fn line_before(&self) -> &str {
        self.before.rsplit('\n').next().unwrap_or_default()
    }

    fn starts_line(&self) -> bool {
        self.line_before().trim().is_empty()
    }

    /// A sign before a number is no bullet in a column of figures that begins without one.
    fn starts_a_sum(&self) -> bool {
        let top = || {
            self.before
                .trim_end_matches(' ')
                .lines()
                .rev()
                .take_while(|line| is_figures(line))
                .last()
        };
        self.run.len() == 1
            && self.starts_line()
            && self.after.starts_with(' ')
            && self.after.lines().next().is_some_and(is_figures)
            && top().is_some_and(|line| line.trim_start().starts_with(is_amount))
    }

    /// A line under figures makes no heading of them.
    fn rules_off_a_sum(&self) -> bool {
        self.before.ends_with('\n') && self.before.lines().next_back().is_some_and(is_figures)
    }

    fn is_inside_bold(&self) -> bool {
        self.line_before().matches("**").count() % 2 == 1
    }

    /// CommonMark wants a space after `**Note:**`, which many scripts do not write.
    fn closes_a_label(&self) -> bool {
        let ends_label =
            |c: char| !c.is_alphanumeric() && !c.is_whitespace() && !"([{,*_".contains(c);
        self.is_inside_bold()
            && self.before.ends_with(ends_label)
            && self.after.starts_with(char::is_alphanumeric)
    }

    fn opens_on_a_quote(&self) -> bool {
        !self.is_inside_bold()
            && self.before.ends_with(|c: char| !c.is_ascii())
            && self.after.starts_with(|c: char| !c.is_whitespace())
    }
}

fn is_digit(c: char) -> bool {
    c.is_numeric()
}

fn is_amount(c: char) -> bool {
    is_digit(c) || "=$€£฿₪¥".contains(c)
}

fn is_figures(line: &str) -> bool {
    line.contains(is_digit) && !line.contains(|c: char| c.is_alphabetic() || c == '|')
}
