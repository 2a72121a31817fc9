-- Times are Unix milliseconds, flags are 0 or 1, and money is in billionths of the owner's currency.

CREATE TABLE histories (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    room_id INTEGER NOT NULL,
    began_at INTEGER NOT NULL,
    -- Raised by whatever rewrites the past, so that a summary made before it is refused.
    version INTEGER NOT NULL DEFAULT 0,
    summary TEXT NOT NULL DEFAULT '',
    summarised_through INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX histories_by_room ON histories (room_id);

CREATE TABLE rooms (
    id INTEGER PRIMARY KEY,
    bot TEXT NOT NULL,
    chat TEXT NOT NULL,
    topic TEXT NOT NULL,
    server TEXT,
    is_group INTEGER NOT NULL,
    history_id INTEGER NOT NULL,
    -- The id that this chat had before its platform moved it.
    former_chat TEXT,
    -- The chat whose rules this one inherits.
    parent_chat TEXT,
    persona TEXT,
    model TEXT,
    -- Every message up to this one is stored. Only for platforms that replay nothing.
    caught_up_to INTEGER,
    restored INTEGER NOT NULL DEFAULT 0,
    away_told_at INTEGER,
    UNIQUE (bot, chat, topic)
) STRICT;

CREATE TABLE people (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    language TEXT,
    minute_began_at INTEGER NOT NULL DEFAULT 0,
    minute_count INTEGER NOT NULL DEFAULT 0,
    limited_at INTEGER,
    told_stranger INTEGER NOT NULL DEFAULT 0,
    last_message_at INTEGER,
    follow_up_rate INTEGER NOT NULL,
    follow_up_gap INTEGER,
    last_window INTEGER NOT NULL,
    overwait INTEGER NOT NULL
) STRICT;

CREATE TABLE conversations (
    id INTEGER PRIMARY KEY,
    room_id INTEGER NOT NULL,
    person TEXT NOT NULL,
    label TEXT NOT NULL,
    UNIQUE (person, room_id)
) STRICT;

CREATE TABLE messages (
    id INTEGER PRIMARY KEY,
    room_id INTEGER NOT NULL,
    platform_id INTEGER NOT NULL,
    conversation_id INTEGER NOT NULL,
    outcome TEXT NOT NULL,
    -- The conversation's version when the message was last stored or edited.
    version INTEGER NOT NULL DEFAULT 0,
    -- NULL while it waits, then the version that its turn covered. 0 if it had no turn.
    turn INTEGER,
    sent_at INTEGER NOT NULL,
    stored_at INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    addressed INTEGER NOT NULL,
    text TEXT NOT NULL,
    context TEXT NOT NULL,
    window_ms INTEGER,
    window_reason TEXT,
    UNIQUE (room_id, platform_id)
) STRICT;
CREATE INDEX messages_by_turn ON messages (conversation_id, turn);
CREATE INDEX messages_by_time ON messages (stored_at);
CREATE INDEX messages_overheard ON messages (room_id, sent_at) WHERE outcome = 'overheard';

CREATE TABLE media (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    entry_id INTEGER NOT NULL,
    conversation_id INTEGER NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    size INTEGER,
    reference TEXT NOT NULL,
    state TEXT NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    claimed_at INTEGER,
    text TEXT NOT NULL DEFAULT '',
    image BLOB
) STRICT;
CREATE INDEX media_by_entry ON media (entry_id);
CREATE INDEX media_pending ON media (conversation_id) WHERE state = 'pending';
CREATE INDEX media_with_image ON media (entry_id) WHERE image IS NOT NULL;

CREATE TABLE versions (
    conversation_id INTEGER PRIMARY KEY,
    current INTEGER NOT NULL DEFAULT 0,
    answered INTEGER NOT NULL DEFAULT 0,
    attempts INTEGER NOT NULL DEFAULT 0,
    drops INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE timers (
    conversation_id INTEGER PRIMARY KEY,
    due_at INTEGER NOT NULL,
    set_at INTEGER NOT NULL,
    burst_start INTEGER,
    -- When the oldest unanswered message was stored.
    waiting_since INTEGER NOT NULL,
    told_of_queue INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX timers_by_due ON timers (due_at);

CREATE TABLE leases (
    conversation_id INTEGER PRIMARY KEY,
    fence INTEGER NOT NULL DEFAULT 0,
    holder TEXT,
    renewed_at INTEGER NOT NULL DEFAULT 0,
    expires_at INTEGER NOT NULL DEFAULT 0,
    covers INTEGER NOT NULL DEFAULT 0,
    generation_id INTEGER
) STRICT;
CREATE INDEX leases_held ON leases (holder) WHERE holder IS NOT NULL;

CREATE TABLE intake_leases (
    bot TEXT PRIMARY KEY,
    holder TEXT NOT NULL,
    renewed_at INTEGER NOT NULL,
    expires_at INTEGER NOT NULL
) STRICT;

-- A staged reply. Its parts are in the outbox.
CREATE TABLE replies (
    conversation_id INTEGER PRIMARY KEY,
    generation_id INTEGER NOT NULL,
    covers INTEGER NOT NULL,
    history_id INTEGER NOT NULL,
    question TEXT NOT NULL,
    answer TEXT NOT NULL,
    last_message INTEGER NOT NULL,
    note_writes TEXT,
    -- Some of it is delivered or in doubt, so it is finished.
    begun INTEGER NOT NULL DEFAULT 0,
    -- Its note writes are committed, so newer messages no longer drop it.
    sealed INTEGER NOT NULL DEFAULT 0,
    -- It has passed the gate in spite of a newer message.
    overtaken INTEGER NOT NULL DEFAULT 0,
    -- A part in doubt was given up.
    doubted INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation_id INTEGER NOT NULL,
    is_notice INTEGER NOT NULL,
    markup TEXT,
    plain TEXT NOT NULL,
    reply_to INTEGER,
    nonce TEXT NOT NULL,
    state TEXT NOT NULL DEFAULT 'ready',
    doubts INTEGER NOT NULL DEFAULT 0,
    doubted_since INTEGER,
    claimed_by TEXT,
    claimed_at INTEGER
) STRICT;
CREATE INDEX outbox_by_conversation ON outbox (conversation_id, is_notice);

CREATE TABLE exchanges (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    history_id INTEGER NOT NULL,
    conversation_id INTEGER NOT NULL,
    turn INTEGER NOT NULL,
    at INTEGER NOT NULL,
    question TEXT NOT NULL,
    answer TEXT NOT NULL
) STRICT;
CREATE INDEX exchanges_by_history ON exchanges (history_id, id);
CREATE INDEX exchanges_by_turn ON exchanges (conversation_id, turn);
CREATE INDEX exchanges_by_time ON exchanges (at);

CREATE TABLE generations (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation_id INTEGER NOT NULL,
    purpose TEXT NOT NULL,
    outcome TEXT NOT NULL DEFAULT 'running',
    model TEXT NOT NULL DEFAULT '',
    started_at INTEGER NOT NULL,
    -- When the model finished. NULL if we hung up on it.
    finished_at INTEGER,
    closed_at INTEGER,
    prompt_tokens INTEGER NOT NULL DEFAULT 0,
    completion_tokens INTEGER NOT NULL DEFAULT 0,
    estimated INTEGER NOT NULL DEFAULT 1,
    cost INTEGER NOT NULL DEFAULT 0,
    -- Set on the generation that ended a turn: the time since the turn's last message.
    turn_ms INTEGER
) STRICT;
CREATE INDEX generations_by_time ON generations (started_at);
CREATE INDEX generations_by_conversation ON generations (conversation_id, started_at);

CREATE TABLE conflicts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at INTEGER NOT NULL,
    kind TEXT NOT NULL,
    conversation_id INTEGER,
    -- 'scope/name', for a conflict over a note.
    note TEXT,
    -- The fence of the holder that a lease was taken from.
    fence INTEGER,
    detail TEXT NOT NULL,
    wasted_tokens INTEGER NOT NULL,
    wasted_tokens_max INTEGER NOT NULL,
    wasted_cost INTEGER NOT NULL,
    wasted_cost_max INTEGER NOT NULL,
    estimated INTEGER NOT NULL,
    refused_text TEXT
) STRICT;
CREATE INDEX conflicts_by_kind
    ON conflicts (kind, at, wasted_tokens, wasted_tokens_max, wasted_cost, wasted_cost_max, estimated);
CREATE INDEX conflicts_by_time ON conflicts (at);
CREATE INDEX conflicts_by_conversation ON conflicts (conversation_id, at);
CREATE INDEX conflicts_by_note ON conflicts (note, at) WHERE note IS NOT NULL;

-- Generations summed by the hour, so that totals do not read every one.
CREATE TABLE hours (
    began_at INTEGER NOT NULL,
    -- Spreads the writes, so that turns on PostgreSQL do not queue for one row.
    lane INTEGER NOT NULL,
    generations INTEGER NOT NULL,
    tokens INTEGER NOT NULL,
    cost INTEGER NOT NULL,
    turns INTEGER NOT NULL,
    turn_ms INTEGER NOT NULL,
    PRIMARY KEY (began_at, lane)
) STRICT;

-- `period` is YYYYMMDD for a person's day. The bot's month is YYYYMM00, spread over a few rows.
CREATE TABLE spending (
    period INTEGER NOT NULL,
    payer TEXT NOT NULL,
    tokens INTEGER NOT NULL,
    cost INTEGER NOT NULL,
    PRIMARY KEY (period, payer)
) STRICT;

CREATE TABLE notes (
    scope TEXT NOT NULL,
    name TEXT NOT NULL,
    version INTEGER NOT NULL,
    -- NULL once deleted. The row stays, so that a version is never used twice.
    text TEXT,
    PRIMARY KEY (scope, name)
) STRICT;

CREATE TABLE note_versions (
    scope TEXT NOT NULL,
    name TEXT NOT NULL,
    version INTEGER NOT NULL,
    text TEXT,
    at INTEGER NOT NULL,
    author TEXT NOT NULL,
    how TEXT NOT NULL,
    tokens INTEGER NOT NULL,
    idempotency_key TEXT,
    request_digest TEXT,
    PRIMARY KEY (scope, name, version)
) STRICT;
CREATE INDEX note_versions_by_key
    ON note_versions (scope, name, idempotency_key) WHERE idempotency_key IS NOT NULL;

-- Turns that lost a race for a note, in the order in which they get to write it.
CREATE TABLE note_queue (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation_id INTEGER NOT NULL UNIQUE,
    note TEXT NOT NULL,
    moved_at INTEGER NOT NULL
) STRICT;

CREATE TABLE access_rules (subject TEXT PRIMARY KEY, rule TEXT NOT NULL) STRICT;

CREATE TABLE claim_codes (digest TEXT PRIMARY KEY, bot TEXT NOT NULL) STRICT;

CREATE TABLE claim_guesses (person TEXT NOT NULL, at INTEGER NOT NULL) STRICT;

CREATE TABLE alerts (kind TEXT PRIMARY KEY, raised_at INTEGER NOT NULL) STRICT;

-- Spans in which some process could hear a bot's messages. The gaps are downtime.
CREATE TABLE uptime (
    id INTEGER PRIMARY KEY,
    bot TEXT NOT NULL,
    began_at INTEGER NOT NULL,
    seen_at INTEGER NOT NULL
) STRICT;

CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;
