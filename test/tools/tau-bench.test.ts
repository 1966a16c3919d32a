// Replays 200 recorded agent runs from tau-bench (Sierra Research, MIT licence). Each tool gives its recorded result.
import { readFileSync } from 'node:fs'
import { createCache, local } from 'sameworld'
import { cachedTools } from 'sameworld/tools'
import { describe, expect, it } from 'vitest'
import { dataPath, needsData } from '../support/needs.ts'

const FILE = 'trajectories/tau-bench-gpt-4o-airline.jsonl'

const user = ({ user_id }) => `user:${user_id}`
const reservation = ({ reservation_id }) => `reservation:${reservation_id}`
const ownerAndBooking = (result) => [user, reservation].map((name) => name(JSON.parse(result)))
// Bookings in this world never change a flight's seats.
const timetable = { ttl: '1h' }
const reads = {
  get_user_details: { entities: user },
  get_reservation_details: { entities: reservation },
  search_direct_flight: timetable,
  search_onestop_flight: timetable,
  list_all_airports: timetable,
}
// A write that is turned down answers with text, and has changed nothing.
const resultEntities = (result) => (result.startsWith('Error') ? [] : ownerAndBooking(result))
const change = { entities: reservation, resultEntities }
const writes = {
  book_reservation: { entities: user, resultEntities },
  cancel_reservation: change,
  update_reservation_flights: change,
  update_reservation_baggages: change,
  update_reservation_passengers: change,
  send_certificate: { entities: user },
}

function* callsIn({ traj }) {
  for (const [at, message] of traj.entries()) {
    for (const [offset, call] of (message.tool_calls ?? []).entries()) {
      yield {
        name: call.function.name,
        input: JSON.parse(call.function.arguments),
        result: traj[at + 1 + offset].content,
      }
    }
  }
}

function recordedRuns() {
  return readFileSync(dataPath(FILE), 'utf8')
    .trim()
    .split('\n')
    .map((line) => [...callsIn(JSON.parse(line))])
}

/**
 * No recorded read ever gives two different results, so the recording alone cannot show a lost invalidation. Here each
 * write is followed by the run's earlier reads again, and a read also says how many writes have mentioned its record.
 */
function withRereads(run) {
  const changes = []
  const stamped = (read) => {
    const id = read.input.user_id ?? read.input.reservation_id
    return { ...read, result: `${read.result} ${changes.filter((change) => change.includes(`"${id}"`)).length}` }
  }
  return run.flatMap((call, at) => {
    if (call.name in reads) return stamped(call)
    if (!(call.name in writes) || call.result.startsWith('Error')) return call
    changes.push(JSON.stringify(call.input) + call.result)
    return [
      call,
      ...run
        .slice(0, at)
        .filter(({ name }) => name in reads)
        .map(stamped),
    ]
  })
}

async function replay(runs, writes) {
  const cache = createCache()
  let current
  const execute = () => Object.assign(current, { ran: true }).result
  const raw = Object.fromEntries(runs.flat().map(({ name }) => [name, execute]))
  const tools = cachedTools(cache, raw, { name: 'airline', caller: local, reads, writes })
  const written = new Set()
  cache.on((event) => event.type === 'invalidate' && event.names.map((name) => written.add(name)))
  for (const run of runs) {
    for (current of run) current.got = await tools[current.name](current.input)
    // The next run starts from a fresh database.
    await cache.invalidate(local, { entity: [...written] })
    written.clear()
  }
  const calls = runs.flat()
  const count = (holds) => calls.filter(holds).length
  return {
    reads: count(({ name }) => name in reads),
    served: count(({ name, ran }) => name in reads && !ran),
    skipped: count(({ name, ran }) => !(name in reads) && !ran),
    wrong: count(({ got, result }) => got !== result),
  }
}

describe.runIf(needsData(FILE, 'tau-bench replay'))('the replay', () => {
  it('serves no wrong result and skips no write', async () => {
    expect(await replay(recordedRuns(), writes)).toEqual({ reads: 678, served: 287, skipped: 0, wrong: 0 })
  })

  it('shows every write to the reads after it, and would not without the write rules', async () => {
    const runs = () => recordedRuns().map(withRereads)
    const [ruled, unruled] = [await replay(runs(), writes), await replay(runs(), {})]
    expect(ruled).toMatchObject({ skipped: 0, wrong: 0 })
    expect(unruled.wrong).toBeGreaterThan(200)
  })
})
