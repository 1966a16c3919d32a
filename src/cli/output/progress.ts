import { clip, safeText } from './text.ts'

export interface Progress {
  /** Without a total, `done` is shown as a count. */
  update(done: number, total?: number): void
  /** Wipes the bar. */
  stop(): void
}

interface Terminal {
  readonly isTTY?: boolean
  readonly columns?: number
  write(text: string): unknown
}

const BAR_WIDTH = 24
const REDRAW_MS = 200
const WIPE_LINE = '\r\x1b[K'

/** A bar on standard error. It shows only on a terminal, and only once the work has taken a moment. */
export function progress(label: string, terminal: Terminal = process.stderr, now = Date.now): Progress {
  let drawnAt = now()
  let visible = false
  return {
    update(done, total) {
      if (!terminal.isTTY || now() - drawnAt < REDRAW_MS) return
      drawnAt = now()
      visible = true
      const line = `${safeText(label)} ${total ? bar(Math.min(1, done / total)) : done.toLocaleString('en-US')}`
      terminal.write(WIPE_LINE + clip(line, (terminal.columns || 80) - 1))
    },
    stop() {
      if (visible) terminal.write(WIPE_LINE)
      visible = false
    },
  }
}

function bar(share: number): string {
  return `${'█'.repeat(Math.round(share * BAR_WIDTH)).padEnd(BAR_WIDTH, '░')} ${Math.floor(share * 100)}%`
}
