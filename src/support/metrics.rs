//! This process's Prometheus metrics. Every label comes from a fixed set.

use std::time::Duration;

use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

#[derive(Debug)]
pub enum Measurement {
    Message {
        outcome: &'static str,
    },
    Generation {
        outcome: &'static str,
        tokens: i64,
    },
    Conflict {
        kind: &'static str,
        wasted_tokens: i64,
    },
    Reply {
        after: Duration,
    },
    HandOff {
        cause: &'static str,
    },
    /// Until an operator's first answer, or the end of a hand-off that had none.
    Waited {
        outcome: &'static str,
        wait: Duration,
    },
}

/// Conversations that are owed a reply, and those that are handed off.
#[derive(Default)]
pub struct Backlog {
    pub waiting: i64,
    pub with_people: i64,
}

type ByLabel<M> = Family<[(&'static str, &'static str); 1], M>;

pub struct Metrics {
    messages: ByLabel<Counter>,
    generations: ByLabel<Counter>,
    tokens: Counter,
    conflicts: ByLabel<Counter>,
    wasted_tokens: ByLabel<Counter>,
    reply_seconds: Histogram,
    handoffs: ByLabel<Counter>,
    handoff_wait_seconds: ByLabel<Histogram>,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            messages: Family::default(),
            generations: Family::default(),
            tokens: Counter::default(),
            conflicts: Family::default(),
            wasted_tokens: Family::default(),
            reply_seconds: Histogram::new(exponential_buckets(0.25, 2.0, 11)),
            handoffs: Family::default(),
            handoff_wait_seconds: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(15.0, 2.0, 10))
            }),
        }
    }
}

impl Metrics {
    pub fn record(&self, measurement: Measurement) {
        match measurement {
            Measurement::Message { outcome } => {
                self.messages.get_or_create(&[("outcome", outcome)]).inc();
            }
            Measurement::Generation { outcome, tokens } => {
                self.generations.get_or_create(&[("outcome", outcome)]).inc();
                self.tokens.inc_by(tokens.unsigned_abs());
            }
            Measurement::Conflict { kind, wasted_tokens } => {
                let label = [("kind", kind)];
                self.conflicts.get_or_create(&label).inc();
                self.wasted_tokens.get_or_create(&label).inc_by(wasted_tokens.unsigned_abs());
            }
            Measurement::HandOff { cause } => {
                self.handoffs.get_or_create(&[("cause", cause)]).inc();
            }
            Measurement::Waited { outcome, wait } => {
                self.handoff_wait_seconds
                    .get_or_create(&[("outcome", outcome)])
                    .observe(wait.as_secs_f64());
            }
            Measurement::Reply { after } => self.reply_seconds.observe(after.as_secs_f64()),
        }
    }

    /// The OpenMetrics text, with the gauges that the caller has just read.
    pub fn encode(
        &self,
        conflict_kinds: &[&'static str],
        Backlog { waiting, with_people }: Backlog,
        healthy: bool,
    ) -> Result<String, std::fmt::Error> {
        // A series that starts at zero lets `rate()` see its first event.
        for &kind in conflict_kinds {
            self.conflicts.get_or_create(&[("kind", kind)]).inc_by(0);
            self.wasted_tokens.get_or_create(&[("kind", kind)]).inc_by(0);
        }
        let gauge = |value: i64| {
            let gauge = <Gauge>::default();
            gauge.set(value);
            gauge
        };
        let mut registry = Registry::with_prefix("lullbot");
        registry.register("messages", "Messages stored, by first outcome", self.messages.clone());
        registry.register("generations", "Generations, by outcome", self.generations.clone());
        registry.register("tokens", "Tokens paid for", self.tokens.clone());
        registry.register("conflicts", "Conflicts, by kind", self.conflicts.clone());
        registry.register("wasted_tokens", "Tokens lost, at least", self.wasted_tokens.clone());
        registry.register(
            "reply_seconds",
            "From last message to reply",
            self.reply_seconds.clone(),
        );
        registry.register("waiting_conversations", "Conversations owed a reply", gauge(waiting));
        registry.register("handoffs", "Hand-offs begun, by cause", self.handoffs.clone());
        registry.register(
            "handoff_wait_seconds",
            "From a hand-off to its first answer or its end",
            self.handoff_wait_seconds.clone(),
        );
        registry.register(
            "handed_off_conversations",
            "Conversations that are with people",
            gauge(with_people),
        );
        registry.register("healthy", "1 if /healthz passes", gauge(healthy.into()));
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &registry)?;
        Ok(text)
    }
}
