// Installs and builds when either is out of date, so that every npm script works on a fresh clone.
import { execSync } from 'node:child_process'
import { readdirSync, statSync } from 'node:fs'

const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0
const newestIn = (folder) =>
  changedAt(folder) && Math.max(...readdirSync(folder, { recursive: true }).map((f) => changedAt(`${folder}/${f}`)))
// Set-up reports go to standard error, leaving standard output to the job itself.
const run = (command) => execSync(command, { stdio: ['ignore', 2, 2] })

if (changedAt('node_modules/.package-lock.json') < changedAt('package-lock.json')) {
  run('npm ci --include=dev --ignore-scripts --loglevel=error')
}
if (changedAt('dist/index.js') < Math.max(newestIn('src'), newestIn('web'))) run('npm run --silent build')
