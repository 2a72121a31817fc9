//! Whether a call repeats one that its turn has already made, and so gets that one's result.
//!
//! A generation that starts over makes its predecessor's calls again, and none may run twice. But in
//! "book, cancel, book" the second booking is a new call, though it looks like the first.

use crate::{
    ids::EffectId,
    records::{Effect, EffectOutcome, NewEffect},
    turn::effect,
};

/// The effects that one generation has called for, in order.
#[derive(Clone, Default)]
pub struct CallLog(Vec<(EffectId, Way)>);

#[derive(Clone, Copy)]
enum Way {
    Made,
    Replayed,
}

impl CallLog {
    pub fn note_made(&mut self, id: EffectId) {
        self.0.push((id, Way::Made));
    }

    pub fn note_replayed(&mut self, id: EffectId) {
        self.0.push((id, Way::Replayed));
    }

    /// The effect whose result the action gets, or `None` if it is a new call. `earlier` are the
    /// turn's effects that reached their server, in order.
    pub fn to_replay<'a>(&self, earlier: &'a [Effect], action: &NewEffect) -> Option<&'a Effect> {
        let is_same = |effect: &Effect| {
            effect.tool == action.tool && effect.arguments.as_ref() == Some(&action.arguments)
        };
        // A call that failed has undone nothing.
        let may_have_undone =
            |effect: &Effect| !is_same(effect) && effect.outcome != EffectOutcome::Failed;
        let mut same = earlier.iter().filter(|effect| is_same(effect));

        let in_doubt = same
            .clone()
            .find(|effect| matches!(effect.outcome, EffectOutcome::Begun | EffectOutcome::InDoubt));
        let just_called = (self.0.iter().rev())
            .filter_map(|(id, _)| earlier.iter().find(|effect| effect.id == *id))
            .take_while(|effect| !may_have_undone(effect))
            .find(|effect| is_same(effect));
        let still_stands = |effect: &&Effect| {
            let mut later =
                earlier.iter().filter(|later| later.id > effect.id && may_have_undone(later));
            self.way_of(effect.id).is_none()
                && !later.any(|later| self.is_change_of_mind(effect, later))
        };
        in_doubt.or(just_called).or_else(|| same.find(still_stands))
    }

    /// Whether `later` may have been meant to undo `effect`, which an earlier generation made.
    fn is_change_of_mind(&self, effect: &Effect, later: &Effect) -> bool {
        match self.way_of(later.id) {
            // With the same tool it is one more of a list, which the model goes through in another order.
            Some(Way::Made) => later.tool != effect.tool,
            Some(Way::Replayed) => false,
            // It answered a newer message, for which `effect` was not called again.
            None => later.covers > effect.covers,
        }
    }

    fn way_of(&self, id: EffectId) -> Option<Way> {
        self.0.iter().find(|(own, _)| *own == id).map(|(_, how)| *how)
    }
}

/// What the model is told in place of a new call. Only it can judge whether the calls since then have
/// undone this one, so they are named.
pub fn told(replayed: &Effect, earlier: &[Effect]) -> String {
    let mut told = effect::told(replayed.outcome, &replayed.result)
        + "\n[Not run again: this is the result of your earlier, identical call.";
    let since = earlier
        .iter()
        .filter(|later| later.id > replayed.id && later.outcome != EffectOutcome::Failed);
    let since: Vec<_> = since
        .map(|later| format!("{} with {}", later.tool, later.arguments.as_deref().unwrap_or("{}")))
        .collect();
    if !since.is_empty() {
        told += &format!(
            " After it you called {}. If that has undone it, it no longer stands: say so, and ask the person to confirm in a new message.",
            since.join(", then ")
        );
    }
    told + "]"
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ids::{Nonce, Version};

    /// Generations are parted by `|`, each after a newer message. A call is a letter for its tool and
    /// a digit for its arguments. Tool `f` fails, and tool `d` ends in doubt.
    fn calls_made(generations: &str) -> String {
        let mut effects = Vec::<Effect>::new();
        for (covers, calls) in (1..).map(Version).zip(generations.split('|')) {
            let mut trail = CallLog::default();
            for (tool, arguments) in calls.split_whitespace().map(|call| call.split_at(1)) {
                let outcome = match tool {
                    "f" => EffectOutcome::Failed,
                    "d" => EffectOutcome::InDoubt,
                    _ => EffectOutcome::Done,
                };
                let (tool, arguments, nonce) = (tool.into(), arguments.into(), Nonce::default());
                let action =
                    NewEffect { nonce, tool, arguments, outcome, most_time: Default::default() };
                if let Some(id) = trail.to_replay(&effects, &action).map(|effect| effect.id) {
                    trail.note_replayed(id);
                    effects[id.0 as usize].covers = covers;
                    continue;
                }
                let id = EffectId(effects.len() as i64);
                trail.note_made(id);
                let NewEffect { nonce, tool, arguments, .. } = action;
                let (conversation, history, generation, entry, result, began_at, ends_at) =
                    Default::default();
                let arguments = Some(arguments);
                effects.push(Effect {
                    id,
                    conversation,
                    history,
                    generation,
                    nonce,
                    covers,
                    entry,
                    tool,
                    arguments,
                    outcome,
                    result,
                    began_at,
                    ends_at,
                });
            }
        }
        let made = effects.into_iter().map(|effect| effect.tool + &effect.arguments.unwrap());
        made.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_call_is_new_only_if_another_may_have_undone_it() {
        for (called, made) in [
            ("b1 b1", "b1"),
            ("b1 c1 b1", "b1 c1 b1"),
            ("s1 s0 s1", "s1 s0 s1"),
            ("b1 f1 b1", "b1 f1"),
            ("f1 b1 f1", "f1 b1 f1"),
            ("d1 c1 d1", "d1 c1"),
            ("b1 b2 | b1 b2 | b2 b1", "b1 b2"),
            ("b1 c1 b1 | b1 c1 b1", "b1 c1 b1"),
            ("b1 | b1 m1 | b1 m1", "b1 m1"),
            ("b1 | b2 b1", "b1 b2"),
            ("b1 | c1 b1", "b1 c1 b1"),
            ("b1 | c1 | b1", "b1 c1 b1"),
            ("s1 | s0 | s1", "s1 s0 s1"),
        ] {
            assert_eq!(calls_made(called), made, "{called}");
        }
    }
}
