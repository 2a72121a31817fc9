//! The terminal: one person, who can keep typing while the bot works.

use std::{
    io::{self, BufRead, IsTerminal, Write},
    time::Duration,
};

use async_trait::async_trait;
use parking_lot::Mutex;
use rustyline_async::{Readline, ReadlineEvent, SharedWriter};

use crate::{
    ids::{BotId, ChatId, Nonce, PlatformId, UserId},
    platform::{
        Activity, Adapter, Address, Capabilities, Content, Envelope, Event, Hearing, Inbox,
        Incoming, Priority, Sent,
    },
    render::{self, Dialect, Run},
    support::time::Time,
};

pub const NAME: &str = "terminal";

/// The chat that stands in for the operators', so that a rehearsed hand-off calls no real staff.
pub const STAFF: &str = "terminal:2";

pub struct Terminal {
    bot: BotId,
    /// Writes above the line being typed. `None` when input is piped.
    screen: Mutex<Option<SharedWriter>>,
}

impl Terminal {
    /// Each `account` has a history of its own.
    pub fn new(account: &str) -> Self {
        Self { bot: BotId(format!("{NAME}:{account}")), screen: None.into() }
    }

    async fn converse(&self, inbox: &dyn Inbox) -> anyhow::Result<()> {
        let (mut keyboard, screen) = Readline::new("you> ".into())?;
        *self.screen.lock() = Some(screen);
        inbox.report(Hearing::CaughtUp);
        while let ReadlineEvent::Line(line) = keyboard.readline().await? {
            keyboard.add_history_entry(line.clone());
            inbox.receive(self.message(&line).into_iter().collect()).await;
        }
        *self.screen.lock() = None;
        Ok(keyboard.flush()?)
    }

    /// Answers piped input, and then ends.
    async fn drain(&self, inbox: &dyn Inbox) -> anyhow::Result<()> {
        // A read of standard input cannot be cancelled, so it gets a thread that nothing waits for.
        let (sender, lines) = flume::bounded(1024);
        std::thread::spawn(move || {
            io::stdin().lock().split(b'\n').try_for_each(|line| sender.send(line))
        });
        inbox.report(Hearing::CaughtUp);
        while let Ok(first) = lines.recv_async().await {
            // Lines that come together are one paste, however many they are.
            let mut paste = vec![first?];
            while let Ok(Ok(line)) =
                tokio::time::timeout(Duration::from_millis(20), lines.recv_async()).await
            {
                paste.push(line?);
            }
            let paste =
                String::from_utf8_lossy(&paste.join(&b'\n')).replace(['\r', '\u{feff}'], "");
            let lines: Vec<_> = paste.lines().collect();
            let messages = lines.chunk_by(|a, b| !a.starts_with('/') && !b.starts_with('/'));
            inbox
                .receive(messages.filter_map(|lines| self.message(&lines.join("\n"))).collect())
                .await;
        }
        while inbox.is_busy().await {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        Ok(())
    }

    fn message(&self, text: &str) -> Option<Event> {
        let message = Incoming {
            room: Address::private(ChatId("1".into())),
            id: PlatformId(Nonce::random().0),
            sent_at: Time::now(),
            sender: UserId("1".into()),
            sender_name: "you".into(),
            addressed: true,
            text: text.into(),
            ..Incoming::default()
        };
        (!text.trim().is_empty()).then_some(Event::Message(message))
    }

    fn print(&self, line: &str, mut otherwise: impl Write) -> io::Result<()> {
        match &mut *self.screen.lock() {
            Some(screen) => screen.write_all(format!("{line}\n").as_bytes()),
            None => writeln!(otherwise, "{line}"),
        }
    }
}

#[async_trait(?Send)]
impl Adapter for Terminal {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            resends_in_doubt: true,
            trusts_everyone: true,
            ..Capabilities::new(self.bot.clone(), &Plain)
        }
    }

    /// Two terminals on one database would answer each other's questions, so the second waits.
    async fn listen(&self, inbox: &dyn Inbox) -> anyhow::Result<()> {
        let is_interactive = io::stdin().is_terminal() && io::stdout().is_terminal();
        inbox
            .exclusively(async || {
                if is_interactive { self.converse(inbox).await } else { self.drain(inbox).await }
            })
            .await
    }

    async fn wait_to_send(&self, _: &Address, _: Priority) {}

    async fn send(&self, to: &Envelope, content: Content<'_>) -> Sent {
        let is_for_staff = self.bot.subject(&to.room.chat).as_str() == STAFF;
        let prompt = if is_for_staff { "your staff would see>" } else { "bot>" };
        let line = match content {
            Content::File(file) => format!(
                "{prompt} [{}, {} KB]",
                file.name.replace(char::is_control, ""),
                file.bytes.len().div_ceil(1000)
            ),
            _ => format!("{prompt} {}", content.text()),
        };
        match self.print(&line, io::stdout()) {
            Ok(()) => Sent::Delivered(vec![PlatformId(to.nonce.0.clone())]),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                Sent::RefusedForNow(error.to_string())
            }
            Err(error) => Sent::RefusedForGood(error.to_string()),
        }
    }

    async fn show(&self, _: &Address, activity: Activity<'_>) {
        let status = match activity {
            Activity::Answering(1) => "answering".into(),
            Activity::Answering(messages) => format!("answering {messages} messages as one"),
            Activity::Calling(tool) => format!("calling {tool}"),
            Activity::Dropped => "dropped that answer before sending it".into(),
            Activity::Typing | Activity::Preview(_) => return,
        };
        let _ = self.print(&format!("     · {status}"), io::stderr());
    }
}

struct Plain;

impl Dialect for Plain {
    fn limit(&self) -> usize {
        usize::MAX
    }

    /// A model's text must not be able to steer the terminal.
    fn markup(&self, runs: &[Run]) -> String {
        render::unformatted(runs).replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "")
    }

    fn accepts(&self, _: &str) -> bool {
        true
    }
}
