export { type Comparisons, estimateStaleRate, type Interval, proportion } from './intervals.ts'
export { type Assessment, assess, type Term, type Terms, type Verdict } from './rule.ts'
