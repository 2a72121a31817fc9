//! Answers as for a new customer, for `/try` and `lullbot quiz`. Nothing passes a gate, so nothing is kept.

use super::{
    ModelResponder,
    converse::{self, Finished},
    occasion::{Occasion, numbers_of},
    pictures,
    prompt::PromptParts,
    tools::notes::NoteAccess,
};
use crate::{
    bot::{Bot, FilledPhrase, Phrase, budget},
    ids::{ConversationId, HistoryId},
    model::Meter,
    records::{CallPurpose, GenerationOutcome},
    store::Tx,
    support::time::Time,
    turn::{Question, Trial},
};

const SOURCES_NAMED: usize = 8;

pub async fn run(responder: &ModelResponder, question: &str, payer: ConversationId) -> Trial {
    let failure = |cause: &str| Trial {
        remarks: vec![Phrase::TrialFailed.with("cause", cause)],
        ..Trial::default()
    };
    let Some(model) = responder.models.choose(1, None) else { return failure("the model is down") };
    let (meter, limit) =
        (Meter::default(), responder.models.server(model.rank).prompt_limit(HistoryId(0)));
    let occasion = Occasion::Trial { payer, meter: &meter };
    let read = move |tx: &Tx, bot: &Bot| {
        PromptParts::read_for_newcomer(
            tx,
            bot,
            bot.usual_persona(),
            &NoteAccess::of_nobody(),
            limit,
        )
    };
    let question = Question { text: question.into(), at: Time::now(), ..Question::default() };
    let Ok((parts, toolbox)) = responder.gather(occasion, read, question).await else {
        return failure("the database failed");
    };
    let outcome = {
        let _slot = responder.slots.free.acquire().await;
        converse::run(responder, occasion, &model, &parts, toolbox, limit).await
    };
    let usage = meter.usage();
    let book = move |tx: &Tx, bot: &Bot| {
        budget::book_aside(
            tx,
            &bot.settings,
            payer,
            CallPurpose::Trial,
            &model.name,
            &usage,
            GenerationOutcome::Used,
        )
    };
    let _ = responder.store.commit(book).await;
    match outcome {
        Ok(Ok(finished)) => {
            let mut remarks = remarks(&parts, &finished);
            let layout =
                pictures::lay_out(&responder.store, &finished.completion.text, &mut remarks).await;
            Trial { remarks, layout, answer: finished.completion.text }
        }
        Ok(Err(error)) => failure(&error.cause),
        Err(_) => failure("the database failed"),
    }
}

fn remarks(parts: &PromptParts, Finished { prompt, of_tools, .. }: &Finished) -> Vec<FilledPhrase> {
    let facts = (!parts.facts.is_empty()).then(|| numbers_of(&parts.facts));
    let passages = prompt.excerpts.as_ref().map(|excerpts| excerpts.sources()).unwrap_or_default();
    let more =
        (passages.len() > SOURCES_NAMED).then(|| format!("+{}", passages.len() - SOURCES_NAMED));
    let sources = Vec::from_iter(
        facts
            .into_iter()
            .chain(passages.into_iter().take(SOURCES_NAMED).map(String::from))
            .chain(more),
    );
    let mut remarks = vec![match &sources[..] {
        [] => Phrase::TrialNoSources.into(),
        _ => Phrase::TrialSources.with("sources", sources.join("; ")),
    }];
    let lack_of_meaning =
        prompt.excerpts.as_ref().and_then(|excerpts| excerpts.lack_of_meaning.as_ref());
    remarks.extend(lack_of_meaning.map(|cause| Phrase::TrialBySpelling.with("cause", cause)));
    remarks.extend(of_tools.not_run.iter().map(|call| Phrase::TrialNotRun.with("call", call)));
    remarks.extend(
        of_tools
            .held
            .notes
            .iter()
            .map(|write| Phrase::TrialNote.with("name", write.note.name.as_str())),
    );
    remarks.extend((!of_tools.held.questions.is_empty()).then(|| Phrase::TrialNotKnown.into()));
    remarks.extend(
        of_tools.hand_off.as_ref().map(|reason| Phrase::TrialHandOff.with("reason", reason)),
    );
    remarks
}
