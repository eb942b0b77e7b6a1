-- Runs one step for each key. docs/storage.md gives the layout of a record.
-- The arguments are each step's record, or the 10 bytes that begin it and name its owner; then the plan, with each
-- step's letter and the index of its time; then the times.
-- Its reply is 1 or 0, the record that is in the way, or '!' and an error.
-- Lua's strings and closures are costly, so the three steps of every call come first and make few.
local sub, byte, try, read, KEYS, ARGV = string.sub, string.byte, redis.pcall, struct.unpack, KEYS, ARGV
local ISSUED = '\1I'

-- A running record's key lives for its lease and then for its time in doubt, so what is left tells which it is in.
local function lapsed(key, value)
  return sub(value, 1, 2) == '\1R' and redis.call('PTTL', key) <= struct.unpack('>i8', value, 43)
end

-- Returns the first two bytes of a value, as a number, if it has the record's owner.
local function owned(value, record)
  if not value or #value < 10 or #record < 10 then return end
  local state, high, low = read('>i2i4i4', value)
  local _, myHigh, myLow = read('>i2i4i4', record)
  return high == myHigh and low == myLow and state
end
local RUNNING, DONE = 0x0152, 0x0144

local function rare(letter, key, time, record, value)
  local call = redis.call
  local clock = call('TIME')
  local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
  local state = owned(value, record)
  local running, done = state == RUNNING, state == DONE

  if letter == 't' and value == ISSUED then -- Claim a token, and note when it would have expired.
    call('SET', key, sub(record, 1, 58) .. struct.pack('>i8', now + call('PTTL', key)) .. sub(record, 67), 'PX', time)
  elseif letter == 'o' and running and lapsed(key, value) then -- Take over. The previous owner's bytes come first.
    call('SET', key, sub(record, 11, 68) .. sub(value, 59, 66) .. sub(record, 77), 'PX', time)
  elseif letter == 'o' then
    return owned(value, sub(record, 11)) == RUNNING and 1 or 0
  elseif letter == 'n' and running then -- Renew.
    call('PEXPIRE', key, time)
  elseif letter == 'w' and (running or done) then -- Write again, so that a WAIT on this connection covers it.
    call('SET', key, value, 'KEEPTTL')
  elseif letter == 'u' and done then -- Give back a token that was spent by hand.
    call('SET', key, ISSUED, 'KEEPTTL')
  elseif letter == 'u' and running then -- Give back a token that was claimed.
    local left = struct.unpack('>i8', value, 59) - now
    if left > 0 then call('SET', key, ISSUED, 'PX', left) else call('DEL', key) end
  elseif letter == 'f' then -- A counter never falls behind the clock, so it grows even after Redis has lost it.
    local number = math.max(tonumber(value or 0) + 1, now * 1000)
    call('SET', key, string.format('%.0f', number))
    return number
  elseif letter == 'q' and value and lapsed(key, value) then -- Read a record in doubt, and when its lease lapsed.
    return value .. struct.pack('>i8', now + call('PTTL', key) - struct.unpack('>i8', value, 43))
  elseif letter == 'd' and done then -- A completion that was delivered twice.
    return 1
  else
    return 0
  end
  return 1
end

local count = #KEYS
local plan, replies, replicated = ARGV[count + 1], {}, nil
for i = 1, count do
  local code, high, low = byte(plan, 3 * i - 2, 3 * i)
  local key, record, time = KEYS[i], ARGV[i], ARGV[count + 2 + high * 256 + low]
  -- A claim's capital letter asks for 2 in place of 1 if the server has a replica.
  local asks = code < 97
  if asks then code = code + 32 end

  -- Every command is tried, since one bad record must not fail the steps that travel with it.
  local reply
  if code == 99 or code == 105 then -- c claims a key, and i issues a token.
    reply = try('SET', key, record, 'NX', 'PX', time)
  end
  if not reply or reply.err then
    -- A full server refuses a write before it looks at the key, and must still answer a repeat.
    local value = try('GET', key)
    if value and value.err or not value and reply then
      reply = value or reply
    elseif code == 100 and owned(value, record) == RUNNING then -- d completes.
      reply = time == '' and try('SET', key, record) or try('SET', key, record, 'PX', time)
    elseif code == 114 then -- r releases.
      reply = owned(value, record) and try('DEL', key) or 0
    elseif code == 115 and value == ISSUED then -- s spends a token.
      reply = try('SET', key, record, 'KEEPTTL')
    elseif value and value ~= ISSUED and (code == 99 or code == 115 or code == 116) then -- Something is in the way.
      local ok, inDoubt = pcall(lapsed, key, value)
      reply = owned(value, record) and 1 or ok and inDoubt and '\1X' .. sub(value, 3) or value
    else
      local ok, result = pcall(rare, string.char(code), key, time, record, value)
      reply = (ok or type(result) == 'table') and result or { err = result }
    end
  end

  if type(reply) == 'table' then reply = reply.err and '!' .. reply.err or 1 end
  if asks and reply == 1 then
    if replicated == nil then
      local info = try('INFO', 'replication')
      replicated = type(info) == 'string' and string.find(info, 'state=online', 1, true) ~= nil
    end
    if replicated then reply = 2 end
  end
  replies[i] = reply
end
return replies
