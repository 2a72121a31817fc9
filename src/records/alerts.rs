//! Things that owners should hear of: once, not as a stream.

use strum::{EnumString, IntoStaticStr};

use super::{facts, spending};
use crate::{
    ids::BotId,
    store::{Result, Signal, Tx, params, text_column},
    time::{DAY, Time},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Alert {
    Key,
    Credit,
    Model,
    Undeliverable,
    Conflicts,
    BudgetLow,
    BudgetSpent,
}

text_column!(Alert);

/// Each kind is raised once a day at most, and those about the budget once a month.
pub fn raise(tx: &Tx, alert: Alert) -> Result<()> {
    let last: Option<Time> =
        tx.optional("SELECT raised_at FROM alerts WHERE kind = ?1", params![alert])?;
    let is_recent = |last: Time| match alert {
        Alert::BudgetLow | Alert::BudgetSpent => {
            spending::month_of(last) == spending::month_of(tx.now)
        }
        _ => tx.now.since(last) < DAY,
    };
    if !last.is_some_and(is_recent) {
        tx.signal(Signal::Alerts);
        let raise =
            "INSERT INTO alerts VALUES (?1, ?2) ON CONFLICT (kind) DO UPDATE SET raised_at = ?2";
        tx.execute(raise, params![alert, tx.now])?;
    }
    Ok(())
}

/// The last day's alerts that this bot's owners have not been sent.
pub fn untold(tx: &Tx, bot: &BotId) -> Result<Vec<(Alert, Time)>> {
    let mut untold = Vec::new();
    let recent = "SELECT kind, raised_at FROM alerts WHERE raised_at > ?1 ORDER BY raised_at";
    for (alert, raised_at) in tx.all::<(Alert, Time)>(recent, params![tx.now - DAY])? {
        if facts::get(tx, &told_fact(bot, alert))? != Some(raised_at.to_string()) {
            untold.push((alert, raised_at));
        }
    }
    Ok(untold)
}

/// Returns whether it falls to the caller to tell them.
pub fn mark_told(tx: &Tx, bot: &BotId, alert: Alert, raised_at: Time) -> Result<bool> {
    facts::set(tx, &told_fact(bot, alert), &raised_at.to_string())
}

fn told_fact(bot: &BotId, alert: Alert) -> String {
    format!("{bot} told of {}", <&str>::from(alert))
}
