//! Holds `docs/openapi.json` to the server.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{
    fakes::agent::{Agent, TOKEN},
    stage::{Stage, http},
};

fn description() -> Value {
    serde_json::from_str(include_str!("../../docs/openapi.json")).unwrap()
}

#[test]
fn every_route_is_described() {
    let routes = include_str!("../../src/admin/mod.rs").split(".route(").skip(1);
    let routed: BTreeSet<_> = routes
        .map(|rest| {
            rest.split('"')
                .nth(1)
                .unwrap()
                .replace("{*path}", "{conversation}/messages")
                .replace('*', "")
        })
        .collect();
    assert_eq!(routed, description()["paths"].as_object().unwrap().keys().cloned().collect());
}

#[tokio::test]
async fn the_server_and_its_calls_are_as_described() {
    let (mut stage, agent, description) =
        (Stage::telegram().await, Agent::start().await, description());
    stage.set(&format!("agent.url = '{}'\nagent.token = '{TOKEN}'", agent.url));
    let (_bot, admin) = stage.start_with_admin().await;
    stage.say("hello");
    let call = agent.answer(0, "Hi").await;
    let keys =
        |object: &Value| object.as_object().unwrap().keys().cloned().collect::<BTreeSet<_>>();
    assert_eq!(keys(&call), keys(&description["components"]["schemas"]["Call"]["properties"]));
    admin.request("POST", "/api/notes/shared/plan").body("a line").send().await.unwrap();

    let values = [
        ("{turn}", call["turn"].as_str().unwrap()),
        ("{conversation}", "telegram:1"),
        ("{scope}", "shared"),
        ("{name}", "plan"),
        ("{id}", "1"),
    ];
    for (template, operations) in description["paths"].as_object().unwrap() {
        let path =
            values.iter().fold(template.clone(), |path, (blank, value)| path.replace(blank, value));
        for method in ["GET", "PUT", "POST", "PATCH", "DELETE"] {
            let form = [("token", "a guess")];
            let answer = admin.request(method, &path).form(&form).send().await.unwrap();
            let Some(operation) = operations.get(method.to_lowercase()) else {
                assert_eq!(answer.status(), 405, "{method} {path}");
                continue;
            };
            let described = &operation["responses"][answer.status().as_str()];
            assert!(
                described.is_object() && answer.status() != 404,
                "{method} {path}: {}",
                answer.status()
            );
            if let Some(fields) =
                described["content"]["application/json"]["schema"].get("properties")
            {
                assert!(keys(&answer.json().await.unwrap()).is_subset(&keys(fields)), "{path}");
            }
            let who = operation["security"].to_string();
            let bare = http().request(method.parse().unwrap(), format!("{}{path}", admin.url));
            let status = bare.bearer_auth(TOKEN).send().await.unwrap().status();
            assert_eq!(
                status == 403,
                who.contains("admin") && !who.contains("agent"),
                "{method} {path}"
            );
        }
    }
}
