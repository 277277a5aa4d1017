-- Starts every script. KEYS[1] is the control hash, and ARGV[1] the highest version that the caller has seen,
-- or -1 from one that has seen none and may not make a cache. A script answers {version, epoch, result}.
local call, control = redis.call, KEYS[1]
local prefix = string.sub(control, 1, -#'control' - 1)
local format, version, epoch = unpack(call('HMGET', control, 'format', 'version', 'epoch'))
local seen = tonumber(ARGV[1])

if format and format ~= '1' then
    return redis.error_reply('FORMAT ' .. format)
elseif not format and seen < 0 then
    return redis.error_reply('NOCACHE none')
elseif not format or tonumber(version) < seen then
    -- The cache is new, or has lost corrections to an eviction, a restart or a failover. Nobody knows which entries
    -- those had ended, so a new epoch ends them all.
    local time = call('TIME')
    version = string.format('%.0f', math.max(time[1] * 1e6 + time[2], seen + 1))
    epoch = version
    call('HSET', control, 'format', '1', 'version', version, 'epoch', epoch, 'floor', epoch, 'erased', epoch)
end
