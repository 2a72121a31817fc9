//! The queries behind an admin's questions.

pub mod log;
pub mod timeline;
pub mod totals;

use super::conflicts::ConflictKind;
use crate::time::Time;

#[derive(Clone, Default)]
pub struct Filter {
    pub since: Option<Time>,
    pub until: Option<Time>,
    /// Empty for all.
    pub kinds: Vec<ConflictKind>,
    /// One conversation's label, or a person's id for all of theirs.
    pub conversation: Option<String>,
    pub note: Option<String>,
}

impl Filter {
    pub fn person(&self) -> Option<&str> {
        self.conversation.as_deref().and_then(|label| label.split('@').next())
    }

    /// A condition on `conversation_id`, given the person as `?1` and the label as `?2`.
    fn conversation_sql(&self) -> &'static str {
        match self.conversation {
            Some(_) => {
                "conversation_id IN (SELECT id FROM conversations WHERE person = ?1 AND ?2 IN (person, label))"
            }
            None => "?1 IS NULL AND ?2 IS NULL",
        }
    }
}
