//! `lullbot init`: asks for what the flags leave out, checks it, and writes a settings file.

mod file;
mod purpose;
mod responder;
mod shop;

use std::{
    io::{self, IsTerminal, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use clap::builder::NonEmptyStringValueParser;
use dialoguer::{Confirm, Input, Password, Select, console::Term};

use super::{
    doctor::Report,
    output::{remark, say},
};
use crate::{
    adapters::{self, Key, KeyKind, PLATFORMS, Platform},
    bot::Phrases,
    ids::Subject,
    settings::{
        Patience, Settings, Source,
        values::{BaseUrl, HttpUrl},
    },
    support::{files, secret},
};

const DOCUMENTS: &str = "knowledge";

#[derive(Clone, clap::Args)]
pub struct Options {
    /// The platform to set up. With it, nothing is asked
    #[arg(long, value_parser = PLATFORMS.map(|platform| platform.name))]
    platform: Option<String>,
    /// The bot's token, unless it is in the environment
    #[arg(long)]
    token: Option<String>,
    /// Another key of the platform's table, such as webhook_url=https://bot.example.org. May be repeated
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = key_and_value)]
    keys: Vec<(String, String)>,
    /// The platform's API, if you host your own
    #[arg(long, value_name = "URL")]
    api_url: Option<BaseUrl>,
    /// The model server [default: OpenAI's]
    #[arg(long, value_name = "URL")]
    base_url: Option<BaseUrl>,
    /// The model server's key, unless it is in the environment
    #[arg(long)]
    api_key: Option<String>,
    /// The model's name [default: the server's only one]
    #[arg(long)]
    model: Option<String>,
    /// The model of embeddings on that server, to search documents by meaning [default at OpenAI: its own]
    #[arg(long, value_name = "MODEL")]
    embeddings: Option<String>,
    /// Your own agent's address, in place of a model
    #[arg(long, value_name = "URL", conflicts_with_all = ["base_url", "api_key", "model", "embeddings", "persona"])]
    agent: Option<HttpUrl>,
    /// The token that the agent expects [default: a new one]
    #[arg(long, value_name = "TOKEN", requires = "agent")]
    agent_token: Option<String>,
    /// What the bot is for, as the start of its prompt
    #[arg(long, value_name = "TEXT")]
    persona: Option<String>,
    /// Set it up for this shop's customers, as in "Hats & Co, a hat shop"
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    shop: Option<String>,
    /// The language of the bot's own notices: en, th or he
    #[arg(long, value_name = "TAG")]
    language: Option<String>,
    /// Such as Asia/Bangkok, or just Bangkok [default: the system's]
    #[arg(long, value_name = "ZONE")]
    timezone: Option<String>,
    /// What the shop's prices are in, such as THB
    #[arg(long)]
    currency: Option<String>,
    /// When a person can answer, as in "Mo-Fr 09:00-18:00; Sa 10:00-14:00"
    #[arg(long)]
    hours: Option<String>,
    /// A folder of documents to answer from, which is made if it is missing [default for a shop: knowledge]
    #[arg(long, value_name = "FOLDER", conflicts_with = "agent")]
    documents: Option<String>,
    /// How long it waits for the next message: quick, normal or patient
    #[arg(long)]
    patience: Option<Patience>,
    /// Let these people, groups or servers in, separated by commas
    #[arg(long, value_name = "PLATFORM:ID", value_delimiter = ',', value_parser = subject)]
    allow: Vec<Subject>,
    /// Let anyone in, within a monthly cap on tokens
    #[arg(long)]
    open: bool,
    /// Turn the admin page on, with a new token
    #[arg(long)]
    admin: bool,
    /// The owner's id. Without it, the first start prints a code to claim the bot with
    #[arg(long, value_name = "PLATFORM:ID", value_parser = subject)]
    owner: Option<Subject>,
    /// Do not contact the platform, the model server or the agent
    #[arg(long)]
    no_check: bool,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
}

fn subject(id: &str) -> Result<Subject, String> {
    Subject::parse(id, &adapters::id_forms())
}

fn key_and_value(written: &str) -> Result<(String, String), &'static str> {
    let is_key = |key: &str| key.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
    written
        .split_once('=')
        .filter(|(key, _)| is_key(key))
        .map(|(key, value)| (key.into(), value.into()))
        .ok_or("write it as key=value")
}

struct Setup<'a> {
    file: &'a Path,
    answers: Options,
    asks: bool,
    /// Set for a local model.
    context_tokens: Option<u32>,
    admin_token: Option<String>,
}

pub async fn init(file: Option<&Path>, answers: Options) -> anyhow::Result<()> {
    let file = file.unwrap_or(Path::new(Source::DEFAULT_FILE));
    let asks =
        answers.platform.is_none() && io::stdin().is_terminal() && io::stderr().is_terminal();
    if asks {
        show_cursor_on_ctrl_c()?;
    }
    let may_replace = answers.force
        || (asks && file.exists() && confirm(&format!("Replace {}?", file.display()), false)?);
    ensure!(
        may_replace || !file.exists(),
        "{} exists, and is left as it is; --force replaces it",
        file.display()
    );

    let mut draft = Setup { file, answers, asks, context_tokens: None, admin_token: None };
    draft.check_flags()?;
    let platform = draft.choose_platform()?;
    while let Err(error) = draft.set_up_platform(platform).await {
        draft.try_again(error)?;
        draft.answers.token = None;
    }
    while let Err(error) = draft.set_up_responder().await {
        draft.try_again(error)?;
        draft.answers.api_key = None;
    }
    if asks {
        draft.ask_purpose()?;
    }
    draft.admin_token = draft.answers.admin.then(secret::random).transpose()?;
    let settings = draft.settings()?;
    // A temporary file is private from the start, and the rename leaves no half-written one.
    let unwritable = || format!("cannot write {}", file.display());
    std::fs::create_dir_all(files::folder_of(file)).with_context(unwritable)?;
    let mut written =
        tempfile::NamedTempFile::new_in(files::folder_of(file)).with_context(unwritable)?;
    written.write_all(draft.text()?.as_bytes())?;
    if let Some(folder) = draft.documents_folder() {
        std::fs::create_dir_all(&folder)
            .with_context(|| format!("cannot make {}", folder.display()))?;
    }
    if may_replace { written.persist(file) } else { written.persist_noclobber(file) }
        .with_context(unwritable)?;
    Ok(draft.say_what_is_next(platform, &settings)?)
}

impl Setup<'_> {
    /// Those whose questions are skipped, so that no answer could mend them.
    fn check_flags(&self) -> anyhow::Result<()> {
        ensure!(
            self.asks || self.answers.currency.is_none() || self.answers.persona().is_some(),
            "--currency needs --shop or --persona"
        );
        Phrases::load(&self.read(&(self.general_keys() + &self.handoff_table()))?).map(drop)
    }

    fn documents_folder(&self) -> Option<PathBuf> {
        self.answers.documents().map(|folder| self.file.with_file_name("").join(folder))
    }

    fn say_what_is_next(&self, platform: &Platform, settings: &Settings) -> io::Result<()> {
        let (file, answers) = (self.file, &self.answers);
        say!("Wrote {}, which only you can read.", file.display())?;
        // Several cities have one name, and a server's own zone is seldom its owner's.
        if answers.shop.is_some() || answers.timezone.is_some() {
            let now = jiff::Timestamp::now().to_zoned_datetime(settings.time_zone());
            say!(
                "By the bot's clock it is {}. If that is wrong, set timezone in the file.",
                now.strftime("%H:%M (%:Q)")
            )?;
        }
        if answers.admin {
            say!(
                "The admin page will be at http://{}. Its token is in the file.",
                file::ADMIN_ADDRESS
            )?;
        }
        let config = if file == Path::new(Source::DEFAULT_FILE) {
            String::new()
        } else {
            format!(" --config '{}'", file.display())
        };
        let documents = self.documents_folder();
        let address = platform.keys.iter().find(|key| key.kind == KeyKind::Address);
        let address = answers
            .keys
            .iter()
            .find(|(name, _)| address.is_some_and(|key| key.name == name))
            .map_or("", |(_, value)| value);
        let steps = [
            documents.as_ref().map(|folder| format!("Put your documents in {}. Anyone who may talk to the bot can learn what is in them.", folder.display())),
            Some(format!("Start the bot with: lullbot run{config}")),
            Some(platform.last_step.replace("{address}", address)).filter(|step| !step.is_empty()),
            answers.owner.is_none().then(|| "As it starts, the bot prints a code. Send it /claim and that code, and you are its owner.".into()),
            Some(match documents {
                Some(_) => "Send it /teach and a fact, such as: /teach We are closed on Sundays\n   Then see what others get, with: /try Are you open on Sunday?".into(),
                None => "Send it a question, or /help.".into(),
            }),
            (answers.shop.is_some() && !answers.open).then(|| "Customers are not let in yet. Write open = true under [access] when you are ready.".into()),
        ];
        (1..)
            .zip(steps.into_iter().flatten())
            .try_for_each(|(number, step)| say!("{number}. {step}"))
    }

    fn choose_platform(&mut self) -> anyhow::Result<&'static Platform> {
        let platforms: &'static [Platform] = &PLATFORMS;
        let names = platforms.iter().map(|platform| platform.name);
        let chosen = match &self.answers.platform {
            None if self.asks => {
                Select::new().with_prompt("Which platform?").items(names).default(0).interact()?
            }
            chosen => names
                .into_iter()
                .position(|name| Some(name) == chosen.as_deref())
                .context("there is no terminal to ask on; give --platform")?,
        };
        self.answers.platform = Some(platforms[chosen].name.into());
        Ok(&platforms[chosen])
    }

    async fn set_up_platform(&mut self, platform: &Platform) -> anyhow::Result<()> {
        if self.asks && self.answers.token.is_none() {
            remark(format_args!("For a token, {}.", platform.token_source));
            self.answers.token =
                ask_secret(&format!("Bot token (Enter to use {})", platform.token_variable))?;
        }
        for key in platform.keys {
            self.fill_in(key)?;
        }
        let adapter = (platform.configure)(&self.read(&self.platform_table()?)?)?
            .context("the platform has no token")?;
        if self.answers.no_check { Ok(()) } else { pass(platform.name, adapter.diagnose().await) }
    }

    /// One that stays unset is taken from the environment, or named by the platform's check.
    fn fill_in(&mut self, Key { name, question, kind }: &Key) -> anyhow::Result<()> {
        let keys = &mut self.answers.keys;
        let given = keys.extract_if(.., |(own, _)| own == name).last().map(|(_, value)| value);
        let value = match *kind {
            KeyKind::MadeUp => Some(given.map_or_else(secret::random, Ok)?),
            KeyKind::Secret if self.asks => ask_secret(question)?,
            KeyKind::Text(usual) if self.asks => {
                Some(ask_text(question, given.or(usual.map(String::from)))?)
            }
            KeyKind::Address if self.asks => Some(with_scheme(ask_text(question, given)?)),
            KeyKind::Address => given.map(with_scheme),
            KeyKind::Secret => given,
            KeyKind::Text(usual) => given.or(usual.map(String::from)),
        };
        keys.extend(value.map(|value| (name.to_string(), value.trim().into())));
        Ok(())
    }

    /// The draft as the bot would read it.
    fn settings(&self) -> anyhow::Result<Settings> {
        self.read(&self.text()?)
    }

    fn read(&self, text: &str) -> anyhow::Result<Settings> {
        Settings::from_source(
            Source::new(self.file, text, adapters::id_forms()).with_environment()?,
        )
    }

    /// Leaves out the file and the line, which are of a draft that nobody has seen.
    fn say_why(&self, error: &anyhow::Error) {
        let cause = format!("{error:#}");
        let placed = cause
            .split_once(": ")
            .filter(|(place, _)| place.starts_with(&*self.file.to_string_lossy()));
        remark(placed.map_or(&*cause, |(_, rest)| rest));
    }

    fn try_again(&self, error: anyhow::Error) -> anyhow::Result<()> {
        ensure!(self.asks && !error.is::<dialoguer::Error>(), "{error:#}. Nothing was written");
        self.say_why(&error);
        ensure!(confirm("Try again?", true)?, "nothing was written");
        Ok(())
    }
}

fn pass(subject: &str, findings: Vec<crate::platform::Finding>) -> anyhow::Result<()> {
    let mut report = Report::default();
    report.add(subject, findings)?;
    ensure!(report.failures == 0, "the {subject} check failed");
    Ok(())
}

/// Waits for Enter, which would otherwise answer the next question.
fn confirm(prompt: &str, usual: bool) -> dialoguer::Result<bool> {
    Confirm::new().with_prompt(prompt).default(usual).wait_for_newline(true).interact()
}

/// A menu hides the cursor, and Ctrl-C would leave it so. Questions block their thread, so this has its own.
fn show_cursor_on_ctrl_c() -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    std::thread::spawn(move || {
        if runtime.block_on(tokio::signal::ctrl_c()).is_ok() {
            let _ = Term::stderr().show_cursor();
            std::process::exit(130);
        }
    });
    Ok(())
}

fn ask_secret(prompt: &str) -> anyhow::Result<Option<String>> {
    let typed = Password::new().with_prompt(prompt).allow_empty_password(true).interact()?;
    Ok(Some(typed).filter(|typed| !typed.trim().is_empty()))
}

fn ask_text(prompt: &str, usual: Option<String>) -> dialoguer::Result<String> {
    usual.into_iter().fold(Input::new().with_prompt(prompt), Input::default).interact_text()
}

fn with_scheme(address: String) -> String {
    if address.contains("://") { address } else { format!("https://{}", address.trim()) }
}
