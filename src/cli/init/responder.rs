//! Who answers: a model, or the owner's agent.

use anyhow::{Context, bail};
use dialoguer::{Input, Select};

use super::{Setup, ask_secret, pass};
use crate::{
    adapters,
    cli::doctor::{check_agent, check_model},
    model::{ErrorKind, openai::OpenAi},
    platform::Finding,
    settings::{Endpoint, OPENAI, Settings, Source},
    support::secret,
};

/// What local servers give a model unless told otherwise.
const LOCAL_CONTEXT: u32 = 4096;

impl Setup<'_> {
    pub async fn set_up_responder(&mut self) -> anyhow::Result<()> {
        let choices = [
            "A model, on OpenAI, Ollama or a server like them",
            "My own agent, such as an n8n workflow",
        ];
        if self.asks {
            let usual = usize::from(self.answers.agent.take().is_some());
            if Select::new().with_prompt("Who answers?").items(choices).default(usual).interact()?
                == 1
            {
                let url: String =
                    Input::new().with_prompt("The agent's address").interact_text()?;
                self.answers.agent = Some(url.parse().map_err(anyhow::Error::msg)?);
                self.answers.agent_token =
                    ask_secret("The token that it expects (Enter to make one)")?;
            }
        }
        if self.answers.agent.is_some() {
            self.set_up_agent().await
        } else {
            self.set_up_model().await
        }
    }

    async fn set_up_agent(&mut self) -> anyhow::Result<()> {
        let is_ours = self.answers.agent_token.is_none();
        if is_ours {
            self.answers.agent_token = Some(secret::random()?);
        }
        let settings = self.settings()?;
        let agent = settings.agent.context("the agent has no address")?;
        if self.answers.no_check {
            return Ok(());
        }
        let finding = match check_agent(&agent, settings.admin.listen).await {
            Finding::Failure(cause) if is_ours && cause.contains("agent.token") => Finding::Warning(
                "it does not know the new token yet; give it agent.token from the settings file, and run `lullbot doctor`".into(),
            ),
            finding => finding,
        };
        pass("agent", vec![finding])
    }

    async fn set_up_model(&mut self) -> anyhow::Result<()> {
        if self.asks {
            let usual = self.settings()?.model.endpoint().base_url;
            let prompt =
                "The model's server (Enter keeps this one; Ollama is at http://localhost:11434/v1)";
            self.answers.base_url = Some(
                Input::<String>::new()
                    .with_prompt(prompt)
                    .default(usual)
                    .interact_text()?
                    .parse()
                    .map_err(anyhow::Error::msg)?,
            );
        }
        if self.asks && self.answers.api_key.is_none() {
            self.answers.api_key =
                ask_secret("API key (Enter for none, or to use OPENAI_API_KEY)")?;
        }
        let settings = self.settings()?;
        let server = OpenAi::new(settings.model.endpoint(), &settings);
        let listed = if self.answers.no_check {
            Vec::new()
        } else {
            // A key may be allowed to chat, and not to list. The trial below finds a bad one.
            server.list().await.or_else(|error| match error.kind {
                ErrorKind::Outage => Err(error),
                _ => Ok(Vec::new()),
            })?
        };
        let name = self.choose_model(&listed, &server.endpoint.base_url)?;
        self.answers.model = Some(name);

        let settings = self.settings()?;
        let server = OpenAi::new(settings.model.endpoint(), &settings);
        let mut real = None;
        if !self.answers.no_check {
            // The context is not chosen yet, so none is too small. The trial also loads the model,
            // and only then does Ollama tell its context.
            let endpoint = Endpoint { context_tokens: 0, ..settings.model.endpoint() };
            pass("model", check_model(&settings, endpoint, &[]).await)?;
            real = server.context_size(&listed).await;
        }
        self.context_tokens =
            is_local(&server.endpoint.base_url).then(|| real.unwrap_or(LOCAL_CONTEXT));
        self.set_up_embeddings(&listed, &server.endpoint.base_url).await
    }

    async fn set_up_embeddings(
        &mut self,
        listed: &[(String, Option<u32>)],
        base_url: &str,
    ) -> anyhow::Result<()> {
        if self.asks && base_url != OPENAI {
            let likely =
                listed.iter().map(|(name, _)| name).find(|name| looks_like_embeddings(name));
            let prompt = "A model of embeddings, such as bge-m3, finds your documents in any language. Its name (empty for none)";
            let name: String = Input::new()
                .with_prompt(prompt)
                .with_initial_text(likely.cloned().unwrap_or_default())
                .allow_empty(true)
                .interact_text()?;
            self.answers.embeddings = Some(name).filter(|name| !name.trim().is_empty());
        }
        let settings = self.settings()?;
        match self.answers.embeddings.is_some() && !self.answers.no_check {
            true => pass("embeddings", crate::cli::doctor::check_embeddings(&settings).await),
            false => Ok(()),
        }
    }

    fn choose_model(
        &self,
        listed: &[(String, Option<u32>)],
        base_url: &str,
    ) -> anyhow::Result<String> {
        let mut names: Vec<_> = listed.iter().map(|(name, _)| name.clone()).collect();
        names.sort_by_key(|name| (looks_like_embeddings(name), name.clone()));
        let named = self.answers.model.clone().or(Source::new(self.file, "", adapters::id_forms())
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
}

fn looks_like_embeddings(model: &str) -> bool {
    model.contains("embed") || model.contains("bge")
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
