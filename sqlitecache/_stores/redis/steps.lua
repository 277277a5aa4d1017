-- Runs commands as one step. From ARGV[2] on, each is its length and its words: a function below, or a command of
-- Redis's own on one key. layout.py describes the keys. Ids stay text, since a Lua number cannot hold 63 bits.
local steps = {}

local function example_key(slot) return prefix .. 'example:' .. slot end
local function vectors_key(pool) return prefix .. 'vectors:' .. pool end
local function group_key(pool, group) return prefix .. 'group:' .. pool .. ':' .. group end
local function state_key(pool, group) return prefix .. 'state:' .. pool .. ':' .. group end

local function keep(key, milliseconds)
    if call('PTTL', key) < tonumber(milliseconds) then call('PEXPIRE', key, milliseconds) end
end

-- A group's state lasts as long as its examples.
function steps.settle_group(pool, group)
    local left = call('PTTL', group_key(pool, group))
    if left > 0 then call('PEXPIRE', state_key(pool, group), left) else call('DEL', state_key(pool, group)) end
end

function steps.example(slot)
    local x = call('HMGET', example_key(slot), 'pool', 'group', 'live_until', 'forget_at', 'value', 'about', 'sketch')
    return x[1] and '[' .. table.concat(x, ',', 1, 6) .. ']\n' .. x[7]
end

function steps.drop_example(slot)
    local pool, group = unpack(call('HMGET', example_key(slot), 'pool', 'group'))
    if not pool then return 0 end
    call('DEL', example_key(slot))
    call('ZREM', group_key(pool, group), slot)
    redis.pcall('VREM', vectors_key(pool), slot) -- the server may have lost its vector sets
    steps.settle_group(pool, group)
    return 1
end

function steps.set_deadlines(slot, live_until, forget_at, milliseconds)
    local pool, group = unpack(call('HMGET', example_key(slot), 'pool', 'group'))
    if not pool then return end
    call('HSET', example_key(slot), 'live_until', live_until, 'forget_at', forget_at)
    call('PEXPIRE', example_key(slot), milliseconds)
    call('ZADD', group_key(pool, group), live_until, slot)
    redis.pcall('VSETATTR', vectors_key(pool), slot, '{"live":' .. live_until .. '}')
    keep(group_key(pool, group), milliseconds)
    keep(vectors_key(pool), milliseconds)
    steps.settle_group(pool, group)
end

function steps.add_example(slot, pool, group, value, about, sketch, vector)
    call('VREM', vectors_key(pool), slot) -- an example that ran out leaves its vector until the next sweep
    call('VADD', vectors_key(pool), 'FP32', vector, slot, 'BIN')
    call('HSET', example_key(slot), 'pool', pool, 'group', group, 'value', value, 'about', about, 'sketch', sketch)
end

local function is_in(slot, pool, group)
    local x = call('HMGET', example_key(slot), 'pool', 'group')
    return x[1] == pool and (not group or x[2] == group)
end

function steps.move(pool, from, value, to)
    local source, target = group_key(pool, from), group_key(pool, to)
    local left = call('PTTL', source)
    for _, slot in ipairs(call('ZRANGE', source, 0, -1)) do
        if is_in(slot, pool, from) and call('HGET', example_key(slot), 'value') == value then
            call('HSET', example_key(slot), 'group', to)
            call('ZADD', target, call('ZSCORE', source, slot), slot)
            call('ZREM', source, slot)
            keep(target, math.max(left, 1))
        end
    end
    steps.settle_group(pool, from)
    steps.settle_group(pool, to)
end

function steps.drop_group(pool, group)
    for _, slot in ipairs(call('ZRANGE', group_key(pool, group), 0, -1)) do
        if is_in(slot, pool, group) then steps.drop_example(slot) end
    end
    call('DEL', group_key(pool, group), state_key(pool, group))
end

-- A member has no TTL of its own, so it stays behind when Redis removes its example.
function steps.tidy_vector(pool, slot)
    if not is_in(slot, pool) then call('VREM', vectors_key(pool), slot) end
end

function steps.tidy_member(pool, group, slot)
    if not is_in(slot, pool, group) then call('ZREM', group_key(pool, group), slot) end
end

local function examples_of(pool, slots)
    local found = {}
    for _, slot in ipairs(slots) do found[#found + 1] = steps.example(slot) or nil end
    return found
end

function steps.sample(pool, k)
    return examples_of(pool, call('VRANDMEMBER', vectors_key(pool), k))
end

-- Returns the examples, and each of their groups followed by its state.
function steps.nearest(pool, vector, k, exact_up_to, ...)
    local search = {'VSIM', vectors_key(pool), 'FP32', vector, 'COUNT', k, ...}
    if call('VCARD', vectors_key(pool)) <= tonumber(exact_up_to) then search[#search + 1] = 'TRUTH' end
    local found, states, listed = examples_of(pool, call(unpack(search))), {}, {}
    for _, example in ipairs(found) do
        local group = string.match(example, '^%[%d+,(%d+)')
        local state = not listed[group] and call('HGET', state_key(pool, group), 'state')
        listed[group] = true
        if state then states[#states + 1] = {group, state} end
    end
    return {found, states}
end

-- Returns {example's details, head, words} for the live members among these slots, and for `more` others.
function steps.live_entries(pool, group, now, more, ...)
    local key, slots, found = group_key(pool, group), {...}, {}
    for _, slot in ipairs(call('ZRANGE', key, '+inf', '(' .. now, 'BYSCORE', 'REV', 'LIMIT', 0, more)) do
        slots[#slots + 1] = slot
    end
    for _, slot in ipairs(slots) do
        local head, words = unpack(call('HMGET', prefix .. 'entry:' .. slot, 'head', 'words'))
        local live_until = head and is_in(slot, pool, group) and call('ZSCORE', key, slot)
        if live_until and tonumber(live_until) > tonumber(now) then
            found[#found + 1] = {call('HGET', example_key(slot), 'about'), head, words}
        end
    end
    return found
end

function steps.add_hits(key, hits, now)
    if call('EXISTS', prefix .. key) == 1 then
        call('HINCRBY', prefix .. key, 'hits', hits)
        call('HSET', prefix .. key, 'used_at', now)
    end
end

function steps.lease(key, holder, milliseconds)
    local held = call('GET', prefix .. key)
    if not held or held == holder then return call('SET', prefix .. key, holder, 'PX', milliseconds) and 1 end
    return held == 'alone' and 1 or 0
end

function steps.release(key, holder, alone_for)
    if call('GET', prefix .. key) ~= holder then return end
    if alone_for == '0' then call('DEL', prefix .. key) else call('SET', prefix .. key, 'alone', 'PX', alone_for) end
end

function steps.scan(cursor, pattern, count)
    return call('SCAN', cursor, 'MATCH', prefix .. pattern, 'COUNT', count)
end

function steps.measure(cursor, count)
    local page, bytes = steps.scan(cursor, '*', count), 0
    for _, key in ipairs(page[2]) do bytes = bytes + (call('MEMORY', 'USAGE', key) or 0) end
    return {page[1], bytes}
end

function steps.time() return call('TIME')[1] end

function steps.can_search() return type(redis.pcall('VCARD', vectors_key(''))) == 'number' end

-- These come first, so that a step whose reads are out of date changes nothing.
function steps.unchanged(key, field, digest)
    local value = call('HGET', prefix .. key, field)
    return (value and redis.sha1hex(value) or '') == digest
end

local results, at = {}, 2
while ARGV[at] do
    local name, last, result = ARGV[at + 1], at + tonumber(ARGV[at]), nil
    if steps[name] then
        result = steps[name](unpack(ARGV, at + 2, last))
    else
        result = call(name, prefix .. ARGV[at + 2], unpack(ARGV, at + 3, last))
    end
    if name == 'unchanged' and not result then return {version, epoch, false} end
    results[#results + 1], at = result or false, last + 1
end
return {call('HGET', control, 'version'), epoch, results}
