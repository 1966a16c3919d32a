// The code of the simulated tasks. It tells the model what each value really rests on.
import { absent, denied, incomplete, unavailable } from 'sameworld'
import { type Asking, ask, read } from './client.ts'
import { type Basis, type Computation, combine, describe } from './facts.ts'
import type { Ending, TaskPlan } from './schedule.ts'
import type { Site } from './site.ts'
import { Planned, valueFrom } from './values.ts'

interface Program {
  readonly site: Site
  readonly task: TaskPlan
  readonly version: number
}

export const LAST_CHUNK = 'last'

export async function computeValue(program: Program, input: number, run: any): Promise<unknown> {
  return (await computeBatch(program, [input], run))[0]
}

export async function computeBatch(program: Program, inputs: number[], run: any): Promise<unknown[]> {
  const work = new Work(program, inputs, run)
  const { task, site } = program
  if (inputs.length > 1) site.model.reach('batch of several')
  work.declare('early')
  if (!task.lateChildren) await work.nest()
  if (!task.quick) await site.pause(`compute ${task.name}`)
  if (task.lateChildren) await work.nest()
  work.declare('late')
  return work.end().map((value) => (task.kind === 'retrieval' && value?.made ? [work.asChunk(value)] : value))
}

export async function* computeStream(program: Program, input: number, run: any): AsyncGenerator<unknown, unknown> {
  const work = new Work(program, [input], run)
  const { task, site } = program
  work.declare('early')
  if (!task.lateChildren) await work.nest()
  yield work.chunk()
  if (!task.quick) await site.pause(`compute ${task.name}`)
  if (task.lateChildren) yield* work.relay()
  work.declare('late')
  if (work.how !== 'cut') yield { ...work.chunk(), [LAST_CHUNK]: true }
  return work.end()[0]
}

/** Asks as `compute` does, and uses nothing that it gets. */
export async function nestInLive({ site, task }: Program, input: number, run: any): Promise<void> {
  site.model.disturb('nested call in live')
  for (const child of childrenOf(site, task))
    await ask({ site, as: run, who: run.context, nested: true }, child, [input])
}

const childrenOf = (site: Site, task: TaskPlan) =>
  site.stage.world.tasks.filter(({ name }) => task.children?.includes(name))

/** One execution of a task's code. A batch makes a computation for each input, and they rest on the same things. */
class Work {
  readonly how: Ending
  readonly #site: Site
  readonly #task: TaskPlan
  readonly #run: any
  readonly #own: Computation[] = []
  readonly #unsettled: boolean

  constructor({ site, task, version }: Program, inputs: number[], run: any) {
    const { model, stage } = site
    const spoilt = stage.spoilt.get(task.name) ?? 'found'
    stage.spoilt.delete(task.name)
    const fitsKind = task.kind === 'stream' ? spoilt !== 'empty' : spoilt !== 'cut'
    this.how = spoilt === 'unsettled' || !fitsKind ? 'found' : spoilt
    this.#unsettled = spoilt === 'unsettled'
    this.#site = site
    this.#task = task
    this.#run = run
    const who = run.context
    const { tenant, principal } = run.caller
    const { tuning } = run.versions
    const policy = run.live?.policy
    if (task.shared && (who || tenant)) model.violate('Isolated', 'a shared task saw its caller', task.name)
    for (const input of inputs) {
      const computation: Computation = {
        id: model.computations.length,
        task,
        input,
        place: site,
        who,
        tenant,
        principal,
        version,
        tuning,
        policy,
        question: `${task.name} ${input} ${tenant} ${principal} ${who?.sample} ${version} ${tuning} ${policy}`,
        entity: task.entity && `e${input % 2}`,
        batch: task.perInput ? undefined : this.#own,
        started: model.now(),
        rests: { computations: [], rights: [task.name] },
        chunks: [],
      }
      computation.rests = combine(computation.rests, { computations: [computation] })
      model.computations.push(computation)
      model.story?.push(`${describe(computation)} starts on cache ${site.index}`)
      this.#own.push(computation)
    }
  }

  declare(when: 'early' | 'late'): void {
    for (const [index, { entity }] of this.#task.entity === when ? this.#own.entries() : []) {
      if (this.#task.perInput) this.#run.inputDependsOn(index, entity)
      else this.#run.dependsOn(entity)
    }
    if (this.#task.label !== when) return
    this.#run.requires('secret')
    this.#restOn({ rights: ['secret'] })
  }

  /** Failures are swallowed, as a careless program would. */
  async nest(): Promise<void> {
    if (this.#task.raw) await this.#useArtifact()
    const asked: Promise<void>[] = []
    for (const child of childrenOf(this.#site, this.#task)) {
      const answered = ask(this.#asking(), child, this.#inputsFor(child))
      if (this.#unsettled) return this.#abandon(answered)
      asked.push(answered.then((used) => used.forEach(this.#restOn)))
      if (!this.#task.parallel) await asked.pop()
    }
    if (asked.length > 0) await Promise.all(asked)
  }

  /** Like `nest`, but with a chunk for each thing that a nested stream gives. */
  async *relay(): AsyncGenerator<unknown> {
    const [child] = childrenOf(this.#site, this.#task)
    if (child?.kind !== 'stream') return await this.nest()
    this.#site.model.reach('relayed stream')
    for await (const used of read(this.#asking(), child, this.#inputsFor(child)[0] as number)) {
      this.#restOn(used)
      yield this.chunk()
    }
  }

  chunk(): any {
    const { id, chunks, rests } = this.#own[0] as Computation
    return valueFrom(id, chunks.push(rests) - 1)
  }

  asChunk(value: object): object {
    return { ...value, ...(this.#task.shared ? { shared: true } : { tenant: this.#run.caller.tenant }) }
  }

  /** Gives what `compute` returns for each input. */
  end(): any[] {
    const { how } = this
    const { model } = this.#site
    if (how !== 'found' && !(how === 'absent' && this.#task.absentFor)) {
      this.#restOn({ flaw: `it ended as ${how}`, personal: how === 'denied' })
    }
    model.reach(`ended ${how}`)
    // Making the signal is dear, and in a run that nothing has disturbed it has no reason to be aborted.
    const isLate = model.disturbed < Infinity && this.#run.signal.aborted
    if (!isLate) for (const computation of this.#own) computation.ended = { how, at: model.now() }
    model.story?.push(`#${this.#own.map(({ id }) => id)} ends as ${how}${isLate ? ', too late' : ''}`)
    return this.#own.map(({ id }) => {
      const source = `#${id}`
      if (how === 'threw') throw new Planned(id)
      if (how === 'absent') return absent({ source })
      if (how === 'denied') return denied({ source })
      if (how === 'upstream_unavailable') return unavailable({ source })
      if (how === 'empty') return null
      if (how !== 'incomplete') return valueFrom(id)
      const { kind } = this.#task
      return incomplete({ source, value: kind === 'stream' || kind === 'retrieval' ? undefined : valueFrom(id) })
    })
  }

  /** The answer is never used, so the result does not rest on it. */
  #abandon(answered: Promise<unknown>): void {
    this.#site.model.disturb('unsettled call')
    this.#site.stage.scheduler.watch(this.#site.process, 'an abandoned call', answered)
  }

  readonly #restOn = (used: Partial<Basis>): void => {
    for (const computation of this.#own) computation.rests = combine(computation.rests, used)
  }

  #inputsFor(child: TaskPlan): number[] {
    const inputs = this.#task.converges ? [0] : this.#own.map(({ input }) => input)
    return child.kind === 'batch' && inputs.length === 1 ? [...inputs, 2] : inputs
  }

  #asking(): Asking {
    const who = this.#run.context
    const hides = who && this.#site.stage.world.sabotage === 'nested calls hide from their parent'
    const as = hides ? { tenant: who.tenant, principal: who.principal, context: who } : this.#run
    return { site: this.#site, as, who, nested: true, leaves: this.#task.skims }
  }

  async #useArtifact(): Promise<void> {
    const { raw } = this.#site.cache
    try {
      await raw.get(this.#run, await raw.put(this.#run, 'evidence', { access: 'sealed' }))
      this.#restOn({ rights: ['raw', 'sealed'] })
    } catch (error: any) {
      this.#restOn({ flaw: 'an artifact failed', personal: error.code === 'denied' })
    }
  }
}
