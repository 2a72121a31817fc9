//! Updates a part's row in the outbox after a send, for replies and notices alike.

use crate::{
    bot::Bot,
    platform::Sent,
    records::{Part, Purpose, outbox, sends},
    store::{Result, Tx},
    support::defences::Defence,
};

/// How often a part in doubt is sent again, where the platform can tell a repeat.
const MOST_DOUBTS: u32 = 5;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Delivery {
    Delivered,
    /// It did not arrive, and is ready for another try.
    Ready,
    /// It may have arrived, and is ready for another try.
    Doubted,
    /// It may have arrived, and is given up.
    GivenUp,
    Undeliverable(String),
}

pub fn record(tx: &Tx, bot: &Bot, part: &Part, sent: &Sent) -> Result<Delivery> {
    // A relay or a ping that arrives twice does no harm, and one that is lost leaves somebody waiting.
    let is_repeatable = bot.capabilities.resends_in_doubt
        || matches!(part.purpose, Purpose::Relay { .. } | Purpose::Ping)
        || !Defence::NoBlindResend.is_up();
    let reported = if bot.capabilities.fails_late {
        outbox::failure(tx, part.id)?.map(Sent::RefusedForGood)
    } else {
        None
    };
    let (update, delivery): (fn(&Tx, _) -> _, _) = match reported.as_ref().unwrap_or(sent) {
        Sent::Delivered(ids) => {
            ids.iter().try_for_each(|id| sends::add(tx, bot.id(), part, id))?;
            (outbox::delete, Delivery::Delivered)
        }
        Sent::RefusedForNow(_) => (outbox::mark_ready, Delivery::Ready),
        Sent::RefusedMarkup if part.body.markup().is_some() => {
            (outbox::drop_markup, Delivery::Ready)
        }
        Sent::RefusedMarkup => {
            (outbox::delete, Delivery::Undeliverable("refused as plain text too".into()))
        }
        Sent::RefusedForGood(cause) => (outbox::delete, Delivery::Undeliverable(cause.clone())),
        Sent::Unknown(_)
            if is_repeatable
                && part.doubts < MOST_DOUBTS
                && !outbox::is_withdrawn(tx, part.id)? =>
        {
            (outbox::mark_doubted, Delivery::Doubted)
        }
        Sent::Unknown(_) => (outbox::delete, Delivery::GivenUp),
    };
    update(tx, part.id).map(|()| delivery)
}
