-- The search index over `examples`. It has no number because it needs sqlite-vec, which some platforms lack:
-- the first process that can build it does, from rows that the numbered files define.
-- A partition costs a chunk, so only the task is one. Pool and deadline filter before the top-k cut.
CREATE VIRTUAL TABLE vectors USING vec0 (
    task       TEXT PARTITION KEY,
    pool       INTEGER,
    live_until FLOAT,
    bits       BIT[1024],
    chunk_size = 1024
);
INSERT INTO vectors (rowid, task, pool, live_until, bits)
SELECT slot, task, pool, live_until, vec_bit(bits) FROM examples;
