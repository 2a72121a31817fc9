//! What every adapter must do.

use std::time::Duration;

use crate::{
    fakes::{Fault, Platform, Post, model::answer},
    stage::Stage,
};

on_every_platform! {
    a_burst_and_its_correction_get_one_reply,
    an_edit_drops_the_running_answer,
    a_redelivered_message_is_answered_once,
    a_message_during_a_flood_wait_drops_the_staged_reply,
    a_send_that_may_have_arrived_arrives_once,
    a_blocked_chat_holds_up_no_other_and_alerts_the_owner,
    a_long_answer_arrives_whole_and_in_order,
    access_is_closed_until_claimed_and_allowed,
    messages_sent_during_downtime_are_answered_together,
    a_file_keeps_its_place_in_the_burst,
    a_quoted_answer_reaches_the_model_after_a_new_history,
}

async fn a_burst_and_its_correction_get_one_reply(stage: Stage<impl Platform>) {
    let bot = stage.start().await;
    stage.model.hold();
    stage.say("weather");
    stage.say("in Rome");
    stage.model.asked("in Rome").await;
    stage.platform.chats().until(|chats| chats.typing > 0).await;
    stage.say("sorry, Paris");
    stage.model.asked("Paris").await;
    stage.model.state.until(|calls| calls.hang_ups == calls.bodies.len() - 1).await;
    stage.model.release();
    stage.hears("Paris").await;
    assert_eq!(stage.transcript().await, ["Re: weather + in Rome + sorry, Paris"]);
    let dropped = &stage.conflicts().await[0];
    assert_eq!(
        (&dropped["kind"], &dropped["estimated"]),
        (&"stale_generation".into(), &true.into())
    );
    assert_eq!(dropped["conversation"], stage.platform.subject(1));
    assert!(dropped["wasted_tokens_max"].as_i64() > dropped["wasted_tokens"].as_i64());
    assert!(!bot.log.get().contains("Rome"), "people's text is in the log");
}

async fn an_edit_drops_the_running_answer(stage: Stage<impl Platform>) {
    let _bot = stage.start().await;
    stage.model.hold();
    let question = stage.say("weather in Rome");
    stage.model.asked("Rome").await;
    stage.platform.edit(question, "weather in Paris");
    stage.model.asked("Paris").await;
    stage.model.release();
    stage.hears("Paris").await;
    assert_eq!(stage.transcript().await, ["Re: weather in Paris"]);
}

async fn a_redelivered_message_is_answered_once(stage: Stage<impl Platform>) {
    let _bot = stage.start().await;
    let hello = stage.say("hello");
    stage.hears("hello").await;
    stage.platform.redeliver(hello);
    assert_eq!(stage.transcript().await, ["Re: hello"]);
}

async fn a_message_during_a_flood_wait_drops_the_staged_reply(stage: Stage<impl Platform>) {
    let _bot = stage.start().await;
    stage.fail_next_send(Fault::Flood);
    stage.say("into German");
    stage.platform.chats().until(|chats| chats.attempts.len() == 1).await;
    stage.say("no, Dutch");
    stage.hears("Dutch").await;
    assert_eq!(stage.transcript().await, ["Re: into German + no, Dutch"]);
    let attempts = &stage.platform.chats().get().attempts;
    assert!(attempts[1] - attempts[0] >= Duration::from_secs(1), "retry_after was ignored");
}

async fn a_send_that_may_have_arrived_arrives_once(stage: Stage<impl Platform>) {
    let _bot = stage.start().await;
    stage.fail_next_send(Fault::Cut);
    stage.chat("hello").await;
    if stage.platform.name() == "telegram" {
        stage.hears("/resend").await;
    }
    assert_eq!(stage.transcript().await.iter().filter(|text| text.contains("hello")).count(), 1);
    assert_eq!(stage.conflict_kinds().await, ["in_doubt"]);
}

async fn a_blocked_chat_holds_up_no_other_and_alerts_the_owner(mut stage: Stage<impl Platform>) {
    stage.set(&format!("access.owners = ['{}']", stage.platform.subject(9)));
    let _bot = stage.start().await;
    stage.fail_next_send(Fault::Blocked);
    stage.platform.post(Post::private(2, "I have blocked you"));
    assert_eq!(stage.hears("could not be delivered").await.chat, 9);
    stage.chat("hello").await;
    assert_eq!(stage.conflict_kinds().await, ["undeliverable"]);
    assert!(
        stage.cli(&format!("why {}", stage.platform.subject(2))).await.contains("undeliverable")
    );
}

async fn a_long_answer_arrives_whole_and_in_order(stage: Stage<impl Platform>) {
    let lines: Vec<_> = (0..500).map(|line| format!("line{line:03} = 1")).collect();
    let code = format!("```python\n{}\n```", lines.join("\n"));
    stage.model.script(move |_, _| Some(answer(&code)));
    let _bot = stage.start().await;
    stage.say("code, please");
    stage.hears("line499").await;
    let parts: Vec<_> =
        stage.platform.chats().get().sent.iter().map(|sent| sent.text.clone()).collect();
    assert!(
        parts.len() > 1
            && parts.iter().all(|part| part.contains("python")
                || ["line", "whatsapp"].contains(&stage.platform.name()))
    );
    let arrived: Vec<_> =
        parts.concat().split("line").skip(1).map(|rest| format!("line{}", &rest[..7])).collect();
    assert_eq!(arrived, lines);
}

async fn access_is_closed_until_claimed_and_allowed(mut stage: Stage<impl Platform>) {
    stage.unset("access.open");
    let bot = stage.start().await;
    let friend = |text| stage.platform.post(Post::private(2, text));
    friend("let me in");
    friend("please");
    stage.hears(&stage.platform.subject(2)).await;
    friend("/claim WRONG");
    stage.hears("does not work").await;
    stage.say(&format!("/claim {}", bot.says("/claim ").await.to_lowercase()));
    stage.hears("You now own").await;
    assert_eq!((stage.model.calls(), stage.platform.chats().get().sent.len()), (0, 3));
    stage.say(&format!("/allow {}", stage.platform.subject(2).split_once(':').unwrap().1));
    stage.hears("can now use").await;
    friend("thanks");
    stage.hears("Re: thanks").await;
    stage.say(&format!("/block {}", stage.platform.subject(2)));
    stage.hears("now blocked").await;
    friend("hello?");
    stage.chat("done").await;
    assert_eq!(
        stage.cli(&format!("why {}", stage.platform.subject(2))).await.matches("denied").count(),
        3
    );
}

async fn messages_sent_during_downtime_are_answered_together(stage: Stage<impl Platform>) {
    let bot = stage.start().await;
    stage.chat("hello").await;
    bot.stop().await;
    let numbers: Vec<_> = (0..150).map(|number| number.to_string()).collect();
    for number in &numbers {
        stage.say(number);
    }
    let _bot = stage.start().await;
    stage.hears("149").await;
    assert_eq!(
        stage.transcript().await,
        ["Re: hello".into(), format!("Re: {}", numbers.join(" + "))]
    );
}

async fn a_file_keeps_its_place_in_the_burst(stage: Stage<impl Platform>) {
    let _bot = stage.start().await;
    stage.model.hold();
    stage.say("before");
    stage.platform.post(Post {
        file: Some(("paste.txt", "text/plain", "\u{feff}inside".as_bytes())),
        ..Post::private(1, "")
    });
    stage.say("after");
    stage.model.asked("before\n[Start of paste.txt]\ninside\n[End of paste.txt]\nafter").await;
}

async fn a_quoted_answer_reaches_the_model_after_a_new_history(stage: Stage<impl Platform>) {
    let bot = stage.start().await;
    stage.say("a part");
    let answer = stage.hears("a part").await;
    bot.says("turn settled").await;
    stage.say("/new");
    stage.platform.reply(&answer, Post::private(1, "why"));
    assert!(stage.model.asked("a part\"]\nwhy").await.to_string().contains("Replying to you"));
}

/// WhatsApp has no groups, and neither it nor LINE refuses markup.
mod with_markup_and_groups {
    use super::*;

    everywhere!(refused_markup_is_sent_as_plain_text, a_group_answer_replies_to_its_question);

    async fn refused_markup_is_sent_as_plain_text(stage: Stage<impl Platform>) {
        let _bot = stage.start().await;
        stage.fail_next_send(Fault::BadMarkup);
        stage.say("**bold** & more");
        assert_eq!(stage.hears("bold").await.text, "Re: bold & more");
    }

    async fn a_group_answer_replies_to_its_question(stage: Stage<impl Platform>) {
        let _bot = stage.start().await;
        let say = |sender, text, mentions_bot| {
            stage.platform.post(Post { chat: 50, sender, text, mentions_bot, file: None })
        };
        stage.model.hold();
        say(2, "what is a lease", true);
        let last = say(2, "in distributed systems", false);
        stage.model.asked("Person2: what is a lease\nin distributed systems").await;
        say(3, "lunch, anyone", false);
        say(3, "/stop", false);
        stage.hears("nothing to stop").await;
        stage.model.release();
        assert_eq!(stage.hears("lease").await.reply_to, Some(last));
        say(3, "/new", false);
        stage.hears("Only an owner").await;
        say(1, "/new", false);
        stage.hears("Starting afresh").await;
        assert!(!stage.hears("lease").await.text.contains("lunch"));
    }
}
