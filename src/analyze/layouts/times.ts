import { type Options, TIME_UNITS } from '../options.ts'
import type { Problems } from '../read/problems.ts'
import { isNothing } from './numbers.ts'

const MONTHS = ['jan', 'feb', 'mar', 'apr', 'may', 'jun', 'jul', 'aug', 'sep', 'oct', 'nov', 'dec']
const ISO_UTC = /^\d{4}-\d\d-\d\dT\d\d:\d\d:[0-5]\d(?:\.\d+)?Z$/
const SECONDS_AT = 17
const NUMBER = /^\d+(\.\d+)?(e\+?\d+)?$/i
const EPOCH = /^\d{15,}$/
const COMPACT = /^((?:19|20)\d\d)([01]\d)([0-3]\d)(?:T?(\d\d)(\d\d)(\d\d)(Z)?)?$/
const WEEKDAY = /^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? /i
const DATE = /^([a-z]+|\d{1,4})(?:st|nd|rd|th)?([-/. ]) ?([a-z]+|\d\d?)(?:st|nd|rd|th)?,?[-/. ] ?(\d{1,4})/i
const CLOCK =
  /^(?:(?:,? (?:at )?|[T:_])(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?([ap]m)?)? ?(?:Z|UTC|GMT)? ?(?:([-+])(\d\d?):?(\d\d)?)?(?: ?\(.*\))?$/i
/** Numbers below this are no date after 1973 in any unit. */
const EARLIEST_EPOCH = 1e8
const LATEST = Date.UTC(3000, 0)

/** Reads the times of one file as milliseconds. A time without a zone is UTC, wherever this runs. */
export class Times {
  unit: Options['timeUnit']
  /** Some times were small numbers, which give an order but no durations. */
  lacksUnit = false
  private order: Options['dateOrder']
  private readonly problems: Problems
  private readonly minute = { digits: 0, time: Number.NaN }
  private last: { text: string; time: number } | undefined

  constructor(options: Options, problems: Problems) {
    this.unit = options.timeUnit
    this.order = options.dateOrder
    this.problems = problems
  }

  /** A day above 12 shows which of day and month comes first. */
  learn(value: unknown): void {
    if (this.order || typeof value !== 'string') return
    const [, first, second] = /^\s*(\d\d?)[-/](\d\d?)[-/]\d/.exec(value) ?? []
    if (Number(first) > 12) this.order = 'dmy'
    else if (Number(second) > 12) this.order = 'mdy'
  }

  read(value: unknown, line: number): number | undefined {
    const time = this.parse(value, line)
    if (time >= 0 && time < LATEST) return time
    if (!isNothing(value)) this.problems.add('bad_time', line)
    return undefined
  }

  private parse(value: unknown, line: number): number {
    if (typeof value === 'number') return this.fromNumber(value)
    // OpenTelemetry's [seconds, nanoseconds].
    if (Array.isArray(value) && value.every(Number.isFinite)) return value[0] * 1000 + value[1] / 1e6
    if (typeof value !== 'string' || value.length > 100) return Number.NaN
    if (ISO_UTC.test(value)) return this.fromIso(value)
    if (EPOCH.test(value)) return this.fromNumber(Number(value))
    if (value !== this.last?.text) this.last = { text: value, time: this.fromText(value, line) }
    return this.last.time
  }

  /** The commonest spelling. Its minute is nearly always the last one's, so only the seconds are read. */
  private fromIso(text: string): number {
    const { minute } = this
    const digit = (at: number) => text.charCodeAt(at) - 48
    const pair = (at: number) => 10 * digit(at) + digit(at + 1)
    const digits = pair(0) * 1e10 + pair(2) * 1e8 + pair(5) * 1e6 + pair(8) * 1e4 + pair(11) * 100 + pair(14)
    if (digits !== minute.digits) {
      minute.digits = digits
      minute.time = Date.parse(`${text.slice(0, SECONDS_AT)}00Z`)
    }
    let fraction = 0
    for (let at = SECONDS_AT + 3, worth = 1e5; at < text.length - 1; at++, worth /= 10) fraction += digit(at) * worth
    return minute.time + pair(SECONDS_AT) * 1000 + fraction / 1000
  }

  private fromNumber(value: number): number {
    if (this.unit) return value * TIME_UNITS[this.unit]
    if (value < EARLIEST_EPOCH) this.lacksUnit = true
    if (value < 1e11) return value * 1000
    return value < 1e14 ? value : value / (value < 1e17 ? 1e3 : 1e6)
  }

  private fromText(given: string, line: number): number {
    const plain = given.normalize('NFKC').trim().replace(/\s+/g, ' ').replace(WEEKDAY, '')
    const text = plain.replace(COMPACT, (_, y, m, d, h = 0, min = '00', s = '00') => `${y}-${m}-${d} ${h}:${min}:${s}`)
    if (NUMBER.test(text)) return this.fromNumber(Number(text))
    const date = DATE.exec(text)
    const clock = date && CLOCK.exec(text.slice(date[0].length))
    if (!clock) return Number.NaN
    const [year = 0, month = 0, day = 0] = this.arrange(date, line)
    const midnight = new Date(Date.UTC(year < 100 ? 2000 + year : year, month - 1, day))
    return midnight.getUTCMonth() === month - 1 ? midnight.getTime() + timeOfDay(clock) : Number.NaN
  }

  /** Year, month and day. */
  private arrange([, first = '', separator, second = '', third = '']: string[], line: number): number[] {
    const [a = 0, b = 0, c = 0] = [first, second, third].map(
      (part) => Number(part) || MONTHS.indexOf(part.slice(0, 3).toLowerCase()) + 1,
    )
    if (/^\d{4}$/.test(first)) return [a, b, c]
    if (/^\D/.test(first)) return [c, a, b]
    if (/^\D/.test(second) || a === b) return [c, b, a]
    this.learn(`${a}/${b}/${c}`)
    const order = this.order ?? (separator === '.' ? 'dmy' : undefined)
    if (order) return order === 'dmy' ? [c, b, a] : [c, a, b]
    throw this.problems.refusal(
      'the date is ambiguous: it could begin with the day or the month. Pass --date-order dmy or --date-order mdy.',
      line,
    )
  }
}

function timeOfDay([, hour = '0', minute = '0', second = '0', half, sign, zoneHour = '0', zoneMinute = '0']: string[]) {
  const hours = half ? (Number(hour) % 12) + (half.toLowerCase() === 'pm' ? 12 : 0) : Number(hour)
  const seconds = Number(second.replace(',', '.'))
  if (hours > 24 || Number(minute) > 59 || seconds >= 61) return Number.NaN
  const offset = (sign === '-' ? -1 : 1) * (Number(zoneHour) * 60 + Number(zoneMinute))
  return (hours * 60 + Number(minute) - offset) * 60_000 + Math.round(seconds * 1e6) / 1000
}
