//! The text of the settings file.

use std::fmt::Write;

use super::{Options, Setup};
use crate::{ids::Subject, settings::Patience, support::secret::Secret};

pub const ADMIN_ADDRESS: &str = "127.0.0.1:8790";
const MONTHLY_TOKENS: i64 = 20_000_000;

impl Setup<'_> {
    pub fn text(&self) -> anyhow::Result<String> {
        let answers = &self.answers;
        let patience = answers.patience.unwrap_or(if answers.shop.is_some() {
            Patience::Patient
        } else {
            Patience::Normal
        });
        let documents =
            answers.documents().map(|folder| format!("[knowledge]\nfolder = {}\n", quoted(folder)));
        let parts = [
            "# lullbot's settings. Restart the bot after a change. `lullbot doctor` checks them.\n"
                .into(),
            self.general_keys(),
            self.platform_table()?,
            self.responder_table()?,
            documents.unwrap_or_default(),
            self.handoff_table(),
            format!(
                "[debounce]\n# Or quick, normal or patient: how long it waits for the next message.\npatience = \"{patience}\"\n"
            ),
            access_tables(&self.answers),
            self.admin_table()?,
        ];
        Ok(parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n"))
    }

    pub fn general_keys(&self) -> String {
        let answers = &self.answers;
        let general = [
            ("persona", &answers.persona()),
            ("welcome", &answers.welcome()),
            ("language", &answers.language),
            ("timezone", &answers.zone()),
        ];
        general
            .into_iter()
            .filter_map(|(key, value)| Some(format!("{key} = {}\n", quoted(value.as_ref()?))))
            .collect()
    }

    pub fn platform_table(&self) -> anyhow::Result<String> {
        let mut text = format!("[{}]\n", self.answers.platform.as_deref().unwrap_or_default());
        text += &secret_line("token", self.answers.token.as_deref())?;
        for (key, value) in &self.answers.keys {
            writeln!(text, "{key} = {}", quoted(value))?;
        }
        if let Some(url) = &self.answers.api_url {
            writeln!(text, "api_url = {}", quoted(url.as_str()))?;
        }
        Ok(text)
    }

    fn responder_table(&self) -> anyhow::Result<String> {
        let answers = &self.answers;
        if let Some(url) = &answers.agent {
            return Ok(format!(
                "[agent]\nurl = {}\n{}# Make this false if it books or pays without a commit.\ninterruptible = true\n",
                quoted(url.0.as_str()),
                secret_line("token", answers.agent_token.as_deref())?
            ));
        }
        let mut text = "[model]\n".to_owned();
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
        if let Some(name) = &answers.embeddings {
            writeln!(text, "\n[embeddings]\nname = {}", quoted(name))?;
        }
        Ok(text)
    }

    pub fn handoff_table(&self) -> String {
        let Options { shop, hours, .. } = &self.answers;
        if shop.is_none() && hours.is_none() {
            return String::new();
        }
        let hours = hours.iter().map(|hours| format!("hours = {}\n", quoted(hours)));
        format!(
            "[handoff]\n# Your staff's chat. Send /id there, put its id between the quotes, and remove the # in front.\n# to = \"\"\n{}",
            String::from_iter(hours)
        )
    }

    /// An agent needs the listener for its commit, with or without the page.
    fn admin_table(&self) -> anyhow::Result<String> {
        let listen = format!("[admin]\nlisten = \"{ADMIN_ADDRESS}\"\n");
        Ok(match &self.admin_token {
            Some(token) => listen + &secret_line("token", Some(token))?,
            None if self.answers.agent.is_some() => listen,
            None => String::new(),
        })
    }
}

fn access_tables(Options { owner, allow, open, shop, .. }: &Options) -> String {
    let list =
        |ids: &[Subject]| Vec::from_iter(ids.iter().map(|id| quoted(id.as_str()))).join(", ");
    let mut text = format!(
        "[access]
# With no owner, the bot prints a code when it starts; send it /claim and that code.
owners = [{}]
# People, groups, channels or servers. Owners can also use /allow.
allow = [{}]
",
        list(owner.as_slice()),
        list(allow)
    );
    if *open {
        text += "open = true\n";
    }
    // A shop that is not open yet soon will be.
    if *open || shop.is_some() {
        text += &format!(
            "\n[budget]\n# A bot that anyone can write to needs a cap on its spending, and a share for each person.\n\
             monthly_tokens = {MONTHLY_TOKENS}\ndaily_tokens = {}\n",
            MONTHLY_TOKENS / 100
        );
    }
    text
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
