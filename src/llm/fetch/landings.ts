import type { Question } from './question.ts'

/**
 * Answers that have been handed over and are still being stored. A caller may ask again without reading the body to
 * its end, and that call has to hit, so it waits here first.
 */
export class Landings {
  readonly #pending = new Map<string, Promise<void>>()

  add(tenant: string, { hash }: Question, stored: Promise<unknown>): void {
    const name = hash + tenant
    const done = () => void (this.#pending.get(name) === landed && this.#pending.delete(name))
    const landed: Promise<void> = stored.then(done, done)
    this.#pending.set(name, landed)
  }

  of(tenant: string, { hash }: Question): Promise<void> | undefined {
    return this.#pending.size === 0 ? undefined : this.#pending.get(hash + tenant)
  }
}
