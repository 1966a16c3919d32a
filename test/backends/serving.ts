import { afterAll, beforeAll } from 'vitest'

/** A server that runs for the length of the enclosing suite. Its members are there once the suite has begun. */
export function serving<Server extends { stop(): unknown }>(start: () => Promise<Server>): Server {
  const server = {} as Server
  beforeAll(async () => void Object.assign(server, await start()))
  afterAll(async () => void (await server.stop?.()))
  return server
}
