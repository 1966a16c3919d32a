// How long a new process takes to import each entry point, and to run the command, beside Node doing nothing.
import { execFileSync } from 'node:child_process'
import { median } from '../harness.ts'

const importing = (name: string) => [`import '${name}'`, ['--input-type=module', '-e', `import '${name}'`]] as const
const ENTRIES = ['sameworld', 'sameworld/disk', 'sameworld/fetch', 'sameworld/ai-sdk', 'sameworld/gateway']
const jobs = [
  ['nothing', ['--input-type=module', '-e', '']] as const,
  ...[...ENTRIES, 'lru-cache', 'cache-manager', 'bentocache'].map(importing),
  ['sameworld --help', ['dist/cli.js', '--help']] as const,
].map(([name, args]) => ({ name, args, times: [] as number[] }))

for (let round = 0; round < 9; round++) {
  for (const { args, times } of jobs) {
    const start = performance.now()
    execFileSync(process.execPath, args)
    times.push(performance.now() - start)
  }
}

console.log('\n## Starting a process\n\n| job | ms |\n|---|---|')
for (const { name, times } of jobs) console.log(`| ${name} | ${median(times).toFixed(0)} |`)
