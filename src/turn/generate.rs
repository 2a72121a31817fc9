//! Step 3: read the question and ask the responder, while the person sees that the bot is at work.

use std::{convert::Infallible, time::Duration};

use tokio::{
    sync::OwnedSemaphorePermit,
    time::{Instant, sleep, sleep_until},
};

use super::{
    Acquired, Answer, Ask, Attempt, Ended, Setback, Step, Turn, ending, handoff, held, obstacle,
    question, stage::Draft, unseen::Written,
};
use crate::{
    access::{
        Standing, {self},
    },
    bot::Bot,
    model::written_calls,
    platform::Activity,
    records::{
        leases, messages,
        replies::{Progress, Reply},
    },
    render,
    store::Tx,
};

const PREVIEW_INTERVAL: Duration = Duration::from_secs(1);

pub async fn generate(
    turn: &Turn<'_>,
    acquired: Acquired,
    slot: OwnedSemaphorePermit,
) -> Step<Draft> {
    let ask = read_question(turn, acquired, slot).await?;
    let working = async {
        tokio::select! {
            biased;
            outcome = turn.context.responder.respond(&ask) => outcome,
            never = show_activity(turn, &ask) => match never {},
        }
    };
    let began = Instant::now();
    let outcome = turn.watching(working).await;
    ask.slot.take();
    turn.is_unrepeatable.set(false);
    turn.written.set(ask.generation.get().map(|generation| Written {
        generation,
        question: ask.messages.iter().map(|message| message.stored.row).collect(),
        text: match &outcome {
            Ok(Ok(answer)) => answer.text.clone(),
            _ => turn.meter.text(),
        },
    }));
    match outcome {
        Ok(Ok(Answer { hand_off: Some(reason), held, text, .. })) if text.is_empty() => {
            let (held, usage) = (held::to_json(&held), turn.meter.usage());
            turn.until_hearing(&mut Duration::default()).await?;
            Err(turn
                .end(move |tx, bot, attempt| {
                    handoff::in_place_of_reply(tx, bot, attempt, &reason, held.as_deref(), &usage)
                })
                .await)
        }
        Ok(Ok(answer)) if answer.text.is_empty() => {
            let usage = turn.meter.usage();
            Err(turn
                .end(move |tx, bot, attempt| ending::stay_silent(tx, bot, attempt, &usage))
                .await)
        }
        Ok(Ok(answer)) => {
            turn.context.store.bot.pace.lock().note_answer(began.elapsed());
            draft(turn, &ask, answer)
        }
        Ok(Err(Setback::Ended)) | Err(Ended) => {
            tracing::info!("generation dropped");
            turn.context.adapter.show(&turn.room, Activity::Dropped).await;
            Err(Ended)
        }
        Ok(Err(setback)) => {
            let (usage, number) = (turn.meter.usage(), ask.attempt_number);
            Err(turn
                .end(move |tx, bot, attempt| {
                    ending::set_back(tx, bot, attempt, number, &setback, &usage)
                })
                .await)
        }
    }
}

/// Reads outside the lease's transaction, so a newer message may have come. That is left for the
/// next turn, and the gate deals with this one.
async fn read_question<'a>(
    turn: &'a Turn<'a>,
    acquired: Acquired,
    slot: OwnedSemaphorePermit,
) -> Step<Ask<'a>> {
    let Acquired { attempt, conversation, spent, .. } = acquired;
    let own = conversation.clone();
    let read = turn.context.store.read(move |tx, bot| {
        let covered = || messages::covered(tx, own.id, attempt.covers);
        tx.read_ahead(|| (covered(), access::standing_in(tx, bot, &own)))?;
        let covered = covered()?;
        let standing = access::standing_in(tx, bot, &own)?;
        let messages = question::with_files(tx, covered)?;
        let obstacle = obstacle::find(tx, bot, &attempt, (&own, standing), &messages, spent)?;
        Ok((obstacle, messages, standing, handoff::is_possible(tx, bot, &own)?))
    });
    let (obstacle, messages, standing, may_hand_off) = match read.await {
        Ok(read) => read,
        Err(fault) => {
            let fault = fault.to_string();
            let spend = move |tx: &Tx, bot: &Bot, attempt: &Attempt| {
                leases::release(tx, attempt.conversation)?;
                ending::spend_on_fault(tx, bot, attempt.conversation, &fault).map(|()| Ended)
            };
            return Err(turn.end(spend).await);
        }
    };
    if let Some(obstacle) = obstacle {
        return Err(turn
            .end(move |tx, bot, attempt| obstacle::give_way(tx, bot, attempt, &obstacle))
            .await);
    }
    let (generation, is_working) = Default::default();
    let (is_owner, slot) = (standing == Standing::Owner, Some(slot).into());
    Ok(Ask {
        conversation,
        is_owner,
        may_hand_off,
        messages,
        attempt_number: spent + 1,
        turn,
        slot,
        generation,
        is_working,
    })
}

async fn show_activity(turn: &Turn<'_>, ask: &Ask<'_>) -> Infallible {
    let mut is_working = ask.is_working.subscribe();
    loop {
        let _ = is_working.wait_for(|is_working| *is_working).await;
        tokio::select! {
            biased;
            _ = is_working.changed() => {}
            never = show_work(turn, ask) => return never,
        }
    }
}

async fn show_work(turn: &Turn<'_>, ask: &Ask<'_>) -> Infallible {
    let (adapter, capabilities) = (turn.context.adapter, &turn.context.store.bot.capabilities);
    adapter.show(&turn.room, Activity::Answering(ask.messages.len())).await;
    let (mut shown, mut next_typing) = (String::new(), Instant::now());
    loop {
        if next_typing <= Instant::now() {
            next_typing = Instant::now() + capabilities.typing_interval;
            adapter.show(&turn.room, Activity::Typing).await;
        }
        if !capabilities.previews || turn.room.is_group || turn.room.account.is_some() {
            sleep_until(next_typing).await;
            continue;
        }
        sleep(PREVIEW_INTERVAL).await;
        let (text, _) = written_calls::split(&turn.meter.text());
        if !text.is_empty() && text != shown {
            adapter.show(&turn.room, Activity::Preview(&text)).await;
            shown = text;
        }
    }
}

fn draft(turn: &Turn<'_>, ask: &Ask<'_>, answer: Answer) -> Step<Draft> {
    let (bot, conversation) = (&turn.context.store.bot, &ask.conversation);
    let (remarks, asides) = match &conversation.address.account {
        None => {
            (bot.phrases.voice(conversation.language.as_deref()).lines(&answer.remarks), Vec::new())
        }
        Some(_) => (Vec::new(), answer.remarks),
    };
    let last_message = ask.messages.last().ok_or(Ended)?.stored.row;
    Ok(Draft {
        pieces: render::answer(bot.capabilities.dialect, &answer.text, &remarks),
        reply_to: turn.room.is_group.then_some(last_message),
        usage: turn.meter.usage(),
        asides,
        reply: Reply {
            generation: ask.generation.get().ok_or(Ended)?,
            covers: turn.attempt.covers,
            history: conversation.history,
            question: answer.question,
            answer: answer.text,
            last_message,
            held: held::to_json(&answer.held),
            hand_off: answer.hand_off,
            seen: String::new(),
            progress: Progress::default(),
        },
    })
}
