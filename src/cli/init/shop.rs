//! What a shop is asked, and what it is told at the end.

use dialoguer::{Input, Select};

use super::{Options, Setup};

const LANGUAGES: [(&str, &str); 3] =
    [("en", "English"), ("th", "ไทย (Thai)"), ("he", "עברית (Hebrew)")];

impl Setup<'_> {
    pub fn ask_shop(&mut self) -> anyhow::Result<()> {
        self.ask_checked("The shop's name, and what it sells", None, |answers| &mut answers.shop)?;
        self.answers.shop.get_or_insert_with(|| "a shop".into());
        if self.answers.language.is_none() {
            let prompt =
                "The language of the bot's own notices (its answers are in each customer's)";
            let select = Select::new().with_prompt(prompt).items(LANGUAGES.map(|(_, name)| name));
            self.answers.language = Some(LANGUAGES[select.default(0).interact()?].0.into());
        }
        let zone = jiff::tz::TimeZone::system();
        self.ask_checked("Your time zone, such as Asia/Bangkok", zone.iana_name(), |answers| {
            &mut answers.timezone
        })?;
        self.ask_checked("The currency of your prices, such as THB", Some("USD"), |answers| {
            &mut answers.currency
        })?;
        let prompt = "When can a person answer? Such as Mo-Fr 09:00-18:00; Sa 10:00-14:00 (Enter for always)";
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
                // The file and the line are of a draft that nobody has seen.
                let cause = format!("{error:#}");
                crate::cli::output::remark(
                    cause.split_once(": ").map_or(&*cause, |(_, rest)| rest),
                );
                *answer(&mut self.answers) = None;
            }
        }
        Ok(())
    }
}

impl Options {
    pub fn persona(&self) -> Option<String> {
        let currency = self
            .currency
            .iter()
            .map(|currency| format!(" Prices are in {currency} unless they say otherwise."));
        let of_shop = |shop| {
            format!(
                "You answer the customers of {shop}, briefly and in their own language. Take prices and rules only from the \
                 shop's documents and facts.{}",
                String::from_iter(currency)
            )
        };
        self.persona.clone().or(self.shop.as_ref().map(of_shop))
    }

    /// The model answers from it, unless an agent answers.
    pub fn documents(&self) -> Option<&str> {
        self.documents
            .as_deref()
            .or(self.shop.as_ref().map(|_| super::DOCUMENTS))
            .filter(|_| self.agent.is_none())
    }
}
