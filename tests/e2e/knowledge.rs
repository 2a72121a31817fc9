//! The owner's documents, and pinned notes.

use std::fs;

use serde_json::{Value, json};

use crate::{
    fakes::{
        Platform,
        model::{answer, tool_call},
    },
    files,
    stage::Stage,
};

on_both_stores!(
    passages_reach_the_first_prompt_and_follow_their_file,
    another_language_finds_its_passage_whose_vector_is_paid_for_once,
    pinned_notes_that_do_not_fit_are_told_of
);

fn put(stage: &mut Stage<impl Platform>, name: &str, content: impl AsRef<[u8]>) {
    stage.set("knowledge.folder = 'knowledge'");
    fs::create_dir_all(stage.path("knowledge")).unwrap();
    fs::write(stage.path("draft"), content).unwrap();
    fs::rename(stage.path("draft"), stage.path("knowledge").join(name)).unwrap();
}

fn prices(of_the_hat: u32) -> String {
    let rows: String =
        (0..400).map(|number| format!("cotton shirt {number};{number}\r\n")).collect();
    format!("\u{feff}item;baht\r\n{rows}panama hat;{of_the_hat}\r\nsilk scarf;905")
}

fn content(body: &Value, at: usize) -> &str {
    body["messages"][at]["content"].as_str().unwrap()
}

async fn passages_reach_the_first_prompt_and_follow_their_file(mut stage: Stage<impl Platform>) {
    stage.set("admin.show_text = true");
    put(&mut stage, "prices.csv", prices(771));
    put(&mut stage, "torn.pdf", "%PDF-1.4 and no more");
    stage.model.script(|number, _| match number {
        1 => Some(tool_call("search_documents", json!({ "query": "scarf" }))),
        _ => Some(answer(&format!("answer {number}"))),
    });
    let bot = stage.start().await;
    assert!(bot.says("torn.pdf: left out").await.contains("damaged"));
    stage.say("what is the panama?");
    let first = stage.model.asked("panama").await;
    assert!(content(&first, 1).contains("[prices.csv]\nitem | baht\npanama hat | 771"));
    stage.hears("answer 0").await;

    put(&mut stage, "prices.csv", prices(772));
    bot.log.until(|log| log.matches("files in use").count() == 2).await;
    stage.say("and today?");
    stage.hears("answer 2").await;
    let last = stage.model.asked("and today?").await;
    assert!(
        content(&last, 3).contains("panama hat | 772")
            && content(&last, 5).contains("silk scarf | 905")
    );
    assert!(content(&last, 0) == content(&first, 0) && !last.to_string().contains("771"));
    assert!(stage.cli("transcript 1").await.contains("prices.csv: panama hat | 771"));
}

async fn another_language_finds_its_passage_whose_vector_is_paid_for_once(
    mut stage: Stage<impl Platform>,
) {
    stage.set("embeddings.name = 'e'\nknowledge.tokens = 200\nbudget.monthly_tokens = 2000");
    stage.set(&format!("admin.show_text = true\naccess.owners = ['{}:1']", stage.platform.name()));
    let pages = String::from_iter(
        (0..40).map(|number| format!("# Page {number}\nWe open at nine, and close at five.\n")),
    );
    put(&mut stage, "faq.md", format!("{pages}# Money\nA refund takes nine days."));
    stage.model.state.change(|calls| calls.most_embedded = Some(8));
    let bot = stage.start().await;
    bot.says("embedded 41 of 41").await;
    stage.say("¿una devolución?");
    assert!(stage.model.asked("devolución").await.to_string().contains("nine days"));
    stage.hears("nine days").await;

    put(&mut stage, "faq.md", format!("{pages}# Money\nA refund takes ten days."));
    bot.says("embedded 1 of 1").await;
    let found = stage.cli("knowledge search devolución").await;
    assert!(found.contains("(found by meaning)\nA refund takes ten days"), "{found}");
    assert_eq!(
        stage
            .model
            .state
            .get()
            .embedded
            .iter()
            .filter(|text| text.contains("We open") && text.starts_with("Page"))
            .count(),
        40
    );

    stage.model.state.change(|calls| calls.most_embedded = Some(0));
    stage.say("how long is a refund?");
    stage.hears("ten days").await;
    stage.hears("by spelling alone").await;
    assert!(stage.cli("transcript 1").await.contains("by spelling alone"));
    stage.say("/usage");
    stage.hears("which no limit counts").await;
}

#[tokio::test]
async fn a_small_folder_of_office_files_goes_in_whole() {
    let mut stage = Stage::telegram().await;
    put(&mut stage, "a.docx", files::word("Soups", "leek soup"));
    put(&mut stage, "b.XLSX", files::workbook());
    put(&mut stage, "c.pdf", files::pdf("Returns", "Bring it back within a month"));
    let whole = stage.cli("knowledge search anything").await;
    for words in [
        "[a.docx › Soups]\nleek soup",
        "[b.XLSX › Prices]\nbaht\n4.25",
        "[c.pdf › Returns]\nBring it",
    ] {
        assert!(whole.contains(words), "{whole}");
    }
    assert!(
        !whole.contains("Costs")
            && stage.cli("doctor").await.contains("sheet Costs: hidden, and left out")
    );
    stage.try_cli("chat", "hello").await.unwrap();
    let body = stage.model.asked("hello").await;
    assert!(content(&body, 0).contains(&whole) && !body.to_string().contains("search_documents"));
}

async fn pinned_notes_that_do_not_fit_are_told_of(mut stage: Stage<impl Platform>) {
    stage.set("model.context_tokens = 4000\nnotes.pinned = ['shared/prices', 'hours', 'faq']");
    stage.try_cli("notes put prices", &prices(771)).await.unwrap();
    stage.try_cli("notes put hours", "nine to five").await.unwrap();
    let report = stage.cli("doctor").await;
    assert!(
        report.contains("there is no note faq") && report.contains("prices has about"),
        "{report}"
    );
    stage.model.script(|_, body| {
        let texts = body["messages"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(|message| message["content"].as_str());
        let read: String = texts.collect();
        let offset = read.rsplit_once("offset ")?.1.split('.').next();
        (!read.contains("its end")).then(|| {
            tool_call("read_note", json!({ "name": "prices", "scope": "shared", "offset": offset }))
        })
    });
    let bot = stage.start().await;
    bot.says("so it is cut").await;
    stage.chat("hello").await;
    let last = stage.model.asked("hello").await;
    assert!(
        content(&last, 0).contains("nine to five") && content(&last, 0).contains("\n\n[… cut …]")
    );
    assert!(last.to_string().contains("panama hat;771"));
}
