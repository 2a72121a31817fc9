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

ALTER TABLE replies RENAME COLUMN sealed TO notes_committed;
ALTER TABLE replies RENAME COLUMN overtaken TO sealed;
ALTER TABLE outbox RENAME COLUMN claimed_by TO sender;
ALTER TABLE outbox RENAME COLUMN claimed_at TO sender_seen_at;
ALTER TABLE media RENAME COLUMN claimed_at TO fetcher_seen_at;
ALTER TABLE media RENAME COLUMN entry_id TO stored_id;
