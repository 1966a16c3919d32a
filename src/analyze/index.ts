import { stat } from 'node:fs/promises'
import { SameworldError } from '../base/errors.ts'
import { count, plural } from '../base/figures.ts'
import { Intake } from './intake.ts'
import { Batches } from './layouts/batch.ts'
import type { Context } from './layouts/call.ts'
import { type Layout, Layouts } from './layouts/index.ts'
import { FieldNames } from './layouts/names.ts'
import { Times } from './layouts/times.ts'
import type { Options } from './options.ts'
import { readRecords } from './read/index.ts'
import { Problems } from './read/problems.ts'
import { STANDARD_INPUT } from './read/text.ts'
import type { FileReport, Report } from './report.ts'
import { studyCalls } from './study/index.ts'

/** With fewer of the calls timed than this, lifetimes would be guesswork. */
const ENOUGH_TIMED = 0.9

const WHY_EMPTY: Partial<Record<Layout, string>> = {
  LiteLLM: 'LiteLLM keeps them only with store_prompts_in_spend_logs: true, and with message logging on.',
  Helicone: 'Helicone may keep them behind signed_body_url: export with the bodies included.',
  Langfuse: 'A trace downloaded from the Langfuse UI omits them: export the observations through its API.',
  OpenTelemetry: 'Have the instrumentation capture message content.',
}

const refusal = (message: string) => new SameworldError('invalid_log', message)

/** Reads the files as one log. `onProgress` is told the bytes read and, unless they come from a pipe, the total. */
export async function analyze(
  paths: readonly string[],
  options: Options = {},
  onProgress: (done: number, total?: number) => void = () => {},
): Promise<Report> {
  const intake = new Intake()
  const names = new FieldNames(options)
  const batches = new Batches()
  const sizes = await Promise.all(
    paths.map((path) =>
      stat(path).then(
        ({ size }) => size,
        () => 0,
      ),
    ),
  )
  const total = sizes.includes(0) ? undefined : sizes.reduce((sum, size) => sum + size, 0)
  const files: FileReport[] = []
  const notes = new Set<string>()
  let done = 0
  let lacksUnit = false

  for (const path of paths) {
    const problems = new Problems(path === STANDARD_INPUT ? 'standard input' : path)
    const times = new Times(options, problems)
    const add: Context['add'] = (call, line, size) => intake.add(call, line, size, problems)
    const layouts = new Layouts({ options, names, times, problems, add, settle: intake.settle.bind(intake) }, batches)
    const before = intake.calls.count
    const onRead = (bytes: number) => {
      done += bytes
      onProgress(done, total)
    }
    const format = await readRecords({ path, options, names, problems, emit: layouts.take, onRead })
    layouts.end()
    lacksUnit ||= times.lacksUnit
    for (const note of layouts.records.leftOut.notes) notes.add(note)
    const file = {
      name: problems.file,
      format: [...layouts.seen].join(', ') || format,
      requests: intake.calls.count - before,
      fields: layouts.records.fields(),
      problems: problems.list(),
    }
    if (file.requests === 0 && !layouts.seen.has('OpenAI batch output'))
      throw problems.refusal(whyNothing(file, options, [...layouts.seen]))
    files.push(file)
  }

  const requests = intake.calls.count
  if (requests === 0) {
    throw refusal('An OpenAI batch output file holds answers but no requests. Pass the batch’s input file as well.')
  }
  names.checkAllFound(files.flatMap(({ fields }) => fields.unused ?? []))
  if (intake.isOneStandIn) {
    throw refusal(
      'Every input is the same, yet their token counts differ: the log holds a stand-in for them. Name the real field with --input, or log the requests.',
    )
  }

  const timed = !lacksUnit && intake.timed >= ENOUGH_TIMED * requests
  const whyUntimed = lacksUnit
    ? 'The times are numbers too small to be dates, so their unit is ambiguous. Pass --time-unit.'
    : `${intake.timed === 0 ? 'No' : `Only ${count(intake.timed)} of the`} requests have a time. Name its field with --time.`
  if (!timed && (options.ttl !== undefined || options.lifetimes)) throw refusal(`Lifetimes need times. ${whyUntimed}`)

  if (!timed && intake.timed > 0) notes.add(`Lifetimes are not shown. ${whyUntimed}`)
  if (batches.unmatchedResults > 0) {
    notes.add(`No request has the custom_id of ${plural(batches.unmatchedResults, 'batch result')}.`)
  }
  return { ...studyCalls(intake, options, timed), files, notes: [...notes] }
}

function whyNothing({ fields, problems }: FileReport, options: Options, [layout]: Layout[]): string {
  const found = (kind: string) => problems.find((problem) => problem.kind === kind)
  const empty = found('empty')
  if (empty) {
    const fix = (layout && WHY_EMPTY[layout]) ?? 'Log the requests themselves, or name another field with --input.'
    return `all request bodies (${count(empty.count)}) are empty or redacted, so repeats cannot be told. ${fix}`
  }
  if (found('no_input')) {
    const have = Object.values(fields)
      .flat()
      .filter((name) => !options.input?.includes(name))
    const cause = options.input
      ? `no record has the field ${options.input.join(' or ')}, which --input names.`
      : 'no record has a field such as prompt, query or messages. Name the field with --input.'
    return have.length > 0 ? `${cause} The log has: ${have.join(', ')}.` : cause
  }
  const broken = found('broken')
  if (broken) return `no record can be read: ${broken.message}. If it is not JSON or a table, pass --format lines.`
  return layout
    ? `this ${layout} export holds no call to a model. To count something else, name its field with --input.`
    : 'it holds no requests.'
}
