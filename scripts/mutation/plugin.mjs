// Stryker's side of the runner. The fast tests are bundled and loaded once, so most mutants cost milliseconds.
import { globSync } from 'node:fs'
import { resolve } from 'node:path'
import { Worker } from 'node:worker_threads'
import { build } from 'esbuild'

const TESTS = [
  'test/promises/memory.test.ts',
  'test/engine/{options,bad-input}.test.ts',
  'test/key/*.test.ts',
  'test/guards/*.test.ts',
]
const BUNDLE = 'mutation-tests.mjs'
/** For one test. It is processor time, so a busy machine makes no test look endless. */
const MOST_CPU_MS = 10_000

const PASSED = 0

const cpuMs = () => process.cpuUsage().user / 1000

class BundledRunner {
  #worker
  #testsBegun = new Int32Array(new SharedArrayBuffer(4))
  #cost = new Map()
  /** Neighbouring mutants tend to fall to the same tests, so the latest killers go first. */
  #killedAt = new Map()
  #kills = 0

  capabilities() {
    return { reloadEnvironment: false }
  }

  /** The working directory is Stryker's instrumented copy of the project. */
  async init() {
    const imports = globSync(TESTS).map((file) => `import './${file}'`)
    await build({
      stdin: { contents: [...imports, "import './scripts/mutation/worker.mjs'"].join('\n'), resolveDir: process.cwd() },
      alias: { vitest: './scripts/mutation/vitest.mjs', 'fast-check': './scripts/mutation/fast-check.mjs' },
      external: ['@vitest/*'],
      ignoreAnnotations: true,
      bundle: true,
      format: 'esm',
      platform: 'node',
      absWorkingDir: process.cwd(),
      outfile: BUNDLE,
    })
  }

  async dryRun() {
    const { tests, mutantCoverage, hang } = await this.#ask({})
    if (hang) return { status: 'error', errorMessage: hang }
    for (const { id, timeSpentMs } of tests) this.#cost.set(id, timeSpentMs)
    return { status: 'complete', tests, mutantCoverage }
  }

  async mutantRun({ activeMutant, testFilter, hitLimit }) {
    const by = (table, a, b) => (table.get(a) ?? 0) - (table.get(b) ?? 0)
    const ids = testFilter.toSorted((a, b) => by(this.#killedAt, b, a) || by(this.#cost, a, b))
    const { tests, hang } = await this.#ask({ mutant: activeMutant.id, ids, hitLimit })
    if (hang) return { status: 'timeout', reason: hang }
    const { id, status, failureMessage } = tests.at(-1)
    if (status === PASSED) return { status: 'survived', nrOfTests: tests.length }
    this.#killedAt.set(id, ++this.#kills)
    return { status: 'killed', killedBy: [id], failureMessage, nrOfTests: tests.length }
  }

  async dispose() {
    const worker = this.#worker
    this.#worker = undefined
    await worker?.terminate()
  }

  async #ask(request) {
    this.#worker ??= new Worker(resolve(BUNDLE), {
      workerData: this.#testsBegun,
      resourceLimits: { maxOldGenerationSizeMb: 1024 },
    })
    const worker = this.#worker
    const { promise, resolve: answer } = Promise.withResolvers()
    let [test, since] = [this.#testsBegun[0], cpuMs()]
    const watch = setInterval(() => {
      if (test !== this.#testsBegun[0]) [test, since] = [this.#testsBegun[0], cpuMs()]
      else if (cpuMs() - since > MOST_CPU_MS) answer({ hang: 'A test never stopped computing.', isLost: true })
    }, 200)
    worker.on('message', answer).on('error', (error) => answer({ hang: error.stack, isLost: true }))
    worker.postMessage(request)
    const reply = await promise
    clearInterval(watch)
    worker.removeAllListeners('message').removeAllListeners('error')
    if (reply.isLost) await this.dispose()
    return reply
  }
}

const isProse = (text) => /[a-z]{2} | [a-z]{2}/i.test(text)

function shouldIgnore({ node }) {
  const texts = node.type === 'StringLiteral' ? [node.value] : (node.quasis?.map(({ value }) => value.raw) ?? [])
  return texts.some(isProse) ? 'The wording of a message' : undefined
}

export const strykerPlugins = [
  { kind: 'TestRunner', name: 'bundled', factory: () => new BundledRunner() },
  { kind: 'Ignore', name: 'messages', value: { shouldIgnore } },
]
