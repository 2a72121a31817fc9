//! The figures by which an admin decides: the same on the page, in the API and on the command line.

use serde_json::{Value, json};

use crate::{
    admin::race,
    fakes::{Fault, model, telegram::Telegram},
    stage::Stage,
};

on_both_stores!(
    a_dropped_call_is_priced_by_the_cached_share_of_the_others,
    a_refused_reply_is_no_answer_and_no_price_is_not_free
);

pub async fn summary(stage: &Stage<impl crate::fakes::Platform>) -> Value {
    serde_json::from_str(&stage.cli("conflicts --summary --json").await).unwrap()
}

pub fn cache_nine_tenths(stage: &mut Stage<Telegram>) {
    stage.set("prices.test-model = { input = 1000, cached_input = 0, output = 0 }");
    stage.model.script(|_, body| {
        let text = format!("Re: {}", model::question(body));
        let usage = json!({ "prompt_tokens": 100, "completion_tokens": 20, "prompt_tokens_details": { "cached_tokens": 90 } });
        Some(model::stream(&[model::delta(json!({ "content": text }), Some("stop")), json!({ "choices": [], "usage": usage })]))
    });
}

async fn a_dropped_call_is_priced_by_the_cached_share_of_the_others(mut stage: Stage<Telegram>) {
    cache_nine_tenths(&mut stage);
    let (_bot, admin) = stage.start_with_admin().await;
    // The first drop has only later calls to go by, and the second has earlier ones.
    race(&stage, &["one", "two"]).await;
    stage.model.hold();
    for words in ["three", "four"] {
        stage.say(words);
        stage.model.asked(words).await;
    }
    stage.model.release();
    stage.hears("four").await;

    let dropped = stage.conflicts().await;
    let mut sum = 0.0;
    for row in &dropped {
        let (tokens, cost) =
            (row["wasted_tokens"].as_f64().unwrap(), row["wasted_cost"].as_f64().unwrap());
        assert!((cost * 1000.0 - tokens / 10.0).abs() <= 1.0 && row["estimated"] == true, "{row}");
        sum += cost;
    }
    let by_api: Value = serde_json::from_str(&admin.get("/api/summary").await).unwrap();
    assert_eq!((dropped.len(), &by_api["kinds"]), (2, &summary(&stage).await["kinds"]));
    assert!((by_api["total"]["wasted_cost"].as_f64().unwrap() - sum).abs() < 1e-9);
    let words = format!("~{sum:.4} USD");
    assert!(
        stage.cli("conflicts --summary").await.contains(&words)
            && admin.get("/").await.contains(&words)
    );
}

async fn a_refused_reply_is_no_answer_and_no_price_is_not_free(mut stage: Stage<Telegram>) {
    let (bot, admin) = stage.start_with_admin().await;
    stage.fail_next_send(Fault::Blocked);
    stage.say("hello");
    bot.says("turn settled").await;
    let summary = summary(&stage).await;
    let total = &summary["total"];
    assert_eq!(
        json!([
            total["turns"],
            total["undelivered_turns"],
            total["unpriced_calls"],
            summary["reply_time"],
            summary["platforms"]
        ]),
        json!([0, 1, 1, null, { "telegram": { "received": 1, "merged": 0, "paid_sent": 0 } }])
    );
    for text in [stage.cli("conflicts --summary").await, admin.get("/").await] {
        assert!(
            ["1 more were refused", "unpriced calls: 1", "1 unpriced"]
                .iter()
                .all(|words| text.contains(words)),
            "{text}"
        );
    }
    let backwards = stage.try_cli("conflicts --summary --since 1h --until 2h", "").await;
    assert!(backwards.unwrap_err().contains("before it starts"));
}
