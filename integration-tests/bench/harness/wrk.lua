-- Sends one request over and over, each time with a new id, and checks every reply.
-- Arguments: the body (empty for a GET), a text that each reply must hold, the length that it must have, the number of the first
-- tenant, and how many tenants take turns (0 for none). For a question, a sixth is the body of the second
-- round, with STATE where the first round's requestState goes.
local FIRST_ID = 100000000
local id, first, marker, length, firstTenant, tenants, second = FIRST_ID
local states = {}
local threads = {}
local hasBegun = false

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  first, marker, length = args[1], args[2], tonumber(args[3])
  firstTenant, tenants, second = tonumber(args[4]), tonumber(args[5]), args[6]
  wrk.method = first == '' and 'GET' or 'POST'
end

function request()
  if first == '' then
    return wrk.format()
  end
  if tenants > 0 then
    wrk.headers['x-tenant'] = 'tenant-' .. (firstTenant + (id - FIRST_ID) % tenants)
  end
  id = id + 1
  local state = table.remove(states)
  local body = state and second:gsub('STATE', state) or first
  return wrk.format(nil, nil, nil, (body:gsub(FIRST_ID, id, 1)))
end

function response(status, _, body)
  if not hasBegun then
    hasBegun = true
    io.write('begun\n')
    io.flush()
  end
  local state = second and body:match('"requestState":"([^"]+)"')
  if state then
    table.insert(states, state)
  elseif status ~= 200 or #body ~= length or not body:find(marker, 1, true) then
    wrong = status .. ' ' .. body:sub(1, 300)
  end
end

function done(summary, latency)
  local errors = summary.errors
  io.write(string.format(
    'summary %d %d %d %d %s\n',
    summary.requests, summary.duration, latency:percentile(99),
    errors.connect + errors.read + errors.write + errors.status + errors.timeout,
    threads[1]:get('wrong') or ''
  ))
end
