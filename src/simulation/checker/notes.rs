//! No lost update.

use super::{Verdict, index::Story};
use crate::simulation::world::Choice;

impl Story<'_> {
    pub fn no_lost_update(&self) -> Verdict {
        let plan = &self.records.plan;
        let times = |author: &str| {
            plan.lines().filter(|line| line.split(' ').next() == Some(author)).count()
        };
        for writer in &self.state.outside_writes {
            require!(
                times(writer) == 1,
                "no lost update: {writer}'s write is not there once in\n{plan}"
            );
        }
        for (number, generation) in self.generations() {
            let (kept, is_sent) =
                (times(&format!("g{number}")), self.sends_of(number).next().is_some());
            require!(
                kept <= 1 && (kept == 1 || !(is_sent && generation.writes_note)),
                "no lost update: g{number}'s write is there {kept} times in\n{plan}"
            );
            let has_called_a_person = matches!(generation.choice, Some(Choice::HandOff { .. }))
                && self.hand_off_by(number).is_some();
            require!(
                kept == 0
                    || self.was_spoken(number)
                    || self.befell("stopped", number)
                    || has_called_a_person,
                "no lost update: g{number} was dropped, yet wrote to\n{plan}"
            );
        }
        let counted = plan.matches("counted").count();
        require!(
            plan.lines().next() == Some(&format!("count {counted}")),
            "no lost update: {counted} writers counted in\n{plan}"
        );
        Ok(())
    }
}
