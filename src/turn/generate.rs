//! Step 3: read the question and ask the responder, while the person sees that the bot is at work.

use std::{convert::Infallible, time::Duration};

use tokio::{
    sync::OwnedSemaphorePermit,
    time::{Instant, sleep, sleep_until},
};

use super::{
    acquire::Acquired,
    attempt::{Attempt, Ended, Step},
    error::GenerationError,
    failure,
    generation::Generation,
    handoff,
    lease::Turn,
    no_reply, question,
    responder::{Answer, Ask, ReplyText, Responder},
    skip,
    stage::Draft,
    unseen::UnseenAnswer,
};
use crate::{
    bot::{Bot, access},
    layout::Arranger,
    model::written_calls,
    platform::Activity,
    records::{AccessLevel, Progress, Reply, Section, Syntax, leases, messages},
    store::Tx,
};

const PREVIEW_INTERVAL: Duration = Duration::from_secs(1);

pub async fn generate(
    turn: &Turn<'_>,
    responder: &dyn Responder,
    acquired: Acquired,
    slot: OwnedSemaphorePermit,
) -> Step<Draft> {
    let attempt_number = acquired.spent + 1;
    let ask = read_question(turn, acquired).await?;
    let (id, is_working) = Default::default();
    let (slot, shows_typing) = (Some(slot).into(), !ask.may_stay_silent());
    let generation = Generation { attempt_number, turn, slot, id, shows_typing, is_working };
    let working = async {
        tokio::select! {
            biased;
            outcome = responder.respond(&ask, &generation) => outcome,
            never = show_activity(&generation, &ask) => match never {},
        }
    };
    let began = Instant::now();
    let outcome = turn.watching(working).await.unwrap_or(Err(GenerationError::Ended));
    generation.slot.take();
    turn.is_unrepeatable.set(false);
    turn.written.set(generation.id.get().map(|generation| UnseenAnswer {
        generation,
        question: ask.messages.iter().map(|message| message.stored.id).collect(),
        text: match &outcome {
            Ok(Answer::Reply(reply)) => reply.text.clone(),
            _ => turn.meter.text(),
        },
    }));
    let usage = turn.meter.usage();
    Err(match outcome {
        Ok(Answer::Reply(reply)) => {
            turn.context.store.bot.pace.lock().note_answer(began.elapsed());
            return draft(&generation, &ask, reply);
        }
        Ok(Answer::HandOff { reason, held }) => {
            let held = held.to_json();
            turn.until_hearing(&mut Duration::default()).await?;
            turn.end(move |tx, bot, attempt| {
                no_reply::hand_off(tx, bot, attempt, &reason, held.as_deref(), &usage)
            })
            .await
        }
        Ok(Answer::Silence(held)) => {
            let held = held.to_json();
            turn.end(move |tx, bot, attempt| {
                no_reply::stay_silent(tx, bot, attempt, held.as_deref(), &usage)
            })
            .await
        }
        Err(GenerationError::Ended) => {
            tracing::info!("generation dropped");
            turn.show(Activity::Dropped).await;
            Ended
        }
        Err(error) => {
            turn.end(move |tx, bot, attempt| {
                failure::record_error(tx, bot, attempt, attempt_number, &error, &usage)
            })
            .await
        }
    })
}

/// Reads the messages up to the version that the lease covers. Newer ones are left for the next
/// turn, and the gate drops this one if there are any.
async fn read_question(turn: &Turn<'_>, acquired: Acquired) -> Step<Ask> {
    let Acquired { attempt, conversation, spent, .. } = acquired;
    let own = conversation.clone();
    let read = turn.context.store.read(move |tx, bot| {
        let covered = || messages::covered(tx, own.id, attempt.covers);
        tx.read_ahead(|| (covered(), access::level_in(tx, bot, &own)))?;
        let covered = covered()?;
        let level = access::level_in(tx, bot, &own)?;
        let messages = question::with_files(tx, covered)?;
        let reason = skip::find(tx, bot, &attempt, &own, level, &messages, spent)?;
        Ok((reason, messages, level, handoff::is_possible(tx, bot, &own)?))
    });
    let (reason, messages, level, may_hand_off) = match read.await {
        Ok(read) => read,
        Err(fault) => {
            let fault = fault.to_string();
            let spend = move |tx: &Tx, bot: &Bot, attempt: &Attempt| {
                leases::release(tx, attempt.conversation)?;
                failure::spend_on_fault(tx, bot, attempt.conversation, &fault).map(|()| Ended)
            };
            return Err(turn.end(spend).await);
        }
    };
    if let Some(reason) = reason {
        return Err(turn.end(move |tx, bot, attempt| skip::apply(tx, bot, attempt, &reason)).await);
    }
    Ok(Ask { conversation, is_owner: level == AccessLevel::Owner, may_hand_off, messages })
}

async fn show_activity(generation: &Generation<'_>, ask: &Ask) -> Infallible {
    let mut is_working = generation.is_working.subscribe();
    loop {
        let _ = is_working.wait_for(|is_working| *is_working).await;
        tokio::select! {
            biased;
            _ = is_working.changed() => {}
            never = show_work(generation.turn, ask) => return never,
        }
    }
}

async fn show_work(turn: &Turn<'_>, ask: &Ask) -> Infallible {
    let capabilities = &turn.context.store.bot.capabilities;
    turn.show(Activity::Answering(ask.messages.len())).await;
    let (mut shown, mut next_typing) = (String::new(), Instant::now());
    loop {
        if next_typing <= Instant::now() {
            next_typing = Instant::now() + capabilities.typing_interval;
            turn.show(Activity::Typing).await;
        }
        if !capabilities.previews || turn.room.is_group || turn.room.account.is_some() {
            sleep_until(next_typing).await;
            continue;
        }
        sleep(PREVIEW_INTERVAL).await;
        let (text, _) = written_calls::split(&turn.meter.text());
        if !text.is_empty() && text != shown {
            turn.show(Activity::Preview(&text)).await;
            shown = text;
        }
    }
}

fn draft(generation: &Generation<'_>, ask: &Ask, answer: ReplyText) -> Step<Draft> {
    let turn = generation.turn;
    let (bot, conversation) = (&turn.context.store.bot, &ask.conversation);
    let book = &bot.phrases.book(conversation.language.as_deref());
    let (remarks, asides) = match &conversation.address.account {
        None => (book.lines(&answer.remarks), Vec::new()),
        Some(_) => (Vec::new(), answer.remarks),
    };
    let last_message = ask.messages.last().ok_or(Ended)?.stored.id;
    let sections = answer.layout.as_ref().map(|layout| layout.sections.clone());
    let text_alone = [Section::text(&answer.text, Syntax::Markdown)];
    let arranger = Arranger { platform: &bot.capabilities, book, is_headed: false };
    Ok(Draft {
        parts: arranger
            .parts(sections.as_ref().map_or(&text_alone, |sections| &sections.0), remarks.clone()),
        layout: answer.layout,
        reply_to: turn.room.is_group.then_some(last_message),
        usage: turn.meter.usage(),
        asides,
        reply: Reply {
            generation: generation.id.get().ok_or(Ended)?,
            covers: turn.attempt.covers,
            history: conversation.history,
            question: answer.question,
            answer: answer.text,
            remarks: remarks.join("\n"),
            sections,
            last_message,
            held: answer.held.to_json(),
            hand_off: answer.then_hand_off,
            seen: String::new(),
            progress: Progress::default(),
        },
    })
}
