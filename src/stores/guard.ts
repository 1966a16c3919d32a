/** Puts every call to a role under its watchdog. Declarations, `touch`, `onDrop` and `close` pass through. */
import type { ArtifactStore, Authority, EntryStore } from './types.ts'
import type { Watchdog } from './watchdog.ts'

const MEBIBYTE = 2 ** 20
/** One more deadline for each whole mebibyte that a call carries. */
const deadlinesFor = (bytes: number) => 1 + Math.floor(bytes / MEBIBYTE)
/** For a read that may bring an artifact's part or a page of records. */
const LARGE_READ = deadlinesFor(4 * MEBIBYTE)
/** For upkeep, whose work grows with what is stored. No lookup waits for it. */
const UPKEEP = 30

export function guardEntries(role: EntryStore, watchdog: Watchdog): EntryStore {
  const list = role.list?.bind(role)
  return {
    ...common(role),
    visibility: role.visibility,
    ...(role.budget !== undefined && { budget: role.budget }),
    ...(role.touch && { touch: role.touch.bind(role) }),
    ...(role.onDrop && { onDrop: role.onDrop.bind(role) }),
    ...(list && { list: (scope, prefix) => guardList(() => list(scope, prefix), watchdog, UPKEEP) }),
    get: (scope, name) => watchdog.run(() => role.get(scope, name)),
    set: (scope, name, write) => watchdog.run(() => role.set(scope, name, write), deadlinesFor(write.size)),
    delete: (scope, name) => watchdog.run(() => role.delete(scope, name)),
  }
}

export function guardArtifacts(role: ArtifactStore, watchdog: Watchdog): ArtifactStore {
  return {
    ...common(role),
    durable: role.durable,
    get: (scope, name) => watchdog.run(() => role.get(scope, name), LARGE_READ),
    put: (scope, name, bytes) => watchdog.run(() => role.put(scope, name, bytes), deadlinesFor(bytes.length)),
    delete: (scope, name) => watchdog.run(() => role.delete(scope, name)),
    list: (scope, prefix) => guardList(() => role.list(scope, prefix), watchdog, LARGE_READ),
  }
}

export function guardAuthority(role: Authority, watchdog: Watchdog): Authority {
  return {
    ...common(role),
    lossy: role.lossy,
    durable: role.durable,
    clock: (scope, names, unlessAt) => watchdog.run(() => role.clock(scope, names, unlessAt)),
    create: (scope, secret) => watchdog.run(() => role.create(scope, secret)),
    mark: (scope, names) => watchdog.run(() => role.mark(scope, names)),
    prune: (scope, revision) => watchdog.run(() => role.prune(scope, revision), UPKEEP),
    reset: (scope) => watchdog.run(() => role.reset(scope), UPKEEP),
    scopes: () => guardList(() => role.scopes(), watchdog, UPKEEP),
    secret: (scope) => watchdog.run(() => role.secret(scope)),
    rewrap: (scope, expected, next) => watchdog.run(() => role.rewrap(scope, expected, next)),
    get: (scope, name) => watchdog.run(() => role.get(scope, name)),
    swap: (scope, name, expected, next, options) =>
      watchdog.run(
        () => role.swap(scope, name, expected, next, options),
        deadlinesFor((expected?.length ?? 0) + (next?.length ?? 0)),
      ),
    list: (scope, prefix) => guardList(() => role.list(scope, prefix), watchdog, LARGE_READ),
  }
}

/** The result declares no deadline, so that it is never guarded twice. */
function common(role: EntryStore | ArtifactStore | Authority) {
  return { name: role.name, ...(role.close && { close: role.close.bind(role) }) }
}

async function* guardList<T>(open: () => AsyncIterable<T>, watchdog: Watchdog, deadlines: number): AsyncIterable<T> {
  let items: AsyncIterator<T> | undefined
  const next = () => {
    items ??= open()[Symbol.asyncIterator]()
    return items.next()
  }
  try {
    for (let step = await watchdog.run(next, deadlines); !step.done; step = await watchdog.run(next, deadlines)) {
      yield step.value
    }
  } finally {
    // Not awaited: it would queue behind a step that hangs.
    items?.return?.().catch(() => {})
  }
}
