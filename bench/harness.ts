/** One way of doing the job. The first contender of a case is ours; the rest are peers or baselines. */
export interface Contender<I> {
  name: string
  /** One operation. A promise is awaited. */
  run(input: I): unknown
}

export interface Case<I> {
  name: string
  /** Makes the input of operation number `index`, outside the timed region. Each contender counts from 0. */
  input(index: number): I
  contenders: Contender<I>[]
  /** The least ratio of our rate to the fastest peer's. */
  target?: number
  /** Operations under way at once. Default 1. */
  concurrency?: number
  /** Inputs made at a time. Default 100, or four for each concurrent operation. */
  batch?: number
  /** Untimed operations that each contender does first: a count, so that a slow machine warms up as far as a fast one. */
  warmUp?: number
  /** Default 7, after one untimed round. */
  rounds?: number
  /** Timed milliseconds for each contender in each round; one batch at least. Default 50. */
  roundMs?: number
}

export interface Measurement {
  name: string
  /** Median operations per second, ours first. */
  rates: { name: string; perSecond: number }[]
  /** Our rate over the fastest peer's. */
  ratio: number | undefined
  target: number | undefined
}

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b)
  return ((sorted[(sorted.length - 1) >> 1] ?? Number.NaN) + (sorted[sorted.length >> 1] ?? Number.NaN)) / 2
}

/** Times the contenders in turn, round after round, so that a disturbance falls on all alike. */
export async function measure<I>(job: Case<I>): Promise<Measurement> {
  const { concurrency = 1, batch = Math.max(100, 4 * concurrency), warmUp = 0, rounds = 7, roundMs = 50 } = job
  const lanes = job.contenders.map((contender) => ({ contender, made: 0, rates: [] as number[] }))
  for (let round = 0; round <= rounds; round++) {
    for (const lane of round % 2 ? lanes : lanes.toReversed()) {
      let elapsed = 0
      let operations = 0
      do {
        const inputs = Array.from({ length: batch }, () => job.input(lane.made++))
        elapsed += await time(lane.contender, inputs, concurrency)
        operations += batch
      } while (elapsed < roundMs || lane.made < warmUp)
      if (round > 0) lane.rates.push((operations / elapsed) * 1000)
      // Lets timers and I/O run, which a chain of settled promises never does.
      await new Promise(setImmediate)
    }
  }
  const rates = lanes.map((lane) => ({ name: lane.contender.name, perSecond: median(lane.rates) }))
  const [ours, ...peers] = rates.map((rate) => rate.perSecond)
  const ratio = ours !== undefined && peers.length > 0 ? ours / Math.max(...peers) : undefined
  return { name: job.name, rates, ratio, target: job.target }
}

async function time<I>(contender: Contender<I>, inputs: I[], concurrency: number): Promise<number> {
  let next = 0
  const work = async () => {
    while (next < inputs.length) await contender.run(inputs[next++] as I)
  }
  const start = performance.now()
  await Promise.all(Array.from({ length: concurrency }, work))
  return performance.now() - start
}

const rateText = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 }).format

/** Prints a Markdown table, with a row for each measurement and a column for each contender. */
export function report(title: string, measurements: Measurement[]): void {
  const names = [...new Set(measurements.flatMap(({ rates }) => rates.map((rate) => rate.name)))]
  const header = ['per second', ...names, 'ratio', 'target']
  const rows = measurements.map(({ name, rates, ratio, target }) => [
    name,
    ...names
      .map((column) => rates.find((rate) => rate.name === column))
      .map((rate) => (rate ? rateText(rate.perSecond) : '')),
    ratio === undefined ? '' : `${ratio.toFixed(2)}x`,
    target === undefined || ratio === undefined ? '' : `${target}x ${ratio >= target ? 'met' : 'MISSED'}`,
  ])
  const widths = header.map((_, i) => Math.max(...[header, ...rows].map((row) => row[i]?.length ?? 0)))
  const line = (cells: string[]) => `| ${cells.map((cell, i) => cell.padEnd(widths[i] ?? 0)).join(' | ')} |`
  const table = [header, widths.map((width) => '-'.repeat(width)), ...rows].map(line)
  console.log(['', `## ${title}`, '', ...table].join('\n'))
}
