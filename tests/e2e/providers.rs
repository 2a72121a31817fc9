//! Model servers that differ from the usual one, and what they cost.

use axum::{Json, response::IntoResponse};
use serde_json::json;

use crate::{
    fakes::model::{answer, delta, refusal, stream},
    stage::Stage,
};

#[tokio::test]
async fn tools_are_kept_by_giving_up_reasoning_and_the_owner_is_told() {
    let mut stage = Stage::telegram().await;
    stage.set("access.owners = ['telegram:1']");
    stage.model.script(|_, body| {
        (body["reasoning_effort"] != "none")
            .then(|| refusal(400, "Function tools with reasoning_effort are not supported"))
    });
    let _bot = stage.start().await;
    stage.chat("hello").await;
    stage.hears("reasoning_effort").await;
    assert!(stage.model.asked("hello").await["tools"].is_array());
}

#[tokio::test]
async fn without_tools_the_prompt_promises_no_notes_and_doctor_quotes_the_server() {
    let stage = Stage::telegram().await;
    stage.model.script(|_, body| {
        body["tools"].is_array().then(|| refusal(400, "SECRET-key does not support tools"))
    });
    let report = stage.cli("doctor").await;
    assert!(report.contains("does not support tools") && !report.contains("SECRET"), "{report}");
    let _bot = stage.start().await;
    stage.chat("hello").await;
    assert!(!stage.model.asked("hello").await.to_string().contains("Save in them"));
}

#[tokio::test]
async fn doctor_finds_what_would_break_a_hand_off_even_with_notes_off() {
    let mut stage = Stage::telegram().await;
    stage.set("notes.enabled = false\nhandoff.to = 'telegram:-404'");
    stage.model.script(|_, body| {
        body["tools"].is_array().then(|| refusal(400, "it does not support tools"))
    });
    let report = stage.cli("doctor").await;
    assert!(report.contains("call for a person") && report.contains("chat not found"), "{report}");
}

#[tokio::test]
async fn text_beside_a_call_is_delivered_and_its_reasoning_goes_back() {
    let stage = Stage::telegram().await;
    let call = json!({ "function": { "name": "read_note", "arguments": "{}" } });
    let first =
        json!({ "content": "Try a curry.", "reasoning_content": "hm", "tool_calls": [call] });
    stage.model.script(move |number, _| {
        Some(if number == 0 {
            stream(&[delta(first.clone(), Some("tool_calls"))])
        } else {
            answer("")
        })
    });
    let _bot = stage.start().await;
    stage.say("dinner?");
    stage.hears("Try a curry.").await;
    assert_eq!(stage.model.asked("dinner?").await["messages"][2]["reasoning_content"], "hm");
}

#[tokio::test]
async fn a_billed_failure_is_on_a_conflict_row_at_its_cached_price() {
    let mut stage = Stage::telegram().await;
    stage.set("prices.test-model = { input = 1000, cached_input = 100, output = 0 }");
    let usage =
        json!({ "prompt_tokens": 1000, "completion_tokens": 0, "prompt_cache_hit_tokens": 500 });
    let whole = move |text| {
        Json(json!({ "choices": [{ "message": { "content": text } }], "usage": usage }))
            .into_response()
    };
    stage.model.script(move |number, _| Some(whole(if number == 0 { "" } else { "not streamed" })));
    let _bot = stage.start().await;
    stage.say("hello");
    stage.hears("not streamed").await;
    let rows = stage.conflicts().await;
    assert_eq!(
        (rows.len(), &rows[0]["wasted_tokens"], &rows[0]["wasted_cost"]),
        (1, &json!(1000), &json!(0.55))
    );
}

#[tokio::test]
async fn reasoning_that_uses_up_the_limit_is_paid_for_once() {
    let stage = Stage::telegram().await;
    stage.model.script(|_, _| Some(stream(&[delta(json!({}), Some("length"))])));
    let _bot = stage.start().await;
    stage.say("hard");
    stage.hears("/retry").await;
    assert_eq!(stage.model.calls(), 1);
}

#[tokio::test]
async fn another_server_gets_neither_the_key_nor_the_extras() {
    let mut stage = Stage::telegram().await;
    let other = crate::fakes::model::Model::start().await;
    stage.set(&format!("model.extra = {{ top_k = 3 }}\nmodel.reasoning_effort = 'low'\nmodel.fallback.base_url = '{}'", other.url));
    assert!(stage.cli("doctor").await.contains("is sent no API key"));
    let (first, second) = (stage.model.asked("OK").await, other.asked("OK").await);
    assert_eq!((&first["top_k"], &first["reasoning_effort"]), (&json!(3), &json!("low")));
    assert!(second["top_k"].is_null() && second["reasoning_effort"].is_null());
    assert_eq!(other.state.get().keys, [None]);

    let mut doctor = stage.command(&["doctor"]);
    doctor.env("LULLBOT_FALLBACK_API_KEY", "SECRET-own");
    crate::stage::finish(doctor, "").await.unwrap();
    assert_eq!(other.state.get().keys[1].as_deref(), Some("Bearer SECRET-own"));
}
