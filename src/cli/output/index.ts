export { jsonText, printJson } from './json.ts'
export { type Progress, progress } from './progress.ts'
export { type Column, table } from './table.ts'
export { clip, safeText, widthOf } from './text.ts'
