import { createCache } from 'sameworld'
import { afterAll, beforeAll, onTestFinished } from 'vitest'

/** A server that runs for the length of the enclosing suite. Its members are there once the suite has begun. */
export function serving<Server extends { stop(): unknown }>(start: () => Promise<Server>): Server {
  const server = {} as Server
  beforeAll(async () => void Object.assign(server, await start()))
  afterAll(async () => void (await server.stop?.()))
  return server
}

/** For tests that are not about deadlines, so that a busy machine is not taken for an outage. */
export const PATIENT = { deadline: '20s' }

export const closeStore = (store) => Promise.all(['entries', 'authority'].map((role) => store?.[role]?.close?.()))

/** A server that runs for the length of the current test. */
export async function forTest<Server extends { stop(): unknown }>(starting: Promise<Server>): Promise<Server> {
  const server = await starting
  onTestFinished(async () => void (await server.stop()))
  return server
}

/** A cache that admits everyone, closed when the current test ends. */
export function cacheOn(store): any {
  const cache = createCache({ store, authorize: () => true })
  onTestFinished(() => cache.close())
  return cache
}

export const bytes = (text) => new TextEncoder().encode(text)

/** A task whose value is the number of times that it has computed. */
export function countingTask(cache) {
  let runs = 0
  return cache.derived('count', { versions: { code: 1 }, compute: () => ++runs })
}
