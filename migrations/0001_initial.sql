-- Times are Unix seconds. A slot is the first 63 bits of a request's key.

-- What the model said to one question: the exact and negative tiers.
CREATE TABLE entries (
    slot           INTEGER PRIMARY KEY,
    key            BLOB NOT NULL,
    id             TEXT NOT NULL,
    task           TEXT NOT NULL,
    model          TEXT NOT NULL,
    prompt_version TEXT NOT NULL,
    params         TEXT NOT NULL,              -- a digest
    scope          TEXT,
    category       TEXT,
    answer_type    TEXT NOT NULL,
    negative       INTEGER NOT NULL,
    created_at     REAL NOT NULL,
    valid_until    REAL NOT NULL,              -- 0 once an operator or a complaint has ended it
    tokens         INTEGER NOT NULL,           -- what the model call cost
    hits           INTEGER NOT NULL,
    used_at        REAL NOT NULL,
    complaints     INTEGER NOT NULL,
    calls          INTEGER NOT NULL DEFAULT 1, -- how often the model has answered it
    value          TEXT NOT NULL,              -- JSON
    question       TEXT NOT NULL,              -- as typed
    envelope       TEXT                        -- the provider's whole reply, when a wrapped client stored it
) STRICT;
CREATE INDEX entries_by_deadline ON entries (valid_until, task, category);

-- The evidence of the semantic tier. An example outlives its entry, but only a live entry is ever served.
CREATE TABLE examples (
    slot       INTEGER PRIMARY KEY,
    pool       INTEGER NOT NULL,               -- route, scope, answer type and embedder
    answer     INTEGER NOT NULL,               -- shared by the wordings of one answer; 0 for UNANSWERABLE
    entry_id   TEXT NOT NULL,
    task       TEXT NOT NULL,
    model      TEXT NOT NULL,
    scope      TEXT,
    category   TEXT,
    created_at REAL NOT NULL,
    live_until REAL NOT NULL,                  -- until when its entry may be served to other questions
    forget_at  REAL NOT NULL,
    surprise   INTEGER NOT NULL,               -- its neighbours had voted for another answer
    bits       BLOB NOT NULL,
    sketch     BLOB NOT NULL,                  -- embedding and letter n-grams, for rescoring
    question   TEXT NOT NULL,
    value      TEXT NOT NULL
) STRICT;
CREATE INDEX examples_by_answer ON examples (pool, answer, live_until);
CREATE INDEX examples_by_deadline ON examples (forget_at, task);

-- The track record of each answer that examples share.
CREATE TABLE answers (
    id    INTEGER PRIMARY KEY,
    state BLOB NOT NULL
) STRICT;
CREATE TRIGGER answer_goes_with_its_last_example AFTER DELETE ON examples
WHEN NOT EXISTS (SELECT 1 FROM examples WHERE pool = old.pool AND answer = old.answer)
BEGIN
    DELETE FROM answers WHERE id = old.answer;
END;

-- What each route has learned about the risk of reuse.
CREATE TABLE learners (
    id         INTEGER PRIMARY KEY,
    updated_at REAL NOT NULL,
    state      BLOB NOT NULL
) STRICT;

-- Recent semantic hits, to trace and review.
CREATE TABLE served (
    seq      INTEGER PRIMARY KEY,
    id       TEXT NOT NULL UNIQUE,
    at       REAL NOT NULL,
    task     TEXT NOT NULL,
    scope    TEXT,
    category TEXT,
    question TEXT NOT NULL,
    verdict  TEXT                              -- 'right' or 'wrong', once someone has said
) STRICT;

-- Answers that must not be served to a question again.
CREATE TABLE complaints (
    slot INTEGER NOT NULL,
    tag  TEXT NOT NULL,
    at   REAL NOT NULL,
    PRIMARY KEY (slot, tag)
) STRICT, WITHOUT ROWID;

-- Recent orders to expire, for the model calls that were under way. NULL matches anything; an erasure has only NULLs.
CREATE TABLE orders (
    seq      INTEGER PRIMARY KEY AUTOINCREMENT,
    at       REAL NOT NULL,
    deadline REAL NOT NULL,
    category TEXT,
    task     TEXT,
    model    TEXT,
    scope    TEXT,
    slot     INTEGER
) STRICT;

-- How the bot calls the cache, so that the command line can reach the same keys.
CREATE TABLE routes (
    task           TEXT NOT NULL,
    model          TEXT NOT NULL,
    prompt_version TEXT NOT NULL,
    params         TEXT NOT NULL,
    settings       TEXT NOT NULL,              -- JSON: the policy, the embedder and the parameters' names
    has_examples   INTEGER NOT NULL,
    uses           INTEGER NOT NULL,           -- noted about once a minute, so a one-off conversation stays at 1
    used_at        REAL NOT NULL,
    PRIMARY KEY (task, params, model, prompt_version)
) STRICT, WITHOUT ROWID;

-- Statistics. A period is the start of an hour or, further back, of a day.
CREATE TABLE counts (
    period   INTEGER NOT NULL,
    task     TEXT NOT NULL,
    category TEXT NOT NULL,                    -- '' for none
    event    TEXT NOT NULL,
    n        INTEGER NOT NULL,
    PRIMARY KEY (period, task, category, event)
) STRICT, WITHOUT ROWID;

-- The same counts since the file was made: a Prometheus counter must not fall when old periods are dropped.
CREATE TABLE totals (
    task  TEXT NOT NULL,
    event TEXT NOT NULL,
    n     INTEGER NOT NULL,
    PRIMARY KEY (task, event)
) STRICT, WITHOUT ROWID;

CREATE TABLE latencies (
    period INTEGER NOT NULL,
    task   TEXT NOT NULL,
    hit    INTEGER NOT NULL,
    bucket INTEGER NOT NULL,                   -- on a logarithmic scale
    n      INTEGER NOT NULL,
    PRIMARY KEY (period, task, hit, bucket)
) STRICT, WITHOUT ROWID;
