// Bundles web/ into one page, as a module that the gateway imports: it then needs no files, on Workers either.
import { createHash } from 'node:crypto'
import { readFileSync, writeFileSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { build } from 'esbuild'

const pathOf = (name) => fileURLToPath(new URL(`../${name}`, import.meta.url))
const read = (name) => readFileSync(pathOf(name), 'utf8')

async function bundle(entry, options) {
  const { outputFiles } = await build({
    entryPoints: [pathOf(entry)],
    bundle: true,
    minify: true,
    format: 'esm',
    target: ['chrome123', 'firefox128', 'safari17.5'],
    write: false,
    ...options,
  })
  return outputFiles[0].text
}

// A browser hashes an inline script after turning CRLF into LF.
const notice = `/*! Includes uPlot.\n\n${read('node_modules/uplot/LICENSE').replaceAll('\r', '')}\n*/`
const script = await bundle('web/main.ts', { banner: { js: notice } })
const style = await bundle('web/styles/index.css')
const hashOf = (text) => `sha256-${createHash('sha256').update(text).digest('base64')}`

const parts = {
  style: `<style>${style}</style>`,
  script: `<script type="module">${script}</script>`,
  icon: `<link rel="icon" href="data:image/svg+xml,${encodeURIComponent(read('web/icon.svg'))}">`,
}
const html = read('web/index.html').replace(/<!-- (\w+) -->/g, (_, name) => parts[name])

writeFileSync(
  pathOf('src/gateway/dashboard/page.generated.ts'),
  `// Made from web/ by scripts/build-web.mjs.
export const page = ${JSON.stringify({ html, scriptHash: hashOf(script), styleHash: hashOf(style) })}
`,
)
