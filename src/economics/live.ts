import type { Engine } from '../engine/engine.ts'

/** Starts the meter and the auditor on a cache. */
export function attachEconomics(_engine: Engine): void {}
