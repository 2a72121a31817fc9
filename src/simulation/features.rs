//! Which features a seed's bot has. Each is drawn by itself, so the seeds cover every mix.

use super::world::PlatformKind;

pub const MAX_STALL_MS: u64 = 4000;
pub const LULL_MS: u64 = 1000;
pub const OPERATOR: u8 = 7;
/// The group's own operator.
pub const MODERATOR: u8 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Responder {
    Model { has_tools: bool, has_notes: bool },
    Agent { is_interruptible: bool, writes_later: bool },
}

#[derive(Clone, Copy, Debug)]
pub struct Features {
    /// Nothing breaks but the model. Such seeds show what must never happen without a cause.
    pub is_calm: bool,
    pub platform: PlatformKind,
    pub processes: usize,
    pub has_group: bool,
    pub has_operators: bool,
    pub has_teaching: bool,
    pub has_moderator: bool,
    pub responder: Responder,
}

impl Features {
    pub fn draw() -> Self {
        let responder = match fastrand::u8(..3) {
            0 => Responder::Agent {
                is_interruptible: fastrand::u8(..4) > 0,
                writes_later: fastrand::bool(),
            },
            _ => Responder::Model { has_tools: fastrand::bool(), has_notes: fastrand::bool() },
        };
        Self {
            is_calm: fastrand::u8(..6) == 0,
            platform: fastrand::choice([
                PlatformKind::Polled,
                PlatformKind::Broadcast,
                PlatformKind::Reporting,
            ])
            .unwrap(),
            processes: fastrand::usize(1..=3),
            has_group: fastrand::bool(),
            has_operators: fastrand::bool(),
            has_teaching: matches!(responder, Responder::Model { .. }) && fastrand::bool(),
            has_moderator: fastrand::u8(..3) == 0,
            responder,
        }
    }

    pub fn has_notes(&self) -> bool {
        matches!(self.responder, Responder::Model { has_notes: true, .. })
    }

    pub fn has_approvals(&self) -> bool {
        self.has_operators && matches!(self.responder, Responder::Model { has_tools: true, .. })
    }

    pub fn has_effects(&self) -> bool {
        !matches!(self.responder, Responder::Model { has_tools: false, .. })
    }

    /// Only owners may write the shared note, and only others are handed off from a private chat.
    pub fn is_owner(&self, person: u8) -> bool {
        person == 1 || person == OPERATOR || !self.has_operators
    }

    pub fn settings(&self) -> String {
        let owners = [1, 2, 3, OPERATOR].into_iter().filter(|person| self.is_owner(*person));
        let owners: Vec<_> = owners.map(|person| format!("terminal:{person}")).collect();
        let slots = if self.is_calm { 3 } else { fastrand::u8(1..=3) };
        let mut settings = format!(
            "debounce = {{ window = '500ms', max_wait = '2s', max_stall = '{MAX_STALL_MS}ms', before_effects = '{LULL_MS}ms' }}
             lease.ttl = '2s'
             handoff.resume_after = '6s'
             groups.away_after = 'never'
             access = {{ open = true, owners = {owners:?} }}
             model.max_concurrent = {slots}
             notes.enabled = {}\n",
            self.has_notes()
        );
        if self.has_operators {
            settings += &format!("handoff.to = 'terminal:{OPERATOR}'\n");
        }
        if self.has_moderator {
            settings += &format!("rooms.'terminal:9'.operators = ['terminal:{MODERATOR}']\n");
        }
        settings
            + &match self.responder {
                Responder::Agent { is_interruptible, .. } => {
                    format!(
                        "agent = {{ url = 'http://127.0.0.1:9', interruptible = {is_interruptible} }}"
                    )
                }
                Responder::Model { has_tools: true, .. } => {
                    let approve = if self.has_approvals() { "['refund']" } else { "[]" };
                    format!(
                        "tools.shop = {{ command = '-', everyone = ['book', 'cancel', 'refund'], approve = {approve} }}"
                    )
                }
                Responder::Model { has_tools: false, .. } => String::new(),
            }
    }
}
