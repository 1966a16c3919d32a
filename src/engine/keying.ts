/** Everything that goes into a call's key. */
import { SameworldError } from '../base/errors.ts'
import { isPending } from '../base/maybe.ts'
import { hashValue } from '../key/encode.ts'
import { captureKeyed } from '../key/keyable.ts'
import { labelsOf, type Versions, withLabels } from '../key/versions.ts'
import { type Call, narrowerError } from './call.ts'
import { keyLive } from './decision.ts'
import type { Frame } from './frame.ts'
import { KnownInput } from './local-tier.ts'

/** Runs before the call first yields, so that nothing the caller edits afterwards can reach the key or `compute`. */
export function captureQuestion(call: Call, given: unknown): void {
  const { task, parent, engine } = call
  if (parent) checkNotNarrower(call, parent)
  if (task.varyBy.length > 0) call.varyBy = varyByOf(call)
  if (parent) call.samples = parent.call.samples
  if (call.options.sample !== undefined) call.samples = [...call.samples, call.options.sample]

  const input = task.normalize ? task.normalize(captureInput(call, given).input) : given
  call.known = engine.localTier.recognize(call.scope.id, task.name, input) ?? captureInput(call, input)
}

export function makeKey(call: Call): Promise<void> | undefined {
  const declared = call.task.versions.resolve(call.scope, call.context)
  if (isPending(declared) || call.task.decision) return makeKeyLater(call, declared)
  setVersions(call, declared)
  setVariant(call)
  return undefined
}

async function makeKeyLater(call: Call, declared: Versions | Promise<Versions>): Promise<void> {
  setVersions(call, await declared)
  if (call.task.decision) await keyLive(call)
  if (call.status === undefined) setVariant(call)
}

function setVersions(call: Call, declared: Versions): void {
  const own = call.options.versions
  call.declared = declared
  call.versions = own ? withLabels(declared, labelsOf(captureKeyed(own, 'A version').value)) : declared
}

function setVariant(call: Call): void {
  const { versions, varyBy, samples } = call
  if (varyBy === undefined && samples.length === 0) call.variant = versions.digest
  else {
    const values = Object.values(varyBy ?? {})
    const fields = values.every((value) => typeof value === 'string') ? JSON.stringify(values) : hashValue(values)
    call.variant = `${versions.digest} ${samples.join()} ${fields}`
  }
}

function captureInput(call: Call, input: unknown): KnownInput {
  const { value, size } = captureKeyed(input, `The input of task '${call.task.name}'`)
  return new KnownInput(value, size)
}

function varyByOf({ task, caller, parent }: Call): Record<string, unknown> {
  // A nested call takes its parent's captured values, in case the caller object was edited since.
  const source = (parent?.call.varyBy ?? caller) as Readonly<Record<string, unknown>>
  const fields: Record<string, unknown> = {}
  for (const field of task.varyBy) {
    const value = source[field]
    if (value === undefined) {
      throw new SameworldError(
        'invalid_caller',
        `Task '${task.name}' varies by '${field}', which this caller lacks. Set caller.${field}, to null if it has none.`,
      )
    }
    fields[field] = typeof value === 'string' ? value : captureKeyed(value, `caller.${field}`).value
  }
  return fields
}

function checkNotNarrower({ task }: Call, parent: Frame): void {
  const outer = parent.call.task
  if (outer.shared !== undefined && task.shared === undefined) {
    throw narrowerError(parent, `Task '${task.name}'`, 'the tenant', 'Share both tasks or neither.')
  }
  for (const field of task.varyBy) {
    if (outer.varyBy.includes(field)) continue
    throw narrowerError(parent, `Task '${task.name}'`, `caller.${field}`, `Add '${field}' to the parent's varyBy.`)
  }
}
