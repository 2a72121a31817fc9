-- The generation that a conflict befell, if any.
ALTER TABLE conflicts ADD COLUMN generation_id INTEGER;

CREATE INDEX rooms_by_former_chat ON rooms (bot, former_chat) WHERE former_chat IS NOT NULL;

-- The roles that the person had at their last message, with spaces between them.
ALTER TABLE conversations ADD COLUMN roles TEXT NOT NULL DEFAULT '';

-- A /forget that is too large for one transaction, until its last batch is done.
CREATE TABLE erasures (
    person TEXT PRIMARY KEY,
    -- The last of their messages to erase.
    through INTEGER NOT NULL,
    -- Where to confirm it.
    conversation_id INTEGER NOT NULL,
    reply_to INTEGER
) STRICT;

-- 'plain' or 'markdown' while `plain` holds a whole notice that is yet to be cut into parts.
ALTER TABLE outbox ADD COLUMN unrendered TEXT;
-- For the later parts of a notice: the id of its first, which gives their place in the order.
ALTER TABLE outbox ADD COLUMN first_part INTEGER;
-- Addressed to someone without access.
ALTER TABLE outbox ADD COLUMN is_refusal INTEGER NOT NULL DEFAULT 0;
ALTER TABLE outbox ADD COLUMN alert TEXT;

-- When the turn first found its model down.
ALTER TABLE timers ADD COLUMN outage_since INTEGER;
-- The person has been told that they are waiting, for a free slot or for the end of an outage.
ALTER TABLE timers RENAME COLUMN told_of_queue TO told_of_wait;

-- How many of a person's dropped generations the day has not charged to them.
ALTER TABLE spending ADD COLUMN forgiven_drops INTEGER NOT NULL DEFAULT 0;

ALTER TABLE replies RENAME COLUMN sealed TO held_is_committed;
ALTER TABLE replies RENAME COLUMN note_writes TO held;
ALTER TABLE replies RENAME COLUMN overtaken TO sealed;
ALTER TABLE outbox RENAME COLUMN claimed_by TO sender;
ALTER TABLE outbox RENAME COLUMN claimed_at TO sender_seen_at;
ALTER TABLE media RENAME COLUMN claimed_at TO fetcher_seen_at;
ALTER TABLE media RENAME COLUMN entry_id TO stored_id;

-- A history is a list of entries, in the order of their ids.
CREATE TABLE entries (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    -- 0 once /retry has taken it out of its history.
    history_id INTEGER NOT NULL,
    conversation_id INTEGER NOT NULL,
    turn INTEGER NOT NULL,
    at INTEGER NOT NULL,
    role TEXT NOT NULL,
    text TEXT NOT NULL,
    -- The platform refused it for good.
    is_undelivered INTEGER NOT NULL DEFAULT 0,
    -- For the words of an account's owner: their message, which they may edit or delete.
    stored_id INTEGER
) STRICT;

-- Exchange n becomes entries 2n and 2n + 1.
INSERT INTO entries (id, history_id, conversation_id, turn, at, role, text)
    SELECT id * 2, history_id, conversation_id, turn,
        COALESCE((SELECT MAX(stored_at) FROM messages m WHERE m.conversation_id = e.conversation_id AND m.turn = e.turn), at),
        'person', question FROM exchanges e
    UNION ALL
    SELECT id * 2 + 1, history_id, conversation_id, turn, at, 'bot', answer FROM exchanges;
UPDATE histories SET summarised_through = summarised_through * 2 + 1 WHERE summarised_through > 0;
-- New entries must come after every summary, even one whose exchanges are gone.
DELETE FROM sqlite_sequence WHERE name = 'entries';
INSERT INTO sqlite_sequence SELECT 'entries', MAX(id) FROM (
    SELECT 0 AS id UNION SELECT MAX(id) FROM entries UNION SELECT MAX(summarised_through) FROM histories);
DROP TABLE exchanges;

CREATE INDEX entries_by_history ON entries (history_id, id);
CREATE INDEX entries_by_turn ON entries (conversation_id, turn);
CREATE INDEX entries_by_time ON entries (at);

-- The file belongs to a message that this one points at.
ALTER TABLE media ADD COLUMN is_quoted INTEGER NOT NULL DEFAULT 0;

-- Those of the prompt's tokens that the provider had cached.
ALTER TABLE generations ADD COLUMN cached_tokens INTEGER NOT NULL DEFAULT 0;

-- In a backlog, the process that means to start this turn. The others pass over it for a moment.
ALTER TABLE timers ADD COLUMN booked_by TEXT NOT NULL DEFAULT '';
ALTER TABLE timers ADD COLUMN booked_at INTEGER NOT NULL DEFAULT 0;

-- A person's rhythm, as the fitted window reads it. The rates are in millionths.
ALTER TABLE people ADD COLUMN rate_4s INTEGER NOT NULL DEFAULT 30000;
ALTER TABLE people ADD COLUMN rate_8s INTEGER NOT NULL DEFAULT 80000;
ALTER TABLE people ADD COLUMN rate_15s INTEGER NOT NULL DEFAULT 150000;
ALTER TABLE people ADD COLUMN gaps_seen INTEGER NOT NULL DEFAULT 0;
ALTER TABLE people ADD COLUMN place_in_burst INTEGER NOT NULL DEFAULT 0;
ALTER TABLE people DROP COLUMN follow_up_rate;
ALTER TABLE people DROP COLUMN follow_up_gap;
ALTER TABLE people DROP COLUMN overwait;

CREATE INDEX messages_unanswered ON messages (room_id, sent_at) WHERE outcome IN ('overheard', 'silent');

-- What admins know people and groups by: a full name with its @username, and a title.
ALTER TABLE people ADD COLUMN known_as TEXT NOT NULL DEFAULT '';
ALTER TABLE people ADD COLUMN seen_at INTEGER NOT NULL DEFAULT 0;
UPDATE people SET seen_at = COALESCE(
    (SELECT MAX(m.stored_at) FROM conversations c JOIN messages m ON m.conversation_id = c.id
     WHERE c.person = people.id), 0);
ALTER TABLE rooms ADD COLUMN title TEXT NOT NULL DEFAULT '';
CREATE INDEX conversations_by_room ON conversations (room_id);

-- With admin.show_text, what a generation had written when it was dropped.
ALTER TABLE generations ADD COLUMN unseen TEXT;

-- What happened in a conversation that no other table shows. Only admins read it.
CREATE TABLE journal (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation_id INTEGER NOT NULL,
    at INTEGER NOT NULL,
    kind TEXT NOT NULL,
    -- May be shown to any admin.
    detail TEXT NOT NULL,
    -- Shown only with admin.show_text.
    text TEXT NOT NULL
) STRICT;
CREATE INDEX journal_by_conversation ON journal (conversation_id, at);
CREATE INDEX journal_by_time ON journal (at);

-- What the platform needs in order to write in this room, if its address is not enough.
ALTER TABLE rooms ADD COLUMN via TEXT;

-- 0: a reply. 1: a notice. 2: a relay to the operators. 3: a word to the owner of the chat's account.
ALTER TABLE outbox RENAME COLUMN is_notice TO lane;
-- Set if the words are not the bot's own.
ALTER TABLE outbox ADD COLUMN author TEXT;
-- A file to pass on, as JSON. It is fetched from its platform when it is sent.
ALTER TABLE outbox ADD COLUMN file TEXT;
-- For a relay of messages: the version up to which earlier relays had gone.
ALTER TABLE outbox ADD COLUMN follows INTEGER;
-- For an operator's words: their entry, which is taken back if they cannot be delivered.
ALTER TABLE outbox ADD COLUMN entry_id INTEGER;

-- Each conversation's latest hand-off.
CREATE TABLE handoffs (
    conversation_id INTEGER PRIMARY KEY,
    is_open INTEGER NOT NULL,
    cause TEXT NOT NULL,
    began_at INTEGER NOT NULL,
    -- When an operator last took it or wrote.
    attended_at INTEGER,
    is_answered INTEGER NOT NULL,
    is_reminded INTEGER NOT NULL,
    -- Messages up to this version are on their way to the operators, or with them.
    relayed INTEGER NOT NULL
) STRICT;
CREATE INDEX handoffs_open ON handoffs (began_at) WHERE is_open = 1;

-- When the person last wrote, edited or deleted.
ALTER TABLE versions ADD COLUMN raised_at INTEGER NOT NULL DEFAULT 0;
-- How often somebody in it has used /forget.
ALTER TABLE histories ADD COLUMN erasures INTEGER NOT NULL DEFAULT 0;

-- Actions in the outside world, each recorded before it starts.
CREATE TABLE effects (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation_id INTEGER NOT NULL,
    history_id INTEGER NOT NULL,
    generation_id INTEGER,
    -- Lets the transaction that records it know its own work.
    nonce TEXT NOT NULL,
    covers INTEGER NOT NULL,
    -- Both NULL until its turn has ended and it has entered the history.
    turn INTEGER,
    entry_id INTEGER,
    tool TEXT NOT NULL,
    -- NULL after /forget.
    arguments TEXT,
    outcome TEXT NOT NULL,
    result TEXT NOT NULL DEFAULT '',
    began_at INTEGER NOT NULL,
    -- Its deadline, while it is under way.
    ends_at INTEGER NOT NULL
) STRICT;
CREATE INDEX effects_by_turn ON effects (conversation_id, turn);
CREATE INDEX effects_under_way ON effects (conversation_id) WHERE outcome = 'begun';

-- Each call that may have reached the owner's agent.
CREATE TABLE agent_calls (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    turn TEXT NOT NULL UNIQUE,
    conversation_id INTEGER NOT NULL,
    generation_id INTEGER NOT NULL,
    covers INTEGER NOT NULL,
    at INTEGER NOT NULL,
    -- NULL until the agent asks to commit.
    verdict TEXT
) STRICT;
CREATE INDEX agent_calls_by_conversation ON agent_calls (conversation_id, covers);

-- The idempotency keys of messages that an agent sent later, each with a digest of its text.
CREATE TABLE later_keys (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation_id INTEGER NOT NULL,
    idempotency_key TEXT NOT NULL,
    digest TEXT NOT NULL,
    at INTEGER NOT NULL,
    UNIQUE (conversation_id, idempotency_key)
) STRICT;
