//! The promises in a group that has an operator of its own.

use super::{
    IN_FLIGHT, Verdict,
    index::{Story, asks, mark},
};
use crate::{
    platform::{Event, Incoming},
    simulation::{features::MODERATOR, world::Happening},
};

impl Story<'_> {
    /// Each of the moderator's replies, with the question that it replies to.
    pub fn moderators_replies(&self) -> impl Iterator<Item = (&Happening, &Happening)> {
        self.state.events.iter().filter(|reply| reply.person == MODERATOR).filter_map(|reply| {
            let Event::Message(Incoming { quote: Some(quote), .. }) = &reply.event else {
                return None;
            };
            Some((reply, self.wordings(quote.id.as_ref()?).next()?.0))
        })
    }

    /// A reply to a question that is still being answered takes it over.
    pub fn moderator_overtakes_the_bot(&self) -> Verdict {
        for (reply, question) in self.moderators_replies() {
            let (Some(offered_at), Some(stored_at)) = (reply.offered_at, reply.stored_at) else {
                continue;
            };
            let Event::Message(asked) = &question.event else { continue };
            let is_being_answered = self.generations().any(|(_, generation)| {
                asks(generation, mark(asked))
                    && generation.at < offered_at
                    && generation.ended_at > Some(stored_at)
            });
            require!(
                !is_being_answered
                    || self.is_deleted(asked)
                    || self.was_with_people(question.person, offered_at..=stored_at + IN_FLIGHT),
                "hand-off: the moderator's reply to {} took nothing over",
                mark(asked)
            );
        }
        Ok(())
    }

    /// Whether the moderator answered this message's person in the group, after it had come.
    pub fn was_answered_in_room(&self, message: &Happening) -> bool {
        self.moderators_replies().any(|(reply, question)| {
            question.person == message.person && reply.stored_at >= message.offered_at
        })
    }

    pub fn moderator_is_pinged_once_for_a_request(&self) -> Verdict {
        for person in 1..=3 {
            let pings = self.records.queued.values().filter(|part| {
                part.person.0 == person && part.text.starts_with("Could one of you")
            });
            let requests = self.hand_offs().filter(|own| {
                own.person == person && own.is_in_room && own.cause != "room_operator"
            });
            let (pings, requests) = (pings.count(), requests.count());
            // Once the moderator has answered, a `/human` in the same hand-off is a new request.
            let renewed = self.commands(person, "/human").filter(|own| {
                self.moderators_replies().any(|(reply, question)| {
                    question.person == person && reply.offered_at <= own.stored_at
                })
            });
            require!(
                (requests..=requests + renewed.count()).contains(&pings),
                "hand-off: the pings for person {person} are not one for each request"
            );
        }
        Ok(())
    }
}
