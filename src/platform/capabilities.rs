//! What a platform can do. The core asks this, and never which platform it is.

use std::time::Duration;

use crate::{ids::BotId, render::Dialect, support::time::HOUR};

#[derive(Clone)]
pub struct Capabilities {
    pub bot: BotId,
    pub dialect: &'static dyn Dialect,
    pub buttons: Buttons,
    /// Whether it takes any file. If not, it takes only pictures, and fetches them from us.
    pub takes_uploads: bool,
    /// A press comes as an ordinary message, with the label as its text.
    pub presses_are_typed: bool,
    /// So many messages go in one [`Content::Bundle`](super::Content::Bundle).
    pub messages_per_send: usize,
    /// Whether a part in doubt is sent again, rather than given up with a notice.
    pub resends_in_doubt: bool,
    /// Whether a send that was accepted may still end in [`Event::SendFailed`](super::Event::SendFailed).
    pub fails_late: bool,
    /// If it reports each send that arrives: how long a send in doubt waits for that. It is never repeated.
    pub status_wait: Option<Duration>,
    /// Whether a send costs money, unless it uses a reply token.
    pub charges: bool,
    /// If messages come with a token for one free reply: for how long one is taken to be good.
    pub reply_token_life: Option<Duration>,
    /// Whether a quote is only an id, so that the core must keep what the bot has sent.
    pub quotes_by_id: bool,
    /// Whether a deletion may come before its message.
    pub reorders: bool,
    /// Whether missed messages must be fetched room by room, from a cursor that the core keeps.
    pub needs_cursors: bool,
    /// Whether everyone who can reach this adapter is an owner.
    pub trusts_everyone: bool,
    /// Whether an answer is shown while it is written, in private chats.
    pub previews: bool,
    /// How often the typing indicator must be renewed.
    pub typing_interval: Duration,
}

/// The limits of one message's buttons, in UTF-16 units. Choices past them are shown as a numbered list.
#[derive(Clone, Copy, Default)]
pub struct Buttons {
    pub most: usize,
    pub longest_label: usize,
    pub longest_text: usize,
}

impl Capabilities {
    /// Those of a platform that does nothing special.
    pub fn new(bot: BotId, dialect: &'static dyn Dialect) -> Self {
        Self {
            bot,
            dialect,
            buttons: Buttons::default(),
            takes_uploads: true,
            presses_are_typed: false,
            messages_per_send: 1,
            resends_in_doubt: false,
            fails_late: false,
            status_wait: None,
            charges: false,
            reply_token_life: None,
            quotes_by_id: false,
            reorders: false,
            needs_cursors: false,
            trusts_everyone: false,
            previews: false,
            typing_interval: HOUR,
        }
    }
}
