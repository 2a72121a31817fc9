//! `/teach`, `/facts`, `/unteach`, `/unanswered`, `/answer` and `/try`.

use super::{CommandCall, Response};
use crate::{
    bot::{Phrase, budget},
    ids::{LessonId, QuestionNumber},
    knowledge::{open_questions, taught::LONGEST_FACT},
    notices::relay,
    platform::{Attachment, MediaKind, Quote},
    records::{
        FileReference, Lesson, LessonKind, Task, askings, errands, history,
        lessons::{self, NewLesson},
        messages,
    },
    store::{Result, Tx},
    text::{one_line, tokens},
};

const QUESTIONS_LISTED: usize = 30;
const LESSONS_LISTED: usize = 100;
/// `/facts` shows so much of each.
const TOKENS_OF_A_LESSON: i64 = 80;

pub fn teach(tx: &Tx, call: &CommandCall) -> Response {
    let message = call.new.message;
    let quote = message.quote.as_ref().filter(|quote| !relay::looks_like_one(quote));
    let exchange = quote.map(|quote| operators_exchange(tx, call, quote)).transpose()?.flatten();
    // Words in reply to a picture describe it. In reply to a document they are a fact, and the document stays private.
    let is_meant = |quote: &Quote| {
        call.argument.is_empty()
            || quote.attachments.iter().all(|file| file.kind == MediaKind::Image)
    };
    let files = match quote {
        Some(quote) if message.attachments.is_empty() && exchange.is_none() && is_meant(quote) => {
            &quote.attachments
        }
        _ => &message.attachments,
    };
    let quoted = quote.map_or("", |quote| quote.text.trim());
    let words = if call.argument.is_empty() { quoted } else { call.argument };
    match exchange {
        _ if !files.is_empty() => teach_files(tx, call, files, words),
        Some(exchange) if call.argument.is_empty() => save_fact(tx, call, &exchange),
        _ if words.is_empty() => call.says(Phrase::HowToTeach),
        _ => save_fact(tx, call, words),
    }
}

/// The operator's answer that this quotes, with the question that it answered.
fn operators_exchange(tx: &Tx, call: &CommandCall, quote: &Quote) -> Result<Option<String>> {
    let stored =
        quote.id.as_ref().map(|id| messages::find(tx, call.new.room, id)).transpose()?.flatten();
    let Some(answer) =
        stored.map(|stored| history::answer_linked_to(tx, stored.id)).transpose()?.flatten()
    else {
        return Ok(None);
    };
    let asked = history::turn_before(tx, &answer)?
        .map(|turn| messages::of_turn(tx, answer.conversation, turn));
    let asked = asked.transpose()?.unwrap_or_default();
    let question = Vec::from_iter(asked.iter().map(|message| &*message.text)).join(" ");
    Ok(Some(with_question(&tokens::ends(&question, 150), &answer.text)))
}

fn with_question(question: &str, answer: &str) -> String {
    let question = open_questions::without_contacts(question);
    if question.is_empty() { answer.into() } else { format!("Q: {question}\nA: {answer}") }
}

fn save_fact(tx: &Tx, call: &CommandCall, fact: &str) -> Response {
    if fact.chars().count() > LONGEST_FACT {
        return call.fills(Phrase::FactTooLong, "limit", LONGEST_FACT);
    }
    let number = lessons::add(tx, &NewLesson::Fact(fact), &call.sender)?;
    call.fills(Phrase::Taught, "fact", format!("#{number} {fact}"))
}

/// Each is fetched and read as an errand, which then responds.
fn teach_files(tx: &Tx, call: &CommandCall, files: &[Attachment], words: &str) -> Response {
    for Attachment { name, reference, .. } in files {
        let file = FileReference {
            platform: call.bot.id().platform().into(),
            reference: reference.clone(),
            name: one_line(name),
        };
        errands::add(
            tx,
            call.id,
            call.new.to_reply_to(tx)?,
            &Task::Teach { file, words: words.into() },
        )?;
    }
    Ok(None)
}

pub fn facts(tx: &Tx, call: &CommandCall) -> Response {
    let all = lessons::in_use(tx)?;
    if all.is_empty() {
        return Ok(Some(format!(
            "{} {}",
            call.book.say(Phrase::NothingTaught),
            call.book.say(Phrase::HowToTeach)
        )));
    }
    // `/facts WORDS` lists only those that have the words.
    let wanted = call.argument.to_lowercase();
    let all =
        Vec::from_iter(all.iter().filter(|lesson| lesson.words.to_lowercase().contains(&wanted)));
    if all.is_empty() {
        return call.says(Phrase::NoFactMatches);
    }
    let zone = call.bot.settings.time_zone();
    let line = |lesson: &&Lesson| {
        format!("{} ({})", in_words(lesson), lesson.at.in_zone(&zone, "%Y-%m-%d"))
    };
    let more = (all.len() > LESSONS_LISTED)
        .then(|| call.book.fill(Phrase::FactsMore, "count", all.len() - LESSONS_LISTED));
    let lines = Vec::from_iter(all.iter().take(LESSONS_LISTED).map(line).chain(more));
    Ok(Some(
        format!("{}\n\n{}", lines.join("\n"), call.book.say(Phrase::HowToUnteach)).trim().into(),
    ))
}

fn in_words(Lesson { id, kind, words, .. }: &Lesson) -> String {
    let sign = match kind {
        LessonKind::Fact => "",
        LessonKind::File => "📎 ",
        LessonKind::Picture => "🖼 ",
    };
    let start = tokens::head(words, TOKENS_OF_A_LESSON);
    format!(
        "#{id} {sign}{}{}",
        start.replace('\n', " "),
        if start.len() < words.len() { "…" } else { "" }
    )
}

pub fn unteach(tx: &Tx, call: &CommandCall) -> Response {
    let id = split_number(call.argument)
        .filter(|(_, rest)| rest.is_empty())
        .map(|(number, _)| LessonId(number));
    let Some(lesson) = lessons::in_use(tx)?.into_iter().find(|lesson| Some(lesson.id) == id) else {
        return call.says(Phrase::NoSuchFact);
    };
    lessons::remove(tx, lesson.id)?;
    call.fills(Phrase::Untaught, "fact", in_words(&lesson))
}

pub fn unanswered(tx: &Tx, call: &CommandCall) -> Response {
    match &open_questions::all(tx)?[..] {
        [] if call.bot.settings.knowledge.folder.is_none() && lessons::in_use(tx)?.is_empty() => {
            call.says(Phrase::TeachFirst)
        }
        [] => call.says(Phrase::NoOpenQuestions),
        all => Ok(Some(open_questions::in_words(all, QUESTIONS_LISTED, &call.book))),
    }
}

pub fn answer(tx: &Tx, call: &CommandCall) -> Response {
    let message = call.new.message;
    let Some((number, typed)) =
        split_number(call.argument).filter(|_| message.attachments.is_empty())
    else {
        return call.says(Phrase::HowToAnswer);
    };
    let quoted = message.quote.as_ref().filter(|quote| quote.author.is_some() && typed.is_empty());
    let answer = quoted.map_or(typed, |quote| quote.text.trim());
    let open =
        open_questions::all(tx)?.into_iter().find(|open| open.number == QuestionNumber(number));
    let fact = open.as_ref().map(|open| with_question(&open.question, answer)).unwrap_or_default();
    match open {
        Some(_) if fact.chars().count() > LONGEST_FACT => {
            call.fills(Phrase::FactTooLong, "limit", LONGEST_FACT)
        }
        Some(open) if askings::close(tx, open.number)? => {
            let response = match answer {
                "" => call.fills(Phrase::QuestionClosed, "number", open.number)?,
                _ => save_fact(tx, call, &fact)?,
            };
            let others = open
                .other_wordings
                .iter()
                .map(|wording| call.book.fill(Phrase::ClosedWithIt, "question", wording));
            Ok(Some(Vec::from_iter(response.into_iter().chain(others)).join("\n")))
        }
        _ => call.says(Phrase::NoSuchQuestion),
    }
}

pub fn try_out(tx: &Tx, call: &CommandCall) -> Response {
    if call.argument.is_empty() {
        return call.says(Phrase::HowToTry);
    } else if budget::percent_of_cap(tx, &call.bot.settings.budget)? >= Some(100) {
        return call.says(Phrase::OverCap);
    }
    errands::add(
        tx,
        call.id,
        call.new.to_reply_to(tx)?,
        &Task::Try { question: call.argument.into() },
    )?;
    // A slash command must be answered now, or its response is withdrawn.
    if call.new.message.is_slash_command() { call.says(Phrase::Trying) } else { Ok(None) }
}

/// From `7 text`, `#7 text` or `7: text`.
fn split_number(argument: &str) -> Option<(i64, &str)> {
    let (number, rest) = argument.split_once(char::is_whitespace).unwrap_or((argument, ""));
    Some((
        number.trim_start_matches('#').trim_end_matches([':', '.', ',']).parse().ok()?,
        rest.trim(),
    ))
}
