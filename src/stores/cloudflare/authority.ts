import { SameworldError } from '../../base/errors.ts'
import { boundedLifetime, byName, checkFormat, HTTP_DEADLINE, type RemoteOptions, remoteOptions } from '../adapter.ts'
import { batchClocks } from '../read-batch.ts'
import { type Authority, STORE_FORMAT } from '../types.ts'
import { checkBinding, type DurableObjectBinding, isBinding } from './bindings.ts'
import type { Tables } from './tables.ts'
import { decode, encode, type Reply } from './wire.ts'

/** The object that lists the scopes. No scope can have this name. */
const REGISTER = '_scopes'

/** An authority of one `SameworldAuthority` object for each tenant. */
export function durableObjects(namespace: DurableObjectBinding, options: RemoteOptions = {}): Authority {
  const { prefix, deadline } = remoteOptions(options, 'durableObjects()', HTTP_DEADLINE)
  if (isBinding(namespace, 'getWithMetadata')) {
    throw new SameworldError(
      'unsafe_store',
      'Workers KV cannot be the authority: its reads can be a minute old, so an invalidated answer could be served. ' +
        'Bind a Durable Object namespace of the class SameworldAuthority.',
    )
  }
  checkBinding(namespace, 'idFromName', 'durableObjects()', 'a Durable Object namespace')

  async function call<Operation extends keyof Tables>(
    scope: string,
    operation: Operation,
    ...values: Parameters<Tables[Operation]>
  ) {
    // A stub belongs to the request that made it, so none is kept.
    const stub = namespace.get(namespace.idFromName(`${prefix}:${scope}`) as never)
    const body = encode({ format: STORE_FORMAT, operation, values })
    const response = await stub.fetch('https://sameworld.invalid/', { method: 'POST', body })
    const text = await response.text()
    if (!response.ok) throw new Error('the object refused the call; its class must be the current SameworldAuthority')
    const { format, result } = decode(text) as Reply
    checkFormat(format, 'durable-object')
    return result as ReturnType<Tables[Operation]>
  }

  return {
    name: 'durable-object',
    deadline,
    lossy: false,
    durable: true,

    clock: batchClocks({
      // A microtask, so that a batch never spans two requests: the one that sent it could end first.
      schedule: (flush) => void Promise.resolve().then(flush),
      limit: () => 1,
      send: (queries) =>
        Promise.all(queries.map(({ scope, names, unlessAt }) => call(scope, 'clock', [...names], unlessAt))),
    }),
    // The register gains an epoch before its clock exists and loses it after, so it never lacks a live clock.
    async create(scope, secret) {
      const epoch = crypto.randomUUID()
      await call(REGISTER, 'register', scope, epoch)
      const created = await call(scope, 'create', epoch, secret)
      if (!created) await call(REGISTER, 'unregister', scope, epoch)
      return created
    },
    async reset(scope) {
      const epoch = await call(scope, 'reset')
      if (epoch) await call(REGISTER, 'unregister', scope, epoch)
    },
    async *scopes() {
      for await (const { name } of byName((last) => call(REGISTER, 'scopes', last))) yield name
    },
    mark: (scope, names) => call(scope, 'mark', names),
    prune: (scope, revision) => call(scope, 'prune', revision),

    secret: (scope) => call(scope, 'secret'),
    rewrap: (scope, expected, next) => call(scope, 'rewrap', expected, next),

    get: (scope, name) => call(scope, 'get', name),
    swap: (scope, name, expected, next, { lifetime } = {}) =>
      call(scope, 'swap', name, expected, next, lifetime === undefined ? undefined : boundedLifetime(lifetime)),
    list: (scope, start) => byName((last) => call(scope, 'list', start, last)),
  }
}
