-- The tables as they are after every migration. A new SQLite database is made from this file, which is
-- much quicker than altering its tables, and a test holds the two ways to one result.
--
-- Times are Unix milliseconds, flags are 0 or 1, and money is in billionths of the owner's currency.

CREATE TABLE histories (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    room_id INTEGER NOT NULL,
    began_at INTEGER NOT NULL,
    -- Raised by whatever rewrites the past, so that a summary made before it is refused.
    version INTEGER NOT NULL DEFAULT 0,
    summary TEXT NOT NULL DEFAULT '',
    summarised_through INTEGER NOT NULL DEFAULT 0,
    -- How often somebody in it has used /forget.
    erasures INTEGER NOT NULL DEFAULT 0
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
    -- Every message up to this `sequence` is stored. Only for platforms that replay nothing.
    caught_up_to INTEGER,
    restored INTEGER NOT NULL DEFAULT 0,
    away_told_at INTEGER,
    title TEXT NOT NULL DEFAULT '',
    -- What the platform needs in order to write in this room, if its address is not enough.
    via TEXT,
    -- The person whose own account the chat belongs to. Empty for the bot's own chats.
    account TEXT NOT NULL DEFAULT '',
    UNIQUE (bot, chat, topic, account)
) STRICT;
CREATE INDEX rooms_by_former_chat ON rooms (bot, former_chat) WHERE former_chat IS NOT NULL;

CREATE TABLE people (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    language TEXT,
    minute_began_at INTEGER NOT NULL DEFAULT 0,
    minute_count INTEGER NOT NULL DEFAULT 0,
    limited_at INTEGER,
    told_stranger INTEGER NOT NULL DEFAULT 0,
    last_message_at INTEGER,
    last_window INTEGER NOT NULL,
    -- A person's rhythm, as the fitted window reads it. The rates are in millionths.
    rate_4s INTEGER NOT NULL DEFAULT 30000,
    rate_8s INTEGER NOT NULL DEFAULT 80000,
    rate_15s INTEGER NOT NULL DEFAULT 150000,
    gaps_seen INTEGER NOT NULL DEFAULT 0,
    place_in_burst INTEGER NOT NULL DEFAULT 0,
    -- What admins know people and groups by: a full name with its @username, and a title.
    known_as TEXT NOT NULL DEFAULT '',
    seen_at INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE conversations (
    id INTEGER PRIMARY KEY,
    room_id INTEGER NOT NULL,
    person TEXT NOT NULL,
    label TEXT NOT NULL,
    -- The roles that the person had at their last message, with spaces between them.
    roles TEXT NOT NULL DEFAULT '',
    UNIQUE (person, room_id)
) STRICT;
CREATE INDEX conversations_by_room ON conversations (room_id);

CREATE TABLE messages (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    room_id INTEGER NOT NULL,
    platform_id TEXT NOT NULL,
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
    -- A tool was called for it, or the agent committed to it.
    is_acted_on INTEGER NOT NULL DEFAULT 0,
    -- It does not name the bot, but goes on from a message that did.
    is_follow_up INTEGER NOT NULL DEFAULT 0,
    -- A command whose response only its sender may see.
    is_private INTEGER NOT NULL DEFAULT 0,
    -- A burst is in the order of `sent_at`, then of this count of the platform's, then of `id`.
    sequence INTEGER NOT NULL DEFAULT 0,
    input TEXT NOT NULL DEFAULT 'words',
    -- It does not name the bot, so others get the room's head start to answer it.
    has_head_start INTEGER NOT NULL DEFAULT 0,
    -- The platform's id of the person's message that it replies to.
    quoted_id TEXT,
    UNIQUE (room_id, platform_id)
) STRICT;
CREATE INDEX messages_by_turn ON messages (conversation_id, turn);
CREATE INDEX messages_by_quote ON messages (quoted_id) WHERE quoted_id IS NOT NULL;
CREATE INDEX messages_by_time ON messages (stored_at);
CREATE INDEX messages_overheard ON messages (room_id, sent_at) WHERE outcome = 'overheard';
CREATE INDEX messages_unanswered ON messages (room_id, sent_at) WHERE outcome IN ('overheard', 'silent');

CREATE TABLE media (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    stored_id INTEGER NOT NULL,
    conversation_id INTEGER NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    size INTEGER,
    reference TEXT NOT NULL,
    state TEXT NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    fetcher_seen_at INTEGER,
    text TEXT NOT NULL DEFAULT '',
    image BLOB,
    -- The file belongs to a message that this one points at.
    is_quoted INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX media_by_entry ON media (stored_id);
CREATE INDEX media_pending ON media (conversation_id) WHERE state = 'pending';
CREATE INDEX media_with_image ON media (stored_id) WHERE image IS NOT NULL;

CREATE TABLE versions (
    conversation_id INTEGER PRIMARY KEY,
    current INTEGER NOT NULL DEFAULT 0,
    answered INTEGER NOT NULL DEFAULT 0,
    attempts INTEGER NOT NULL DEFAULT 0,
    drops INTEGER NOT NULL DEFAULT 0,
    -- When the person last wrote, edited or deleted.
    raised_at INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE timers (
    conversation_id INTEGER PRIMARY KEY,
    due_at INTEGER NOT NULL,
    set_at INTEGER NOT NULL,
    burst_start INTEGER,
    -- When the oldest unanswered message was stored.
    waiting_since INTEGER NOT NULL,
    -- The person has been told that they are waiting, for a free slot or for the end of an outage.
    told_of_wait INTEGER NOT NULL DEFAULT 0,
    -- When the turn first found its model down.
    outage_since INTEGER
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
    held TEXT,
    -- Some of it is delivered or in doubt, so it is finished.
    begun INTEGER NOT NULL DEFAULT 0,
    -- What it held is committed, so newer messages no longer drop it.
    held_is_committed INTEGER NOT NULL DEFAULT 0,
    -- It has passed the gate in spite of a newer message.
    sealed INTEGER NOT NULL DEFAULT 0,
    -- A part in doubt was given up.
    doubted INTEGER NOT NULL DEFAULT 0,
    -- The reason for the hand-off that begins when this reply ends.
    hand_off TEXT,
    -- The text of the parts that have left, for the history if the rest never does.
    seen TEXT NOT NULL DEFAULT '',
    -- As JSON, if the answer has more than text.
    sections TEXT,
    -- The bot's own words below the answer.
    remarks TEXT NOT NULL DEFAULT ''
) STRICT;

CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation_id INTEGER NOT NULL,
    -- 0: a reply. 1: a notice. 2: a relay to the operators. 3: a word to the owner of the chat's account.
    -- 4: a file for the operators.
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
    -- 'plain' or 'markdown' while `plain` holds a whole notice that is yet to be cut into parts.
    unrendered TEXT,
    -- For the later parts of a notice: the id of its first, which gives their place in the order.
    first_part INTEGER,
    -- A file to pass on, as JSON. `plain` is then its caption.
    file TEXT,
    -- Why it is sent, as JSON.
    purpose TEXT NOT NULL,
    -- A takeover or a block came. It gets no further try.
    is_withdrawn INTEGER NOT NULL DEFAULT 0,
    -- Only the conversation's person may see it, though the room is a group.
    is_private INTEGER NOT NULL DEFAULT 0,
    -- A failure that the platform reported before the send's own answer came.
    failure TEXT,
    -- What it has besides its text, as JSON.
    extra TEXT,
    -- As JSON. Once it is refused, the part gets no other.
    reply_token TEXT,
    is_token_refused INTEGER NOT NULL DEFAULT 0,
    -- The id under which the platform has reported its arrival, and whether that was free.
    arrived_as TEXT,
    is_free INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX outbox_by_conversation ON outbox (conversation_id, lane);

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
    has_failed INTEGER NOT NULL DEFAULT 0,
    -- Kept only where a quote or a late failure needs it.
    text TEXT NOT NULL DEFAULT '',
    is_paid INTEGER NOT NULL DEFAULT 0,
    -- Of a reply's part.
    generation_id INTEGER,
    -- Of a later message, or a resent answer, that has entered the history.
    entry_id INTEGER
) STRICT;
CREATE INDEX sends_by_platform_id ON sends (platform_id);
CREATE INDEX sends_by_nonce ON sends (nonce);
CREATE INDEX sends_by_turn ON sends (conversation_id, turn);

-- A history is a list of entries, in the order of their ids.
CREATE TABLE entries (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    -- 0 if nobody saw it, or once /retry has taken it out of its history.
    history_id INTEGER NOT NULL,
    conversation_id INTEGER NOT NULL,
    turn INTEGER NOT NULL,
    at INTEGER NOT NULL,
    role TEXT NOT NULL,
    text TEXT NOT NULL,
    -- The platform refused it for good, or it was cut short.
    is_undelivered INTEGER NOT NULL DEFAULT 0,
    -- For the words of an account's owner: their message, which they may edit or delete.
    stored_id INTEGER,
    -- As JSON, for /resend, if the answer had more than text.
    sections TEXT
) STRICT;
CREATE INDEX entries_by_history ON entries (history_id, id);
CREATE INDEX entries_by_turn ON entries (conversation_id, turn);
CREATE INDEX entries_by_time ON entries (at);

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
    relayed INTEGER NOT NULL,
    -- When its first relay left. `resume_after` counts from then.
    told_at INTEGER,
    -- When a person was asked for. It outlasts the hand-off, until an operator answers or dismisses it.
    requested_at INTEGER,
    -- For a request outside handoff.hours: when the operators are back.
    remind_at INTEGER,
    -- Its operators are the room's own, and need no relays.
    is_in_room INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX handoffs_open ON handoffs (began_at) WHERE is_open = 1;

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
    verdict TEXT,
    history_id INTEGER NOT NULL DEFAULT 0,
    -- The agent has answered a call that listed this one as dropped.
    is_reported INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX agent_calls_by_conversation ON agent_calls (conversation_id, covers);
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

-- The idempotency keys of messages that an agent sent later, each with a digest of its text.
CREATE TABLE later_keys (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation_id INTEGER NOT NULL,
    idempotency_key TEXT NOT NULL,
    digest TEXT NOT NULL,
    at INTEGER NOT NULL,
    UNIQUE (conversation_id, idempotency_key)
) STRICT;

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
    turn_ms INTEGER,
    -- Those of the prompt's tokens that the provider had cached.
    cached_tokens INTEGER NOT NULL DEFAULT 0,
    -- With admin.show_text, what a generation had written when it was dropped.
    unseen TEXT,
    -- Its model had no price, so `cost` says nothing.
    is_unpriced INTEGER NOT NULL DEFAULT 0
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
    refused_text TEXT,
    -- The generation that a conflict befell, if any.
    generation_id INTEGER,
    unpriced_calls INTEGER NOT NULL DEFAULT 0,
    -- The version that the note had when a write to it was refused.
    note_version INTEGER
) STRICT;
CREATE INDEX conflicts_by_kind ON conflicts (kind, at);
CREATE INDEX conflicts_by_time ON conflicts (at);
CREATE INDEX conflicts_by_conversation ON conflicts (conversation_id, at);
CREATE INDEX conflicts_by_note ON conflicts (note, at) WHERE note IS NOT NULL;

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

-- `period` is YYYYMMDD for a person's day. The bot's month is YYYYMM00, spread over a few rows,
-- and its documents' month YYYYMM99.
CREATE TABLE spending (
    period INTEGER NOT NULL,
    payer TEXT NOT NULL,
    tokens INTEGER NOT NULL,
    cost INTEGER NOT NULL,
    -- How many of a person's dropped generations the day has not charged to them.
    forgiven_drops INTEGER NOT NULL DEFAULT 0,
    unpriced_calls INTEGER NOT NULL DEFAULT 0,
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

-- A /forget that is too large for one transaction, until its last batch is done.
CREATE TABLE erasures (
    person TEXT PRIMARY KEY,
    -- The last of their messages to erase.
    through INTEGER NOT NULL,
    -- Where to confirm it.
    conversation_id INTEGER NOT NULL,
    reply_to INTEGER
) STRICT;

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
CREATE INDEX lessons_by_removal ON lessons (removed_at);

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
    at INTEGER NOT NULL,
    -- Of its text and choices. A copy that /resend made has the same.
    digest TEXT NOT NULL DEFAULT ''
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
