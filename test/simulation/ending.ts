// The end of a run: nothing is held back any more, so all work must end and leave nothing behind.
import { engineOf } from '../../src/cache.ts'
import { judgeRepeats } from './promises.ts'
import { quiet, type Scheduler, START } from './scheduler.ts'
import type { Site, Stage } from './site.ts'

/** Time for several dead holders' leases to run out, and for the longest deadline of a call that hangs. */
const LONGEST_ENDING_MS = 30_000
/** A lease whose release failed runs out by itself within this. */
const LONGEST_LEASE_MS = 6000
/** No lifetime, timeout or deadline of any world is shorter. */
const HARMLESS_MS = 50

export function passTime({ scheduler, model }: Stage, milliseconds: number): Promise<void> {
  if (scheduler.time + milliseconds - START >= HARMLESS_MS) model.disturb('time passed')
  return scheduler.wait(milliseconds)
}

export async function finish(stage: Stage, sites: readonly Site[]): Promise<void> {
  const { scheduler, model, stores, world } = stage
  const engines = sites.map(({ cache }) => engineOf(cache))
  const left = () => [...scheduler.unfinished, ...(engines.some(({ running }) => running.size > 0) ? ['a flight'] : [])]
  const from = scheduler.time
  await quiet()
  await scheduler.run()
  while (left().length > 0) {
    const next = scheduler.nextTimerAt ?? Infinity
    if (next > from + LONGEST_ENDING_MS) return model.violate('Liveness', 'work never ends', left().join(', '))
    await passTime(stage, next - scheduler.time)
    await scheduler.run()
  }
  if (scheduler.time > from + 1000) {
    if (model.reached.has('crash')) model.reach('dead holder outwaited')
    else if (!model.hasStoreTrouble) model.violate('Liveness', 'a call waited for a lease that nobody was using')
  }
  if (engines.some(({ joinable }) => joinable.size > 0)) model.violate('Liveness', 'a flight can still be joined')
  judgeRepeats(model, world)
  if (stores.holdsLease()) await idle(scheduler, LONGEST_LEASE_MS)
  if (stores.holdsLease()) model.violate('Liveness', 'a lease is renewed for no computation')
  if (world.closes) await close(stage, sites)
}

async function close({ scheduler, model, world }: Stage, sites: readonly Site[]): Promise<void> {
  const isBusy = () => scheduler.nextTimerAt !== undefined || scheduler.waiting.length > 0
  model.reach('close')
  for (const { process, cache } of sites) scheduler.watch(process, 'close', cache.close())
  await quiet()
  await scheduler.run()
  // A store call that hangs keeps its timer until its deadline.
  if (isBusy() && world.deadline) await idle(scheduler, LONGEST_ENDING_MS)
  if (scheduler.unfinished.length > 0) model.violate('Liveness', 'close never ends')
  if (isBusy()) model.violate('Liveness', 'a timer is left running')
}

async function idle(scheduler: Scheduler, milliseconds: number): Promise<void> {
  const until = scheduler.time + milliseconds
  while (scheduler.time < until) {
    await scheduler.wait(Math.min(scheduler.nextTimerAt ?? until, until) - scheduler.time)
    await scheduler.run()
  }
}
