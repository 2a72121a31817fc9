use std::fs;

use proptest::{prelude::*, test_runner::RngSeed};

use super::{excerpts::FoundBy, folder::Folder, passages::Passage, *};
use crate::{
    document::{self, Format},
    settings::Knowledge,
    text::tokens,
};

fn passages_of(name: &str, text: &str, format: Format) -> Vec<Passage> {
    let (mut all, document) = (Vec::new(), document::read(text.as_bytes(), format, 0).unwrap());
    passages::split(name, None, &document.blocks, &mut |passage| all.push(passage));
    all
}

fn prose(text: &str) -> Vec<Passage> {
    passages_of("faq.md", text, Format::Markdown)
}

fn shown(passages: Vec<Passage>) -> String {
    let passages = passages.into_iter().map(|passage| (passage, FoundBy::Folder)).collect();
    Excerpts { passages, ..Excerpts::default() }.to_string()
}

fn rows(text: &str) -> String {
    shown(passages_of("prices", text, Format::Separated))
}

fn settings(folder: &std::path::Path) -> Knowledge {
    Knowledge { folder: Some(folder.into()), ..Knowledge::default() }
}

impl Shelf {
    /// By spelling alone.
    fn excerpts(&self, query: &Query, tokens: i64) -> anyhow::Result<Excerpts> {
        self.whole(tokens)?.map_or_else(|| self.search(query, &[], tokens), Ok)
    }
}

async fn shelf_of(files: &[(&str, &str)]) -> Shelf {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    read(&settings(folder.path()), Default::default()).await.unwrap().0
}

#[test]
fn a_passage_has_its_headings_and_a_row_its_header() {
    let text = "Shop\n===\n## Closed on Sundays\n## Returns\nWithin a month.\n```\n# no heading\n```\n\
                ## Post\nto | days\n--|--\nLaos | 4\n\nOr collect it.";
    assert_eq!(
        shown(prose(text)),
        "[faq.md › Shop]\nClosed on Sundays\n[faq.md › Shop › Returns]\nWithin a month.\n```\n# no heading\n```\n\
         [faq.md › Shop › Post]\nto | days\nLaos | 4\n[faq.md › Shop › Post]\nOr collect it.\n"
    );
}

#[test]
fn tables_with_one_header_stay_apart_under_their_captions() {
    let text = "**Women**\n\ncut | baht\n-|-\nshort | 45\n\n**Men**\n\ncut | baht\n-|-\nshort | 25";
    let shown = shown(prose(text));
    assert!(
        shown.contains("Women\ncut | baht\nshort | 45\n")
            && shown.ends_with("Men\ncut | baht\nshort | 25\n"),
        "{shown}"
    );
}

#[test]
fn a_question_stays_with_its_answer() {
    let answer = "It depends on many things. ".repeat(12);
    let passages =
        prose(&format!("Can I pay cash?\n\n{answer}\n\n**Do you deliver?**\n\n{answer}"));
    let starts: Vec<_> =
        passages.iter().map(|passage| passage.text.lines().next().unwrap()).collect();
    assert_eq!(starts, ["Can I pay cash?", "Do you deliver?"]);
}

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    let expected = "[prices]\nitem | price\nhat, red | 1,50\ncap | 2,50\n";
    for saved in [
        "item,price\n\"hat, red\",\"1,50\"\ncap,\"2,50\"",
        "item;price;;\r\n;;;\r\nhat, red;1,50;;\r\n\r\ncap ; 2,50;;\r\n",
        "sep=;\r\nitem;price\r\n\"hat,\nred\";1,50\r\ncap;2,50",
        "item\tprice\rhat, red\t1,50\rcap\t2,50",
    ] {
        assert_eq!(rows(saved), expected, "{saved:?}");
    }
    assert_eq!(
        rows("In baht,\n\nitem,price\nhat,1\ncap,2"),
        "[prices]\nIn baht\nitem | price\nhat | 1\ncap | 2\n"
    );
}

#[test]
fn a_row_keeps_what_the_layout_says_of_it() {
    for (table, end) in [
        (",weekday,weekend\nroom,5,6", "[prices]\n| weekday | weekend\nroom | 5 | 6\n"),
        (
            "Hats,Tel 021,2026\ncode,item,retail,sale\nH,hat,4,3\nC,cap,2,1",
            "code | item | retail | sale\nH | hat | 4 | 3\nC | cap | 2 | 1\n",
        ),
        (
            "repair,price\nphone A,\nscreen,1\nglass,2\nphone B,\nscreen,3",
            "[prices › phone B]\nrepair | price\nscreen | 3\n",
        ),
        (
            "phone A\nrepair,price\nscreen,1\nphone B\nrepair,price\nscreen,3",
            "[prices]\nphone B\nrepair | price\nscreen | 3\n",
        ),
        (
            "item,price\nhat,1\nsold out,\ncap,2",
            "[prices]\nitem | price\nhat | 1\nsold out\ncap | 2\n",
        ),
    ] {
        assert!(rows(table).ends_with(end), "{}", rows(table));
    }
    let typed = passages_of(
        "faq.txt",
        "| Prices |\n| item | sale |\n| hat | 3 |\n| cap | 1 |",
        Format::Plain,
    );
    assert_eq!(shown(typed), "[faq.txt]\nPrices\nitem | sale\nhat | 3\ncap | 1\n");
    let unclosed = format!("item\tprice\n\"Big hat\t10\n{}", "cap\t2\n".repeat(30));
    let error = document::read(unclosed.as_bytes(), Format::Plain, 0).unwrap_err();
    assert!(error.to_string().contains("line 2 opens a quote"));
}

#[tokio::test]
async fn the_best_passage_comes_first_in_any_script_and_spelling() {
    let facts = [
        ("refunded?", "Refunds take ten days."),
        ("จัดส่งฟรีไหม", "ร้านเราจัดส่งฟรีทั่วประเทศ"),
        ("几点关门", "本店每天晚上九点关门。"),
        ("배송비", "배송비는 삼천 원입니다."),
        ("שָׁעוֹת פתיחה", "שעות הפתיחה הן מתשע עד חמש"),
        ("ГАРАНТИЯ", "Гарантию даём на два года."),
        ("doi tra", "Đổi trả trong bảy ngày."),
        ("ａｂ-417", "Part AB417 is sold out."),
        ("๕๑๒", "Model 512 is new."),
        ("६१८", "Model 618 is old."),
        ("リンゴ", "りんごは百円です。"),
        ("كيف", "کیف چرمی"),
        ("ab 4170", "Part AB4170 is in stock."),
    ];
    let text: String = facts.iter().map(|(_, fact)| format!("# -\n{fact}\n")).collect();
    let shelf = shelf_of(&[("faq.md", &text)]).await;
    for (question, fact) in facts {
        assert_eq!(shelf.excerpts(&Query::new(question), 40).unwrap().passages[0].0.text, fact);
    }
    assert!(shelf.excerpts(&Query::new("?"), 2000).unwrap().is_whole);
    assert_eq!(shelf.excerpts(&Query::new("?"), 40).unwrap().count(), 0);
}

#[tokio::test]
async fn rows_do_not_crowd_out_prose_and_a_follow_up_keeps_its_subject() {
    let row = |item: &str| format!("{item},red,71\n{item},blue,72\n");
    let list: String = (0..400).map(|number| row(&format!("shirt to return {number}"))).collect();
    let faq =
        format!("{} You may return a shirt within a month.", "We are a small shop. ".repeat(40));
    let list = format!("item,colour,price\n{list}{}", row("very wide woven straw panama hat"));
    let shelf = shelf_of(&[("prices.csv", &list), ("faq.txt", &faq)]).await;
    let found = |query: Query| shelf.excerpts(&query, 600).unwrap().to_string();

    assert!(found(Query::new("may I return a shirt?")).contains("within a month"));
    let earlier = || [("how much is the panama in blue?", "72 baht.")].into_iter();
    assert!(!found(Query::new("and in red?")).contains("panama"));
    assert!(found(Query::new("and in red?").after(earlier())).contains("panama hat | red | 71"));
    assert!(found(Query::new("small shop?").after(earlier())).contains("within a month"));
}

#[tokio::test]
async fn a_table_that_fits_comes_whole_and_an_offer_is_found_by_a_yes() {
    let teas: String =
        (0..40).map(|number| format!("oolong {number},{}\n", 7100 + number)).collect();
    let faq = format!(
        "{}# Gifts\nWrapping comes in silver.",
        "# Shop\nWe open at nine, and close at five.\n".repeat(200)
    );
    let shelf =
        shelf_of(&[("teas.csv", &format!("kind,baht\n{teas}assam,1")), ("faq.md", &faq)]).await;
    let found = |query: Query, tokens| shelf.excerpts(&query, tokens).unwrap().to_string();
    assert_eq!(found(Query::new("is assam cheapest?"), 600).matches("oolong").count(), 40);
    assert!(
        found(Query::new("is assam cheapest?"), 100)
            .contains("assam | 1\n[This table has more rows]")
    );
    let offer = format!("{}Shall I tell you of our wrapping?", "Good morning to you. ".repeat(30));
    assert!(
        found(Query::new("yes please").after([("hi", &*offer)].into_iter()), 100)
            .contains("silver")
    );
}

#[test]
fn a_file_of_several_segments_is_replaced_all_at_once() {
    let mut index = index::Index::new().unwrap();
    let passage = |text: String| Passage { source: "faq.md".into(), text, ..Passage::default() };
    let best = |index: &index::Index, question| {
        let found = index.shelf(false).excerpts(&Query::new(question), 2000).unwrap();
        found
            .passages
            .first()
            .map(|(best, _)| best.text.trim_end_matches(|c: char| !c.is_alphanumeric()).to_owned())
    };
    index.add("faq.md", &passage("hat 1 is sold out".into())).unwrap();
    index.commit().unwrap();
    index.remove("faq.md").unwrap();
    // Marks take room in the store, and no time to index.
    let mut random = fastrand::Rng::with_seed(1);
    for number in 0..2000 {
        let marks = String::from_iter((0..1000).map(|_| random.char('!'..='/')));
        index.add("faq.md", &passage(format!("hat {number} is in stock{marks}"))).unwrap();
    }
    assert_eq!(best(&index, "hat 1").unwrap(), "hat 1 is sold out");

    index.finish().unwrap();
    assert_eq!(index.shelf(true).searcher.segment_readers().len(), 2);
    assert_eq!(best(&index, "hat 1 sold out").unwrap(), "hat 1 is in stock");
    assert_eq!(best(&index, "hat 1999").unwrap(), "hat 1999 is in stock");
}

#[tokio::test]
async fn changes_are_followed_and_each_problem_is_named_once() {
    let path = tempfile::tempdir().unwrap();
    let mut folder = Folder::new(&settings(path.path())).unwrap();
    let mut after = |name: &str, content: Option<&[u8]>| {
        let file = path.path().join(name);
        content
            .map_or_else(|| fs::remove_file(&file), |content| fs::write(&file, content))
            .unwrap();
        let problems = folder.catch_up(&|_| {}).unwrap().join("\n");
        (folder.shelf().excerpts(&Query::new(""), 2000).unwrap().to_string(), problems)
    };
    assert_eq!(after("a.txt", Some(b"one")), ("[a.txt]\none\n".into(), String::new()));
    assert!(after("b.pages", Some(b"two")).1.starts_with("b.pages: left out: only Markdown"));
    assert_eq!(after("~$a.docx", Some(b"a lock")).1, "");
    assert_eq!(after("a.txt", Some(b"three")), ("[a.txt]\nthree\n".into(), String::new()));
    assert_eq!(after("c.md", Some(b"four")).0, "[a.txt]\nthree\n[c.md]\nfour\n");
    assert!(after("a.txt", Some(b"caf\xe9")).1.contains("save it as UTF-8"));
    assert_eq!(after("c.md", None), (String::new(), String::new()));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..ProptestConfig::default() })]

    #[test]
    fn no_word_is_lost_and_no_passage_is_too_long(gaps in prop::collection::vec(" {1,3}|\\. |\\?\n|\n{1,2}|\n#{1,3} |\n\\| |ก{0,400}", 1..300)) {
        let text: String = gaps.iter().enumerate().map(|(number, gap)| format!("w{number}w{gap} ")).collect();
        let passages = prose(&text);
        prop_assert!(passages.iter().all(|passage| tokens::estimate(&passage.text) <= passages::MOST_TOKENS + 1));
        let all = shown(passages);
        for number in 0..gaps.len() {
            prop_assert!(all.contains(&format!("w{number}w")), "{number} of {text:?}");
        }
    }

    #[test]
    fn any_text_can_be_read(text in "(\\PC|[0-9\n\",;]|1{30}){0,200}") {
        prop_assert!(grams::of(&text).iter().all(|gram| !gram.is_empty()));
        prop_assert!(!passages_of("any", &("a".to_owned() + &text), Format::Separated).is_empty());
    }
}

#[tokio::test]
async fn a_renamed_folder_keeps_its_documents_while_they_are_read_again() {
    let path = tempfile::tempdir().unwrap();
    let [old, new] = ["2026", "2027"].map(|name| path.path().join(name));
    std::fs::create_dir(&old).unwrap();
    std::fs::write(old.join("hats.md"), "A panama is 77 baht.").unwrap();
    std::fs::write(old.join("caps.md"), "A cap is 15 baht.").unwrap();
    let mut folder = folder::Folder::new(&settings(path.path())).unwrap();
    folder.catch_up(&|_| {}).unwrap();

    std::fs::rename(&old, &new).unwrap();
    let published = std::cell::RefCell::new(Vec::new());
    folder.catch_up(&|shelf| published.borrow_mut().push(shelf)).unwrap();
    let shown = |shelf: &Shelf| shelf.excerpts(&Query::new("panama"), 2000).unwrap().to_string();
    assert!(published.borrow().iter().all(|shelf| shown(shelf).matches("77 baht").count() == 1));
    assert!(shown(&folder.shelf()).contains("2027") && !shown(&folder.shelf()).contains("2026"));
}
