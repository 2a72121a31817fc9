//! What a shop is asked, and the prompt and greeting that come of it.

use dialoguer::{Input, Select};
use jiff::tz::{self, TimeZone};

use super::{Options, Setup};
use crate::text::fold;

/// Each one's tag, name and greeting.
const LANGUAGES: [(&str, &str, &str); 3] = [
    ("en", "English", "Hello, this is {shop}. What would you like to know?"),
    ("th", "ไทย (Thai)", "สวัสดี ที่นี่คือ {shop} สอบถามได้เลย"),
    ("he", "עברית (Hebrew)", "שלום, כאן {shop}. במה אפשר לעזור?"),
];

impl Setup<'_> {
    pub fn ask_shop(&mut self) -> anyhow::Result<()> {
        self.ask_checked("The shop's name, and what it sells", None, |answers| &mut answers.shop)?;
        self.answers.shop.get_or_insert_with(|| "a shop".into());
        if self.answers.language.is_none() {
            let prompt =
                "The language of the bot's own notices (its answers are in each customer's)";
            let select =
                Select::new().with_prompt(prompt).items(LANGUAGES.map(|(_, name, _)| name));
            self.answers.language = Some(LANGUAGES[select.default(0).interact()?].0.into());
        }
        // A rented server is on UTC wherever its owner lives, so that is not suggested.
        let zone = TimeZone::system();
        let usual = zone.iana_name().filter(|name| !name.ends_with("UTC"));
        self.ask_checked(
            "Your time zone or its main city, such as Bangkok or London",
            usual,
            |answers| &mut answers.timezone,
        )?;
        self.ask_checked(
            "The currency of your prices, such as THB (Enter to skip)",
            None,
            |answers| &mut answers.currency,
        )?;
        let prompt = "When can a person answer? On the 24-hour clock, such as Mo-Fr 09:00-18:00; Sa 10:00-14:00 (Enter for always)";
        self.ask_checked(prompt, None, |answers| &mut answers.hours)
    }

    /// Asks, unless a flag has answered, until the settings take the answer.
    fn ask_checked(
        &mut self,
        prompt: &str,
        usual: Option<&str>,
        answer: fn(&mut Options) -> &mut Option<String>,
    ) -> anyhow::Result<()> {
        while answer(&mut self.answers).is_none() {
            let input = Input::<String>::new().with_prompt(prompt).allow_empty(true);
            let typed = usual
                .into_iter()
                .fold(input, |input, usual| input.default(usual.into()))
                .interact_text()?;
            if typed.trim().is_empty() {
                break;
            }
            *answer(&mut self.answers) = Some(typed.trim().into());
            if let Err(error) = self.settings() {
                self.say_why(&error);
                *answer(&mut self.answers) = None;
            }
        }
        Ok(())
    }
}

impl Options {
    /// The shop's currency goes here alone. The setting of that name is the one that the model is paid in.
    pub fn persona(&self) -> Option<String> {
        let of_shop = |shop| {
            format!(
                "You answer the customers of {shop}, briefly and in their own language. Take prices and rules only from the \
                 shop's documents and facts."
            )
        };
        let persona = self.persona.clone().or(self.shop.as_ref().map(of_shop))?;
        Some(match &self.currency {
            Some(currency) => {
                format!("{persona} Prices are in {currency} unless they say otherwise.")
            }
            None => persona,
        })
    }

    pub fn welcome(&self) -> Option<String> {
        let language = self.language.as_deref().unwrap_or("en");
        let (_, _, greeting) = LANGUAGES.iter().find(|(tag, ..)| *tag == language)?;
        Some(greeting.replace("{shop}", self.shop.as_ref()?))
    }

    /// A city stands for the zone that is named after it.
    pub fn zone(&self) -> Option<String> {
        let typed = self.timezone.as_ref()?;
        let city = format!("/{}", typed.to_lowercase().replace(' ', "_"))
            .chars()
            .map(fold::bare)
            .collect::<String>();
        let mut zones = tz::db().available().map(|zone| zone.to_string());
        // `Etc/GMT+7` is seven hours behind, which nobody who types GMT+7 means.
        let named =
            zones.find(|zone| !zone.starts_with("Etc/") && zone.to_lowercase().ends_with(&city));
        Some(named.unwrap_or_else(|| typed.clone()))
    }

    /// The model answers from it, unless an agent answers.
    pub fn documents(&self) -> Option<&str> {
        self.documents
            .as_deref()
            .or(self.shop.as_ref().map(|_| super::DOCUMENTS))
            .filter(|_| self.agent.is_none())
    }
}
