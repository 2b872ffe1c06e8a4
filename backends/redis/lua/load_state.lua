-- Reads the arguments that script.cpp encoded, and the hash fields that describe the whole ring.
-- Several values share a field, to minimize the Lua instructions that a heartbeat executes.

local log_key = KEYS[4]
-- `member_id` and the arguments after it are present only in a commit.
local database, flags, cursor_epoch, cursor_revision, lease_ranges, member_id, lease_action,
  sequence, acknowledged_sequence, lease_seconds, mirror_points, conditions, log_lines =
  unpack(ARGV, 1, 13)
local FIRST_WRITE_INDEX = 14
cursor_revision = tonumber(cursor_revision)

local format, is_complete, epoch_field, counters, legacy_list, stored_lease = unpack(call('HMGET',
  state_key, 'format', 'complete', 'epoch', 'counters', 'legacy', 'lease:' .. (member_id or '')))
if format and format ~= FORMAT then
  return tonumber(format)
end
local epoch, first_revision = (epoch_field or ''):match('(%S*) ?(%d*)')
local revision, renewal_count, lease_count, mirror_count =
  (counters or '0 0 0 0'):match('(%d+) (%d+) (%d+) (%d+)')
revision, lease_count, legacy_list = tonumber(revision), tonumber(lease_count), legacy_list or ''

local time = call('TIME')
local now = time[1] * 1e6 + time[2]

