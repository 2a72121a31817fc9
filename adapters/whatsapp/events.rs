//! A webhook's messages, echoes and statuses, in the core's words. Whatever is unknown is passed over.

use serde_json::Value;

use super::{graph, is_id};
use crate::{
    ids::{ChatId, Nonce, PlatformId, Revision, UserId},
    platform::{Address, Attachment, Event, Incoming, MediaKind, Quote, Typed, json},
    support::time::Time,
};

/// Each field of a message, what it is called, and the keys under it that say something.
const DESCRIBED: [(&str, &str, &[&str]); 6] = [
    ("sticker", "Sticker", &[]),
    ("location", "Place", &["name", "address", "latitude", "longitude"]),
    ("contacts", "Contact", &["formatted_name", "phone", "email"]),
    ("order", "Order", &["text", "product_retailer_id", "quantity", "item_price", "currency"]),
    ("referral", "In answer to the advert", &["headline", "body"]),
    ("interactive", "Form", &["response_json"]),
];

#[derive(Default)]
pub struct Batch {
    pub events: Vec<Event>,
    /// The sends that have reached their phones, or never will.
    pub settled: Vec<Nonce>,
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// An app's other numbers share its webhook, so only this one's are read.
pub fn read(body: &str, number: &str) -> Batch {
    let mut batch = Batch::default();
    let Some(json::Read { value: body, .. }) = json::read::<Value>(body) else {
        return Batch { events: vec![Event::Garbled], ..batch };
    };
    let changes = items(&body["entry"]).flat_map(|entry| items(&entry["changes"]));
    for change in changes
        .map(|change| &change["value"])
        .filter(|change| change["metadata"]["phone_number_id"] == number)
    {
        let sides = [("messages", "from"), ("message_echoes", "to")];
        for (message, side) in sides
            .iter()
            .flat_map(|(list, side)| items(&change[list]).map(move |message| (message, *side)))
        {
            batch.events.extend(event(message, side, &change["contacts"], number));
        }
        for status in items(&change["statuses"]) {
            let Some(nonce) =
                status["biz_opaque_callback_data"].as_str().map(|nonce| Nonce(nonce.into()))
            else {
                continue;
            };
            batch.settled.extend((status["status"] != "sent").then(|| nonce.clone()));
            batch.events.push(match text(&status["status"]) {
                "failed" => Event::SendFailed {
                    nonce,
                    cause: format!("WhatsApp reports {}", graph::in_words(&status["errors"][0])),
                },
                _ => Event::SendArrived {
                    nonce,
                    id: PlatformId(text(&status["id"]).into()),
                    is_free: status["pricing"]["billable"] == false,
                },
            });
        }
    }
    batch
}

/// `side` is where the message names the customer: `from`, or in an echo `to`.
fn event(message: &Value, side: &str, contacts: &Value, number: &str) -> Option<Event> {
    let kind = text(&message["type"]);
    if ["reaction", "system", "request_welcome"].contains(&kind) || !message["group_id"].is_null() {
        return None;
    }
    let named = message[format!("{side}_user_id")].as_str().filter(|id| is_id(id));
    let is_theirs = |contact: &&Value| match named {
        Some(id) => contact["user_id"] == id,
        None => {
            (message[side].is_string() && contact["wa_id"] == message[side])
                || items(contacts).count() == 1
        }
    };
    let contact = items(contacts).find(is_theirs).unwrap_or(&Value::Null);
    let (Some(person), Some(id)) = (named.or(contact["user_id"].as_str()), message["id"].as_str())
    else {
        return Some(Event::Garbled);
    };
    let (is_echo, profile) = (side == "to", &contact["profile"]);
    let seconds = text(&message["timestamp"]).parse().ok().or(message["timestamp"].as_i64());
    let username = profile["username"].as_str().map(|name| format!("@{name}"));
    let phone = contact["wa_id"].as_str().map(|digits| format!("+{digits}"));
    let envelope = Incoming {
        room: Address {
            via: (!is_echo).then(|| id.into()),
            ..Address::private(ChatId(person.into()))
        },
        id: PlatformId(id.into()),
        sent_at: Time::from_seconds(seconds.unwrap_or(Time::now().0 / 1000)),
        sender: UserId(if is_echo { number } else { person }.into()),
        sender_name: text(&profile["name"]).into(),
        known_as: format!("{} {}", text(&profile["name"]), username.or(phone).unwrap_or_default())
            .trim()
            .into(),
        addressed: true,
        is_echo,
        ..Incoming::default()
    };
    let original = || Some(PlatformId(message[kind]["original_message_id"].as_str()?.into()));
    Some(match kind {
        "revoke" => Event::Deletion { room: envelope.room, id: original()? },
        "edit" => {
            // Times are whole seconds. Within one, the order of arrival counts.
            let revision = Revision(
                (envelope.sent_at.0 / 1000).clamp(0, 1 << 40) << 20 | Time::now().0 & 0xf_ffff,
            );
            let room = Address { via: None, ..envelope.room.clone() };
            Event::Edit(with_content(
                Incoming { id: original()?, revision, room, ..envelope },
                &message["edit"]["message"],
            ))
        }
        _ => Event::Message(with_content(envelope, message)),
    })
}

fn with_content(envelope: Incoming, message: &Value) -> Incoming {
    let (content, context) = (&message[text(&message["type"])], &message["context"]);
    let pressed = [&content["button_reply"], &content["list_reply"]]
        .into_iter()
        .find(|reply| reply.is_object());
    let own = match pressed {
        Some(reply) => {
            format!("{}\n{}", text(&reply["title"]), text(&reply["description"])).trim().to_owned()
        }
        None if message["type"] == "button" => text(&content["text"]).into(),
        None => content["body"].as_str().or(content["caption"].as_str()).unwrap_or_default().into(),
    };
    let describe =
        |(field, name, keys): &(&str, &str, &[&str])| match json::texts(message.get(field)?, keys)
            .join(", ")
        {
            details if details.is_empty() => keys.is_empty().then(|| format!("[{name}]")),
            details => Some(format!("[{name}: {details}]")),
        };
    let described = Vec::from_iter(DESCRIBED.iter().filter_map(describe));
    let is_forwarded = context["forwarded"] == true || context["frequently_forwarded"] == true;
    Incoming {
        text: format!("{own}\n{}", described.join("\n")).trim().into(),
        typed: Some(Typed { text: own, is_whole: described.is_empty() }),
        button: pressed.and_then(|reply| reply["id"].as_str()).map(String::from),
        quote: context["id"]
            .as_str()
            .map(|id| Quote { id: Some(PlatformId(id.into())), ..Quote::default() }),
        forwarded_from: is_forwarded.then(|| "someone".into()),
        attachments: Vec::from_iter(attachment(text(&message["type"]), content)),
        ..envelope
    }
}

fn attachment(kind: &str, file: &Value) -> Option<Attachment> {
    let name = match kind {
        "image" => "photo.jpg",
        "audio" if text(&file["mime_type"]).contains("ogg") => "voice.ogg",
        "audio" => "voice.m4a",
        "video" => "video.mp4",
        "document" => file["filename"].as_str().unwrap_or("file"),
        _ => return None,
    };
    // The id goes into an address, so it must be only a number.
    Some(match file["id"].as_str().filter(|id| id.bytes().all(|byte| byte.is_ascii_digit())) {
        Some(id) => Attachment::new(MediaKind::of(text(&file["mime_type"])), name, id.into(), None),
        None => Attachment::unreadable(name),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_sender_is_found_among_the_contacts_and_other_numbers_and_reactions_are_passed_over() {
        let contacts = json!([{ "wa_id": "1", "user_id": "TH.1" }, { "wa_id": "2", "user_id": "TH.2", "profile": { "name": "B" } }]);
        let messages = json!([
            { "from": "1", "id": "a", "type": "reaction" },
            { "from": "2", "id": "b", "type": "location", "location": { "name": "The pier" }, "context": { "forwarded": true } },
        ]);
        let change = |number| json!({ "value": { "metadata": { "phone_number_id": number }, "contacts": contacts, "messages": messages } });
        let body = json!({ "entry": [{ "changes": [change("8")] }, { "changes": [change("7")] }] });
        let [Event::Message(message)] = &read(&body.to_string(), "7").events[..] else { panic!() };
        assert_eq!(
            [&message.sender.0, &message.known_as, &message.text],
            ["TH.2", "B +2", "[Place: The pier]"]
        );
    }
}
