//! `lullbot init`: asks for what the flags leave out, checks it, and writes a settings file.

use std::{
    fmt::Write as _,
    io::{self, IsTerminal, Write},
    path::Path,
};

use anyhow::{Context, bail, ensure};
use dialoguer::{Confirm, Input, Password, Select};

use super::{
    doctor::{Report, check_model},
    output::{remark, say},
};
use crate::{
    adapters::{self, PLATFORMS, Platform},
    files,
    ids::Subject,
    model::openai::OpenAi,
    secret::Secret,
    settings::Endpoint,
    settings::{OPENAI, Settings, Source, values::BaseUrl},
};

/// What local servers give a model unless told otherwise.
const LOCAL_CONTEXT: u32 = 4096;

#[derive(Clone, clap::Args)]
pub struct Options {
    /// The platform to set up. With it, nothing is asked
    #[arg(long, value_parser = PLATFORMS.map(|platform| platform.name))]
    platform: Option<String>,
    /// The bot's token, unless it is in the environment
    #[arg(long)]
    token: Option<String>,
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
    /// The owner's id. Without it, the first start prints a code to claim the bot with
    #[arg(long, value_name = "PLATFORM:ID", value_parser = |id: &str| Subject::parse(id, &adapters::names()))]
    owner: Option<Subject>,
    /// Do not contact the platform or the model server
    #[arg(long)]
    no_check: bool,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
}

struct Draft<'a> {
    file: &'a Path,
    answers: Options,
    asks: bool,
    /// Set for a local model.
    context_tokens: Option<u32>,
}

pub async fn init(file: Option<&Path>, answers: Options) -> anyhow::Result<()> {
    let file = file.unwrap_or(Path::new(Source::DEFAULT_FILE));
    let asks =
        answers.platform.is_none() && io::stdin().is_terminal() && io::stderr().is_terminal();
    let may_replace = answers.force
        || (asks
            && file.exists()
            && Confirm::new()
                .with_prompt(format!("Replace {}?", file.display()))
                .default(false)
                .interact()?);
    ensure!(
        may_replace || !file.exists(),
        "{} exists, and is left as it is; --force replaces it",
        file.display()
    );

    let mut draft = Draft { file, answers, asks, context_tokens: None };
    let platform = draft.choose_platform()?;
    while let Err(error) = draft.set_up_platform(platform).await {
        draft.try_again(error)?;
    }
    while let Err(error) = draft.set_up_model().await {
        draft.try_again(error)?;
    }
    // A temporary file is private from the start, and the rename leaves no half-written one.
    let unwritable = || format!("cannot write {}", file.display());
    std::fs::create_dir_all(files::folder_of(file)).with_context(unwritable)?;
    let mut written =
        tempfile::NamedTempFile::new_in(files::folder_of(file)).with_context(unwritable)?;
    written.write_all(draft.text()?.as_bytes())?;
    if may_replace { written.persist(file) } else { written.persist_noclobber(file) }
        .with_context(unwritable)?;
    let config = if file == Path::new(Source::DEFAULT_FILE) {
        String::new()
    } else {
        format!(" --config {}", file.display())
    };
    Ok(say!(
        "Wrote {}, which only you can read. Start the bot with: lullbot run{config}",
        file.display()
    )?)
}

impl Draft<'_> {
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
        if self.asks {
            remark(format_args!("For a token, {}.", platform.token_source));
            self.answers.token =
                ask_secret(&format!("Bot token (Enter to use {})", platform.token_variable))?;
        }
        let adapter =
            (platform.configure)(&self.settings(false)?)?.context("the platform has no token")?;
        if self.answers.no_check { Ok(()) } else { pass(platform.name, adapter.diagnose().await) }
    }

    async fn set_up_model(&mut self) -> anyhow::Result<()> {
        if self.asks {
            let usual = self.settings(true)?.model.endpoint().base_url;
            let prompt = "Model server (Ollama is http://localhost:11434/v1)";
            self.answers.base_url = Some(
                Input::<String>::new()
                    .with_prompt(prompt)
                    .default(usual)
                    .interact_text()?
                    .parse()
                    .map_err(anyhow::Error::msg)?,
            );
            self.answers.api_key =
                ask_secret("API key (Enter for none, or to use OPENAI_API_KEY)")?;
        }
        let settings = self.settings(true)?;
        let server = OpenAi::new(settings.model.endpoint(), &settings);
        let listed = if self.answers.no_check {
            Vec::new()
        } else {
            // A key may be allowed to chat, and not to list. The trial below finds a bad one.
            server.list().await.or_else(|error| match error.failure {
                crate::model::Failure::Outage => Err(error),
                _ => Ok(Vec::new()),
            })?
        };
        let name = self.choose_model(&listed, &server.endpoint.base_url)?;
        self.answers.model = Some(name);

        let settings = self.settings(true)?;
        let server = OpenAi::new(settings.model.endpoint(), &settings);
        let mut real = None;
        if !self.answers.no_check {
            // The context is not chosen yet, so none is too small. The trial also loads the model,
            // and only then does Ollama tell its context.
            let endpoint = Endpoint { context_tokens: 0, ..settings.model.endpoint() };
            pass("model", check_model(&settings, endpoint).await)?;
            real = server.context_size(&listed).await;
        }
        self.context_tokens =
            is_local(&server.endpoint.base_url).then(|| real.unwrap_or(LOCAL_CONTEXT));
        self.settings(true).map(drop)
    }

    fn choose_model(
        &self,
        listed: &[(String, Option<u32>)],
        base_url: &str,
    ) -> anyhow::Result<String> {
        let mut names: Vec<_> = listed.iter().map(|(name, _)| name.clone()).collect();
        names.sort();
        let named = self.answers.model.clone().or(Source::new(self.file, "", adapters::names())
            .with_environment()?
            .variable("LULLBOT_MODEL")?);
        let usual =
            named.or((base_url == OPENAI).then(|| Settings::default().model.endpoint().name));
        Ok(match (usual, &names[..]) {
            (usual, [_, ..]) if self.asks => {
                let first = names.iter().position(|name| Some(name) == usual.as_ref()).unwrap_or(0);
                let choices = names.iter().map(String::as_str).chain(["(type a name)"]);
                let select = Select::new().with_prompt("Which model?").items(choices);
                match names.get(select.default(first).max_length(12).interact()?) {
                    Some(name) => name.clone(),
                    None => Input::new().with_prompt("The model's name").interact_text()?,
                }
            }
            (usual, []) if self.asks => Input::new()
                .with_prompt("The model's name")
                .with_initial_text(usual.unwrap_or_default())
                .interact_text()?,
            (Some(name), _) => name,
            (None, [only]) => only.clone(),
            (None, []) => bail!("give --model, with the name of a model that the server has"),
            (None, _) => bail!("give --model, with one of {}", names.join(", ")),
        })
    }

    fn try_again(&self, error: anyhow::Error) -> anyhow::Result<()> {
        ensure!(self.asks && !error.is::<dialoguer::Error>(), "{error:#}. Nothing was written");
        remark(format_args!("{error:#}"));
        ensure!(
            Confirm::new().with_prompt("Try again?").default(true).interact()?,
            "nothing was written"
        );
        Ok(())
    }

    /// The draft as the bot would read it. Until a model is chosen, any name stands in.
    fn settings(&self, with_model: bool) -> anyhow::Result<Settings> {
        let text = if with_model {
            self.text()?
        } else {
            self.platform_table()? + "[model]\nname = \"-\"\n"
        };
        Settings::from_source(Source::new(self.file, &text, adapters::names()).with_environment()?)
    }

    fn platform_table(&self) -> anyhow::Result<String> {
        let mut text = format!("[{}]\n", self.answers.platform.as_deref().unwrap_or_default());
        text += &secret_line("token", self.answers.token.as_deref())?;
        if let Some(url) = &self.answers.api_url {
            writeln!(text, "api_url = {}", quoted(url.as_str()))?;
        }
        Ok(text)
    }

    fn text(&self) -> anyhow::Result<String> {
        let answers = &self.answers;
        let mut text = format!(
            "# lullbot's settings. `lullbot doctor` checks them, and docs/settings.md has the rest.\n\n{}\n[model]\n",
            self.platform_table()?
        );
        if let Some(url) = &answers.base_url {
            writeln!(text, "base_url = {}", quoted(url.as_str()))?;
        }
        text += &secret_line("api_key", answers.api_key.as_deref())?;
        writeln!(text, "name = {}", quoted(answers.model.as_deref().unwrap_or("-")))?;
        if let Some(context) = self.context_tokens {
            writeln!(
                text,
                "# A local model: one generation at a time, within the server's context."
            )?;
            writeln!(text, "max_concurrent = 1\ncontext_tokens = {context}")?;
        }
        writeln!(
            text,
            "\n[access]\n# With no owner, the bot prints a code when it starts; send it /claim and that code."
        )?;
        writeln!(
            text,
            "owners = [{}]",
            answers.owner.as_ref().map(|owner| quoted(owner.as_str())).unwrap_or_default()
        )?;
        Ok(text + "# People, groups, channels or servers. Owners can also use /allow.\nallow = []\n")
    }
}

fn pass(subject: &str, findings: Vec<crate::platform::Finding>) -> anyhow::Result<()> {
    let mut report = Report::default();
    report.add(subject, findings)?;
    ensure!(report.failures == 0, "the {subject} check failed");
    Ok(())
}

fn ask_secret(prompt: &str) -> anyhow::Result<Option<String>> {
    let typed = Password::new().with_prompt(prompt).allow_empty_password(true).interact()?;
    Ok(Some(typed).filter(|typed| !typed.trim().is_empty()))
}

fn secret_line(key: &str, pasted: Option<&str>) -> anyhow::Result<String> {
    Ok(
        match pasted
            .filter(|pasted| !pasted.is_empty())
            .map(Secret::pasted)
            .transpose()
            .map_err(|fault| anyhow::anyhow!("{key}: {fault}"))?
        {
            Some(secret) => format!("{key} = {}\n", quoted(secret.expose())),
            None => format!("# {key} is taken from the environment, if it is there.\n"),
        },
    )
}

fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

fn is_local(base_url: &str) -> bool {
    base_url.parse::<url::Url>().is_ok_and(|url| match url.host() {
        Some(url::Host::Ipv4(address)) => {
            address.is_loopback() || address.is_private() || address.is_unspecified()
        }
        Some(url::Host::Ipv6(address)) => address.is_loopback() || address.is_unique_local(),
        Some(url::Host::Domain(name)) => {
            !name.contains('.')
                || [".local", ".lan", ".internal"].iter().any(|end| name.ends_with(end))
        }
        None => false,
    })
}
