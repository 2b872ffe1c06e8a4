-- With the flag 'a', checks the user's ACL permissions before anything is written. Redis would fail
-- in the middle of the script instead, and would not name the denied command.
-- ARGV[1] is the database, ARGV[2] holds the flags, and ARGV[7] is present only in a commit.
if ARGV[2]:find('a') then
  -- A read needs the first 7 commands, and a commit needs all of them.
  local commands = {
    {'TIME'}, {'HGET', state_key, ''}, {'HMGET', state_key, ''}, {'HKEYS', leases_key},
    {'ZCARD', ring_key}, {'ZRANGE', ring_key, '0', '0'}, {'ZMSCORE', ring_key, ''},
    {'INFO', 'server'}, {'ZADD', leases_key, 'XX', '0', ''}, {'ZREM', leases_key, ''},
    {'ZREMRANGEBYSCORE', leases_key, '1', '0'},
    {'HDEL', state_key, 'acl'}, {'HSET', state_key, 'acl', ''}, {'HDEL', state_key, 'acl'},
    {'PUBLISH', state_key .. '.deltas.' .. ARGV[1], ''}, {'PUBLISH', ring_key, HASHRING_NOTICE}}
  for index = 1, ARGV[7] and #commands or 7 do
    local command = commands[index]
    -- Redis 6 has no `acl_check_cmd`, so there each command is executed. The sequence as a whole
    -- leaves the data unchanged.
    local is_known_command, result = pcall(redis.acl_check_cmd or redis.pcall, unpack(command))
    local message = type(result) == 'table' and result.err or ''
    if not (is_known_command and (result or not redis.acl_check_cmd))
      or message:find('user executing') or message:find('Unknown Redis command') then
      return redis.error_reply('NOPERM this user has no permission to run ' .. command[1]
        .. (command[1] == 'PUBLISH' and ' on the channel ' .. command[2] or ''))
    end
  end
end

