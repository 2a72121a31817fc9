//! What the bot is for, who may use it, how patient it is, and whether it has an admin page.

use dialoguer::{Input, Select};

use super::{Setup, confirm};
use crate::{adapters, ids::Subject, settings::Patience};

impl Setup<'_> {
    pub fn ask_purpose(&mut self) -> anyhow::Result<()> {
        let purposes = [
            "A shop's customers",
            "Questions about my documents, as in a help channel",
            "Something else",
        ];
        let purpose = match self.answers.shop {
            Some(_) => 0,
            None if self.answers.agent.is_some() => 2,
            None => Select::new()
                .with_prompt("What will it answer?")
                .items(purposes)
                .default(0)
                .interact()?,
        };
        match purpose {
            0 => self.ask_shop()?,
            1 => drop(self.answers.documents.get_or_insert(super::DOCUMENTS.into())),
            _ => {}
        }
        let is_shop = self.answers.shop.is_some();
        if !is_shop && self.answers.agent.is_none() && self.answers.persona.is_none() {
            let prompt =
                "What is it for? Tell it, as in \"You help the users of our app\" (Enter to skip)";
            let persona: String =
                Input::new().with_prompt(prompt).allow_empty(true).interact_text()?;
            self.answers.persona = Some(persona).filter(|persona| !persona.trim().is_empty());
        }
        if !self.answers.open && self.answers.allow.is_empty() {
            self.ask_who_may_use_it()?;
        }
        if !is_shop && self.answers.patience.is_none() {
            let choices = [
                (Patience::Quick, "Quick: people write one message, and want an answer"),
                (Patience::Normal, "Normal"),
                (Patience::Patient, "Patient: people write many short messages, as customers do"),
            ];
            let select = Select::new().with_prompt("How long should it wait for the next message?");
            let chosen = select.items(choices.map(|(_, words)| words)).default(1).interact()?;
            self.answers.patience = Some(choices[chosen].0);
        }
        let page = "Turn on a web page, on this machine only, that shows what became of each message, and the cost?";
        self.answers.admin = self.answers.admin || confirm(page, true)?;
        Ok(())
    }

    fn ask_who_may_use_it(&mut self) -> anyhow::Result<()> {
        let choices = [
            "Only me, and those whom I let in later with /allow",
            "Also some people or groups whose ids I have",
            "Anyone, within a monthly cap on what it spends",
        ];
        let usual = if self.answers.shop.is_some() { 2 } else { 0 };
        match Select::new()
            .with_prompt("Who may use it?")
            .items(choices)
            .default(usual)
            .interact()?
        {
            1 => {
                let platform = self.answers.platform.clone().unwrap_or_default();
                let typed = Input::<String>::new()
                    .with_prompt("Their ids")
                    .allow_empty(true)
                    .validate_with(|typed: &String| ids(typed, &platform).map(drop))
                    .interact_text()?;
                self.answers.allow = ids(&typed, &platform).map_err(anyhow::Error::msg)?;
            }
            chosen => self.answers.open = chosen == 2,
        }
        Ok(())
    }
}

/// A bare number is on the platform that is being set up.
fn ids(typed: &str, platform: &str) -> Result<Vec<Subject>, String> {
    let in_full = |id: &str| if id.contains(':') { id.into() } else { format!("{platform}:{id}") };
    let typed = typed.split([',', ' ']).filter(|id| !id.is_empty());
    typed.map(|id| Subject::parse(&in_full(id), &adapters::id_forms())).collect()
}
