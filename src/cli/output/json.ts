import { escapeUnit } from './text.ts'

/** Indented JSON that is also safe to show: JSON.stringify leaves C1 controls and bidirectional characters as they are. */
export function jsonText(value: unknown): string {
  return JSON.stringify(value, null, 2).replace(/[\u007f-\u009f\p{Bidi_Control}\p{Zl}\p{Zp}]/gu, escapeUnit)
}

export function printJson(value: unknown): void {
  process.stdout.write(`${jsonText(value)}\n`)
}
