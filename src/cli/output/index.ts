export { jsonText, printJson } from './json.ts'
export { progress } from './progress.ts'
export { type Column, pad, table } from './table.ts'
export { clip, safeText, widthOf } from './text.ts'
