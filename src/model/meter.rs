//! Counts a generation's tokens as they stream, so that its cost is known whenever it is dropped.

use parking_lot::Mutex;

use super::reasoning;
use crate::text::tokens;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub prompt_tokens: i64,
    /// Those of the prompt's that the provider had cached.
    pub cached_tokens: i64,
    pub completion_tokens: i64,
    pub estimated: bool,
    /// A call was under way, so the provider may bill more.
    pub unfinished: bool,
}

#[derive(Default)]
pub struct Meter(Mutex<State>);

#[derive(Default)]
struct State {
    earlier_calls: Usage,
    call: Option<MeteredCall>,
}

#[derive(Default)]
struct MeteredCall {
    prompt_tokens: i64,
    hundredths: i64,
    text: String,
}

impl Meter {
    pub fn begin_call(&self, prompt_tokens: i64) {
        self.end_call(None);
        self.0.lock().call = Some(MeteredCall { prompt_tokens, ..MeteredCall::default() });
    }

    /// The server turned the call away, and bills nothing for it.
    pub fn void_call(&self) {
        self.0.lock().call = None;
    }

    /// Counts output that is no part of the answer's text: reasoning, or a tool's arguments.
    pub fn count(&self, output: &str) {
        if let Some(call) = &mut self.0.lock().call {
            call.hundredths += tokens::hundredths(output);
        }
    }

    pub fn add_text(&self, text: &str) {
        self.count(text);
        if let Some(call) = &mut self.0.lock().call {
            call.text.push_str(text);
        }
    }

    /// `reported` is the provider's count of prompt and completion tokens.
    pub fn end_call(&self, reported: Option<(u32, u32)>) {
        let mut usage = self.usage();
        let mut state = self.0.lock();
        if let Some((prompt, completion)) = reported {
            usage = state.earlier_calls;
            usage.prompt_tokens += i64::from(prompt);
            usage.completion_tokens += i64::from(completion);
        }
        *state = State { earlier_calls: Usage { unfinished: false, ..usage }, call: None };
    }

    pub fn count_cached(&self, tokens: u32) {
        self.0.lock().earlier_calls.cached_tokens += i64::from(tokens);
    }

    /// Adds what another meter has counted, for calls that run side by side.
    pub fn add(&self, other: Usage) {
        let all = &mut self.0.lock().earlier_calls;
        all.prompt_tokens += other.prompt_tokens;
        all.cached_tokens += other.cached_tokens;
        all.completion_tokens += other.completion_tokens;
        all.estimated |= other.estimated;
    }

    pub fn usage(&self) -> Usage {
        let State { earlier_calls, call } = &*self.0.lock();
        call.as_ref().map_or(*earlier_calls, |call| Usage {
            prompt_tokens: earlier_calls.prompt_tokens + call.prompt_tokens,
            completion_tokens: earlier_calls.completion_tokens
                + tokens::from_hundredths(call.hundredths),
            cached_tokens: earlier_calls.cached_tokens,
            estimated: true,
            unfinished: true,
        })
    }

    /// The answer so far, without reasoning.
    pub fn text(&self) -> String {
        self.0.lock().call.as_ref().map_or("", |call| reasoning::strip(&call.text)).to_owned()
    }
}
