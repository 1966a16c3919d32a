/**
 * The authority's operations, each one atomic script.
 *
 * A clock is one hash, which holds its head (fields that start with `_`), its secret and its marks, so eviction takes
 * all of it or nothing. Its epoch ends with the server's `master_replid`, which changes on every restart and promotion:
 * the only times when Redis can go back to an earlier state. A clock from another `master_replid` is deleted on sight.
 */
import { createHash } from 'node:crypto'
import { AFTER_NAMES, PAGE } from '../adapter.ts'
import { MARK_KIND, STORE_FORMAT } from '../types.ts'

export interface Script {
  readonly source: string
  readonly sha: string
}

const PRELUDE = `
local replication = redis.call('INFO', 'replication')
if not string.find(replication, 'role:master', 1, true) then
  return redis.error_reply('READONLY the server is a replica, which may lack invalidations')
end
local _, replid_at = string.find(replication, 'master_replid:', 1, true)
if not replid_at then return redis.error_reply('ERR the server reports no master_replid, so it cannot be an authority') end
local replid = string.sub(replication, replid_at + 1, replid_at + 16)
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local function whole(number) return string.format('%.0f', number) end

-- Gives { epoch, revision, entity floor, key floor }, or nil.
local function read_head(clock)
  local head = redis.call('HMGET', clock, '_epoch', '_revision', '_${MARK_KIND.entity}', '_${MARK_KIND.key}', '_format')
  if not head[5] then return nil end
  if head[5] ~= '${STORE_FORMAT}' then error(redis.error_reply('SAMEWORLD_FORMAT ' .. head[5])) end
  if string.sub(head[1], -16) == replid then return head end
  redis.call('UNLINK', clock)
end
`

/** KEYS: the clock; the records, by name; their names, in order; their names, by expiry. */
const RECORDS = `
local head = read_head(KEYS[1])
local records, names, expiries = KEYS[2], KEYS[3], KEYS[4]
-- Each of the three holds a placeholder, so one that is missing was evicted, and the others must follow it.
local has_records = head and redis.call('HGET', records, '_epoch') == head[1] and redis.call('EXISTS', names, expiries) == 2
if not has_records and redis.call('EXISTS', records, names, expiries) > 0 then
  redis.call('UNLINK', records, names, expiries)
end

local function read_record(name)
  local expiry = redis.call('ZSCORE', expiries, name)
  if expiry and expiry ~= 'inf' and tonumber(expiry) <= now then return false end
  return redis.call('HGET', records, name)
end

local function remove_record(name)
  redis.call('HDEL', records, name)
  redis.call('ZREM', names, name)
  redis.call('ZREM', expiries, name)
end

local function sweep(limit)
  for _, name in ipairs(redis.call('ZRANGE', expiries, 0, whole(now), 'BYSCORE', 'LIMIT', 0, limit)) do remove_record(name) end
end
`

function script(...parts: string[]): Script {
  const source = PRELUDE + parts.join('')
  return { source, sha: createHash('sha1').update(source).digest('hex') }
}

/** KEYS: clocks. ARGV, for each: the stamp that needs no marks, and the names. Gives the time, then a line a clock. */
export const READ_CLOCKS = script(`
local reply = { whole(now) }
for index, clock in ipairs(KEYS) do
  local head, line = read_head(clock), ''
  if head then
    local stamp = head[1] .. ' ' .. head[2]
    line = stamp .. ' ' .. head[3] .. ' ' .. head[4]
    if stamp ~= ARGV[2 * index - 1] then
      local words, asked = { line }, {}
      for name in string.gmatch(ARGV[2 * index], '%S+') do asked[#asked + 1] = name end
      for first = 1, #asked, 1000 do
        for offset, mark in ipairs(redis.call('HMGET', clock, unpack(asked, first, math.min(first + 999, #asked)))) do
          if mark then words[#words + 1] = asked[first + offset - 1] .. ' ' .. mark end
        end
      end
      line = table.concat(words, ' ')
    end
  end
  reply[index + 1] = line
end
return table.concat(reply, '\\n')
`)

/** ARGV: random text, the secret. The time joins the epoch, so that a resent command cannot bring an old one back. */
export const CREATE = script(`
if read_head(KEYS[1]) then return 0 end
local epoch = string.sub(redis.sha1hex(ARGV[1] .. time[1] .. time[2]), 1, 16) .. replid
redis.call('HSET', KEYS[1], '_format', ${STORE_FORMAT}, '_epoch', epoch, '_revision', 0,
  '_${MARK_KIND.entity}', 0, '_${MARK_KIND.key}', 0, '_secret', ARGV[2])
return 1
`)

/** ARGV: the names, as one text. */
export const MARK = script(`
local head = read_head(KEYS[1])
if not head then return false end
local revision = whole(redis.call('HINCRBY', KEYS[1], '_revision', 1))
local mark = revision .. ' ' .. whole(now)
for name in string.gmatch(ARGV[1], '%S+') do redis.call('HSET', KEYS[1], name, mark) end
return { head[1], revision }
`)

/** ARGV: a cursor, the revision. One step of a scan, so that the server is never held for long. */
export const PRUNE = script(
  RECORDS,
  `
if not head then return { '0', 0 } end
sweep(1000)
local floors = { ${MARK_KIND.entity} = tonumber(head[3]), ${MARK_KIND.key} = tonumber(head[4]) }
local step, pruned = redis.call('HSCAN', KEYS[1], ARGV[1], 'COUNT', 1000), 0
for index = 1, #step[2], 2 do
  local name = step[2][index]
  local kind = string.sub(name, 1, 1)
  local revision = floors[kind] and tonumber(string.match(step[2][index + 1], '%d+'))
  if revision and revision <= tonumber(ARGV[2]) then
    if revision > floors[kind] then
      floors[kind] = revision
      redis.call('HSET', KEYS[1], '_' .. kind, whole(revision))
    end
    pruned = pruned + redis.call('HDEL', KEYS[1], name)
  end
end
return { step[1], pruned }
`,
)

export const RESET = script(`
read_head(KEYS[1])
return redis.call('UNLINK', unpack(KEYS))
`)

export const READ_SECRET = script(`
local head = read_head(KEYS[1])
return head and { head[1], redis.call('HGET', KEYS[1], '_secret') }
`)

/** ARGV: the expected secret, the next. */
export const REWRAP = script(`
if not read_head(KEYS[1]) or redis.call('HGET', KEYS[1], '_secret') ~= ARGV[1] then return 0 end
redis.call('HSET', KEYS[1], '_secret', ARGV[2])
return 1
`)

export const READ_RECORD = script(RECORDS, 'return read_record(ARGV[1])')

/** ARGV: the name; whether a record is expected, and its bytes; whether one follows, and its bytes; its lifetime. */
export const SWAP = script(
  RECORDS,
  `
local name = ARGV[1]
if not head or read_record(name) ~= (ARGV[2] == '1' and ARGV[3]) then return 0 end
if ARGV[4] == '1' then
  -- Redis checks its memory limit at a script's first write only, so that must be the one that takes space.
  redis.call('HSET', records, '_epoch', head[1], name, ARGV[5])
  redis.call('ZADD', names, 0, '', 0, name)
  redis.call('ZADD', expiries, '+inf', '', ARGV[6] == '' and '+inf' or whole(now + ARGV[6]), name)
else
  remove_record(name)
end
sweep(8)
return 1
`,
)

/** ARGV: the prefix, the last name seen. Gives the last name of this page, then names and bytes. */
export const LIST_RECORDS = script(
  RECORDS,
  `
sweep(${PAGE.items})
local from = (ARGV[2] == '' and ARGV[1] ~= '') and '[' .. ARGV[1] or '(' .. ARGV[2]
local page, size = { '' }, 0
for _, name in ipairs(redis.call('ZRANGE', names, from, '(' .. ARGV[1] .. '${AFTER_NAMES}', 'BYLEX', 'LIMIT', 0, ${PAGE.items})) do
  page[1] = name
  local bytes = read_record(name)
  if bytes then
    page[#page + 1] = name
    page[#page + 1] = bytes
    size = size + #bytes
    if size >= ${PAGE.bytes} then break end
  end
end
return page
`,
)
