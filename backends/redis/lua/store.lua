-- Implements `MembershipStore::commit` and `read_changes`. core/store/store_state.cpp is the
-- reference implementation of the same rules.

local function make_snapshot()
  local record_fields = {}
  for _, field in ipairs(call('HKEYS', state_key)) do
    record_fields[#record_fields + 1] = field:find('^record:') and field or nil
  end
  local lines = call_in_chunks('HMGET', state_key, record_fields)
  table.insert(lines, 1, epoch .. ' 0 ' .. format_integer(revision))
  return table.concat(lines, '\n=')
end

-- Returns the deltas after the cursor, or nil if the log does not contain all of them. The second
-- result is true if the cursor is not in this epoch's history.
local function read_log()
  local from_revision = cursor_epoch == epoch and cursor_revision or 0
  if from_revision == revision or cursor_epoch == '' then
    return cursor_epoch ~= '' and {} or nil
  end
  local from_text = from_revision == 0 and '0' or ARGV[4]
  local deltas = call('ZRANGE', log_key, from_text, '+inf', 'BYSCORE')
  if deltas[1] and deltas[1]:match(' (%d+)') == from_text then
    return deltas
  end
  return nil, from_revision > revision or #deltas < call('ZCARD', log_key)
end

-- Begins a new epoch: deletes the log and the leases, and empties the records that had a lease.
local function begin_epoch(server_id)
  call('ZREMRANGEBYSCORE', log_key, '-inf', '+inf')
  call('ZREMRANGEBYSCORE', leases_key, '-inf', '+inf')
  -- The epoch equals the server id only after the migration of a ring without members.
  local no_earlier_members =
    epoch == server_id and (cursor_epoch == '' or cursor_epoch == epoch) and 1 or 0
  revision, lease_count = math.max(revision + 1, cursor_revision + 1, now), 0
  epoch = server_id .. '.' .. redis.sha1hex(format_integer(now) .. epoch):sub(1, 8)
  epoch_field = string.format('%s %.0f %.0f %d', epoch, revision, now, no_earlier_members)
  call('HSET', state_key, 'format', FORMAT, 'epoch', epoch_field)
  for _, field in ipairs(call('HKEYS', state_key)) do
    local key = field:match('^lease:(.*)')
    if key then
      call('HDEL', state_key, field)
      call('HSET', state_key, 'record:' .. key, format_integer(revision) .. ' ' .. key .. ' ')
    end
  end
  legacy_list = cmsgpack.pack(scan_mirror(true))
  call('ZADD', log_key, '0', make_snapshot())
  call('PUBLISH', state_key .. '.deltas.' .. database, epoch .. ' 0 ' .. format_integer(revision))
end

-- Returns the name of the transaction's `CommitResult::Status`.
local function check_transaction(stored_sequence)
  if cursor_epoch ~= epoch then
    return 'wrong_epoch'
  elseif lease_action == 'renew' and not stored_lease then
    return 'no_lease'
  elseif lease_action ~= 'check' and tonumber(sequence) <= stored_sequence then
    return 'conflict'
  end
  -- The value of a record begins with its revision, and that of a lease with its last renewal.
  for field, expected in (conditions or ''):gmatch('(%S+) (%d+)') do
    if (call('HGET', state_key, field) or '0'):match('%d+') ~= expected then
      return 'conflict'
    end
  end
  return 'ok'
end

local function renew_lease(mirror_score)
  renewal_count = renewal_count + 1
  -- The score orders the leases by duration, and then by renewal.
  lease_count = lease_count
    + call('ZADD', leases_key, format_integer(lease_seconds * 2 ^ 46 + renewal_count), member_id)
  if mirror_points and mirror_points ~= '-' then
    set_mirror_points(member_id, mirror_points)
    mirror_score = 0
  end
  call('HSET', state_key, 'lease:' .. member_id,
    string.format('%.0f %.0f %s %.0f', renewal_count, now, sequence, refresh_scores(mirror_score)))
end

-- Applies the writes under a new revision, and logs, publishes and returns their delta. Each write
-- is two arguments: the key, and either a space followed by the value, or '' to erase the record.
local function apply_writes()
  local from_text = format_integer(revision)
  revision = math.max(revision + 1, now)
  local to_text = format_integer(revision)
  for index = FIRST_WRITE_INDEX, #ARGV, 2 do
    local key, value = ARGV[index], ARGV[index + 1]
    if value ~= '' then
      call('HSET', state_key, 'record:' .. key, to_text .. ' ' .. key .. value)
    else
      call('HDEL', state_key, 'record:' .. key, 'lease:' .. key)
      lease_count = lease_count - call('ZREM', leases_key, key)
      set_mirror_points(key, nil)
    end
  end
  local delta = epoch .. ' ' .. from_text .. ' ' .. to_text .. log_lines
  call('ZADD', log_key, from_text, delta)
  if call('ZCARD', log_key) > MAX_LOG_SIZE then
    call('ZREM', log_key, call('ZRANGE', log_key, '0', '0')[1])
  end
  call('PUBLISH', state_key .. '.deltas.' .. database, delta)
  return delta
end

-- The main program. `lease_action` is set in every commit, and nil in a read.
local status, deltas, has_history_diverged = 'ok', read_log()
if lease_action then
  -- Every commit reads the server id, because a proxy can keep a connection open across a failover.
  local info = call('INFO', 'server')
  local _, label_end = info:find('\nrun_id:', 1, true)
  local server_id = info:sub(label_end + 1, label_end + 12)
  local stored_sequence, mirror_score = (stored_lease or '0 0 0 0'):match('%d+ %d+ (%d+) (%d+)')
  local is_inconsistent = call('ZCARD', leases_key) ~= lease_count or not is_complete
  -- Redis does not roll back a script that fails, so the `complete` marker is absent until the end.
  -- Also, at `maxmemory` Redis rejects a script only if its first write can allocate memory.
  call('HDEL', state_key, 'complete')
  if is_inconsistent or epoch:sub(1, 12) ~= server_id or has_history_diverged
    or (cursor_epoch ~= epoch and cursor_revision >= tonumber(first_revision))
    or (cursor_epoch == epoch and stored_lease and acknowledged_sequence - stored_sequence > 0) then
    begin_epoch(server_id)
    deltas = read_log()
  end
  status = check_transaction(tonumber(stored_sequence))
  if status == 'ok' and lease_action ~= 'check' then
    renew_lease(tonumber(mirror_score))
  end
  if status == 'ok' and ARGV[FIRST_WRITE_INDEX] then
    table.insert(deltas or {}, apply_writes())
  end
end
local legacy_entries = read_legacy_entries(lease_action)
if lease_action then
  call('HSET', state_key, 'complete', '1', 'legacy', legacy_list, 'counters',
    string.format('%.0f %.0f %d %d', revision, renewal_count, lease_count, mirror_count))
  -- Without legacy nodes, a resume publishes no notice. Otherwise a recovery would deliver one
  -- notice from every member to every member.
  local is_resume = lease_action == 'create' and acknowledged_sequence ~= '0'
  if is_mirror_changed and (legacy_list ~= '' or not is_resume) then
    call('PUBLISH', ring_key, HASHRING_NOTICE)
  end
end

-- The flag 's' requests a snapshot.
if epoch ~= '' and (not deltas or flags:find('s')) then
  deltas = {make_snapshot()}
end
local leases = {}
for min_score, max_score in lease_ranges:gmatch('(%S+) (%S+)') do
  for _, key in ipairs(call('ZRANGE', leases_key, min_score, max_score, 'BYSCORE')) do
    leases[#leases + 1] = key .. ' ' .. (call('HGET', state_key, 'lease:' .. key) or '0 0')
  end
end
-- `decode_store_reply` in script.cpp parses this reply.
return {status, epoch_field or '', revision, now, tonumber(renewal_count), deltas or {}, leases,
  legacy_entries}
