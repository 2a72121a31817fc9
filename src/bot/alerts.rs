//! Things that owners should hear of: once, not as a stream.

use crate::{
    bot::Phrase,
    records::{Alert, alerts, spending},
    store::{Result, Tx},
    support::time::{DAY, Time},
};

/// Each kind is raised once a day at most, and those about the budget once a month.
pub fn raise(tx: &Tx, alert: Alert) -> Result<()> {
    let is_recent = |last: Time| match alert {
        Alert::BudgetLow | Alert::BudgetSpent => {
            spending::month_of(last) == spending::month_of(tx.now)
        }
        _ => tx.now.since(last) < DAY,
    };
    if alerts::raised_at(tx, alert)?.is_some_and(is_recent) {
        Ok(())
    } else {
        alerts::insert(tx, alert)
    }
}

pub fn phrase(alert: Alert) -> Phrase {
    match alert {
        Alert::Key => Phrase::AlertKey,
        Alert::Credit => Phrase::AlertCredit,
        Alert::Model => Phrase::AlertModel,
        Alert::Outage => Phrase::AlertOutage,
        Alert::Agent => Phrase::AlertAgent,
        Alert::ToolServer => Phrase::AlertToolServer,
        Alert::ToolSchema => Phrase::AlertToolSchema,
        Alert::AgentForget => Phrase::AlertAgentForget,
        Alert::Embeddings => Phrase::AlertEmbeddings,
        Alert::OpenQuestions => Phrase::AlertOpenQuestions,
        Alert::NoTools => Phrase::AlertNoTools,
        Alert::NoImages => Phrase::AlertNoImages,
        Alert::NoReasoning => Phrase::AlertNoReasoning,
        Alert::OutputLimit => Phrase::AlertOutputLimit,
        Alert::Undeliverable => Phrase::AlertUndeliverable,
        Alert::Operators => Phrase::AlertOperators,
        Alert::Account => Phrase::AlertAccount,
        Alert::Conflicts => Phrase::AlertConflicts,
        Alert::BudgetLow => Phrase::AlertBudgetLow,
        Alert::BudgetSpent => Phrase::AlertBudgetSpent,
    }
}
