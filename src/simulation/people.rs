//! What people write. Every message and edit begins with a mark of its own, such as `m12`. Its file
//! holds `f12`, and an operator's reply is `o12`.

use super::{
    features::{Features, MODERATOR, OPERATOR, Responder},
    script::Wish,
    world::{World, pass},
};
use crate::platform::{Attachment, Event, Incoming, MediaKind, Quote};

/// Each person writes in one place: in private, or in the group.
pub async fn customer(world: &World, features: Features, person: u8) {
    let needs_a_lull =
        matches!(features.responder, Responder::Agent { is_interruptible: false, .. });
    let is_nonstop = features.is_calm && !needs_a_lull && fastrand::u8(..3) == 0;
    let is_in_group = features.has_group && fastrand::u8(..3) > 0;
    let draft = |text: &str| match is_in_group {
        true => world.draft_in_group(person, text),
        false => world.draft(person, text),
    };
    let say = |text: &str| world.post(person, draft(text));
    let (wishes, mut said) = (wishes_of(features, person), Vec::new());
    for _ in 0..if is_nonstop { 70 } else { fastrand::u8(2..10) } {
        let is_quick = is_nonstop || fastrand::bool();
        pass(fastrand::u64(if is_quick { 200..600 } else { 0..3500 })).await;
        let number = world.state().events.len();
        let mark = format!("m{number}");
        // What was said before the group moved can no longer be changed.
        said.retain(|message: &Incoming| message.room == draft("").room);
        let text = match fastrand::choice(&wishes).filter(|_| fastrand::bool()) {
            Some(wish) => format!("{mark} {wish}"),
            None => mark.clone(),
        };
        match (fastrand::u8(..26), said.last()) {
            _ if is_nonstop => drop(say(&mark)),
            (0..3, Some(last)) => world.edit(person, last, &mark),
            (3, Some(_)) => world.delete(person, &said.remove(fastrand::usize(..said.len()))),
            (4, _) => world.start_typing(person),
            (5..8, _) => {
                drop(say(fastrand::choice(["/stop", "/new", "/retry", "/resend"]).unwrap()))
            }
            (8, _) if features.has_operators => drop(say("/human")),
            (17, _) if features.has_teaching => drop(say(&format!("/teach c{number}"))),
            (9..11, _) => {
                let file = Attachment::new(MediaKind::Text, "file", format!("f{number}"), Some(3));
                said.push(world.post(person, Incoming { attachments: vec![file], ..draft(&mark) }));
            }
            (11..17, _) => {
                said.push(world.post(person, Incoming { addressed: !is_in_group, ..draft(&text) }))
            }
            _ => said.push(say(&text)),
        }
    }
}

fn wishes_of(features: Features, person: u8) -> Vec<Wish> {
    let writes_notes = features.has_notes() && features.is_owner(person) && !features.is_calm;
    [
        (writes_notes, &[Wish::Count, Wish::Add, Wish::Append][..]),
        (features.has_effects(), &[Wish::Book, Wish::Book, Wish::Rebook]),
        (features.has_operators || features.has_moderator, &[Wish::Person]),
        (features.has_approvals(), &[Wish::Refund, Wish::Refund]),
        (features.has_teaching, &[Wish::Teach, Wish::Stump]),
    ]
    .into_iter()
    .filter(|(is_possible, _)| *is_possible)
    .flat_map(|(_, wishes)| wishes.iter().copied())
    .collect()
}

/// A member of the group who never speaks to the bot, and perhaps the group's move.
pub async fn bystander(world: &World, features: Features) {
    for _ in 0..if features.has_group { fastrand::u8(..4) } else { 0 } {
        pass(fastrand::u64(..3000)).await;
        if fastrand::bool() && !world.state().group_has_moved {
            world.move_group();
        } else {
            let mark = format!("m{}", world.state().events.len());
            world.post(4, Incoming { addressed: false, ..world.draft_in_group(4, &mark) });
        }
    }
}

/// Takes customers over, replies to the latest relay, and gives them back.
pub async fn operator(world: &World, features: Features, customers: &[u8]) {
    for _ in 0..if features.has_operators { fastrand::u8(..7) } else { 0 } {
        pass(fastrand::u64(..3500)).await;
        let customer = fastrand::choice(customers).unwrap();
        let relay = (world.state().sends.iter())
            .rfind(|send| send.has_arrived && send.text.starts_with('👤'))
            .map(|relay| Quote {
                id: Some(relay.id.clone()),
                text: relay.text.clone(),
                ..Quote::default()
            });
        match (fastrand::u8(..5), relay) {
            (0, _) => drop(world.say(OPERATOR, &format!("/resume {customer}"))),
            (1, _) => drop(world.say(OPERATOR, &format!("/takeover {customer}"))),
            (_, None) => {}
            (_, quote) => {
                let mark = format!("o{}", world.state().events.len());
                world.post(OPERATOR, Incoming { quote, ..world.draft(OPERATOR, &mark) });
            }
        }
    }
}

/// Replies in the group to the latest message that named the bot, with `h12`.
pub async fn moderator(world: &World, features: Features) {
    for _ in 0..if features.has_moderator { fastrand::u8(..4) } else { 0 } {
        pass(fastrand::u64(..3500)).await;
        let mark = format!("h{}", world.state().events.len());
        let answer = world.draft_in_group(MODERATOR, &mark);
        let quote =
            world.state().events.iter().rev().find_map(|happening| match &happening.event {
                Event::Message(asked)
                    if asked.room == answer.room
                        && asked.addressed
                        && asked.text.starts_with('m') =>
                {
                    let author = Some((asked.sender.clone(), asked.sender_name.clone()));
                    Some(Quote { id: Some(asked.id.clone()), author, ..Quote::default() })
                }
                _ => None,
            });
        if quote.is_some() {
            world.post(
                MODERATOR,
                Incoming { quote, addressed: false, is_for_others: true, ..answer },
            );
        }
    }
}

/// Decides on some request that it has been shown, the latest or an old one, by its button.
pub async fn approver(world: &World, features: Features) {
    for _ in 0..if features.has_approvals() { fastrand::u8(..10) } else { 0 } {
        pass(fastrand::u64(..3500)).await;
        let requests = Vec::from_iter(
            world
                .state()
                .sends
                .iter()
                .filter(|send| send.has_arrived && send.has_buttons)
                .map(|send| send.nonce.clone()),
        );
        let requests = Vec::from_iter(requests.iter().rev().take(2));
        let Some(request) = fastrand::choice(requests) else { continue };
        let button = format!("{request}:{}", u8::from(fastrand::u8(..5) == 0));
        world.post(
            OPERATOR,
            Incoming { button: Some(button.clone()), ..world.draft(OPERATOR, &button) },
        );
    }
}
