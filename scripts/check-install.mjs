// Installs the package as users do, from a tarball and from git, and runs the README's first example against each.
import { match } from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { entryPoints } from './entry-points.mjs'

const scratch = mkdtempSync(join(tmpdir(), 'sameworld-install-'))
const run = (cwd, command, ...args) => execFileSync(command, args, { cwd, encoding: 'utf8' })
const [, example] = /```js\n(.*?)```/s.exec(readFileSync('README.md', 'utf8'))
// Every entry must load without the optional peers. The Durable Object class needs the Workers runtime.
const imports = entryPoints.filter(({ name }) => !/cloudflare|otel/.test(name)).map(({ name }) => `import '${name}'`)

try {
  const tarball = run('.', 'npm', 'pack', '--silent', '--pack-destination', scratch).trim().split('\n').at(-1)
  for (const [how, source] of Object.entries({ pack: join(scratch, tarball), git: `git+${pathToFileURL('.')}` })) {
    const app = join(scratch, how)
    mkdirSync(app)
    writeFileSync(join(app, 'package.json'), '{ "private": true }')
    writeFileSync(join(app, 'example.mjs'), example)
    writeFileSync(join(app, 'imports.mjs'), imports.join('\n'))
    run(app, 'npm', 'install', '--loglevel=error', source)
    for (const node of [process.execPath, process.env.SAMEWORLD_NODE24].filter(Boolean)) {
      match(run(app, node, 'example.mjs'), /^hit\norder:42 was invalidated at /)
      run(app, node, 'imports.mjs')
      match(run(app, node, 'node_modules/.bin/sameworld', '--help'), /invalidate/)
      console.log(`Installed from ${how}, the README's example runs on Node ${run(app, node, '--version').trim()}`)
    }
  }
} finally {
  rmSync(scratch, { recursive: true })
}
