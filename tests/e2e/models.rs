//! Model servers, and the ways in which they differ.

use serde_json::{Value, json};

use crate::{
    fakes::model::{answer, delta, question, refusal, stream},
    stage::Stage,
};

#[tokio::test]
async fn half_answers_and_reasoning_never_reach_the_person_or_the_history() {
    let stage = Stage::telegram().await;
    let half = || delta(json!({ "content": "HALF" }), None);
    stage.model.script(move |number, _| match number {
        0 => Some(stream(&[half()])),
        1 => Some(stream(&[half(), json!({ "error": { "message": "overloaded" } })])),
        2 => Some(answer("<think>HALF</think>")),
        3 => Some(stream(&[
            delta(json!({ "reasoning_content": "HALF" }), None),
            delta(json!({ "content": "<think>HALF</think>whole" }), Some("eos")),
        ])),
        _ => None,
    });
    let _bot = stage.start().await;
    stage.say("hello");
    stage.hears("whole").await;
    assert_eq!(stage.transcript().await, ["whole"]);
    assert!(!stage.model.asked("the end").await.to_string().contains("HALF"));
}

#[tokio::test]
async fn errors_that_no_retry_can_cure_are_tried_once_and_named() {
    for (status, words, cause) in [
        (401, "Incorrect API key provided: SECRET-key", "rejected the API key"),
        (429, "insufficient_quota", "out of credit"),
        (404, "no such model", "no such model"),
    ] {
        let mut stage = Stage::telegram().await;
        stage.set("log.level = 'debug'");
        stage.model.script(move |_, _| Some(refusal(status, words)));
        let bot = stage.start().await;
        stage.say("hello");
        stage.hears("/retry").await;
        bot.says(cause).await;
        assert_eq!(stage.model.calls(), 1);
        assert!(stage.conflicts().await[0]["detail"].as_str().unwrap().contains(cause));
    }
}

#[tokio::test]
async fn refused_features_are_dropped_and_not_offered_again() {
    let mut stage = Stage::telegram().await;
    stage.set("model.max_output_tokens = 500\nmodel.api_key = ''");
    stage.model.script(|_, body| {
        let refused = ["stream_options", "max_tokens", "tools"]
            .into_iter()
            .find(|key| body.get(key).is_some());
        refused.map(|key| refusal(400, &format!("unsupported: {key}")))
    });
    let _bot = stage.start().await;
    stage.chat("one").await;
    stage.chat("two").await;
    assert_eq!(
        (stage.model.calls(), &stage.model.asked("two").await["max_completion_tokens"]),
        (5, &json!(500))
    );
    assert_eq!(stage.model.state.get().keys[0], None);
}

#[tokio::test]
async fn an_overflow_shrinks_the_prompt_and_the_reply_says_what_was_cut() {
    let stage = Stage::telegram().await;
    stage.model.script(|_, body| match question(body) {
        long if long.len() > 5000 => {
            Some(refusal(400, "the request exceeds the available context size"))
        }
        fitting => Some(answer(&fitting[fitting.len() - 3..])),
    });
    let _bot = stage.start().await;
    stage.say(&format!("{} END", "word ".repeat(2000)));
    assert!(stage.hears("left out a part in the middle").await.text.starts_with("END"));
}

#[tokio::test]
async fn an_answer_past_the_limit_is_refused_once() {
    let mut stage = Stage::telegram().await;
    stage.set("limits.answer_characters = 100");
    stage.model.script(|number, _| (number == 0).then(|| answer(&"x".repeat(101))));
    let _bot = stage.start().await;
    stage.say("go on for ever");
    stage.hears("ran past 100 characters").await;
    assert_eq!((stage.transcript().await.len(), stage.model.calls()), (1, 2));
}

#[tokio::test]
async fn a_silent_model_times_out_and_is_asked_again() {
    let mut stage = Stage::telegram().await;
    stage.set("model.first_token_timeout = '500ms'");
    let bot = stage.start().await;
    stage.model.hold();
    stage.say("hello");
    bot.says("first_token_timeout").await;
    stage.model.release();
    stage.hears("Re: hello").await;
}

#[tokio::test]
async fn the_prompts_prefix_stays_and_a_room_has_its_persona_and_model() {
    let mut stage = Stage::telegram().await;
    stage.set("access.owners = ['telegram:1']\nrooms.'telegram:1'.persona = 'You are a pirate.'");
    stage.set("model.name = 'other-model'");
    let _bot = stage.start().await;
    stage.chat("one").await;
    stage.say("/model mistyped");
    stage.hears("begins: test-model").await;
    stage.say("/model test-model");
    stage.chat("two").await;
    let messages = |body: &Value| body["messages"].as_array().unwrap().clone();
    let (first, second) = (stage.model.asked("one").await, stage.model.asked("two").await);
    assert!(messages(&second).starts_with(&messages(&first)) && second["model"] == "test-model");
    let system = first["messages"][0]["content"].as_str().unwrap();
    assert!(system.starts_with("You are a pirate.") && system.contains("Today is"));
    stage.say("/persona You are a poet.");
    stage.chat("three").await;
    assert!(stage.model.asked("three").await.to_string().contains("You are a poet."));
}
