//! The admin page in headless Chromium. `SCREENSHOTS=folder` keeps a picture of each view.

use base64::{Engine, prelude::BASE64_STANDARD};
use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::{net::TcpStream, process::Command};
use tokio_tungstenite::{WebSocketStream, tungstenite::Message};

use crate::{
    fakes::PATIENCE,
    stage::{ADMIN_TOKEN, Bot, Stage, http},
};

struct Browser {
    socket: WebSocketStream<TcpStream>,
    loads: usize,
    requests: Vec<String>,
    _process: Bot,
}

impl Browser {
    async fn open(profile: &std::path::Path) -> Self {
        let mut chromium = Command::new("chromium");
        chromium.args([
            "--headless",
            "--disable-gpu",
            "--no-first-run",
            "--remote-debugging-port=0",
            "--no-proxy-server",
        ]);
        // It is to reach nothing but loopback.
        chromium.args([
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--disable-quic",
        ]);
        chromium.args([
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            &format!("--user-data-dir={}", profile.display()),
        ]);
        if std::os::unix::fs::MetadataExt::uid(&profile.parent().unwrap().metadata().unwrap()) == 0
        {
            chromium.arg("--no-sandbox");
        }
        chromium
            .stdout(std::process::Stdio::piped())
            .stderr(std::process::Stdio::piped())
            .kill_on_drop(true);
        let process = Bot::watch(chromium);
        let address =
            process.says("DevTools listening on ws://").await.split('/').next().unwrap().to_owned();
        let tab: Value = http()
            .put(format!("http://{address}/json/new"))
            .send()
            .await
            .unwrap()
            .json()
            .await
            .unwrap();
        let connection = TcpStream::connect(address).await.unwrap();
        let (socket, _) = tokio_tungstenite::client_async(
            tab["webSocketDebuggerUrl"].as_str().unwrap(),
            connection,
        )
        .await
        .unwrap();
        let mut browser = Self { socket, loads: 0, requests: Vec::new(), _process: process };
        browser.call("Page.enable", json!({})).await;
        browser.call("Network.enable", json!({})).await;
        browser.call("Emulation.setFocusEmulationEnabled", json!({ "enabled": true })).await;
        browser
    }

    async fn next(&mut self) -> Value {
        let frame =
            tokio::time::timeout(PATIENCE, self.socket.next()).await.unwrap().unwrap().unwrap();
        let frame: Value = serde_json::from_slice(&frame.into_data()).unwrap();
        self.loads += usize::from(frame["method"] == "Page.loadEventFired");
        self.requests.extend(frame["params"]["request"]["url"].as_str().map(String::from));
        frame
    }

    async fn call(&mut self, method: &str, params: Value) -> Value {
        self.socket
            .send(Message::text(json!({ "id": 1, "method": method, "params": params }).to_string()))
            .await
            .unwrap();
        loop {
            let frame = self.next().await;
            if frame["id"] == 1 {
                return frame["result"].clone();
            }
        }
    }

    /// Makes a call that leads to another page, and waits for that.
    async fn load(&mut self, method: &str, params: Value) {
        let before = self.loads;
        self.call(method, params).await;
        while self.loads == before {
            self.next().await;
        }
    }

    async fn evaluate(&mut self, expression: &str) -> Value {
        self.call("Runtime.evaluate", json!({ "expression": expression })).await["result"]["value"]
            .clone()
    }

    /// Presses Tab until the focus is on what `is_it` accepts.
    async fn tab_to(&mut self, is_it: &str) {
        for _ in 0..30 {
            if self
                .evaluate(&format!(
                    "document.activeElement.matches('a, input') && document.activeElement.{is_it}"
                ))
                .await
                == true
            {
                return;
            }
            self.call(
                "Input.dispatchKeyEvent",
                json!({ "type": "keyDown", "key": "Tab", "windowsVirtualKeyCode": 9 }),
            )
            .await;
        }
        panic!("the keyboard never reached {is_it}");
    }

    async fn press_enter(&mut self) {
        self.load(
            "Input.dispatchKeyEvent",
            json!({ "type": "keyDown", "key": "Enter", "text": "\r", "windowsVirtualKeyCode": 13 }),
        )
        .await;
    }

    /// The page fits a desk and a phone, and follows the colour scheme.
    async fn check_views(&mut self, page: &str) {
        let mut backgrounds = Vec::new();
        for (width, height, scheme) in [(1100, 640, "light"), (320, 900, "dark")] {
            self.call("Emulation.setDeviceMetricsOverride", json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false })).await;
            self.call(
                "Emulation.setEmulatedMedia",
                json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] }),
            )
            .await;
            assert!(
                self.evaluate("document.documentElement.scrollWidth").await.as_i64() <= Some(width),
                "{page} is wider than {width}"
            );
            backgrounds
                .push(self.evaluate("getComputedStyle(document.body).backgroundColor").await);
            if let Ok(folder) = std::env::var("SCREENSHOTS") {
                let picture = self.call("Page.captureScreenshot", json!({})).await;
                std::fs::write(
                    format!("{folder}/{page}-{scheme}.png"),
                    BASE64_STANDARD.decode(picture["data"].as_str().unwrap()).unwrap(),
                )
                .unwrap();
            }
        }
        assert_ne!(backgrounds[0], backgrounds[1]);
    }
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn from_the_login_to_a_race_in_two_clicks_by_keyboard() {
    let mut stage = Stage::telegram().await;
    stage.set("admin.show_text = true\nprices.test-model = { input = 1, output = 10 }");
    let (_bot, admin) = stage.start_with_admin().await;
    crate::admin::race(&stage, &["weather in Rome", "<img src=x> Paris"]).await;

    let mut browser = Browser::open(&stage.path("profile")).await;
    browser.load("Page.navigate", json!({ "url": admin.url })).await;
    browser.tab_to("name == 'token'").await;
    browser.call("Input.insertText", json!({ "text": ADMIN_TOKEN })).await;
    browser.press_enter().await;
    assert_eq!(browser.evaluate("document.querySelectorAll('figure svg').length").await, 4);
    browser.check_views("overview").await;
    for (link, page) in [("stale_generation", "conflicts"), ("telegram:1", "conversation")] {
        browser.tab_to(&format!("textContent == '{link}'")).await;
        browser.press_enter().await;
        browser.check_views(page).await;
    }
    assert_eq!(browser.evaluate("document.querySelectorAll('#race .dropped').length").await, 1);
    for (link, page) in [("Chat", "chat"), ("People", "people"), ("Notes", "notes")] {
        browser.tab_to(&format!("textContent == '{link}'")).await;
        browser.press_enter().await;
        browser.check_views(page).await;
    }
    browser
        .load(
            "Page.navigate",
            json!({ "url": format!("{}/conversation?conversation=1", admin.url) }),
        )
        .await;
    assert_eq!(
        browser
            .evaluate(
                "!document.querySelector('img') && document.body.innerText.includes('<img src=x>')"
            )
            .await,
        true
    );
    assert!(
        browser
            .requests
            .iter()
            .all(|url| url.starts_with(&admin.url) && !url.contains(ADMIN_TOKEN)),
        "{:?}",
        browser.requests
    );
}
