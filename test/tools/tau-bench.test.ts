// Replays 200 recorded agent runs from tau-bench (Sierra Research, MIT licence). Each tool gives its recorded result.
import { readFileSync } from 'node:fs'
import { createCache, local } from 'sameworld'
import { cachedTools } from 'sameworld/tools'
import { expect, it } from 'vitest'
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

async function replay() {
  const runs = readFileSync(dataPath(FILE), 'utf8')
    .trim()
    .split('\n')
    .map((line) => [...callsIn(JSON.parse(line))])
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

it.runIf(needsData(FILE, 'tau-bench replay'))('serves no wrong result and skips no write', async () => {
  expect(await replay()).toEqual({ reads: 678, served: 287, skipped: 0, wrong: 0 })
})
