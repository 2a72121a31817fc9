//! Updates a part's row in the outbox after a send, for replies and notices alike.

use crate::{
    bot::Bot,
    ids::PlatformId,
    platform::Sent,
    records::{
        Part, Purpose, outbox, sends,
        sends::NewSend,
        statuses::{self, Status},
    },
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
    // A relay or a ping that arrives twice does no harm, and one that is lost leaves somebody waiting. Where
    // statuses come, the next try only waits for one.
    let is_repeatable = bot.capabilities.resends_in_doubt
        || matches!(part.purpose, Purpose::Relay { .. } | Purpose::Ping)
        || bot.capabilities.status_wait.is_some()
        || !Defence::NoBlindResend.is_up();
    let status =
        if bot.capabilities.fails_late { statuses::get(tx, part.id)? } else { Status::default() };
    let reported = status.failure.map(Sent::RefusedForGood);
    let (update, delivery): (fn(&Tx, _) -> _, _) = match reported.as_ref().unwrap_or(sent) {
        Sent::Delivered(ids) => {
            let is_paid =
                bot.capabilities.charges && part.envelope.reply_token.is_none() && !status.is_free;
            // Without an id, it is on record so that a quote of an unknown message may be taken for a quote of it.
            let unnamed = [PlatformId::default()];
            record_sends(
                tx,
                bot,
                part,
                if ids.is_empty() && bot.capabilities.quotes_by_id { &unnamed } else { ids },
                is_paid,
            )?;
            (outbox::delete, Delivery::Delivered)
        }
        Sent::RefusedToken => (statuses::drop_token, Delivery::Ready),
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
        Sent::Unknown(_) | Sent::UnknownForGood(_) => {
            // It has no id, but a failure may still be reported by its nonce.
            if bot.capabilities.fails_late || bot.capabilities.quotes_by_id {
                record_sends(tx, bot, part, &[PlatformId::default()], false)?;
            }
            (outbox::delete, Delivery::GivenUp)
        }
    };
    update(tx, part.id).map(|()| delivery)
}

/// A call is paid for once, however many messages it has.
fn record_sends(tx: &Tx, bot: &Bot, part: &Part, ids: &[PlatformId], is_paid: bool) -> Result<()> {
    let (messages, keeps_text) =
        (part.body.messages(), bot.capabilities.quotes_by_id || bot.capabilities.fails_late);
    ids.iter().enumerate().try_for_each(|(at, id)| {
        let message = if messages.len() == ids.len() { &messages[at] } else { &part.body };
        sends::add(
            tx,
            bot.id(),
            part,
            NewSend {
                id,
                text: if keeps_text { message.text() } else { "" },
                is_paid: is_paid && at == 0,
            },
        )
    })
}
