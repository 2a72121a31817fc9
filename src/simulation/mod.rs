//! The real core and real SQLite on virtual time, among simulated people, platforms and models.
//!
//! Everything random comes from one seeded generator, and everything runs on one thread, so a seed
//! always plays out the same way.

mod agent;
mod checker;
mod experiment;
mod faults;
mod features;
mod model;
mod people;
mod plan;
mod platform;
mod process;
mod scene;
mod script;
mod shop;
mod store;
mod story;
mod transcripts;
mod troubles;
mod world;

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicU64, Ordering},
};

use parking_lot::Mutex;

use crate::support::defences::{Defence, TAKEN_OUT};

/// Plays a scene on a paused clock, without the given defences.
fn play<T>(seed: u64, without: &'static [Defence], scene: impl Future<Output = T>) -> T {
    fastrand::seed(seed);
    TAKEN_OUT.set(without);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap();
    tokio::task::LocalSet::new().block_on(&runtime, scene)
}

fn seeds_from_environment() -> std::ops::Range<u64> {
    let number = |name| std::env::var(name).ok().map(|value| value.parse::<u64>().unwrap());
    number("SEED").map_or(0..number("SEEDS").unwrap_or(300), |seed| seed..seed + 1)
}

/// `SEEDS=100000` runs more, and `SEED=17` runs that one.
#[test]
fn the_promises_hold() {
    let seeds = seeds_from_environment();
    let next = AtomicU64::new(seeds.start);
    let broken = Mutex::new(BTreeMap::new());
    let run = || {
        let mine = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        for seed in mine.take_while(|seed| seeds.contains(seed)) {
            let verdict = play(seed, &[], story::run());
            if seed % 5000 == 4999 {
                println!("at seed {seed}");
            }
            if !verdict.breaches.is_empty() {
                broken.lock().insert(seed, verdict);
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().unwrap().get() {
            scope.spawn(run);
        }
    });
    let broken = broken.into_inner();
    if let Some(first) = broken.values().next() {
        println!("{}", first.timeline);
        for (seed, verdict) in &broken {
            verdict.breaches.iter().for_each(|breach| println!("SEED={seed}: {breach}"));
        }
        panic!("{} seeds break a promise; the timeline is that of the first", broken.len());
    }
    println!("{} seeds are clean", seeds.end - seeds.start);
}

#[test]
fn a_seed_always_plays_out_the_same_way() {
    for seed in 0..5 {
        assert_eq!(play(seed, &[], story::run()).timeline, play(seed, &[], story::run()).timeline);
    }
}

/// Each test takes one defence out, and looks for a seed on which the checker names the breach.
mod without {
    use super::{Defence::*, *};

    fn is_caught(defences: &'static [Defence], promise: &str) {
        let breaks_it = |seed| {
            let breaches = play(seed, defences, story::run()).breaches;
            breaches.iter().any(|breach| breach.starts_with(promise))
        };
        assert!((0..5000).any(breaks_it), "nothing broke \"{promise}\" without {defences:?}");
    }

    #[test]
    fn the_fence_a_paused_process_answers_again() {
        is_caught(&[Fence], "one reply");
    }

    #[test]
    fn the_gate_a_stale_reply_is_sent() {
        is_caught(&[Gate], "fresh");
    }

    #[test]
    fn care_over_unknown_sends_a_part_arrives_twice() {
        is_caught(&[NoBlindResend], "one reply");
    }

    #[test]
    fn the_covered_version_a_resumed_reply_is_stale() {
        is_caught(&[CoveredVersion], "fresh");
    }

    #[test]
    fn renewal_a_slow_model_loses_its_lease() {
        is_caught(&[LeaseRenewal], "one holder");
    }

    #[test]
    fn the_note_check_a_write_is_lost() {
        is_caught(&[NoteCheck], "no lost update");
    }

    #[test]
    fn a_poll_after_a_slow_page_a_waiting_correction_is_missed() {
        is_caught(&[PollAfterSlowPage], "fresh");
    }

    #[test]
    fn former_chats_a_message_from_before_a_move_is_answered_again() {
        is_caught(&[FormerChats], "one reply");
    }

    #[test]
    fn stopping_at_a_takeover_a_sealed_answer_talks_over_the_operator() {
        is_caught(&[Takeover], "hand-off");
    }

    #[test]
    fn the_lull_a_request_is_acted_on_before_its_correction() {
        is_caught(&[EffectLull], "lull");
    }

    #[test]
    fn the_gate_of_effects_an_overtaken_request_is_acted_on() {
        is_caught(&[EffectGate], "fresh");
    }

    #[test]
    fn the_version_of_an_approval_a_yes_acts_after_the_person_has_written() {
        is_caught(&[ApprovalGate], "approval");
    }

    #[test]
    fn the_record_of_effects_the_next_generation_books_again() {
        is_caught(&[EffectRecord], "acts once");
    }

    #[test]
    fn running_on_a_newer_message_cuts_a_booking_short() {
        is_caught(&[EffectRunsOn], "runs on");
    }

    #[test]
    fn sealing_at_a_commit_the_answer_to_a_booking_is_dropped() {
        is_caught(&[CommitSeals], "sealed");
    }

    #[test]
    fn the_record_of_calls_a_crash_runs_the_agent_again() {
        is_caught(&[CallOnce], "acts once");
    }

    #[test]
    fn the_mark_on_committed_messages_a_retry_or_a_resume_books_again() {
        is_caught(&[CommitOnce], "acts once");
    }

    #[test]
    fn keeping_results_apart_one_member_reads_anothers_receipt() {
        is_caught(&[OwnResults], "private");
    }

    // The three mistakes behind most duplicate replies in other bots.

    #[test]
    fn a_lock_that_outlasts_the_model_two_generations_race() {
        is_caught(&[LeaseThroughGeneration], "one holder");
    }

    #[test]
    fn a_timer_of_its_own_saving_a_turn_erases_the_next() {
        is_caught(&[TimerOutlivesTurn], "nothing lost");
    }

    #[test]
    fn versions_a_plain_delay_answers_what_was_taken_back() {
        is_caught(&[Versions], "fresh");
    }
}
