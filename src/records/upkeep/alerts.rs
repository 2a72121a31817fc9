//! When each kind of alert was last raised, and which owners have been told.

use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};

use crate::{
    ids::Subject,
    records::values,
    store::{Result, Signal, Tx, params, text_column},
    support::time::Time,
};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    EnumString,
    IntoStaticStr,
    Serialize,
    Deserialize,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Alert {
    Key,
    Credit,
    Model,
    Outage,
    Agent,
    ToolServer,
    ToolSchema,
    Embeddings,
    /// The agent has not taken a person's `/forget`.
    AgentForget,
    NoTools,
    NoImages,
    NoReasoning,
    OutputLimit,
    Undeliverable,
    Operators,
    /// An owner's account is connected without the right to reply.
    Account,
    Conflicts,
    /// The day's list of new questions that the bot could not answer.
    OpenQuestions,
    BudgetLow,
    BudgetSpent,
}

text_column!(Alert);

pub fn raised_at(tx: &Tx, alert: Alert) -> Result<Option<Time>> {
    tx.optional("SELECT raised_at FROM alerts WHERE kind = ?1", params![alert])
}

pub fn insert(tx: &Tx, alert: Alert) -> Result<()> {
    tx.signal(Signal::Alerts);
    let raise = "INSERT INTO alerts (kind, raised_at) VALUES (?1, ?2)
                 ON CONFLICT (kind) DO UPDATE SET raised_at = ?2";
    tx.write(raise, params![alert, tx.now])
}

pub fn raised_since(tx: &Tx, since: Time) -> Result<Vec<(Alert, Time)>> {
    let recent = "SELECT kind, raised_at FROM alerts WHERE raised_at > ?1 ORDER BY raised_at";
    tx.all(recent, params![since])
}

pub fn is_told(tx: &Tx, owner: &Subject, alert: Alert, raised_at: Time) -> Result<bool> {
    Ok(values::get(tx, &told_fact(owner, alert))? == Some(raised_at.to_string()))
}

/// Returns whether it falls to the caller to tell them.
pub fn mark_told(tx: &Tx, owner: &Subject, alert: Alert, raised_at: Time) -> Result<bool> {
    values::set(tx, &told_fact(owner, alert), &raised_at.to_string())
}

pub fn mark_untold(tx: &Tx, owner: &Subject, alert: Alert) -> Result<()> {
    values::remove(tx, &told_fact(owner, alert)).map(drop)
}

fn told_fact(owner: &Subject, alert: Alert) -> String {
    format!("{owner} told of {}", <&str>::from(alert))
}
