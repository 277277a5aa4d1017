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
