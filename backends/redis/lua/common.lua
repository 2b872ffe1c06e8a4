-- The first part of both scripts. script.cpp prepends the constants FORMAT, MAX_LOG_SIZE and
-- HASHRING_NOTICE. docs/redis.md describes the keys and their fields.

local call = redis.call
local ring_key, state_key, leases_key = KEYS[1], KEYS[2], KEYS[3]

-- Formats an integer exactly. `tostring` and `..` round to 14 digits.
local function format_integer(number)
  return string.format('%.0f', number)
end

-- Runs `command` on `key` with any number of `arguments`, although `unpack` is limited to 7,999.
-- Returns the concatenation of the array replies, and the sum of the integer replies.
local function call_in_chunks(command, key, arguments)
  local values, sum = {}, 0
  for first = 1, #arguments, 4000 do
    local reply = call(command, key, unpack(arguments, first, math.min(first + 3999, #arguments)))
    sum = sum + (tonumber(reply) or 0)
    for index = 1, tonumber(reply) and 0 or #reply do
      values[first + index - 1] = reply[index]
    end
  end
  return values, sum
end

-- Returns the sorted set entry `POINT:ID` for each number in the string `points`. If `score` is
-- given, it precedes each entry, as in the arguments of ZADD.
local function make_entries(member_id, points, score)
  local entries, suffix = {}, ':' .. member_id
  for point in (points or ''):gmatch('%d+') do
    entries[#entries + 1] = score
    entries[#entries + 1] = point .. suffix
  end
  return entries
end

