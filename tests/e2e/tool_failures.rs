//! Tool servers and model servers that fail in the ways that real ones do.

use axum::{
    Router,
    http::{HeaderMap, StatusCode},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;

use crate::{
    fakes::{
        Watched,
        mcp::Shop,
        model::{answer, delta, refusal, stream},
        serve,
    },
    stage::{Stage, finish},
    tools::{offered, open, with_shop},
};

#[tokio::test]
async fn a_masked_crash_is_in_doubt() {
    let (stage, shop, _bot) = open(Stage::telegram().await).await;
    let crash = json!({ "isError": true, "content": [{ "type": "text", "text": "Error executing tool book" }] });
    shop.state.change(|ledger| ledger.result = Some(crash));
    stage.say("book Friday");
    stage.hears("outcome is unknown").await;
    assert_eq!(stage.conflict_kinds().await, ["in_doubt"]);
}

#[tokio::test]
async fn a_tools_picture_reaches_the_model_as_a_picture() {
    let (stage, shop, _bot) = open(Stage::telegram().await).await;
    let mut png = std::io::Cursor::new(Vec::new());
    image::RgbImage::new(8, 8).write_to(&mut png, image::ImageFormat::Png).unwrap();
    let picture = json!({ "type": "image", "mimeType": "image/png", "data": BASE64_STANDARD.encode(png.get_ref()) });
    shop.state.change(|ledger| ledger.result = Some(json!({ "content": [picture] })));
    stage.say("hours Friday");
    let body = stage.model.asked("The pictures").await;
    let [.., result, pictures] = &body["messages"].as_array().unwrap()[..] else { panic!() };
    assert_eq!(
        (&result["content"], &pictures["content"][1]["type"]),
        (&json!("[image: image/png]"), &json!("image_url"))
    );
}

#[tokio::test]
async fn a_refused_schema_costs_only_its_own_tool() {
    let shop = Shop::default();
    let order = json!({ "name": "order", "inputSchema": { "type": "object", "oneOf": [] } });
    let research = json!({ "name": "research", "inputSchema": { "type": "object" }, "execution": { "taskSupport": "required" } });
    shop.state.change(|ledger| ledger.more_tools = vec![order, research]);
    let mut stage = with_shop(Stage::telegram().await, &shop.over_http().await);
    stage.set("tools.shop.everyone = ['book', 'order']");
    stage.model.script(|_, body| {
        body.to_string().contains("oneOf").then(|| refusal(400, "JSON schema conversion failed"))
    });
    let _bot = stage.start().await;
    stage.chat("hello").await;
    let body = stage.model.asked("hello").await;
    assert!(offered(&body) == ["book"] && body.to_string().contains("shop__order is unavailable"));
    assert_eq!(stage.hears("refuses the definition of a tool").await.chat, 9);
    let report = stage.cli("doctor").await;
    assert!(
        report.contains("would not take the tool shop__order")
            && report.contains("research: it runs only as an MCP task")
    );
}

#[tokio::test]
async fn a_preamble_is_not_passed_off_as_the_answer() {
    let (stage, _shop, _bot) = open(Stage::telegram().await).await;
    stage.model.script(|number, body| {
        let call = json!({ "function": { "name": "shop__hours", "arguments": "{}" } });
        Some(match (number, body.get("tools")) {
            (0, _) => stream(&[delta(
                json!({ "content": "Broken preamble" }),
                Some("function_call_filter: MALFORMED_FUNCTION_CALL"),
            )]),
            (1, _) => refusal(500, "error parsing tool call: raw='ask support'"),
            (_, Some(_)) => stream(&[delta(
                json!({ "content": "Let me check.", "reasoning": "Hm.", "tool_calls": [call] }),
                Some("tool_calls"),
            )]),
            (_, None) => answer(""),
        })
    });
    stage.say("any day");
    let text = stage.hears("Let me check.").await.text;
    assert!(text.contains("could not finish") && !text.contains("Broken"));
    assert!(stage.model.asked("any day").await.to_string().contains(r#""reasoning":"Hm.""#));
}

#[tokio::test]
async fn a_header_comes_from_the_environment_and_doctor_explains_its_refusal() {
    let seen = Watched::<String>::default();
    let log = seen.clone();
    let refuse = async move |headers: HeaderMap| {
        log.change(|seen| *seen = headers["authorization"].to_str().unwrap().into());
        (StatusCode::UNAUTHORIZED, [("www-authenticate", "Bearer")])
    };
    let url = serve(Router::new().fallback(refuse)).await;
    let mut stage = with_shop(Stage::telegram().await, &format!("tools.shop.url = '{url}'"));
    stage.set("tools.shop.headers.Authorization = 'Bearer ${SHOP_TOKEN}'");
    assert!(
        stage.try_cli("doctor", "").await.unwrap_err().contains("SHOP_TOKEN, which is not set")
    );
    let mut doctor = stage.command(&["doctor"]);
    doctor.env("SHOP_TOKEN", "SECRET-shop");
    let report = finish(doctor, "").await.unwrap_err();
    assert!(report.contains("a valid token in `headers`") && !report.contains("::"), "{report}");
    assert_eq!(*seen.get(), "Bearer SECRET-shop");
}
