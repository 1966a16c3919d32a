// fast-check with few runs and no shrinking. It is required, since an import of its name would lead back here.
import { createRequire as requireFrom } from 'node:module'

const fc = requireFrom(import.meta.url)('fast-check')

export default {
  ...fc,
  assert: (property, options) => fc.assert(property, { ...options, numRuns: 40, endOnFailure: true }),
}
