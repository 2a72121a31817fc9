//! Holds a finished story to the promises. It goes by what people, the platform, the model and the
//! shop saw, and reads the database only to hold its records to that.
//!
//! An excuse covers one message or generation: a conflict, a command or a fault counts only for what
//! it concerns, and only while it lasts.

macro_rules! require {
    ($holds:expr, $($breach:tt)*) => { if !$holds { return Err(format!($($breach)*)) } };
}

mod actions;
mod approvals;
mod community;
mod handoff;
mod index;
mod notes;
mod outcomes;
mod prompts;
mod records;
mod replies;
mod teaching;

use std::time::Duration;

use self::{index::Story, records::Records};
use super::{features::Features, world::World};

/// A gate's verdict takes this long, at most, to travel from the store to the send or the call.
const IN_FLIGHT: Duration = Duration::from_millis(20);

/// The error begins with the name of the promise.
type Verdict = Result<(), String>;

/// Returns the first breach of each rule.
pub fn check(world: &World, features: Features) -> Vec<String> {
    let records = Records::read(world);
    let story = Story { state: &world.state(), features, records };
    let rules = [
        Story::one_holder,
        Story::one_reply,
        Story::fresh,
        Story::bounded,
        Story::nothing_lost,
        Story::visible,
        Story::no_lost_update,
        Story::lessons_pass_the_gate,
        Story::only_owners_teach_and_all_learn,
        Story::faithful,
        Story::history_is_what_was_seen,
        Story::progress_follows_its_question,
        Story::agent_learns_what_was_dropped,
        Story::chats_stay_private,
        Story::results_stay_private,
        Story::acts_once,
        Story::reports_only_what_was_done,
        Story::acts_only_on_what_stands,
        Story::stop_ends_a_commit,
        Story::calls_have_outcomes,
        Story::agent_runs_once,
        Story::approved_calls_stand_and_are_made_once,
        Story::bot_is_quiet_after_a_takeover,
        Story::operators_words_arrive,
        Story::words_beside_a_hand_off_are_sent,
        Story::operators_see_every_message,
        Story::requests_stay_listed,
        Story::moderator_overtakes_the_bot,
        Story::moderator_is_pinged_once_for_a_request,
    ];
    rules.iter().filter_map(|rule| rule(&story).err()).collect()
}
