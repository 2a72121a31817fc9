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
ALTER TABLE outbox ADD COLUMN for_history TEXT;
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
