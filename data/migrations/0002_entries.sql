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
