//! A call that needs an approval is made once for a yes, and only if its person has not written since what that saw.

use std::{collections::BTreeSet, time::Duration};

use super::{IN_FLIGHT, Verdict, index::Story, records::Request};
use crate::{platform::Event, simulation::world::Happening};

impl Story<'_> {
    /// The requests for this subject on which a yes had been pressed by then.
    fn yeses(&self, subject: &str, by: Duration) -> Vec<&Request> {
        let pressed = self
            .state
            .events
            .iter()
            .filter(|press| press.offered_at.is_some_and(|at| at <= by))
            .filter_map(|press| {
                let Event::Message(message) = &press.event else { return None };
                self.records.requests.get(message.button.as_ref()?.strip_suffix(":0")?)
            });
        pressed.filter(|request| request.subject == subject).collect()
    }

    pub fn approved_calls_stand_and_are_made_once(&self) -> Verdict {
        for refund in &self.state.refunds {
            let (subject, yeses) = (&refund.subject, self.yeses(&refund.subject, refund.at));
            let made = self
                .state
                .refunds
                .iter()
                .filter(|other| other.subject == *subject && other.at <= refund.at);
            require!(
                made.count() <= BTreeSet::from_iter(yeses.iter().map(|yes| yes.number)).len(),
                "acts once: {subject} was refunded more often than it was approved"
            );
            let still_stands = |yes: &&Request| {
                !self.state.events.iter().any(|news| {
                    news.person == yes.person.0
                        && self.is_on_record(news)
                        && news.offered_at > Some(yes.at.0)
                        && news.stored_at.is_some_and(|at| at + IN_FLIGHT < refund.at)
                })
            };
            require!(
                yeses.iter().any(still_stands),
                "approval: {subject} was refunded though its person had written since"
            );
        }
        Ok(())
    }

    /// Not typing, nor a change to a message whose text the bot no longer follows.
    fn is_on_record(&self, news: &Happening) -> bool {
        match &news.event {
            Event::Message(_) | Event::Deletion { .. } => true,
            Event::Edit(edited) => {
                !self.is_deleted(edited)
                    && !["denied", "over_limit", "missing"].contains(&self.outcome_of(edited))
            }
            _ => false,
        }
    }
}
