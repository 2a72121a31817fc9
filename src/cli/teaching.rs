//! `lullbot unanswered` and `lullbot quiz`.

use std::path::Path;

use anyhow::{Context, bail, ensure};

use super::{
    knowledge::embed_the_rest,
    logging,
    output::{progress, remark, say, table, tame},
    serve::{self, NO_MODEL},
};
use crate::{
    adapters::terminal::Terminal,
    document,
    ids::ConversationId,
    knowledge::open_questions,
    records::lessons,
    respond::model::Models,
    settings::Settings,
    store::{IfMissing, Store},
    support::{files, time::HOUR},
};

pub async fn unanswered(settings: &Settings, as_json: bool) -> anyhow::Result<()> {
    let store = Store::open(&settings.database, IfMissing::Fail).await?;
    let all = store.report(open_questions::all).await?;
    match &all[..] {
        _ if as_json => {
            all.iter().try_for_each(|open| anyhow::Ok(say!("{}", serde_json::to_string(open)?)?))?
        }
        [] => remark("There are no open questions."),
        _ => {
            let rows = all.iter().map(|open| {
                vec![format!("#{}", open.number), open.count.to_string(), open.question.clone()]
            });
            say!("{}", table(&["number", "count", "question"], rows))?;
        }
    }
    Ok(())
}

#[derive(Debug, PartialEq)]
struct QuizRow {
    question: String,
    expect: String,
    never: String,
}

pub async fn quiz(settings: Settings, file: &Path) -> anyhow::Result<()> {
    let read = || read_quiz(&files::text(&std::fs::read(file)?)?);
    let rows = read().with_context(|| file.display().to_string())?;
    ensure!(settings.agent.is_none(), "your agent is not run by `quiz`, since it might act");
    ensure!(settings.model.is_set(), NO_MODEL);
    logging::start_for_chat(&settings.log);
    let models = Models::from_settings(&settings);
    let shared = serve::share(settings, models).await?.context("it was stopped")?;
    shared.library.taught(shared.store.read(lessons::revision).await?).await?;
    shared.library.until_read(HOUR).await;
    embed_the_rest(&shared.library).await;
    let (responder, book) =
        (shared.responder(shared.store_for(&Terminal::new("quiz"))), shared.phrases.book(None));
    let (bar, mut failures) = (progress(rows.len() as u64).with_message("asking"), 0);
    for (number, row) in (1..).zip(&rows) {
        let trial = shared
            .stopping
            .run_until_cancelled(responder.try_out(&row.question, ConversationId(0)))
            .await;
        let trial = trial.context("it was stopped")?;
        let fault = row.fault_of(&trial.answer);
        failures += usize::from(fault.is_some());
        bar.suspend(|| {
            say!(
                "{}  {number}/{}  {}",
                if fault.is_some() { "FAIL" } else { "ok  " },
                rows.len(),
                tame(&row.question)
            )?;
            // The first remark names the sources, which matter only for a wrong answer.
            let remarks = book.lines(&trial.remarks).into_iter().skip(usize::from(fault.is_none()));
            fault.into_iter().chain(remarks).try_for_each(|line| say!("      {}", tame(&line)))
        })?;
        bar.inc(1);
    }
    bar.finish_and_clear();
    ensure!(failures == 0, "{failures} of {} answers are wrong", rows.len());
    Ok(say!("All {} answers are right.", rows.len())?)
}

fn read_quiz(text: &str) -> anyhow::Result<Vec<QuizRow>> {
    let mut rows = document::separated_rows(text)?.into_iter().filter(|row| row.filled() > 0);
    let header = rows.next().unwrap_or_default();
    let column = |name| header.cells().position(|cell| cell.eq_ignore_ascii_case(name));
    let (question @ Some(_), expect @ Some(_)) = (column("question"), column("expect")) else {
        bail!("its first row must name the columns `question` and `expect`, and may name `never`");
    };
    let mut quiz = Vec::new();
    for row in rows {
        let [question, expect, never] = [question, expect, column("never")]
            .map(|at| at.and_then(|at| row.cells().nth(at)).unwrap_or_default().to_owned());
        ensure!(!question.is_empty(), "the row `{row}` has no question");
        ensure!(
            row.width() <= header.width(),
            "the row `{row}` has more cells than the header; put a text with a comma in quotes"
        );
        quiz.push(QuizRow { question, expect, never });
    }
    ensure!(!quiz.is_empty(), "it has no questions");
    Ok(quiz)
}

/// Letter case, spacing, emphasis and the commas of thousands do not count. Words and numbers count only whole.
fn has_words(answer: &str, words: &str) -> bool {
    let (answer, words) = (plain(answer), plain(words));
    // Thai, Chinese and the other scripts from here on have no spaces, and Hebrew joins small words to the next.
    let is_spaced = |c: char| c.is_alphabetic() && c < '\u{590}';
    let goes_on = |edge: char, beyond: &mut dyn Iterator<Item = &char>| match beyond.next() {
        Some('.' | ',') => edge.is_numeric() && beyond.next().is_some_and(|c| c.is_numeric()),
        Some(&next) => edge.is_numeric() && next.is_numeric() || is_spaced(edge) && is_spaced(next),
        None => false,
    };
    let (Some(&first), Some(&last)) = (words.first(), words.last()) else { return true };
    answer.windows(words.len()).enumerate().any(|(at, found)| {
        found == words
            && !goes_on(first, &mut answer[..at].iter().rev())
            && !goes_on(last, &mut answer[at + words.len()..].iter())
    })
}

fn plain(text: &str) -> Vec<char> {
    let text =
        Vec::from_iter(text.to_lowercase().replace(['*', '`'], "").split_whitespace()).join(" ");
    let all = Vec::from_iter(text.chars());
    let digits_after = |at: usize| all[at + 1..].iter().take_while(|c| c.is_numeric()).count();
    let parts_thousands =
        |at: usize| all[at] == ',' && at > 0 && all[at - 1].is_numeric() && digits_after(at) == 3;
    (0..all.len()).filter(|at| !parts_thousands(*at)).map(|at| all[at]).collect()
}

impl QuizRow {
    fn fault_of(&self, answer: &str) -> Option<String> {
        let has = |words: &str| has_words(answer, words);
        match self {
            _ if answer.is_empty() => Some("There was no answer.".into()),
            Self { expect, .. } if !has(expect) => Some(format!("It lacks \"{expect}\": {answer}")),
            Self { never, .. } if !never.is_empty() && has(never) => {
                Some(format!("It has \"{never}\": {answer}"))
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quiz_reads_as_spreadsheets_save_it_and_numbers_count_only_whole() {
        let rows = read_quiz("Expect;Question;Never\r\n;;\r\n45 Baht;\"Bread; how much?\";38\r\n")
            .unwrap();
        assert_eq!(rows[0].question, "Bread; how much?");
        let is_right = |answer| rows[0].fault_of(answer).is_none();
        assert!(
            is_right("It is **45** baht, not 380.")
                && !is_right("145 baht")
                && !is_right("45 baht, or 38")
        );
        for (answer, words) in
            [("I do not know", "no"), ("1,180 baht", "180"), ("45.50 baht", "45")]
        {
            assert!(!has_words(answer, words), "{answer}");
        }
        assert!(
            has_words("It is 1,250.", "1250")
                && has_words("ราคา180บาทค่ะ", "180บาท")
                && has_words("No.", "no")
        );
        assert!(
            read_quiz("q,a\nx,y").is_err() && read_quiz("question,expect\nA, b,c\nd,e").is_err()
        );
    }
}
