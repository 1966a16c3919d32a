import { once } from 'node:events'
import { connect, createServer, type Socket } from 'node:net'
import { freePorts, LOOPBACK } from './process.ts'

/** An address in front of a server, as a DNS name or a load balancer is. */
export async function startRelay(server: { port: number }) {
  const [port] = (await freePorts(1)) as [number]
  const sockets = new Set<Socket>()
  let target: number | undefined = server.port

  const relay = createServer({ noDelay: true }, (near) => {
    if (target === undefined) return void near.destroy()
    const far = connect({ port: target, host: LOOPBACK, noDelay: true })
    for (const [from, to] of [
      [near, far],
      [far, near],
    ] as const) {
      sockets.add(from)
      from
        .on('error', () => {})
        .on('close', () => sockets.delete(from) && to.destroy())
        .pipe(to)
    }
  })
  await once(relay.listen(port, LOOPBACK), 'listening')

  /** Drops every connection. New ones go to `next`, or are refused. */
  function pointAt(next?: { port: number }): void {
    target = next?.port
    for (const socket of sockets) socket.destroy()
  }

  return {
    port,
    pointAt,
    /** The open connections go silent without closing, as when a host vanishes. New ones work. */
    swallow(): void {
      for (const socket of sockets) socket.unpipe().resume()
    },
    stop(): void {
      pointAt()
      relay.close()
    },
  }
}
