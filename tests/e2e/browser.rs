//! The admin page in headless Chromium. `SCREENSHOTS=folder` keeps a picture of each view.

use base64::{Engine, prelude::BASE64_STANDARD};
use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::{net::TcpStream, process::Command};
use tokio_tungstenite::{WebSocketStream, tungstenite::Message};

use crate::{
    admin::race,
    fakes::{PATIENCE, Post, telegram::Telegram},
    stage::{ADMIN_TOKEN, Admin, Bot, Stage, http},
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

    async fn visit(&mut self, url: &str) {
        self.load("Page.navigate", json!({ "url": url })).await;
    }

    async fn click(&mut self, selector: &str) {
        self.load(
            "Runtime.evaluate",
            json!({ "expression": format!("document.querySelector({selector:?}).click()") }),
        )
        .await;
    }

    async fn count(&mut self, selector: &str) -> Value {
        self.evaluate(&format!("document.querySelectorAll({selector:?}).length")).await
    }

    async fn text(&mut self, selector: &str) -> String {
        self.evaluate(&format!("document.querySelector({selector:?}).textContent"))
            .await
            .as_str()
            .unwrap()
            .into()
    }

    async fn shows(&mut self, words: &str) {
        let text = self.text("body").await;
        assert!(text.contains(words), "`{words}` is not in: {text}");
    }

    async fn log_in(stage: &Stage<Telegram>, admin: &Admin) -> Self {
        let mut browser = Self::open(&stage.path("profile")).await;
        browser.visit(&admin.url).await;
        browser.tab_to("name == 'token'").await;
        browser.call("Input.insertText", json!({ "text": ADMIN_TOKEN })).await;
        browser.press_enter().await;
        browser
    }

    /// The page fits a phone, a tablet and a desk, has room for its longest texts, and follows the colour scheme.
    async fn check_views(&mut self, page: &str) {
        for width in [390, 768, 1280] {
            let size =
                json!({ "width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false });
            self.call("Emulation.setDeviceMetricsOverride", size).await;
            assert!(
                self.evaluate("document.documentElement.scrollWidth").await.as_i64() <= Some(width),
                "{page} is wider than {width}"
            );
            let is_roomy = "[...document.querySelectorAll('td.detail')].every(cell => cell.offsetWidth >= 280)";
            assert_eq!(self.evaluate(is_roomy).await, true, "{page} at {width}");
            let mut backgrounds = Vec::new();
            for scheme in ["light", "dark"] {
                self.call(
                    "Emulation.setEmulatedMedia",
                    json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] }),
                )
                .await;
                backgrounds
                    .push(self.evaluate("getComputedStyle(document.body).backgroundColor").await);
                if let Ok(folder) = std::env::var("SCREENSHOTS") {
                    let picture = self
                        .call("Page.captureScreenshot", json!({ "captureBeyondViewport": true }))
                        .await;
                    let bytes = BASE64_STANDARD.decode(picture["data"].as_str().unwrap()).unwrap();
                    std::fs::write(format!("{folder}/{page}-{width}-{scheme}.png"), bytes).unwrap();
                }
            }
            assert_ne!(backgrounds[0], backgrounds[1]);
        }
    }
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn from_the_login_to_a_race_in_two_clicks_by_keyboard() {
    let mut stage = Stage::telegram().await;
    stage.set("admin.show_text = true");
    crate::figures::cache_nine_tenths(&mut stage);
    let (_bot, admin) = stage.start_with_admin().await;
    stage.say("/help");
    race(&stage, &["weather in Rome", "<img src=x> Paris"]).await;

    let mut browser = Browser::log_in(&stage, &admin).await;
    assert_eq!(browser.count("figure svg").await, 4);
    browser.shows("Wasted money~0.0").await;
    browser.check_views("overview").await;
    for (link, page) in [("stale_generation", "conflicts"), ("telegram:1", "timeline")] {
        browser.tab_to(&format!("textContent == '{link}'")).await;
        browser.press_enter().await;
        browser.check_views(page).await;
    }
    assert_eq!(browser.count("#race .dropped").await, 1);
    for (link, page) in
        [("Chat", "chat"), ("People", "people"), ("Teaching", "teaching"), ("Notes", "notes")]
    {
        browser.tab_to(&format!("textContent == '{link}'")).await;
        browser.press_enter().await;
        browser.check_views(page).await;
    }
    browser.visit(&format!("{}/conversation?conversation=1", admin.url)).await;
    assert_eq!(browser.count("img").await, 0);
    browser.shows("<img src=x>").await;
    browser.shows("a notice").await;
    assert!(
        browser
            .requests
            .iter()
            .all(|url| url.starts_with(&admin.url) && !url.contains(ADMIN_TOKEN)),
        "{:?}",
        browser.requests
    );
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_count_leads_to_as_many_rows_and_a_refused_write_to_what_came_first() {
    let mut stage = Stage::telegram().await;
    stage.set("timezone = 'Asia/Kolkata'");
    let (_bot, admin) = stage.start_with_admin().await;
    race(&stage, &["one", "two", "three"]).await;
    for (condition, text) in [
        (("if-none-match", "*"), "nine"),
        (("if-match", "\"1\""), "ten"),
        (("if-match", "\"1\""), "noon"),
        (("if-match", "\"2\""), "six"),
    ] {
        admin
            .request("PUT", "/api/notes/shared/hours")
            .header(condition.0, condition.1)
            .body(text)
            .send()
            .await
            .unwrap();
    }

    let mut browser = Browser::log_in(&stage, &admin).await;
    assert_eq!(browser.text("td[data-label=Count]").await, "2");
    browser.shows("2 unpriced").await;
    browser.click("td a").await;
    assert_eq!(browser.count("tbody tr").await, 2);
    browser.visit(&admin.url).await;
    let (bar, link) = (
        browser.text("figure title").await,
        browser.evaluate("document.querySelector('figure a').href.baseVal").await,
    );
    browser.visit(&format!("{}{}", admin.url, link.as_str().unwrap())).await;
    assert_eq!(bar.rsplit(' ').next().unwrap(), browser.text("dd b").await);

    browser.visit(&admin.url).await;
    browser.click("dt a").await;
    assert_eq!(browser.count("tbody tr").await, 1);
    browser.click("a[href^='/collision']").await;
    for words in ["Version 2", "+ ten", "noon"] {
        browser.shows(words).await;
    }
    browser.check_views("collision").await;
    browser.click("main p a").await;
    browser.check_views("note").await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn names_are_found_and_kept_apart_and_every_error_has_a_way_back() {
    let mut stage = Stage::telegram().await;
    let (_bot, admin) = stage.start_with_admin().await;
    let group = json!({ "id": -5, "type": "supergroup", "title": "מועדון 7" });
    for (id, name) in [(1, "דנה"), (2, "Dan"), (3, "Daniel"), (4, "José")] {
        let post = Post { chat: -5, mentions_bot: true, ..Post::private(id, name) };
        stage
            .platform
            .post_with(post, json!({ "from": { "id": id, "first_name": name }, "chat": group }));
        stage.hears(name).await;
    }

    let mut browser = Browser::log_in(&stage, &admin).await;
    let people = |query: &str| format!("{}/conversation?{query}", admin.url);
    browser.visit(&people("conversation=dan")).await;
    assert_eq!(browser.count("tbody tr").await, 2);
    for (written, name) in [("Jose", "José"), ("1", "דנה")] {
        browser.visit(&people(&format!("conversation={written}"))).await;
        assert_eq!(browser.text("h1 bdi").await, name);
        assert_eq!(browser.text(".episode h2 bdi:last-of-type").await, "מועדון 7");
    }
    browser.check_views("hebrew").await;
    for (query, words) in [
        ("until=1h", "Nothing in this period"),
        ("since=1h&until=2h", "before it starts"),
        ("page=x", "Back to the overview"),
    ] {
        browser.visit(&people(query)).await;
        browser.shows(words).await;
    }
    browser.check_views("error").await;

    let lock = crate::storage::lock(&stage);
    browser.click("button.quiet").await;
    browser.shows("You are still logged in").await;
    drop(lock);
    browser.click("button.quiet").await;
    browser.shows("Admin token").await;
    browser.check_views("login").await;
}
