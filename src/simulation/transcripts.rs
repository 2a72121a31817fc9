//! Golden transcripts, kept in `tests/transcripts`. `INSTA_UPDATE=always` rewrites them.

use std::{sync::Arc, time::Duration};

use super::{
    model::{Cue, Line},
    play,
    process::Process,
    scene::{echo, settle, talk, world_with},
    world::{World, pass},
};
use crate::{
    ids::ChatId,
    model::ErrorKind,
    platform::{Address, Incoming, Sent},
    support::time::HOUR,
};

fn check(
    name: &str,
    settings: &str,
    script: impl Fn(&Cue) -> (u64, Line) + Send + Sync + 'static,
    scene: impl AsyncFn(&Arc<World>, Process),
) {
    let transcript = play(1, &[], async {
        let world = world_with(settings, script);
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

/// The second report comes while its send is still under way.
#[test]
fn late_failures() {
    check("late_failures", "", echo, async |world, _| {
        talk(world, &[(1, "one", 0)]).await;
        world.fail_last_send();
        world.fail_last_send();
        talk(world, &[(1, "two", 3020)]).await;
        world.fail_last_send();
        settle(world).await;
        talk(world, &[(1, "three", 0)]).await;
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
