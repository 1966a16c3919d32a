import type { Engine } from '../engine/engine.ts'
import type { TaskEconomics } from '../engine/task.ts'
import { createAuditor } from './auditor.ts'
import { Meter, type WaitUntil } from './meter.ts'

export { type Figures, figuresOf, readSites, type Site, type SiteFilter, type SiteWindow } from './sites.ts'

const meters = new WeakMap<Engine, Meter>()

/** Starts the meter and the auditor on a cache. In `off` mode there is nothing to measure, and no store to touch. */
export function attachEconomics(engine: Engine, waitUntil?: WaitUntil): void {
  if (engine.mode === 'off') return
  const meter = new Meter(engine, waitUntil)
  meters.set(engine, meter)
  const stopCounting = engine.events.on(meter.count, true)
  engine.uses.meter = meter
  engine.beforeClose.push(stopCounting, () => meter.close())
  engine.auditor = createAuditor(engine)
}

/** Writes this process's counts, so that `readSites` has them. A store's failure is an event, not a rejection. */
export async function flushMeter(engine: Engine): Promise<void> {
  await meters.get(engine)?.flush()
}

/** Tells the meter the `economics` of a built-in task, which it cannot find in `engine.tasks`. */
export function noteEconomics(engine: Engine, task: string, economics: TaskEconomics | undefined): void {
  meters.get(engine)?.noted.set(task, { ...economics })
}
