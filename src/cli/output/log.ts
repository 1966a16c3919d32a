import type { Log } from '../../gateway/log.ts'

const LEVELS = ['info', 'warn', 'error']
const LOG_DELAY_MS = 20
const LOG_BACKLOG_BYTES = 8 * 2 ** 20

/** One JSON line for each record, written in batches. A reader that falls far behind loses lines, and is told. */
export function logTo(output: NodeJS.WriteStream, least: string): Log {
  const levels = LEVELS.slice(LEVELS.indexOf(least))
  let lines: string[] = []
  let lost = 0
  function flush(): void {
    if (output.writableLength > LOG_BACKLOG_BYTES) lost += lines.length
    else {
      if (lost > 0) lines.unshift(JSON.stringify({ time: Date.now(), level: 'warn', event: 'log_lost', count: lost }))
      output.write(`${lines.join('\n')}\n`)
      lost = 0
    }
    lines = []
  }
  return (record) => {
    if (levels.includes(record.level) && lines.push(JSON.stringify(record)) === 1) setTimeout(flush, LOG_DELAY_MS)
  }
}
