import { memory } from 'sameworld'
import { test } from 'vitest'
import { promiseCases } from './index.ts'

for (const { name, run } of promiseCases(memory)) test(name, run)
