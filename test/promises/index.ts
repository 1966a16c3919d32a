import { complete } from './complete.ts'
import { computedOnce } from './computed-once.ts'
import { decisions } from './decisions.ts'
import { failsRightly } from './fails-rightly.ts'
import { faithful } from './faithful.ts'
import { fresh } from './fresh.ts'
import { honest } from './honest.ts'
import { isolated } from './isolated.ts'
import { raw } from './raw.ts'
import { streams } from './streams.ts'
import { World } from './world.ts'

const ON_ANY_STORE = {
  Fresh: fresh,
  Complete: complete,
  Isolated: isolated,
  Honest: honest,
  Faithful: faithful,
  'Computed once': computedOnce,
  'Fails the right way': failsRightly,
  Streams: streams,
}

/**
 * The seven promises as cases for any runner. `store` gives the store to use; the cases neither close nor empty it.
 * A store whose authority can lose writes has no decisions or artifacts: pass `{ lossy: true }`.
 */
export function promiseCases(store: () => unknown, { lossy = false } = {}) {
  const groups = { ...ON_ANY_STORE, ...(!lossy && { Decisions: decisions, 'Raw artifacts': raw }) }
  return Object.entries(groups).flatMap(([group, cases]) =>
    Object.entries(cases).map(([name, body]) => ({
      name: `${group}: ${name}`,
      async run() {
        const world = new World(await store())
        await body(world)
        await world.close()
      },
    })),
  )
}
