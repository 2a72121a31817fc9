-- What has happened to a message is kept on its own row. `schema.sql` explains each column.

ALTER TABLE messages ADD COLUMN is_acted_on INTEGER NOT NULL DEFAULT 0;
ALTER TABLE messages ADD COLUMN is_follow_up INTEGER NOT NULL DEFAULT 0;
ALTER TABLE messages ADD COLUMN is_private INTEGER NOT NULL DEFAULT 0;
UPDATE messages SET is_acted_on = 1 WHERE id IN (
    SELECT m.id FROM effects e JOIN messages m ON m.conversation_id = e.conversation_id AND m.turn = e.turn
    UNION SELECT m.id FROM effects e JOIN messages m ON m.conversation_id = e.conversation_id AND m.turn IS NULL
        WHERE e.turn IS NULL AND m.version <= e.covers);
-- Format 2 did not tell follow-ups from other chatter. Whoever waits now is told of a failure.
UPDATE messages SET is_follow_up = 1 WHERE turn IS NULL AND addressed = 0;

ALTER TABLE replies ADD COLUMN hand_off TEXT;
ALTER TABLE replies ADD COLUMN seen TEXT NOT NULL DEFAULT '';

ALTER TABLE outbox ADD COLUMN is_withdrawn INTEGER NOT NULL DEFAULT 0;
ALTER TABLE outbox ADD COLUMN is_private INTEGER NOT NULL DEFAULT 0;
UPDATE outbox SET lane = 4 WHERE lane = 2 AND file IS NOT NULL;
-- Nor did it record which commands in a server were private, so any unsent response may be.
UPDATE outbox SET is_private = 1 WHERE lane = 1 AND EXISTS (
    SELECT 1 FROM conversations c JOIN rooms r ON r.id = c.room_id
    JOIN messages m ON m.room_id = r.id AND m.platform_id = outbox.reply_to
    WHERE c.id = outbox.conversation_id AND r.server IS NOT NULL AND m.outcome = 'command');

ALTER TABLE handoffs ADD COLUMN told_at INTEGER;
ALTER TABLE handoffs ADD COLUMN requested_at INTEGER;
UPDATE handoffs SET told_at = began_at;
UPDATE handoffs SET requested_at = began_at
    WHERE is_open = 1 AND is_answered = 0 AND cause NOT IN ('takeover', 'account_owner');

-- An answer that nobody saw leaves its history.
UPDATE entries SET history_id = 0 WHERE is_undelivered = 1;
-- A group's summary may hold one member's tool result. It is made again without.
UPDATE histories SET summary = '', summarised_through = 0, version = version + 1
    WHERE room_id IN (SELECT id FROM rooms WHERE is_group = 1) AND EXISTS (
        SELECT 1 FROM entries e
        WHERE e.history_id = histories.id AND e.role = 'effect' AND e.id <= histories.summarised_through);

ALTER TABLE agent_calls ADD COLUMN history_id INTEGER NOT NULL DEFAULT 0;
ALTER TABLE agent_calls ADD COLUMN is_reported INTEGER NOT NULL DEFAULT 0;
CREATE INDEX agent_calls_by_history ON agent_calls (history_id, id);

-- Each /forget that the agent has yet to confirm.
CREATE TABLE agent_erasures (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    person TEXT NOT NULL,
    sessions TEXT NOT NULL,
    tries INTEGER NOT NULL,
    began_at INTEGER NOT NULL,
    due_at INTEGER NOT NULL
) STRICT;

-- These held the platform's number of a message, and now hold our id of it.
UPDATE outbox SET reply_to = (SELECT m.id FROM conversations c JOIN messages m ON m.room_id = c.room_id
    WHERE c.id = outbox.conversation_id AND m.platform_id = outbox.reply_to);
UPDATE replies SET last_message = COALESCE((SELECT m.id FROM conversations c JOIN messages m ON m.room_id = c.room_id
    WHERE c.id = replies.conversation_id AND m.platform_id = replies.last_message), 0);
UPDATE erasures SET reply_to = (SELECT m.id FROM conversations c JOIN messages m ON m.room_id = c.room_id
    WHERE c.id = erasures.conversation_id AND m.platform_id = erasures.reply_to);

ALTER TABLE outbox ADD COLUMN purpose TEXT NOT NULL DEFAULT '';
UPDATE outbox SET purpose = CASE
    WHEN lane = 0 THEN '"reply"'
    WHEN lane = 3 THEN '"account_report"'
    WHEN lane > 1 THEN '{"relay":{"follows":' || COALESCE(CAST(follows AS TEXT), 'null') || '}}'
    WHEN alert IS NOT NULL THEN '{"alert":"' || alert || '"}'
    WHEN author = 'operator' THEN '{"operator":{"entry":' || COALESCE(CAST(entry_id AS TEXT), 'null') || '}}'
    WHEN author IS NOT NULL THEN '{"answer":{"for_history":null}}'
    WHEN is_refusal = 1 THEN '"refusal"'
    ELSE '"notice"' END;

-- Format 1 kept one mark for all of a bot's owners. An alert that it marked is made a day
-- older, and so is not sent again.
UPDATE alerts SET raised_at = raised_at - 86400000 WHERE EXISTS (
    SELECT 1 FROM facts f JOIN rooms r ON f.name = r.bot || ' told of ' || alerts.kind
    WHERE f.value = CAST(alerts.raised_at AS TEXT));

-- Each message that a platform has accepted from the bot.
CREATE TABLE sends (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    bot TEXT NOT NULL,
    chat TEXT NOT NULL,
    platform_id TEXT NOT NULL,
    nonce TEXT NOT NULL,
    conversation_id INTEGER NOT NULL,
    purpose TEXT NOT NULL,
    turn INTEGER,
    at INTEGER NOT NULL,
    has_failed INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX sends_by_platform_id ON sends (platform_id);
CREATE INDEX sends_by_nonce ON sends (nonce);
CREATE INDEX sends_by_turn ON sends (conversation_id, turn);

-- SQLite changes a column's type or a table's key only by making the table anew.
CREATE TABLE new_rooms (
    id INTEGER PRIMARY KEY,
    bot TEXT NOT NULL,
    chat TEXT NOT NULL,
    topic TEXT NOT NULL,
    server TEXT,
    is_group INTEGER NOT NULL,
    history_id INTEGER NOT NULL,
    former_chat TEXT,
    parent_chat TEXT,
    persona TEXT,
    model TEXT,
    caught_up_to INTEGER,
    restored INTEGER NOT NULL DEFAULT 0,
    away_told_at INTEGER,
    title TEXT NOT NULL DEFAULT '',
    via TEXT,
    account TEXT NOT NULL DEFAULT '',
    UNIQUE (bot, chat, topic, account)
) STRICT;
INSERT INTO new_rooms (id, bot, chat, topic, server, is_group, history_id, former_chat, parent_chat, persona, model,
        caught_up_to, restored, away_told_at, title, via, account)
    SELECT id, bot, chat, CASE WHEN topic LIKE 'business:%' THEN '' ELSE topic END, server, is_group, history_id,
        former_chat, parent_chat, persona, model, caught_up_to, restored, away_told_at, title, via, CASE WHEN topic
        LIKE 'business:%' THEN substr(topic, 10) ELSE '' END FROM rooms;
DROP TABLE rooms;
ALTER TABLE new_rooms RENAME TO rooms;
CREATE INDEX rooms_by_former_chat ON rooms (bot, former_chat) WHERE former_chat IS NOT NULL;

-- The ids of a chat that had moved were kept 2^40 below their own.
CREATE TABLE new_messages (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    room_id INTEGER NOT NULL,
    platform_id TEXT NOT NULL,
    conversation_id INTEGER NOT NULL,
    outcome TEXT NOT NULL,
    version INTEGER NOT NULL DEFAULT 0,
    turn INTEGER,
    sent_at INTEGER NOT NULL,
    stored_at INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    addressed INTEGER NOT NULL,
    text TEXT NOT NULL,
    context TEXT NOT NULL,
    window_ms INTEGER,
    window_reason TEXT,
    is_acted_on INTEGER NOT NULL DEFAULT 0,
    is_follow_up INTEGER NOT NULL DEFAULT 0,
    is_private INTEGER NOT NULL DEFAULT 0,
    sequence INTEGER NOT NULL DEFAULT 0,
    input TEXT NOT NULL DEFAULT 'words',
    UNIQUE (room_id, platform_id)
) STRICT;
INSERT INTO new_messages (id, room_id, platform_id, conversation_id, outcome, version, turn, sent_at, stored_at,
        revision, addressed, text, context, window_ms, window_reason, is_acted_on, is_follow_up, is_private,
        sequence, input)
    SELECT id, room_id, CASE WHEN platform_id < 0 THEN 'moved ' || CAST(platform_id + 1099511627776 AS TEXT) ELSE
        CAST(platform_id AS TEXT) END, conversation_id, outcome, version, turn, sent_at, stored_at, revision,
        addressed, text, context, window_ms, window_reason, is_acted_on, is_follow_up, is_private, platform_id, CASE
        WHEN outcome IN ('command', 'operator') THEN outcome ELSE 'words' END FROM messages;
DROP TABLE messages;
ALTER TABLE new_messages RENAME TO messages;
CREATE INDEX messages_by_turn ON messages (conversation_id, turn);
CREATE INDEX messages_by_time ON messages (stored_at);
CREATE INDEX messages_overheard ON messages (room_id, sent_at) WHERE outcome = 'overheard';
CREATE INDEX messages_unanswered ON messages (room_id, sent_at) WHERE outcome IN ('overheard', 'silent');

CREATE TABLE new_outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation_id INTEGER NOT NULL,
    lane INTEGER NOT NULL,
    markup TEXT,
    plain TEXT NOT NULL,
    reply_to INTEGER,
    nonce TEXT NOT NULL,
    state TEXT NOT NULL DEFAULT 'ready',
    doubts INTEGER NOT NULL DEFAULT 0,
    doubted_since INTEGER,
    sender TEXT,
    sender_seen_at INTEGER,
    unrendered TEXT,
    first_part INTEGER,
    file TEXT,
    purpose TEXT NOT NULL,
    is_withdrawn INTEGER NOT NULL DEFAULT 0,
    is_private INTEGER NOT NULL DEFAULT 0,
    failure TEXT
) STRICT;
INSERT INTO new_outbox (id, conversation_id, lane, markup, plain, reply_to, nonce, state, doubts, doubted_since,
        sender, sender_seen_at, unrendered, first_part, file, purpose, is_withdrawn, is_private)
    SELECT id, conversation_id, lane, markup, plain, reply_to, nonce, state, doubts, doubted_since, sender,
        sender_seen_at, unrendered, first_part, file, purpose, is_withdrawn, is_private FROM outbox;
DROP TABLE outbox;
ALTER TABLE new_outbox RENAME TO outbox;
CREATE INDEX outbox_by_conversation ON outbox (conversation_id, lane);

CREATE TABLE new_timers (
    conversation_id INTEGER PRIMARY KEY,
    due_at INTEGER NOT NULL,
    set_at INTEGER NOT NULL,
    burst_start INTEGER,
    waiting_since INTEGER NOT NULL,
    told_of_wait INTEGER NOT NULL DEFAULT 0,
    outage_since INTEGER
) STRICT;
INSERT INTO new_timers (conversation_id, due_at, set_at, burst_start, waiting_since, told_of_wait, outage_since)
    SELECT conversation_id, due_at, set_at, burst_start, waiting_since, told_of_wait, outage_since FROM timers;
DROP TABLE timers;
ALTER TABLE new_timers RENAME TO timers;
CREATE INDEX timers_by_due ON timers (due_at);

-- Each passage's vector, a signed byte for each dimension. `passage` is a hash of what was embedded.
CREATE TABLE vectors (
    model TEXT NOT NULL,
    passage INTEGER NOT NULL,
    at INTEGER NOT NULL,
    vector BLOB NOT NULL,
    PRIMARY KEY (model, passage)
) STRICT;

-- What owners have taught: facts, files and pictures. A row is never changed, only marked as removed.
CREATE TABLE lessons (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    -- A file's name.
    name TEXT NOT NULL,
    -- A fact, the words that find a picture, or a file's blocks as JSON.
    text TEXT NOT NULL,
    image BLOB,
    author TEXT NOT NULL,
    at INTEGER NOT NULL,
    removed_at INTEGER
) STRICT;

-- Each time that the bot could not answer a question. Askings of the same question share a number.
CREATE TABLE askings (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    number INTEGER NOT NULL,
    conversation_id INTEGER NOT NULL,
    turn INTEGER NOT NULL,
    question TEXT NOT NULL,
    vector BLOB,
    at INTEGER NOT NULL,
    -- When the owners' list that has it was made.
    listed_at INTEGER
) STRICT;
CREATE INDEX askings_by_conversation ON askings (conversation_id);

-- Owners' commands that need a download or a model, and so outlast the transaction that stores them.
CREATE TABLE errands (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation_id INTEGER NOT NULL,
    reply_to INTEGER,
    task TEXT NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    runner_seen_at INTEGER NOT NULL DEFAULT 0
) STRICT;

ALTER TABLE handoffs ADD COLUMN remind_at INTEGER;
UPDATE replies SET held = '{"notes":' || held || '}' WHERE held IS NOT NULL;
CREATE INDEX lessons_by_removal ON lessons (removed_at);

ALTER TABLE messages ADD COLUMN has_head_start INTEGER NOT NULL DEFAULT 0;
ALTER TABLE handoffs ADD COLUMN is_in_room INTEGER NOT NULL DEFAULT 0;
ALTER TABLE outbox ADD COLUMN extra TEXT;

ALTER TABLE replies ADD COLUMN sections TEXT;
ALTER TABLE entries ADD COLUMN sections TEXT;

-- The files and pictures that the bot sends.
CREATE TABLE uploads (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    nonce TEXT NOT NULL UNIQUE,
    conversation_id INTEGER NOT NULL,
    at INTEGER NOT NULL,
    bytes BLOB NOT NULL
) STRICT;
CREATE INDEX uploads_by_conversation ON uploads (conversation_id);

-- Each part with choices that may have left, by its nonce.
CREATE TABLE offers (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    nonce TEXT NOT NULL UNIQUE,
    conversation_id INTEGER NOT NULL,
    purpose TEXT NOT NULL,
    choices TEXT NOT NULL,
    last_pressed INTEGER NOT NULL DEFAULT -1,
    at INTEGER NOT NULL
) STRICT;
CREATE INDEX offers_by_conversation ON offers (conversation_id);

-- Calls of tools that wait for an operator's yes, and what became of them.
CREATE TABLE approvals (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation_id INTEGER NOT NULL,
    state TEXT NOT NULL,
    -- The tool and its arguments, as JSON.
    wanted TEXT NOT NULL,
    -- How far the person had written when the operators were last asked, as JSON.
    seen TEXT NOT NULL,
    effect_id INTEGER,
    at INTEGER NOT NULL
) STRICT;
CREATE INDEX approvals_by_conversation ON approvals (conversation_id);
CREATE INDEX approvals_by_state ON approvals (state);

ALTER TABLE outbox ADD COLUMN reply_token TEXT;
ALTER TABLE outbox ADD COLUMN is_token_refused INTEGER NOT NULL DEFAULT 0;
ALTER TABLE outbox ADD COLUMN arrived_as TEXT;
ALTER TABLE outbox ADD COLUMN is_free INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sends ADD COLUMN text TEXT NOT NULL DEFAULT '';
ALTER TABLE sends ADD COLUMN is_paid INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sends ADD COLUMN generation_id INTEGER;
ALTER TABLE sends ADD COLUMN entry_id INTEGER;
CREATE INDEX sends_paid ON sends (at) WHERE is_paid = 1;

-- Unused tokens, each for one free reply in a chat.
CREATE TABLE reply_tokens (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    bot TEXT NOT NULL,
    chat TEXT NOT NULL,
    token TEXT NOT NULL,
    sent_at INTEGER NOT NULL,
    at INTEGER NOT NULL
) STRICT;
CREATE INDEX reply_tokens_by_chat ON reply_tokens (chat);

-- Deletions that came before their messages.
CREATE TABLE early_deletions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    platform_id TEXT NOT NULL,
    bot TEXT NOT NULL,
    chat TEXT NOT NULL,
    at INTEGER NOT NULL
) STRICT;
CREATE INDEX early_deletions_by_id ON early_deletions (platform_id);

ALTER TABLE generations ADD COLUMN is_unpriced INTEGER NOT NULL DEFAULT 0;
ALTER TABLE conflicts ADD COLUMN unpriced_calls INTEGER NOT NULL DEFAULT 0;
ALTER TABLE spending ADD COLUMN unpriced_calls INTEGER NOT NULL DEFAULT 0;
DROP INDEX conflicts_by_kind;
UPDATE generations SET is_unpriced = 1 WHERE cost = 0 AND prompt_tokens + completion_tokens > 0 AND outcome <> 'running';
UPDATE conflicts SET unpriced_calls = 1 WHERE wasted_cost_max = 0 AND wasted_tokens > 0;
CREATE INDEX conflicts_by_kind ON conflicts (kind, at);
DROP TABLE hours;

-- Closed generations and conflicts, summed by the quarter of an hour, so that totals do not read every one.
-- Every time zone's hours begin on a quarter.
CREATE TABLE generation_sums (
    began_at INTEGER NOT NULL,
    -- Spreads the writes, so that turns on PostgreSQL do not queue for one row.
    lane INTEGER NOT NULL,
    turns INTEGER NOT NULL,
    undelivered_turns INTEGER NOT NULL,
    turn_ms INTEGER NOT NULL,
    tokens INTEGER NOT NULL,
    cost INTEGER NOT NULL,
    unpriced_calls INTEGER NOT NULL,
    estimated_calls INTEGER NOT NULL,
    PRIMARY KEY (began_at, lane)
) STRICT;

CREATE TABLE conflict_sums (
    began_at INTEGER NOT NULL,
    kind TEXT NOT NULL,
    -- -1 for conflicts of no conversation.
    lane INTEGER NOT NULL,
    conflicts INTEGER NOT NULL,
    wasted_tokens INTEGER NOT NULL,
    wasted_tokens_max INTEGER NOT NULL,
    wasted_cost INTEGER NOT NULL,
    wasted_cost_max INTEGER NOT NULL,
    estimated INTEGER NOT NULL,
    unpriced_calls INTEGER NOT NULL,
    PRIMARY KEY (began_at, kind, lane)
) STRICT;
INSERT INTO generation_sums
    SELECT started_at - started_at % 900000, 0,
        SUM(CASE WHEN outcome = 'used' AND turn_ms IS NOT NULL THEN 1 ELSE 0 END),
        SUM(CASE outcome WHEN 'undeliverable' THEN 1 ELSE 0 END),
        SUM(CASE outcome WHEN 'used' THEN COALESCE(turn_ms, 0) ELSE 0 END),
        SUM(prompt_tokens + completion_tokens), SUM(cost), SUM(is_unpriced), SUM(estimated)
    FROM generations WHERE outcome <> 'running' GROUP BY 1;
INSERT INTO conflict_sums
    SELECT at - at % 900000, kind, CASE WHEN conversation_id IS NULL THEN -1 ELSE 0 END, COUNT(*), SUM(wasted_tokens),
        SUM(wasted_tokens_max), SUM(wasted_cost), SUM(wasted_cost_max), SUM(estimated), SUM(unpriced_calls)
    FROM conflicts GROUP BY 1, 2, 3;
DELETE FROM facts WHERE name LIKE 'logged out %';
ALTER TABLE conflicts ADD COLUMN note_version INTEGER;
ALTER TABLE replies ADD COLUMN remarks TEXT NOT NULL DEFAULT '';
ALTER TABLE messages ADD COLUMN quoted_id TEXT;
CREATE INDEX messages_by_quote ON messages (quoted_id) WHERE quoted_id IS NOT NULL;
ALTER TABLE offers ADD COLUMN digest TEXT NOT NULL DEFAULT '';
