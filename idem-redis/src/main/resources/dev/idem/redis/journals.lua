-- The operations on journals and on their index. This is the end of defineOperation in records.lua, and uses its locals.
-- JournalCodec.java gives the layout of a journal, and JournalIndex.java says why each write needs its entry first.

-- The codes of RedisCommand.Operation.
local CLAIM_WITH_JOURNAL, CLAIM_TOKEN_WITH_JOURNAL, TAKE_OVER_WITH_JOURNAL, END_WITH_JOURNAL = 22, 23, 24, 25
local SAVE_JOURNAL, READ_JOURNAL = 26, 27
local ADD_MEMBERS, REMOVE_MEMBERS, READ_GROUPS, READ_MEMBERS, TRY_INDEX = 28, 29, 30, 31, 32

-- These begin the replies that ask for an entry, and that name an entry which is no longer needed.
local NEEDS_ENTRY, ENTRY_LEFT = '?', '~'

-- The offset of a byte that is past the label and the entry, however long they are.
local LAST_OF_ENTRY = '4799'

local function hasJournal(stored)
  local state = stored and stored:sub(1, OWNER - 1)
  return state == WITH_JOURNAL or state == WITH_STEPS
end

local function journalAt(record)
  return LABEL + 2 + struct.unpack('>I2', record, LABEL)
end

-- Reads the journal that begins at an offset, by default the one of a record.
local function journalIn(text, at)
  at = at or journalAt(text)
  local revision, write, entry, bytesAt = struct.unpack('>i4c8I2c0', text, at)
  local deadline, due, flags = struct.unpack('>i8i8B', entry)
  return {
    at = at, revision = revision, write = write, entry = entry, bytesAt = bytesAt,
    deadline = deadline, due = due, flags = flags,
  }
end

-- Returns false if the journal may be written. Otherwise the reply has the time, and the entry that is to be replaced.
local function askForEntry(journal, replaced)
  local time = now()
  return time > journal.deadline and NEEDS_ENTRY .. struct.pack('>i8', time) .. (replaced or '')
end

if code == CLAIM_WITH_JOURNAL or code == CLAIM_TOKEN_WITH_JOURNAL then
  local token = code == CLAIM_TOKEN_WITH_JOURNAL
  local claim = defineOperation(token and CLAIM_TOKEN or CLAIM)
  return function(key, record, expiry)
    local stored = readStart(key, LAST_CLAIMED)
    if stored ~= (token and ISSUED) then return answerConflict(key, stored, record) end
    return askForEntry(journalIn(record)) or claim(key, record, expiry)
  end
end

if code == TAKE_OVER_WITH_JOURNAL then -- The new owner's journal is written only if the record has none.
  local takeOver = defineOperation(TAKE_OVER)
  return function(key, payload, expiry)
    local stored, record = read(key), payload:sub(CONTENT)
    if hasJournal(stored) then
      payload = payload:sub(1, CONTENT - 1) .. record:sub(1, journalAt(record) - 1) .. stored:sub(journalAt(stored))
      return takeOver(key, payload, expiry)
    end
    return stateIfOwned(stored, payload) == RUNNING and (askForEntry(journalIn(record)) or takeOver(key, payload, expiry))
  end
end

if code == END_WITH_JOURNAL then -- The payload is the code of a completion or a release, followed by its own payload.
  return function(key, payload, expiry)
    local stored = readStart(key, LAST_OF_ENTRY)
    local entry = hasJournal(stored) and journalIn(stored).entry
    return defineOperation(payload:byte())(key, payload:sub(2), expiry) and (not entry or ENTRY_LEFT .. entry)
  end
end

if code == SAVE_JOURNAL then -- The payload is the owner's header, followed by the journal.
  local SAME_DUE = -1
  return function(key, payload)
    local stored = read(key)
    if not hasJournal(stored) then return false end
    local old, new = journalIn(stored), journalIn(payload, CONTENT)
    if old.write == new.write or old.entry == new.entry then
      call('SET', key, stored, 'KEEPTTL') -- It was delivered twice. WAIT covers only the writes of its own connection.
      return true
    end
    if not stateIfOwned(stored, payload) or old.revision ~= new.revision - 1 then return false end
    local entry = old.entry
    if new.due ~= SAME_DUE or new.flags ~= old.flags then
      local question = askForEntry(new, old.entry)
      if question then return question end
      entry = new.entry
    end
    local start = struct.pack('>i4c8I2', new.revision, new.write, #entry)
    call('SET', key, stored:sub(1, old.at - 1) .. start .. entry .. payload:sub(new.bytesAt), 'KEEPTTL')
    return true
  end
end

-- Returns the time. If there is a journal, a byte follows that says whether the lease lasts, and then the record. That
-- lacks the journal's bytes if the payload is empty.
if code == READ_JOURNAL then
  return function(key, withBytes)
    local time, stored = struct.pack('>i8', now()), readStart(key, LAST_OF_ENTRY)
    if not hasJournal(stored) then return time end
    local record = withBytes ~= '' and read(key) or stored:sub(1, journalIn(stored).bytesAt - 1)
    return time .. (isInDoubt(key, stored) and '\0' or '\1') .. record
  end
end

-- The index is a sorted set whose scores are all 0, so that its members are in the order of their bytes. In a payload or
-- a reply, each member follows its length.

local function joined(number, members)
  local parts = { struct.pack('>i8', number) }
  for i, member in ipairs(members) do parts[i + 1] = struct.pack('>I2', #member) .. member end
  return table.concat(parts)
end

if code == ADD_MEMBERS then
  return function(key, payload)
    local first, second = struct.unpack('>I2c0I2c0', payload)
    if call('ZADD', key, '0', first, '0', second) == 0 then -- It wrote nothing, and so a WAIT would cover nothing.
      call('ZREM', key, first)
      call('ZADD', key, '0', first)
    end
    return true
  end
end

if code == REMOVE_MEMBERS then
  return function(key, payload)
    local first, second = struct.unpack('>I2c0I2c0', payload)
    call('ZREM', key, first, second)
    return true
  end
end

-- Returns the time, and the first member of each group in a section. A member begins with its section (1), and its
-- group's name with a length before it.
if code == READ_GROUPS then
  return function(key, section)
    if call('PTTL', key) == -2 then return false end -- An application without journals may not have ZRANGE in its ACL.
    local members, from = {}, '[' .. section
    while true do
      local member = call('ZRANGE', key, from, '(' .. section .. '\255', 'BYLEX', 'LIMIT', '0', '1')[1]
      if not member then return joined(now(), members) end
      members[#members + 1] = member
      from = '(' .. member:sub(1, 3 + struct.unpack('>I2', member, 2)) .. '\255'
    end
  end
end

if code == READ_MEMBERS then -- The payload is two bounds and a limit. Returns how many are within them, and the first.
  return function(key, payload)
    local from, to, limit = struct.unpack('>I2c0I2c0I2', payload)
    return joined(call('ZLEXCOUNT', key, from, to), call('ZRANGE', key, from, to, 'BYLEX', 'LIMIT', '0', limit))
  end
end

if code == TRY_INDEX then -- Runs each command that the index needs, and writes nothing.
  return function(key)
    call('ZADD', key, 'XX', '0', '')
    call('ZREM', key, '')
    call('ZRANGE', key, '-', '-', 'BYLEX')
    call('ZLEXCOUNT', key, '-', '-')
    return true
  end
end
