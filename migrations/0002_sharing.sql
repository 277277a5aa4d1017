-- Digests of the end user's names, where a request gave them; else ''.
ALTER TABLE entries ADD COLUMN asker TEXT NOT NULL DEFAULT '';
ALTER TABLE examples ADD COLUMN asker TEXT NOT NULL DEFAULT '';
ALTER TABLE served ADD COLUMN asker TEXT NOT NULL DEFAULT '';

-- An operator's sheet gave the answer, not the model.
ALTER TABLE examples ADD COLUMN imported INTEGER NOT NULL DEFAULT 0;

-- Learned state starts with its version. A learner's then names its features, each with its centre.
UPDATE answers SET state = unhex('01' || hex(state));
UPDATE learners SET state = unhex('01' || hex(json('{
    "margin": 0.784, "votes_for": 0.756, "votes_against": 0.431, "concentration": -2.012, "dissent": -1.264,
    "support": 2.949, "closest": 0.525, "crowding": 0.237, "misfit": -2.241, "surprises": 0.217,
    "letters_unseen": 0.124, "length": 4.243, "profile_doubt": -3.718, "profile_score": 7.675, "rival_score": 2.361,
    "burst": 0.014, "excess_errors": -0.259
}')) || '0A' || hex(state));

-- The number of the latest order when the entry's request began.
ALTER TABLE entries ADD COLUMN last_expiry INTEGER NOT NULL DEFAULT 0;

-- Orders to expire a category. A request of that category gets no older entry, whatever that is filed under.
CREATE TABLE ended_categories (
    category TEXT NOT NULL,
    seq      INTEGER NOT NULL,
    at       REAL NOT NULL,
    deadline REAL NOT NULL,
    task     TEXT,
    model    TEXT,
    PRIMARY KEY (category, seq)
) STRICT, WITHOUT ROWID;

-- So that one-off routes are evicted first. What the first format learned counts as well used.
ALTER TABLE learners ADD COLUMN lessons INTEGER NOT NULL DEFAULT 50;

-- What must be looked into before an entry is served: the bits in _rules/stored.py. The first format looked at no written answer.
ALTER TABLE entries ADD COLUMN cautions INTEGER NOT NULL DEFAULT 0;
UPDATE entries SET cautions = (
    SELECT iif(settings ->> 'imported', 0, iif(settings ->> 'ttl' IS NULL, 2, 0)
        + iif(settings ->> 'answer_type' IS NULL AND envelope IS NULL AND scope IS NULL, 1 + 4, 0))
    FROM (SELECT 1) LEFT JOIN routes
    ON (routes.task, routes.model, routes.prompt_version, routes.params)
        = (entries.task, entries.model, entries.prompt_version, entries.params))
WHERE answer_type IN ('factual', 'open') AND NOT negative;
-- How often a re-check found another answer, and how many more must find this one before it is served.
ALTER TABLE entries ADD COLUMN changes INTEGER NOT NULL DEFAULT 0;
ALTER TABLE entries ADD COLUMN unconfirmed INTEGER NOT NULL DEFAULT 0;

-- Digests of details, such as a phone number, with the questions that the model gave them for.
CREATE TABLE details (
    digest INTEGER NOT NULL,
    slot   INTEGER NOT NULL,
    at     REAL NOT NULL,
    PRIMARY KEY (digest, slot)
) STRICT, WITHOUT ROWID;
