//! Outages, floods and refusals that are too long to read as a transcript: only what arrived is checked.

use std::sync::Arc;

use super::{
    model::{Cue, Line},
    play,
    process::Process,
    scene::{echo, settle, talk, world_with},
    world::{World, pass},
};
use crate::{
    model::{ErrorKind, PromptMessage},
    platform::Sent,
};

/// The chat and text of each message that arrived.
fn sent_in(
    settings: &str,
    script: impl Fn(&Cue) -> (u64, Line) + Send + Sync + 'static,
    scene: impl AsyncFn(&Arc<World>),
) -> Vec<(String, String)> {
    play(1, &[], async {
        let world = world_with(settings, script);
        let _bot = Process::start(&world, 0);
        scene(&world).await;
        settle(&world).await;
        let sends = &world.state().sends;
        let arrived = sends.iter().filter(|send| send.has_arrived);
        arrived.map(|send| (send.chat.0.clone(), send.text.clone())).collect()
    })
}

#[test]
fn a_long_outage_fails_the_turn_tells_the_owner_and_keeps_the_question() {
    let script = |cue: &Cue| {
        (100, Line::Say(cue.messages.iter().skip(1).map(PromptMessage::text).collect()))
    };
    let sent = sent_in("access.owners = ['terminal:2']", script, async |world| {
        world.state().is_model_down = true;
        talk(world, &[(1, "where is my order", 0)]).await;
        assert_eq!(world.elapsed().as_secs() / 60, 10);
        world.state().is_model_down = false;
        talk(world, &[(1, "hello?", 0)]).await;
    });
    let expected =
        ["can't reach", "/retry", "ten minutes", "where is my order\n[You could not answer"];
    assert_eq!(sent.len(), expected.len(), "{sent:?}");
    assert!(sent.iter().zip(expected).all(|((_, text), words)| text.contains(words)), "{sent:?}");
}

#[test]
fn a_question_that_breaks_the_model_does_not_break_the_next() {
    let script =
        |cue: &Cue| match cue.messages.iter().any(|message| message.text().contains("poison")) {
            true => (100, Line::Fail(ErrorKind::Outage)),
            false => (100, Line::Say("fine".into())),
        };
    let sent =
        sent_in("", script, async |world| talk(world, &[(1, "poison", 0), (1, "hi", 0)]).await);
    assert!(
        matches!(&sent[..], [(_, first), (_, second)] if first.contains("/retry") && second == "fine"),
        "{sent:?}"
    );
}

#[test]
fn only_a_few_drops_a_day_are_free() {
    let sent = sent_in("budget.daily_tokens = 150", echo, async |world| {
        talk(world, &[(1, "and", 1500); 6]).await;
        assert_eq!(world.state().generations.len(), 5);
    });
    assert!(sent[0].1.contains("today's allowance"), "{sent:?}");
}

#[test]
fn a_long_wait_that_the_server_names_goes_to_the_fallback() {
    let script =
        |cue: &Cue| if cue.model == "first" { (100, Line::Limited(300)) } else { echo(cue) };
    let sent =
        sent_in("model.name = 'first'\nmodel.fallback.name = 'spare'", script, async |world| {
            talk(world, &[(1, "one", 0), (2, "two", 0)]).await;
            assert!(world.elapsed().as_secs() < 12 && world.state().generations.len() == 3);
        });
    assert_eq!(sent.len(), 2);
}

#[test]
fn a_flood_of_commands_does_not_crowd_out_a_failure() {
    let script = |_: &Cue| (0, Line::Fail(ErrorKind::Refused));
    let sent = sent_in("debounce.max_stall = 'never'", script, async |world| {
        world.state().send_faults = vec![(Sent::RefusedForNow("busy".into()), false); 4];
        talk(world, &[(1, "/id", 1); 30]).await;
        talk(world, &[(1, "hello", 0)]).await;
    });
    let count = |words| sent.iter().filter(|(_, text)| text.contains(words)).count();
    assert_eq!([count("Your id"), count("left out some"), count("/retry")], [20, 1, 1]);
}

#[test]
fn refusals_are_bounded_and_a_stranger_who_missed_one_is_told_later() {
    let sent = sent_in("", echo, async |world| {
        for stranger in 10..250 {
            world.say(stranger, "buy my coins");
        }
        talk(world, &[(1, "hello", 0), (249, "hello?", 0)]).await;
    });
    let answer = sent.iter().position(|(chat, _)| chat == "1").unwrap();
    assert_eq!((sent.len(), &*sent[101].0), (102, "249"));
    assert!(answer < 20, "the answer came after {answer} refusals");
}

#[test]
fn an_alert_that_was_refused_is_sent_again() {
    let script = |_: &Cue| (0, Line::Fail(ErrorKind::Key));
    let sent = sent_in("access.owners = ['terminal:2']", script, async |world| {
        world.state().send_faults = vec![(Sent::RefusedForGood("not started".into()), false); 3];
        talk(world, &[(1, "hello", 600_000)]).await;
    });
    assert!(
        matches!(&sent[..], [(chat, text)] if chat == "2" && text.contains("API key")),
        "{sent:?}"
    );
}

/// Each relay is refused six times, which holds it up for longer than `resume_after`.
#[test]
fn the_wait_for_an_operator_starts_when_they_are_told() {
    let settings = "handoff = { to = 'terminal:7', resume_after = '2s' }";
    let sent = sent_in(settings, echo, async |world| {
        world.state().send_faults = vec![(Sent::RefusedForNow("busy".into()), false); 12];
        talk(world, &[(1, "/human", 0)]).await;
        let sent_at =
            |words| world.state().sends.iter().rfind(|send| send.text.contains(words)).unwrap().at;
        assert!(sent_at("asked for a person").as_secs() > 2);
        assert!((sent_at("nobody could come") - sent_at("asked for a person")).as_secs() >= 2);
    });
    assert_eq!(sent.len(), 5, "{sent:?}");
}

#[test]
fn a_crowd_is_relayed_in_the_order_in_which_it_asked() {
    let settings = "access.open = true\nhandoff = { to = 'terminal:7', resume_after = '1m' }";
    let sent = sent_in(settings, echo, async |world| {
        for person in (10..40).rev() {
            talk(world, &[(person, "/human", 5)]).await;
        }
    });
    let openings = sent.iter().filter(|(_, text)| text.contains("asked for a person"));
    let people = openings
        .map(|(_, text)| text.lines().next().unwrap().rsplit(' ').next().unwrap().parse().unwrap());
    assert_eq!(people.collect::<Vec<u8>>(), Vec::from_iter((10..40).rev()));
}

#[test]
fn a_slow_first_poll_does_not_leave_the_bot_deaf() {
    let sent = sent_in("", echo, async |world| {
        world.state().latency_ms = 2400;
        world.say(1, "hello");
        pass(4000).await;
        world.state().latency_ms = 5;
    });
    assert_eq!(sent.len(), 1);
}
