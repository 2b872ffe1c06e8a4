-- Migrates a ring from format 1 if ARGV[1] is 'write'. If any member still has a lease, it changes
-- nothing and returns the microseconds until the last lease expires. Otherwise it returns 0.

local expiry_times_key, tombstones_key = KEYS[4], KEYS[5]
local format, server_id, revision, min_revision, awaited_ids, unfinished_flag = unpack(
  call('HMGET', state_key, 'format', 'server', 'revision', 'floor', 'awaited', 'unfinished'))
local last_expiry_time = call('ZRANGE', expiry_times_key, '(+inf', '-inf', 'BYSCORE', 'REV',
  'LIMIT', '0', '1', 'WITHSCORES')[2]
local time = call('TIME')
local remaining_time =
  format == '1' and math.max((last_expiry_time or 0) - time[1] * 1e6 - time[2], 0) or 0
if format ~= '1' or remaining_time > 0 or ARGV[1] ~= 'write' then
  return remaining_time
end

local member_ids = {}
for _, key in ipairs({leases_key, expiry_times_key, tombstones_key}) do
  call('ZREMRANGEBYSCORE', key, '-inf', '+inf')
end
for _, field in ipairs(call('HKEYS', state_key)) do
  local id = field:match('^points:(.*)') or field:match('^strays:(.*)')
  member_ids[#member_ids + 1] = id
  call_in_chunks('ZREM', ring_key, id and make_entries(id, call('HGET', state_key, field)) or {})
  call('HDEL', state_key, field)
end
-- If the data was copied from another server, its leases may be stale and its members may still be
-- running. Each then gets an empty record, so that the recovery waits for it.
local is_current =
  awaited_ids == '' and unfinished_flag == '0' and call('INFO', 'server'):find(server_id, 1, true)
local quoted_ids = (awaited_ids or '') .. (is_current and '' or cjson.encode(member_ids))
for id in quoted_ids:gmatch('"(.-)"') do
  call('HSET', state_key, 'record:' .. id, '1 ' .. id .. ' ')
end
-- An epoch that equals the server id marks a ring without earlier members, which lets the next
-- epoch be verified immediately.
local epoch = is_current and #member_ids == 0 and server_id:sub(1, 12) or 'unknown'
call('HSET', state_key, 'format', FORMAT, 'epoch', epoch .. ' 0 0 0',
  'counters', format_integer(math.max(revision or 0, min_revision or 0)) .. ' 0 0 0')
return 0
