-- wrk's script. Its arguments are the prefix of the keys, whether each request gets a new one, and the body's size.
local head, tail, fresh
local count = 0

function init(args)
  fresh = args[2] == 'true'
  local items = string.rep('{"sku":"book","quantity":1,"note":"gift"},', math.floor(tonumber(args[3]) / 42) - 1)
  local whole = wrk.format('POST', nil, {
    ['Content-Type'] = 'application/json',
    ['User-Id'] = 'alice',
    ['Idempotency-Key'] = args[1] .. '-@',
  }, '{"customer":"alice","currency":"EUR","items":[' .. items .. '{"sku":"pen"}]}')
  local at = string.find(whole, '@', 1, true)
  head, tail = string.sub(whole, 1, at - 1), string.sub(whole, at + 1)
end

function request()
  count = count + 1
  return head .. (fresh and count or count % 64) .. tail
end

function done(summary, latency)
  local errors = summary.errors
  io.write(string.format('answered=%d micros=%d errors=%d p50=%d p99=%d\n', summary.requests, summary.duration,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout,
    latency:percentile(50), latency:percentile(99)))
end
