//! Golden transcripts, kept in `tests/transcripts`. `INSTA_UPDATE=always` rewrites them.

use std::{sync::Arc, time::Duration};

use super::{
    model::{Cue, Line},
    play,
    process::Process,
    world::{PlatformKind, World, pass},
};
use crate::{
    ids::ChatId,
    model::{ErrorKind, Message},
    platform::{Address, Incoming, Sent},
    time::HOUR,
};

const SETTINGS: &str =
    "debounce.window = '1s'\naccess.allow = ['terminal:1', 'terminal:2', 'terminal:9']\n";

/// Takes two seconds, and says how much of the past it was shown.
fn echo(cue: &Cue) -> (u64, Line) {
    let past =
        cue.messages.iter().filter(|message| matches!(message, Message::Assistant { .. })).count();
    (2000, Line::Say(format!("answer {}, with {past} earlier in view", cue.generation)))
}

fn check(
    name: &str,
    settings: &str,
    script: impl Fn(&Cue) -> (u64, Line) + Send + Sync + 'static,
    scene: impl AsyncFn(&Arc<World>, Process),
) {
    let transcript = play(1, &[], async {
        let world =
            World::new(&format!("{SETTINGS}{settings}"), PlatformKind::Polled, Box::new(script));
        scene(&world, Process::start(&world, 0)).await;
        settle(&world).await;
        let outcomes: Vec<String> = world.query("SELECT outcome FROM messages ORDER BY id");
        let conflicts: Vec<String> = world
            .query("SELECT kind || ' (' || wasted_tokens || ' tokens)' FROM conflicts ORDER BY id");
        format!(
            "{}\noutcomes: {}\nconflicts: {}",
            world.state().timeline,
            outcomes.join(", "),
            conflicts.join(", ")
        )
    });
    insta::with_settings!({ snapshot_path => "../../tests/transcripts", prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, transcript);
    });
}

/// The chat and text of each message that arrived, for scenes too long to read as a transcript.
fn sent_in(
    settings: &str,
    script: impl Fn(&Cue) -> (u64, Line) + Send + Sync + 'static,
    scene: impl AsyncFn(&Arc<World>),
) -> Vec<(String, String)> {
    play(1, &[], async {
        let world =
            World::new(&format!("{SETTINGS}{settings}"), PlatformKind::Polled, Box::new(script));
        let _bot = Process::start(&world, 0);
        scene(&world).await;
        settle(&world).await;
        let sends = &world.state().sends;
        let arrived = sends.iter().filter(|send| send.has_arrived);
        arrived.map(|send| (send.chat.0.clone(), send.text.clone())).collect()
    })
}

async fn settle(world: &World) {
    pass(500).await;
    while !world.is_idle() {
        pass(500).await;
    }
}

/// Says each line, and waits so many milliseconds, or with 0 until all is answered.
async fn talk(world: &World, lines: &[(u8, &str, u64)]) {
    for &(person, text, wait) in lines {
        world.say(person, text);
        if wait == 0 { settle(world).await } else { pass(wait).await }
    }
}

#[test]
fn burst_and_correction() {
    check("burst_and_correction", "", echo, async |world, _| {
        talk(
            world,
            &[
                (1, "hi", 400),
                (1, "weather in Rome?", 2000),
                (1, "sorry, Paris", 0),
                (1, "thanks", 0),
            ],
        )
        .await;
    });
}

#[test]
fn nonstop_typist() {
    check(
        "nonstop_typist",
        "debounce.max_wait = '2s'\ndebounce.max_stall = '4s'",
        echo,
        async |world, _| {
            talk(world, &[(1, "and", 900); 10]).await;
        },
    );
}

#[test]
fn edits_deletions_and_typing() {
    check("edits_deletions_and_typing", "", echo, async |world, _| {
        let question = world.say(1, "weather in Rome");
        pass(1500).await;
        world.edit(1, &question, "weather in Paris");
        settle(world).await;
        world.edit(1, &question, "weather in Oslo");
        let regret = world.say(1, "never mind this");
        pass(500).await;
        world.start_typing(1);
        pass(4000).await;
        world.delete(1, &regret);
        settle(world).await;
        assert_eq!(
            world.query::<String>("SELECT text FROM entries WHERE role = 'person'"),
            ["weather in Oslo"]
        );
    });
}

#[test]
fn second_thoughts_about_the_past() {
    check(
        "second_thoughts_about_the_past",
        "access.owners = ['terminal:9']",
        echo,
        async |world, _| {
            let (kept, regret) = (world.say(1, "kept"), world.say(1, "regretted"));
            pass(3020).await;
            world.delete(1, &regret);
            talk(world, &[(9, "/block 1", 0)]).await;
            world.edit(1, &kept, "edited while blocked");
            settle(world).await;
            assert_eq!(
                world.query::<String>("SELECT text FROM entries WHERE role = 'person'"),
                ["kept"]
            );
            talk(world, &[(2, "hello", 0), (2, "/retry", 500), (2, "/stop", 0), (2, "/resend", 0)])
                .await;
        },
    );
}

#[test]
fn commands() {
    check("commands", "", echo, async |world, _| {
        talk(
            world,
            &[
                (1, "an essay, please", 1500),
                (1, "/stop", 0),
                (1, "a haiku", 0),
                (1, "/retry", 0),
                (1, "/resend", 0),
            ],
        )
        .await;
        talk(
            world,
            &[
                (1, "another", 0),
                (1, "/new", 0),
                (1, "/retry", 0),
                (1, "hello", 0),
                (1, "/helo", 0),
                (1, "/allow 5", 0),
            ],
        )
        .await;
        talk(world, &[(5, "let me in", 0), (5, "please", 0), (1, "/forget", 0), (1, "/resend", 0)])
            .await;
        assert_eq!(
            world.query::<String>("SELECT text FROM messages WHERE text <> ''"),
            ["/resend"]
        );
    });
}

#[test]
fn unknown_send() {
    check("unknown_send", "", echo, async |world, _| {
        world.state().send_faults.push((Sent::Unknown("timed out".into()), false));
        talk(world, &[(1, "hello", 0), (1, "/resend", 0)]).await;
    });
}

#[test]
fn crash_and_pause() {
    check("crash_and_pause", "lease.ttl = '3s'", echo, async |world, first| {
        talk(world, &[(1, "one", 1500)]).await;
        first.kill();
        let second = Process::start(world, 1);
        settle(world).await;
        talk(world, &[(1, "two", 1500)]).await;
        second.pause(8000);
        let _third = Process::start(world, 2);
        pass(9000).await;
    });
}

#[test]
fn failing_model() {
    let script = |cue: &Cue| match cue.question {
        "with a bad key" => (100, Line::Fail(ErrorKind::Key)),
        "what only a probe survives" => (100, Line::Fail(ErrorKind::Outage)),
        "Say OK." => (100, Line::Say("OK".into())),
        _ if cue.generation == 11 => (100, Line::Panic),
        _ => echo(cue),
    };
    check("failing_model", "access.owners = ['terminal:2']", script, async |world, _| {
        talk(
            world,
            &[
                (1, "what only a probe survives", 0),
                (1, "with a bad key", 0),
                (1, "and now?", 0),
                (1, "with a bad key", 0),
            ],
        )
        .await;
    });
}

#[test]
fn outage() {
    check("outage", "", echo, async |world, _| {
        world.state().is_model_down = true;
        talk(world, &[(1, "one", 5000), (2, "two", 20_000)]).await;
        world.state().is_model_down = false;
    });
}

#[test]
fn a_long_outage_fails_the_turn_tells_the_owner_and_keeps_the_question() {
    let script =
        |cue: &Cue| (100, Line::Say(cue.messages.iter().skip(1).map(Message::text).collect()));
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
fn fallback() {
    let script = |cue: &Cue| {
        if cue.model == "first" && cue.generation < 4 {
            (100, Line::Fail(ErrorKind::Outage))
        } else {
            echo(cue)
        }
    };
    check(
        "fallback",
        "model.name = 'first'\nmodel.fallback.name = 'spare'",
        script,
        async |world, _| {
            talk(world, &[(1, "one", 0), (1, "two", 30_000), (1, "three", 0)]).await;
        },
    );
}

#[test]
fn budgets() {
    let settings =
        "budget = { daily_tokens = 150, monthly_tokens = 450 }\naccess.owners = ['terminal:2']";
    check("budgets", settings, echo, async |world, _| {
        talk(
            world,
            &[
                (1, "one", 1500),
                (1, "dropping is free", 0),
                (1, "/usage", 0),
                (1, "two", 0),
                (1, "three", 0),
            ],
        )
        .await;
        talk(
            world,
            &[(2, "owners have no allowance", 0), (2, "but the cap holds", 0), (2, "for all", 0)],
        )
        .await;
    });
}

#[test]
fn an_owner_is_told_of_money_only_with_prices() {
    let prices = "prices.m = { input = 1000, output = 1000 }";
    for (name, prices) in [("usage_without_prices", ""), ("usage_with_prices", prices)] {
        let settings = format!("access.owners = ['terminal:1']\nmodel.name = 'm'\n{prices}");
        check(name, &settings, echo, async |world, _| {
            talk(world, &[(1, "one", 0), (1, "/usage", 0)]).await;
        });
    }
}

#[test]
fn limits() {
    check("limits", "limits = { waiting_messages = 2 }", echo, async |world, _| {
        talk(
            world,
            &[(1, "a", 100), (1, "b", 100), (1, "c", 100), (1, "d", 100), (2, "me too", 0)],
        )
        .await;
    });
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

#[test]
fn queue_for_a_slow_model() {
    check(
        "queue_for_a_slow_model",
        "model.max_concurrent = 1",
        |cue| (40_000, echo(cue).1),
        async |world, _| {
            talk(world, &[(1, "first", 100), (2, "second", 0)]).await;
        },
    );
}

#[test]
fn group() {
    check("group", "", echo, async |world, _| {
        let say = |person, text: &str, addressed, age| {
            let room = Address { chat: ChatId("9".into()), is_group: true, ..Address::default() };
            let draft = world.draft(person, text);
            world.post(person, Incoming { room, addressed, sent_at: draft.sent_at - age, ..draft });
        };
        say(3, "are you there, bot?", true, HOUR);
        say(4, "bot?", true, HOUR);
        for (person, text, addressed, wait) in [
            (4, "lunch, anyone?", false, 200),
            (3, "bot, what is a lease", true, 200),
            (3, "in distributed systems", false, 1500),
            (4, "I am hungry", false, 15_000),
            (3, "good to know", false, 500),
            (4, "/new", true, 0),
        ] {
            say(person, text, addressed, Duration::ZERO);
            pass(wait).await;
        }
    });
}

#[test]
fn summary() {
    let script = |cue: &Cue| match cue.messages[0].text() {
        system if system.starts_with("Write a short summary") => {
            (5000, Line::Say("THE SUMMARY".into()))
        }
        system => (
            100,
            Line::Say(format!(
                "summary in view: {} {}",
                system.contains("THE SUMMARY"),
                "z".repeat(170)
            )),
        ),
    };
    check(
        "summary",
        "model.context_tokens = 400\nnotes.enabled = false",
        script,
        async |world, _| {
            talk(
                world,
                &[
                    (1, "one", 0),
                    (1, "two", 0),
                    (1, "three", 0),
                    (1, "four", 8000),
                    (1, "five", 0),
                    (1, "six", 0),
                ],
            )
            .await;
            talk(world, &[(1, "/new", 8000), (1, "seven", 0)]).await;
        },
    );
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
