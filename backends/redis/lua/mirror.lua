-- Mirrors the members' points into the sorted set that legacy nodes use. The field `mirror:<id>`
-- holds the points of a member's entries. `mirror_count` is the number of such entries, and
-- `legacy_list` lists all other entries. The set is scanned only if it does not match these two,
-- which means that another client has changed it.

-- Scores are whole seconds, because Redis parses each fractional score of a small sorted set again
-- on every insert.
local now_seconds = time[1] + 1
local is_mirror_changed = false

-- Runs ZADD or ZREM on the sorted set, and records whether that added or removed an entry.
local function update_mirror(command, arguments)
  is_mirror_changed =
    select(2, call_in_chunks(command, ring_key, arguments)) > 0 or is_mirror_changed
end

-- Removes the entries of the member `id`, and stores its new `points`, which may be nil.
-- `refresh_scores` adds the new entries.
local function set_mirror_points(id, points)
  local old_entries = make_entries(id, call('HGET', state_key, 'mirror:' .. id))
  mirror_count = mirror_count - #old_entries + select(2, (points or ''):gsub('%d+', ''))
  update_mirror('ZREM', old_entries)
  call(unpack(points and {'HSET', state_key, 'mirror:' .. id, points}
    or {'HDEL', state_key, 'mirror:' .. id}))
end

-- Updates the score of the caller's entries if `current_score` is out of date, and returns the
-- resulting score. Without legacy nodes, scores are set one lease ahead, so that most heartbeats
-- need no ZADD.
local function refresh_scores(current_score)
  local max_score = legacy_list == '' and now_seconds + lease_seconds or now_seconds
  if current_score >= now_seconds and current_score <= max_score then
    return current_score
  end
  update_mirror('ZADD',
    make_entries(member_id, call('HGET', state_key, 'mirror:' .. member_id), tostring(max_score)))
  return max_score
end

-- Scans the sorted set, and returns the entries that belong to no hashring member. With
-- `should_repair`, it also adds the members' missing entries and removes their stale ones.
local function scan_mirror(should_repair)
  local member_ids, expected_entries, legacy_entries, stale_entries = {}, {}, {}, {}
  mirror_count = 0
  for _, field in ipairs(call('HKEYS', state_key)) do
    local id = field:match('^mirror:(.*)')
    for _, entry in ipairs(id and make_entries(id, call('HGET', state_key, field)) or {}) do
      expected_entries[entry], mirror_count = true, mirror_count + 1
    end
    member_ids[id or ''] = id
  end
  -- After this loop, `expected_entries` contains only the missing entries.
  for _, entry in ipairs(call('ZRANGE', ring_key, '0', '-1')) do
    local list = member_ids[entry:match('^%d+:(.*)') or ''] and stale_entries or legacy_entries
    list[#list + 1], expected_entries[entry] = not expected_entries[entry] and entry or nil, nil
  end
  for entry in pairs(should_repair and expected_entries or {}) do
    update_mirror('ZADD', {now_seconds + 60, entry})
  end
  update_mirror('ZREM', should_repair and stale_entries or {})
  return legacy_entries
end

-- Returns the entries that belong to no hashring member, each followed by its score. With
-- `should_repair`, it also deletes the replicas that expired over 120 s ago, as legacy nodes do.
local function read_legacy_entries(should_repair)
  local set_size, retained_entries, reply = call('ZCARD', ring_key), {}, {}
  if legacy_list == '' and set_size - mirror_count == 0 then
    return reply
  end
  local entries = legacy_list == '' and {} or cmsgpack.unpack(legacy_list)
  local scores = call_in_chunks('ZMSCORE', ring_key, entries)
  local is_list_current = set_size - mirror_count == #entries
  for index = 1, #entries do
    is_list_current = is_list_current and scores[index]
  end
  if not is_list_current then
    entries = scan_mirror(should_repair)
    scores = call_in_chunks('ZMSCORE', ring_key, entries)
  end
  for index, entry in ipairs(entries) do
    if should_repair and tonumber(scores[index]) < now_seconds - 180
      and entry:find('^%d+:.*:%d+:%x+$') then
      update_mirror('ZREM', {entry})
    else
      retained_entries[#retained_entries + 1] = entry
      reply[#reply + 1], reply[#reply + 2] = entry, scores[index]
    end
  end
  legacy_list = #retained_entries == 0 and '' or cmsgpack.pack(retained_entries)
  return reply
end

-- If the state hash does not exist, the ring's key may contain unrelated data. It counts as a ring
-- if it is empty, or one of its 100 newest entries has the form of a replica or a recent score.
if not format then
  local newest_entries = redis.pcall('ZRANGE', ring_key, '0', '99', 'REV', 'WITHSCORES')
  local is_ring = #newest_entries == 0 and not newest_entries.err
  for index = 1, #newest_entries, 2 do
    is_ring = is_ring or newest_entries[index]:find('^%d+:.*:.*:')
      or math.abs(newest_entries[index + 1] - now_seconds) <= 3600
  end
  if not is_ring then
    return redis.error_reply('NOTARING a kind of value other than a sorted set of replicas')
  end
end

