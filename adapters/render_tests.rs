//! For any input, every part fits, is valid markup, and no text is lost.

use proptest::{prelude::*, test_runner::RngSeed};
use unicode_segmentation::UnicodeSegmentation;

use super::{discord::markdown::Markdown, telegram::html::Html};
use crate::render::{self, Dialect, utf16_len};

fn markup(dialect: &dyn Dialect, source: &str) -> Vec<String> {
    render::answer(dialect, source, &[]).into_iter().filter_map(|piece| piece.markup).collect()
}

/// Markdown's own marks in any order, among words that must survive.
fn markdown() -> impl Strategy<Value = String> {
    let marks = prop::sample::select(vec![
        "*",
        "**",
        "_",
        "~~",
        "`",
        "``",
        "\n```\n",
        "\n```rust\n",
        "\n",
        "\n\n",
        " ",
        "\n> ",
        "\n- ",
        "\n# ",
        "\n    ",
        "[",
        "]",
        "](https://example.org/a_b)",
        "](nowhere)",
        "]: ",
        "|",
        "\n|-|-|\n",
        "<",
        "<b>",
        "&",
        "\\",
        "\n---\n",
        "\"",
        "👩‍👩‍👧",
        "\r\n",
    ]);
    let words = prop::sample::select(vec!["語", "ไทยที่", "שלום", "Ж"]);
    let long = (words.clone(), 1..900_usize).prop_map(|(word, times)| word.repeat(times));
    let token = prop_oneof![12 => marks.prop_map(String::from), 8 => words.prop_map(String::from), 1 => long];
    prop::collection::vec(token, 0..80).prop_map(|tokens| tokens.concat())
}

fn assert_nothing_lost(source: &str, parts: &[String]) {
    let all = parts.concat();
    for letter in ['語', 'ไ', 'ש', 'Ж'] {
        assert!(
            all.matches(letter).count() >= source.matches(letter).count(),
            "{letter} was lost: {parts:?}"
        );
    }
}

/// The text of Telegram's HTML, if its tags are known and nest.
fn visible(html: &str) -> String {
    let (mut open, mut pieces) = (Vec::new(), html.split('<'));
    let mut text = pieces.next().unwrap().to_owned();
    for piece in pieces {
        let (tag, rest) = piece.split_once('>').unwrap();
        match tag.strip_prefix('/') {
            Some(name) => assert_eq!(open.pop(), Some(name)),
            None => open.push(tag.split(' ').next().unwrap()),
        }
        assert!(
            open.iter()
                .all(|name| ["b", "i", "s", "a", "code", "pre", "blockquote"].contains(name))
        );
        text += rest;
    }
    assert!(open.is_empty() && !text.contains('>'));
    assert_eq!(
        text.matches('&').count(),
        ["&amp;", "&lt;", "&gt;"].map(|entity| text.matches(entity).count()).iter().sum::<usize>()
    );
    text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn telegram_parts_fit_are_valid_and_lose_nothing(source in markdown()) {
        let parts = markup(&Html, &source);
        for text in parts.iter().map(|part| visible(part)) {
            prop_assert!(utf16_len(&text) <= 4096 && !text.trim().is_empty());
        }
        assert_nothing_lost(&source, &parts);
    }

    #[test]
    fn discord_parts_fit_close_their_fences_and_lose_nothing(source in markdown()) {
        let parts = markup(&Markdown, &source);
        for part in &parts {
            prop_assert!(utf16_len(part) <= 2000 && !part.trim().is_empty());
            prop_assert!(part.matches("```").count() % 2 == 0, "{part:?}");
        }
        assert_nothing_lost(&source, &parts);
    }

    #[test]
    fn digits_and_the_signs_between_them_always_arrive(
        sum in r"[0-9]{1,3}(( ?[-+*/^=<>~_%] ?|\*\*|__|~~|\*-|[.,:|&#!\\]|\)\*\(|\]\(|\[|\))[0-9]{1,3}){1,8}",
    ) {
        let source = format!("It is {sum} in all.");
        prop_assert_eq!(visible(&markup(&Html, &source).concat()), source);
    }

    #[test]
    fn any_text_that_shows_something_gives_a_part(source in ".{0,200}") {
        prop_assert_eq!(markup(&Html, &source).is_empty(), source.trim().is_empty());
    }
}

#[test]
fn formatting_is_translated() {
    for (source, telegram, discord) in [
        ("**a** _b_ ~~c~~ `d`", "<b>a</b> <i>b</i> <s>c</s> <code>d</code>", "**a** *b* ~~c~~ `d`"),
        (
            "# Title\n- one\n  1. two",
            "<b>Title</b>\n\n• one\n   1. two",
            "**Title**\n\n• one\n   1\\. two",
        ),
        (
            "```rust\na < b\n```",
            "<pre><code class=\"language-rust\">a &lt; b</code></pre>",
            "```rust\na < b\n```",
        ),
        ("> quoted\n> twice", "<blockquote>quoted\ntwice</blockquote>", "> quoted\n> twice"),
        (
            "[here](https://example.org)",
            "<a href=\"https://example.org\">here</a>",
            "[here](https://example.org)",
        ),
        ("[x](tg://user?id=1)", "x (tg://user?id=1)", "x (tg://user?id=1)"),
        ("Vec<T> & **open", "Vec&lt;T&gt; &amp; **open", "Vec<T> & \\*\\*open"),
        ("|a|b|\n|-|-|\n|1|22|", "<pre>a  b\n-  --\n1  22</pre>", "```\na  b\n-  --\n1  22\n```"),
        ("|עיר|מזג|\n|-|-|\n|חיפה|חם|", "<b>עיר: חיפה</b>\nמזג: חם", "**עיר: חיפה**\nמזג: חם"),
    ] {
        assert_eq!([markup(&Html, source), markup(&Markdown, source)], [[telegram], [discord]]);
    }
}

#[test]
fn prose_that_looks_like_markup_arrives_as_written() {
    for source in [
        "20*30*15 cm, or w*h*d, 2**3**4 and 2 *3* 4",
        "2. Oslo\n5. ten\n\n9) blue",
        "shop/__init__.py and __main__, _a_.py or self._x_",
        r"C:\Users\sam\.ssh, \\nas\photos\_old and C:\*.txt or C:\temp\",
        "~900 yen (~$6), $5-$10 and $HOME_DIR/$USER",
        r"\int_0^1 x\,dx and ^\d+\.\d+$ or \[a\]",
        "src/*/lib/*.rs, **/*.md and /* this */",
        "12\n+ 3\n- 5\n---\n10",
        "> 5 kg costs more",
        "It is $5 for plan_a and 10$ for b",
        r"sed 's/\(foo\)/x/' \[citation needed\]",
        "COUNT(*) or SUM(*), 2**n and 2**k, 50%*x*2",
        "rows[1](2), &lt; and f(**a) or g(**b)",
        "https://example.org/_a_/~b~/*c*?d=1&copy;",
    ] {
        assert_eq!(visible(&markup(&Html, source).concat()), source);
    }
}

#[test]
fn what_is_meant_as_markup_still_is() {
    for (source, expected) in [
        ("**หมายเหตุ:**พกร่ม **提示：**请", "<b>หมายเหตุ:</b>พกร่ม <b>提示：</b>请"),
        ("这是**“重点”**内容", "这是<b>“重点”</b>内容"),
        (
            "**4.5**/5, **3**-4, **20*30** and *Really.*",
            "<b>4.5</b>/5, <b>3</b>-4, <b>20*30</b> and <i>Really.</i>",
        ),
        (r"snake\_case \*x\* \$5 `a\_b`", r"snake_case *x* $5 <code>a\_b</code>"),
        (r"\(x^2\), $a_1$ and \[ e^{i\pi} \]", r"x², a₁ and <code>e^{i\pi}</code>"),
        ("- Shirt\n  - 38\n  - 40", "• Shirt\n   • 38\n   • 40"),
        ("*May change.* *Ask.* *yes*/*no*", "<i>May change.</i> <i>Ask.</i> <i>yes</i>/<i>no</i>"),
        ("> 5 stars\n> really", "<blockquote>5 stars\nreally</blockquote>"),
        ("- 2 eggs\n* salt", "• 2 eggs\n\n• salt"),
        ("[1](http://a.org/b_c)", "<a href=\"http://a.org/b_c\">[1]</a>"),
    ] {
        assert_eq!(markup(&Html, source), [expected]);
    }
}

#[test]
fn discord_gets_no_backslash_in_a_label_or_an_address() {
    for (source, expected) in [
        ("[read_to_end | Docs](https://a.org)", "[read_to_end | Docs](https://a.org)"),
        ("[`a*b`](https://a.org)", "`a*b` (<https://a.org>)"),
        ("ดูที่https://a.org/b_c?d[]=1 e_f", r"ดูที่https://a.org/b_c?d[]=1 e\_f"),
        ("2. a\n5. b\n\n7\n- 5", "2\\. a\n5\\. b\n\n7\n\\- 5"),
    ] {
        assert_eq!(markup(&Markdown, source), [expected]);
    }
}

#[test]
fn a_split_prefers_paragraphs_and_reopens_formatting() {
    let (first, second) = ("a ".repeat(600), "b ".repeat(1200));
    let parts = markup(&Markdown, &format!("{first}\n\n**{}**", second.trim()));
    assert_eq!(parts[0], first.trim());
    assert!(
        parts.len() == 3
            && parts[1..].iter().all(|part| part.starts_with("**b") && part.ends_with("b**"))
    );
}

#[test]
fn text_without_spaces_is_split_between_graphemes() {
    for unit in ["ที่", "👩‍👩‍👧", "שָׁ"] {
        let parts = markup(&Html, &unit.repeat(3000));
        assert!(
            parts.len() > 1
                && parts.iter().all(|part| part.graphemes(true).all(|grapheme| grapheme == unit))
        );
    }
}

#[test]
fn formatting_cannot_multiply_an_answer() {
    let table = |heading: usize, rows| {
        format!("|{}|b|\n|-|-|\n{}", "word ".repeat(heading), "|1|2|\n".repeat(rows))
    };
    let link = format!("{}\n\n[a]: https://example.org/{}", "[a] ".repeat(5000), "x".repeat(450));
    let wide = format!("{}|\n{}|\n{}", "|a".repeat(2000), "|-".repeat(2000), "|1\n".repeat(2000));
    for source in [table(120, 200), table(4800, 4000), "*a* ".repeat(12_000), link, wide] {
        for dialect in [&Html as &dyn Dialect, &Markdown] {
            let parts = markup(dialect, &source).len();
            assert!(parts <= 3 + 2 * source.len() / dialect.limit(), "{parts} for {source:.40}");
        }
    }
    assert!(markup(&Html, &table(120, 200))[0].contains("word | b</b>\n1 | 2\n1 | 2"));
}
