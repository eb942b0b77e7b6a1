-- Runs one step for each key. docs/storage.md gives the layout of a record.
-- A step is: its letter, two times in milliseconds (8 bytes each), and a record or the first 10 bytes of one.
-- Its reply is 1 or 0, the record that is in the way, or '!' and an error.
local FOREVER = 2 ^ 50
local sub, byte, pack, unpack, call = string.sub, string.byte, struct.pack, struct.unpack, redis.call
local ISSUED, RUNNING, DONE = '\1I', 82, 68

local clock
local function now()
  if not clock then
    local time = call('TIME')
    clock = time[1] * 1000 + math.floor(time[2] / 1000)
  end
  return clock
end

local function set(key, value, millis)
  if millis >= FOREVER then
    call('SET', key, value)
  else
    call('SET', key, value, 'PX', millis)
  end
end

-- The lease's end and the token's end go between the step's first 42 bytes of record and the rest.
local function running(step, lease, tokenUntil)
  return sub(step, 18, 59) .. pack('>i8i8', now() + lease, tokenUntil) .. sub(step, 60)
end

local function owns(step, value)
  return value and byte(value) == 1 and sub(value, 3, 10) == sub(step, 20, 27)
end

local function lapsed(value)
  return byte(value, 2) == RUNNING and unpack('>i8', value, 43) <= now()
end

local function inTheWay(step, value)
  if owns(step, value) then
    return 1
  elseif byte(value) == 1 and lapsed(value) then
    return '\1X' .. sub(value, 3)
  end
  return value
end

local steps = {}

function steps.i(key, _, ttl)
  call('SET', key, ISSUED, 'NX', 'PX', ttl)
  return 1
end

function steps.c(key, step, lease, doubt)
  -- A full server refuses the write before it looks at the key, and must still answer a repeat.
  local written = redis.pcall('SET', key, running(step, lease, 0), 'NX', 'PX', lease + doubt)
  if written and written.ok then
    return 1
  end
  return inTheWay(step, call('GET', key) or error(written))
end

function steps.t(key, step, lease, doubt)
  local value = call('GET', key)
  if value == ISSUED then
    set(key, running(step, lease, now() + call('PTTL', key)), lease + doubt)
    return 1
  end
  return value and inTheWay(step, value) or 0
end

function steps.s(key, step)
  local value = call('GET', key)
  if value == ISSUED then
    call('SET', key, sub(step, 18), 'KEEPTTL')
    return 1
  end
  return value and inTheWay(step, value) or 0
end

-- A take-over has the previous owner as the last 8 bytes of its step.
function steps.o(key, step, lease, doubt)
  local value = call('GET', key)
  if value and byte(value) == 1 and sub(value, 3, 10) == sub(step, -8) and lapsed(value) then
    set(key, running(sub(step, 1, -9), lease, unpack('>i8', value, 51)), lease + doubt)
    return 1
  end
  return owns(step, value) and byte(value, 2) == RUNNING and 1 or 0
end

function steps.n(key, step, lease, doubt)
  local value = call('GET', key)
  if owns(step, value) and byte(value, 2) == RUNNING then
    set(key, sub(value, 1, 42) .. pack('>i8', now() + lease) .. sub(value, 51), lease + doubt)
    return 1
  end
  return 0
end

function steps.d(key, step, ttl)
  local value = call('GET', key)
  if not owns(step, value) then
    return 0
  elseif byte(value, 2) == RUNNING then
    set(key, sub(step, 18), ttl)
  end
  return 1
end

function steps.r(key, step, isToken)
  local value = call('GET', key)
  if not owns(step, value) then
    return 0
  end
  local left = 0
  if isToken == 1 then
    left = byte(value, 2) == DONE and call('PTTL', key) or unpack('>i8', value, 51) - now()
  end
  if left > 0 then
    set(key, ISSUED, left)
  else
    call('DEL', key)
  end
  return 1
end

-- A counter never falls behind the clock, so it still grows after Redis has lost it or its latest writes.
function steps.f(key)
  local value = math.max(tonumber(call('GET', key) or 0) + 1, now() * 1000)
  call('SET', key, string.format('%.0f', value))
  return value
end

function steps.q(key)
  local value = call('GET', key)
  return value and byte(value) == 1 and lapsed(value) and value or 0
end

-- Writes a record again as it is, so that a WAIT on this connection covers it.
function steps.w(key, step)
  local value = call('GET', key)
  if owns(step, value) then
    call('SET', key, value, 'KEEPTTL')
    return 1
  end
  return 0
end

-- A claim's capital letter asks for 2 in place of 1 if the server has a replica.
local replicated
for _, letter in ipairs({ 'c', 't', 's', 'o' }) do
  steps[string.upper(letter)] = function(...)
    local reply = steps[letter](...)
    if reply == 1 and replicated == nil then
      local info = redis.pcall('INFO', 'replication')
      replicated = type(info) == 'string' and string.find(info, 'state=online', 1, true) ~= nil
    end
    return reply == 1 and replicated and 2 or reply
  end
end

local replies = {}
for i, key in ipairs(KEYS) do
  local step = ARGV[i]
  local a, b = unpack('>i8i8', step, 2)
  -- One bad record must not fail the steps that travel with it.
  local ok, reply = pcall(steps[sub(step, 1, 1)], key, step, a, b)
  replies[i] = ok and reply or '!' .. tostring(type(reply) == 'table' and reply.err or reply)
end
return replies
