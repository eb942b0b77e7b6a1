-- Reads and changes Idem's records. One call runs a batch of commands, each on one key. ScriptCall.java builds the call:
--
--   KEYS[i]            the key of command i, for i from 1 to n
--   ARGV[i]            its payload: the record to write, or only the header that names the owner
--   ARGV[n + 1]        three bytes for each command: the code of its operation (1) and the index of its expiry (2)
--   ARGV[n + 2], ...   the distinct expiries in milliseconds, where an empty one means "none"
--
-- The call returns one reply for each command: NO, YES, a counter, a record, a text, or ERROR and a message. A command
-- that probes for replicas may get YES_BUT_NO_INFO, or YES_WITH_REPLICAS and the lines of INFO that name them.
-- Once the call has read its share of bytes, the remaining commands get LATER, and have not run.
-- Script.java removes the comments before it sends this file, so no string in it may contain two hyphens in a row.

-- Lua hashes each byte that it is given, so a record costs Redis many times more here than in a plain GET.
local bytesLeft, mayReadPart = 131072, nil

-- Returns the function of one operation. That takes a key, a payload and an expiry, and returns true, false, a counter,
-- a record or a text, or raises an error.
--
-- Redis runs this whole file on each call, and each function that it defines costs time, as does each constant that such
-- a function uses. So only the operations that a batch needs are defined, and shared functions as late as possible.
local function defineOperation(code)
  -- The codes of RedisCommand.Operation.
  local CLAIM, COMPLETE, RELEASE = 1, 2, 3
  local ISSUE_TOKEN, CLAIM_TOKEN, SPEND_TOKEN, RELEASE_TOKEN = 4, 5, 6, 7
  local RENEW, TAKE_OVER, REWRITE, INCREMENT, READ_IF_OPEN = 8, 9, 10, 11, 12
  local INFO, SCAN, READ = 13, 14, 15
  local WRITE_PAGE, ADD_PAGE, TRIM_PAGE, LIST_PAGES, UNLIST_PAGES, READ_LIST = 16, 17, 18, 19, 20, 21

  -- A record begins with its format version and its state. The last two are never stored, and appear only in replies.
  local ISSUED, RUNNING, DONE, IN_DOUBT, DONE_AND_LARGE = '\1I', '\1R', '\1D', '\1X', '\1L'
  -- A running record that has a journal has one of these states. Up to its label, it has the layout of any running record.
  local WITH_JOURNAL, WITH_STEPS, ANY_RUNNING = '\1J', '\1S', '^\1[RJS]'

  -- Where each field begins, as RecordCodec.java writes it. An issued token has only the state. In a done record, the
  -- result follows the caller, in place of the last four fields.
  local OWNER = 3 -- 8 bytes, which end the header
  local CONTENT = 11 -- 16 bytes
  local CALLER = 27 -- 16 bytes
  local DOUBT_MILLIS = 43 -- 8 bytes: how long the record stays in doubt after its lease
  local TTL_MILLIS = 51 -- 8 bytes
  local TOKEN_EXPIRY = 59 -- 8 bytes: when the claimed token would have expired, or 0 if this is no token
  local LABEL = 67 -- the rest

  local call = redis.call

  if code == WRITE_PAGE then -- A page of the index that is gone stays gone, since its list no longer names it.
    return function(key, page) return call('SET', key, page, 'XX') ~= false end
  end

  -- Returns the state of the stored record if it has the same owner as the payload, and otherwise false.
  local function stateIfOwned(stored, payload)
    if not stored or #stored < CONTENT - 1 or #payload < CONTENT - 1 then return false end
    -- The owner is read in halves, since a Lua number cannot hold 64 bits exactly.
    local unpack = struct.unpack
    local state, high, low = unpack('>c2i4i4', stored)
    local _, payloadHigh, payloadLow = unpack('>c2i4i4', payload)
    return high == payloadHigh and low == payloadLow and state
  end

  if code == COMPLETE then -- It expects a running record, which is small.
    return function(key, record, expiry)
      local stored = call('GET', key)
      local state = stateIfOwned(stored, record)
      if state ~= RUNNING then
        if stored then bytesLeft = bytesLeft - #stored end
        if not state or state == DONE then return state == DONE end -- DONE means that this command was delivered twice.
      end
      if expiry == '' then call('SET', key, record) else call('SET', key, record, 'PX', expiry) end
      return true
    end
  end

  local function read(key)
    local stored = call('GET', key)
    if stored then bytesLeft = bytesLeft - #stored end
    return stored
  end

  -- Reads a record up to the offset of a last byte, by default up to its label. It reads the whole record if the user
  -- may not run GETRANGE, or before Redis 7, where a script cannot ask that without a denial in the ACL log.
  local function readStart(key, lastByte)
    if mayReadPart == nil then
      local asked, allowed = pcall(redis.acl_check_cmd, 'GETRANGE', key, '0', '0')
      mayReadPart = asked and allowed
    end
    if not mayReadPart then return read(key) end
    local stored = call('GETRANGE', key, '0', lastByte or '65')
    bytesLeft = bytesLeft - #stored
    return stored ~= '' and stored
  end

  if code == RELEASE then
    return function(key, header)
      if not stateIfOwned(readStart(key), header) then return false end
      call('DEL', key)
      return true
    end
  end

  if code == RENEW then
    return function(key, header, expiry)
      local state = stateIfOwned(readStart(key), header)
      if not state or state == DONE then return false end
      call('PEXPIRE', key, expiry)
      return true
    end
  end

  if code == REWRITE then -- Writes the same bytes again, since WAIT covers only the writes of its own connection.
    return function(key, header)
      local stored = read(key)
      if not stateIfOwned(stored, header) then return false end
      call('SET', key, stored, 'KEEPTTL')
      return true
    end
  end

  -- A running record's key lives for its lease plus its time in doubt, so the key's TTL tells whether the lease is over.
  local function isInDoubt(key, stored)
    return stored:find(ANY_RUNNING) and call('PTTL', key) <= struct.unpack('>i8', stored, DOUBT_MILLIS)
  end

  -- A claim reads a record only up to this offset. The client fetches a longer one with a plain GET.
  local LAST_CLAIMED = '16383'

  -- Answers a claim that wrote nothing: with another owner's record, or with true if this claim was delivered twice.
  local function answerConflict(key, stored, record)
    if not stored or stored == ISSUED then return false end
    if stateIfOwned(stored, record) then return true end
    local state = stored:sub(1, OWNER - 1)
    if state == DONE then
      if not mayReadPart or #stored <= tonumber(LAST_CLAIMED) then return stored end
      state = DONE_AND_LARGE
    else
      local readable, inDoubt = pcall(isInDoubt, key, stored) -- A damaged record keeps its state.
      if readable and inDoubt then state = IN_DOUBT end
    end
    return state .. stored:sub(OWNER, DOUBT_MILLIS - 1)
  end

  if code == CLAIM or code == ISSUE_TOKEN then -- Both write their record unless the key exists.
    return function(key, record, expiry)
      local written = redis.pcall('SET', key, record, 'NX', 'PX', expiry)
      if written and not written.err then return true end
      -- A full server refuses a SET before it looks at the key, and a repeated call must still get its stored result.
      local stored = readStart(key, LAST_CLAIMED)
      if written and not stored then error(written.err, 0) end
      return record ~= ISSUED and answerConflict(key, stored, record)
    end
  end

  if code == SPEND_TOKEN then -- Makes an issued token done at once.
    return function(key, record)
      local stored = readStart(key, LAST_CLAIMED)
      if stored ~= ISSUED then return answerConflict(key, stored, record) end
      call('SET', key, record, 'KEEPTTL')
      return true
    end
  end

  local function now()
    local time = call('TIME')
    return time[1] * 1000 + math.floor(time[2] / 1000)
  end

  if code == CLAIM_TOKEN then -- Notes the token's expiry in the record, so that RELEASE_TOKEN can restore it.
    return function(key, record, expiry)
      local stored = readStart(key, LAST_CLAIMED)
      if stored ~= ISSUED then return answerConflict(key, stored, record) end
      local tokenExpiry = struct.pack('>i8', now() + call('PTTL', key))
      call('SET', key, record:sub(1, TOKEN_EXPIRY - 1) .. tokenExpiry .. record:sub(LABEL), 'PX', expiry)
      return true
    end
  end

  if code == RELEASE_TOKEN then -- Makes a claimed or spent token valid again.
    return function(key, header)
      local stored = readStart(key)
      local state = stateIfOwned(stored, header)
      if state == DONE then
        call('SET', key, ISSUED, 'KEEPTTL')
      elseif state then
        local left = struct.unpack('>i8', stored, TOKEN_EXPIRY) - now()
        if left > 0 then call('SET', key, ISSUED, 'PX', left) else call('DEL', key) end
      end
      return state ~= false
    end
  end

  if code == TAKE_OVER then -- The payload is the previous owner's header, followed by the new owner's record.
    return function(key, payload, expiry)
      local stored, record = readStart(key), payload:sub(CONTENT)
      local state, newState = stateIfOwned(stored, payload), record:sub(1, OWNER - 1)
      if not state or not isInDoubt(key, stored) then
        return stateIfOwned(stored, record) == newState -- True if this command was delivered twice.
      end
      if state == WITH_STEPS and newState ~= WITH_STEPS then return false end -- It would forget the finished steps.
      local tokenExpiry = stored:sub(TOKEN_EXPIRY, LABEL - 1)
      call('SET', key, record:sub(1, TOKEN_EXPIRY - 1) .. tokenExpiry .. record:sub(LABEL), 'PX', expiry)
      return true
    end
  end

  if code == INCREMENT then -- The counter never falls behind the clock, so it grows even after Redis has lost it.
    return function(key)
      local counter = math.max(tonumber(call('GET', key) or 0) + 1, now() * 1000)
      call('SET', key, string.format('%.0f', counter))
      return counter
    end
  end

  -- Returns the header of a record under a lease, or a record in doubt followed by the time at which its lease ended.
  -- A journal is left out. A record with steps is never in doubt merely because its lease has ended.
  if code == READ_IF_OPEN then
    return function(key)
      local stored = readStart(key)
      if not stored or not stored:find(ANY_RUNNING) then return false end
      if not isInDoubt(key, stored) then return stored:sub(1, CONTENT - 1) end
      local state = stored:sub(1, OWNER - 1)
      if state == WITH_STEPS then return false end
      stored = read(key)
      if state == WITH_JOURNAL then stored = stored:sub(1, LABEL - 1) .. struct.unpack('>I2c0', stored, LABEL) end
      return stored .. struct.pack('>i8', now() + call('PTTL', key) - struct.unpack('>i8', stored, DOUBT_MILLIS))
    end
  end

  if code == READ then -- The caller limits how much one call reads. Alone, this command is sent as a plain GET.
    return function(key) return call('GET', key) end
  end

  if code == ADD_PAGE then
    return function(key, page)
      call('SET', key, page, 'NX')
      return true
    end
  end

  if code == TRIM_PAGE then -- The payload is a length, the page as it was read, and what is to be left of it, if anything.
    return function(key, payload)
      local before, rest = struct.unpack('>I2c0', payload)
      if call('GET', key) ~= before then return false end
      if rest > #payload then call('DEL', key) else call('SET', key, payload:sub(rest)) end
      return true
    end
  end

  -- A list of pages, as IndexCodec.java reads it. Each entry is a page's name and the time from which it may be trimmed.
  local EMPTY_LIST, NAME_BYTES, ENTRY_BYTES = '\1N', 8, 16

  if code == LIST_PAGES then -- The payload is the names. With none, the command only leads the call to the list's shard.
    return function(key, names, delay)
      if names == '' then return true end
      local parts, trimFrom = { call('GET', key) or EMPTY_LIST }, struct.pack('>i8', now() + delay)
      for at = 1, #names, NAME_BYTES do parts[#parts + 1] = names:sub(at, at + NAME_BYTES - 1) .. trimFrom end
      call('SET', key, table.concat(parts))
      return true
    end
  end

  if code == UNLIST_PAGES then
    return function(key, names)
      local list, gone, parts = call('GET', key) or EMPTY_LIST, {}, { EMPTY_LIST }
      for at = 1, #names, NAME_BYTES do gone[names:sub(at, at + NAME_BYTES - 1)] = true end
      for at = #EMPTY_LIST + 1, #list, ENTRY_BYTES do
        if not gone[list:sub(at, at + NAME_BYTES - 1)] then parts[#parts + 1] = list:sub(at, at + ENTRY_BYTES - 1) end
      end
      if #parts == 1 then call('DEL', key) else call('SET', key, table.concat(parts)) end
      return true
    end
  end

  if code == READ_LIST then -- Returns the list, followed by the time.
    return function(key)
      local list = call('GET', key)
      return list and list .. struct.pack('>i8', now())
    end
  end

  -- These two do not touch their key. It only leads the call to one of the shards behind a proxy.
  if code == INFO then
    return function(_, section) return call('INFO', section) end
  end

  if code == SCAN then -- The payload is a cursor, a space and a pattern. Returns the next cursor, a space and the keys.
    return function(_, payload)
      local cursor, pattern = payload:match('(%d+) (.*)')
      local page = call('SCAN', cursor, 'MATCH', pattern, 'COUNT', 1000)
      return page[1] .. ' ' .. table.concat(page[2])
    end
  end

  -- Script.java puts journals.lua here, for the calls that need it.
end

local NO, YES, YES_BUT_NO_INFO, LATER, YES_WITH_REPLICAS, ERROR = 0, 1, 2, 3, '+', '!'
local PROBE_REPLICAS = 64 -- Added to a code, it asks that a YES also say whether a replica is online.

local KEYS, ARGV, byte, pcall = KEYS, ARGV, string.byte, pcall
local count = #KEYS
local plan, operations, replies, probedYes = ARGV[count + 1], {}, {}, nil
for i = 1, count do
  local code, expiryHigh, expiryLow = byte(plan, 3 * i - 2, 3 * i)
  local probe = code > PROBE_REPLICAS
  if probe then code = code - PROBE_REPLICAS end
  local operation = operations[code] or defineOperation(code)
  if i < count then operations[code] = operation end -- Kept for the rest of the batch, if there is any.

  -- An error becomes this command's reply, since one bad record must not fail the other commands of the batch.
  local succeeded, result = pcall(operation, KEYS[i], ARGV[i], ARGV[count + 2 + expiryHigh * 256 + expiryLow])
  if not succeeded then
    replies[i] = ERROR .. (type(result) == 'table' and result.err or result)
  elseif result == true then
    if probe and not probedYes then
      local info = redis.pcall('INFO', 'replication')
      if type(info) ~= 'string' or not info:find('connected_slaves', 1, true) then
        probedYes = YES_BUT_NO_INFO
      elseif info:find('state=online', 1, true) then
        probedYes = YES_WITH_REPLICAS .. (info:match('ip=.*state=online') or '')
      else
        probedYes = YES
      end
    end
    replies[i] = probe and probedYes or YES
  else
    replies[i] = result or NO
  end

  if bytesLeft < 0 then
    for rest = i + 1, count do replies[rest] = LATER end
    break
  end
end
return replies
