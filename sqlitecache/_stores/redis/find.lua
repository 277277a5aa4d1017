-- The exact hit, as one text, since that is the quickest for the client to read. ARGV[2] is an entry's key, and
-- ARGV[3] the field for the request's category, if it has one.
local head, words = unpack(call('HMGET', prefix .. ARGV[2], 'head', 'words'))
local ends = ARGV[3] and call('HGET', control, ARGV[3]) or '[]'
return '[' .. version .. ',' .. epoch .. ',' .. (head and '[' .. head .. ',' .. words .. ',' .. ends .. ']' or 'null') .. ']'
