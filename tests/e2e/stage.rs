//! A folder, the fakes, and processes of the real binary.

use std::{path::PathBuf, process::Stdio};

use serde_json::Value;
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::{Child, Command},
    time::timeout,
};

use crate::fakes::{
    Chats, Fault, PATIENCE, Platform, Post, Sent, Watched, discord::Discord, line::Line,
    model::Model, telegram::Telegram, whatsapp::WhatsApp,
};

pub const ADMIN_TOKEN: &str = "SECRET-admin-token";
const DEFAULTS: &str = "debounce.window = '200ms'\nlease.ttl = '2s'\naccess.open = true\nmodel.name = 'test-model'\nmodel.api_key = 'SECRET-key'";

pub struct Stage<P> {
    pub platform: P,
    pub model: Model,
    pub folder: TempDir,
    /// A line for each key.
    settings: Vec<String>,
}

impl Stage<Telegram> {
    pub async fn telegram() -> Self {
        Self::new(Telegram::start().await).await
    }
}

impl Stage<Discord> {
    pub async fn discord() -> Self {
        Self::new(Discord::start().await).await
    }
}

impl Stage<Line> {
    pub async fn line() -> Self {
        Self::new(Line::start().await).await
    }
}

impl Stage<WhatsApp> {
    pub async fn whatsapp() -> Self {
        Self::new(WhatsApp::start().await).await
    }
}

impl<P: Platform> Stage<P> {
    async fn new(platform: P) -> Self {
        let mut stage = Self {
            platform,
            model: Model::start().await,
            folder: TempDir::new().unwrap(),
            settings: Vec::new(),
        };
        stage.set(&format!(
            "{DEFAULTS}\n{}\nmodel.base_url = '{}'",
            stage.platform.settings(),
            stage.model.url
        ));
        stage
    }

    /// Moves to a new database on the server that `LULLBOT_TEST_POSTGRES` names.
    pub async fn on_postgres(mut self) -> Self {
        let name = format!("test_{}", fastrand::u64(..));
        let mut url = on_server(format!("CREATE DATABASE {name}")).await;
        url.set_path(&name);
        self.set(&format!("database = '{url}'"));
        self
    }

    pub fn set(&mut self, lines: &str) {
        for line in lines.lines() {
            self.unset(line.split_once(" =").unwrap().0);
            self.settings.push(line.into());
        }
    }

    /// Returns the key's value.
    pub fn unset(&mut self, key: &str) -> Option<String> {
        let at = self.settings.iter().position(|line| line.starts_with(&format!("{key} =")))?;
        Some(self.settings.remove(at).split_once("= ")?.1.trim_matches('\'').into())
    }

    /// Runs SQL on the bot's database, whichever kind it is.
    pub async fn sql(&self, statements: &str) {
        match self.server() {
            Some(url) => run_on(url, statements.into()).await,
            None => self.open_file().execute_batch(statements).unwrap(),
        }
    }

    /// The address of the bot's database, if it is on PostgreSQL.
    pub fn server(&self) -> Option<String> {
        let line = self.settings.iter().find_map(|line| line.strip_prefix("database = "))?;
        Some(line.trim_matches('\'').into())
    }

    pub fn open_file(&self) -> rusqlite::Connection {
        std::fs::create_dir_all(self.path("data")).unwrap();
        rusqlite::Connection::open(self.path("data/lullbot.db")).unwrap()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The binary, with nothing of this machine's environment.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut draft = tempfile::NamedTempFile::new_in(&self.folder).unwrap();
        std::io::Write::write_all(&mut draft, self.settings.join("\n").as_bytes()).unwrap();
        draft.persist(self.path("lullbot.toml")).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_lullbot"));
        command
            .args(arguments)
            .current_dir(&self.folder)
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn spawn(&self) -> Bot {
        Bot::watch(self.command(&["run"]))
    }

    /// Starts a bot, and waits until it asks the platform for messages.
    pub async fn start(&self) -> Bot {
        let before = self.platform.chats().get().connections;
        let bot = self.spawn();
        self.platform.meet(&bot).await;
        self.platform.chats().until(|chats| chats.connections > before).await;
        bot
    }

    /// Starts a bot with an admin listener.
    pub async fn start_with_admin(&mut self) -> (Bot, Admin) {
        self.set(&format!("admin.listen = '127.0.0.1:0'\nadmin.token = '{ADMIN_TOKEN}'"));
        let bot = self.start().await;
        let url = bot.says("the admin page is at ").await;
        (bot, Admin { url })
    }

    /// Runs a command to its end, and returns what it printed: its results, or else its error.
    pub async fn try_cli(&self, arguments: &str, input: &str) -> Result<String, String> {
        finish(self.command(&arguments.split(' ').collect::<Vec<_>>()), input).await
    }

    pub async fn cli(&self, arguments: &str) -> String {
        self.try_cli(arguments, "").await.unwrap()
    }

    pub async fn conflicts(&self) -> Vec<Value> {
        self.cli("conflicts --json")
            .await
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    pub async fn conflict_kinds(&self) -> Vec<String> {
        self.conflicts()
            .await
            .iter()
            .map(|conflict| conflict["kind"].as_str().unwrap().into())
            .collect()
    }

    /// Person 1 writes in their private chat.
    pub fn say(&self, text: &str) -> i64 {
        self.platform.post(Post::private(1, text))
    }

    pub fn fail_next_send(&self, fault: Fault) {
        self.platform.chats().change(|chats| chats.faults.push_back(fault));
    }

    /// Waits for a message that holds these words.
    pub async fn hears(&self, words: &str) -> Sent {
        let find =
            |chats: &Chats| chats.sent.iter().rfind(|sent| sent.text.contains(words)).cloned();
        self.platform.chats().until(|chats| find(chats).is_some()).await;
        find(&self.platform.chats().get()).unwrap()
    }

    pub async fn chat(&self, text: &str) {
        self.say(text);
        self.hears(text).await;
    }

    /// All that the bot has sent. One more turn first shows that nothing else was on its way.
    pub async fn transcript(&self) -> Vec<String> {
        self.chat("the end").await;
        let mut texts: Vec<_> =
            self.platform.chats().get().sent.iter().map(|sent| sent.text.clone()).collect();
        assert_eq!(texts.pop().unwrap(), "Re: the end");
        texts
    }
}

pub async fn finish(mut command: Command, input: &str) -> Result<String, String> {
    let mut child = command.spawn().unwrap();
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes()).await;
    let output = timeout(PATIENCE, child.wait_with_output()).await.unwrap().unwrap();
    let [results, remarks] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(
        !format!("{results}{remarks}").contains("SECRET"),
        "a secret was printed: {results}{remarks}"
    );
    if output.status.success() { Ok(results) } else { Err(results + &remarks) }
}

/// Runs a statement on the test server, and returns its address.
pub async fn on_server(statement: String) -> url::Url {
    let url = std::env::var("LULLBOT_TEST_POSTGRES").expect("LULLBOT_TEST_POSTGRES names a server");
    run_on(url.clone(), statement).await;
    url.parse().unwrap()
}

async fn run_on(url: String, statements: String) {
    let run = move || postgres::Client::connect(&url, postgres::NoTls)?.batch_execute(&statements);
    tokio::task::spawn_blocking(run).await.unwrap().unwrap()
}

pub struct Bot {
    child: Child,
    pub log: Watched<String>,
    /// Whether the test has made a transition fail on purpose.
    pub expects_faults: bool,
}

impl Bot {
    pub fn watch(mut command: Command) -> Self {
        let (mut child, log) = (command.spawn().unwrap(), Watched::<String>::default());
        let outputs: [Box<dyn tokio::io::AsyncRead + Send + Unpin>; 2] =
            [Box::new(child.stdout.take().unwrap()), Box::new(child.stderr.take().unwrap())];
        for output in outputs {
            let (mut lines, log) = (BufReader::new(output).lines(), log.clone());
            tokio::spawn(async move {
                while let Ok(Some(line)) = lines.next_line().await {
                    eprintln!("{line}");
                    log.change(|log| *log += &(line + "\n"));
                }
            });
        }
        Self { child, log, expects_faults: false }
    }

    /// Waits for these words in the log, and returns the rest of their line.
    pub async fn says(&self, words: &str) -> String {
        self.log.until(|log| log.contains(words)).await;
        self.log.get().split_once(words).unwrap().1.lines().next().unwrap().into()
    }

    pub fn id(&self) -> u32 {
        self.child.id().unwrap()
    }

    pub async fn signal(&self, name: &str) {
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill -{name} {}", self.id())])
                .status()
                .await
                .unwrap()
                .success()
        );
    }

    pub async fn kill(mut self) {
        self.child.kill().await.unwrap();
    }

    /// Waits for its end, and returns whether that was a success.
    pub async fn ends(&mut self) -> bool {
        timeout(PATIENCE, self.child.wait()).await.unwrap().unwrap().success()
    }

    pub async fn stop(mut self) {
        self.signal("TERM").await;
        assert!(self.ends().await);
    }
}

impl Drop for Bot {
    fn drop(&mut self) {
        let log = self.log.get();
        assert!(
            std::thread::panicking()
                || !(log.contains("SECRET")
                    || (log.contains("operation failed") && !self.expects_faults)),
            "{}",
            *log
        );
    }
}

pub fn http() -> reqwest012::Client {
    let client = reqwest012::Client::builder().no_proxy().tls_built_in_root_certs(false);
    client.redirect(reqwest012::redirect::Policy::none()).build().unwrap()
}

pub struct Admin {
    pub url: String,
}

impl Admin {
    pub fn request(&self, method: &str, path: &str) -> reqwest012::RequestBuilder {
        http()
            .request(method.parse().unwrap(), format!("{}{path}", self.url))
            .bearer_auth(ADMIN_TOKEN)
    }

    pub async fn get(&self, path: &str) -> String {
        self.request("GET", path)
            .send()
            .await
            .unwrap()
            .error_for_status()
            .unwrap()
            .text()
            .await
            .unwrap()
    }
}
