import { stat, writeFile } from 'node:fs/promises'
import { type Command, Option } from 'commander'
import { DATE_ORDERS, FORMATS, type Options, TIME_UNITS } from '../analyze/options.ts'
import { parseDuration } from '../base/duration.ts'
import { messageOf, SameworldError } from '../base/errors.ts'
import { checkOption } from '../base/options.ts'
import { printJson, progress } from './output/index.ts'

const MOST_POINTS = 100

type Flags = Options & { json?: boolean; html?: string }

export function register(program: Command): void {
  program
    .command('analyze')
    .description('tell from request logs whether each call site is worth caching')
    .argument(
      '[files...]',
      'JSON Lines, JSON, CSV, TSV, text, HAR or trace exports, gzipped or not; - for standard input',
    )
    .optionsGroup('Fields, where the usual names are not found (a.b reaches inside):')
    .option('--input <fields>', 'what the answer depends on, comma-separated; . for the whole record', names)
    .option('--tenant <field>', 'the tenant, whose entries are kept apart')
    .option('--user <field>', 'the user, to see whether answers differ by user')
    .option('--task <field>', 'the call site')
    .option('--time <field>', 'when the call began')
    .option('--duration <field>', 'how long it took, in milliseconds')
    .option('--output <field>', 'the answer')
    .option('--cost <field>', 'what it cost, in dollars')
    .option('--ignore <fields>', 'fields to leave out, comma-separated', names)
    .optionsGroup('Reading:')
    .addOption(new Option('--format <format>', 'where name and content mislead').choices(FORMATS))
    .option('--encoding <name>', 'such as utf-16le or windows-1252 (default: utf-8)')
    .option('--no-quotes', 'quotation marks in a table are ordinary characters')
    .addOption(new Option('--date-order <order>', 'of dates such as 01/02/2026').choices(DATE_ORDERS))
    .addOption(new Option('--time-unit <unit>', 'of times given as numbers').choices(Object.keys(TIME_UNITS)))
    .optionsGroup('The rule, h·C > h·s·L + k:')
    .option('--call-cost <usd>', 'C, in place of logged or listed prices', amount('--call-cost'))
    .option('--usd-per-second <usd>', 'what a second of waiting adds to C', amount('--usd-per-second'))
    .option('--stale-rate <fraction>', 's, in place of what logged answers show', amount('--stale-rate', 1))
    .option('--stale-cost <usd>', 'L, the cost of one stale answer', amount('--stale-cost'))
    .option('--overhead <usd>', 'k, the cache’s own cost per call (default: 0)', amount('--overhead'))
    .option('--ttl <duration>', 'the lifetime to judge by, such as 1h (default: none)', (text) =>
      parseDuration(text, '--ttl'),
    )
    .optionsGroup('Output:')
    .option('--capacities <list>', 'LRU sizes to report, such as 100,1000', curve('--capacities', capacity))
    .option('--lifetimes <list>', 'lifetimes to report, such as 5m,1h', curve('--lifetimes', parseDuration))
    .option('--json', 'print the whole report as JSON')
    .option('--html <file>', 'also write a self-contained page with plots')
    .action(run)
}

async function run(files: string[], { json, html, ...options }: Flags): Promise<void> {
  checkOption(files.length > 0 || !process.stdin.isTTY, 'A log', 'named, or piped to standard input')
  if (html !== undefined) await checkNotALog(html, files)
  const { analyze } = await import('../analyze/index.ts')
  const bar = progress('Reading')
  const report = await analyze(files.length > 0 ? files : ['-'], options, bar.update).finally(bar.stop)
  if (html !== undefined) {
    const { pageOf } = await import('../analyze/html/page.ts')
    await writeFile(html, pageOf(report)).catch((cause) => {
      throw new SameworldError('invalid_option', `--html cannot be written: ${messageOf(cause)}`, { cause })
    })
  }
  if (json) return printJson(report)
  const { analysisText } = await import('./output/analysis.ts')
  process.stdout.write(analysisText(report))
}

/** `--html *.jsonl` takes the first log for the page's name. */
async function checkNotALog(page: string, files: string[]): Promise<void> {
  const [target, ...logs] = await Promise.all([page, ...files].map((path) => stat(path).catch(() => undefined)))
  const isRead = logs.some((log) => target && log?.ino === target.ino && log.dev === target.dev)
  const mayBeLog = target?.isFile() && /\.(jsonl?|ndjson|[ct]sv|txt|log|har|gz)$/i.test(page)
  checkOption(!isRead && !mayBeLog, '--html', 'followed by a name for the page, such as report.html, and not by a log')
}

function names(text: string, earlier: string[] = []): string[] {
  return [...earlier, ...text.split(',').map((name) => name.trim())]
}

function amount(flag: string, most = Number.MAX_VALUE): (text: string) => number {
  return (text) => {
    const value = text.trim() === '' ? Number.NaN : Number(text)
    checkOption(value >= 0 && value <= most, flag, most === 1 ? 'a fraction from 0 to 1' : 'a number, zero or more')
    return value
  }
}

function capacity(text: string, flag: string): number {
  checkOption(/^[1-9]\d{0,14}$/.test(text), flag, 'whole numbers above zero, such as 100,1000')
  return Number(text)
}

function curve(flag: string, parse: (text: string, flag: string) => number): (text: string) => number[] {
  return (text) => {
    const values = new Set(names(text).map((each) => parse(each, flag)))
    checkOption(values.size <= MOST_POINTS, flag, `at most ${MOST_POINTS} values`)
    return [...values].sort((a, b) => a - b)
  }
}
