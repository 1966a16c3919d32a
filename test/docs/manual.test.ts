import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { dirname, join, resolve } from 'node:path'
import ts from 'typescript'
import { expect, test } from 'vitest'

const pages = [
  'README.md',
  ...readdirSync('docs')
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
]
const read = (path) => readFileSync(path, 'utf8')
const proseOf = (path) => read(path).replace(/```.*?```/gs, '')

test('every TypeScript example in the manual type-checks', { timeout: 240_000 }, () => {
  const examples = new Map<string, string>()
  for (const page of pages) {
    for (const [index, [, code]] of [...read(page).matchAll(/```ts\n(.*?)```/gs)].entries()) {
      examples.set(resolve(`${page}.${index + 1}.ts`), `${code}\nexport {}`)
    }
  }
  const { options } = ts.parseJsonConfigFileContent(JSON.parse(read('tsconfig.json')), ts.sys, resolve('.'))
  const settings = { ...options, noUnusedLocals: false, incremental: false, tsBuildInfoFile: undefined }
  const host = { ...ts.createCompilerHost(settings), readFile: (path) => examples.get(path) ?? ts.sys.readFile(path) }
  host.getSourceFile = (path, target) => ts.createSourceFile(path, host.readFile(path) ?? '', target)
  const program = ts.createProgram([...examples.keys()], settings, host)
  const errors = [...examples.keys()].flatMap((path) => ts.getPreEmitDiagnostics(program, program.getSourceFile(path)))
  expect(examples.size).toBeGreaterThan(10)
  expect(ts.formatDiagnostics(errors, host)).toBe('')
})

test('every link in the manual leads somewhere, and the README lists every page', () => {
  const anchorsOf = (path) =>
    [...proseOf(path).matchAll(/^#+ (.+)$/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    )
  const broken = pages.flatMap((page) =>
    [...proseOf(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)]
      .filter(([, file, anchor]) => {
        const target = file ? join(dirname(page), file) : page
        return !existsSync(target) || (anchor && !anchorsOf(target).includes(anchor))
      })
      .map(([link]) => `${page}: ${link}`),
  )
  expect(broken).toEqual([])
  expect(pages.slice(1).filter((page) => !read('README.md').includes(`(${page})`))).toEqual([])
})

test('the reference has every reason and error code', () => {
  const codes = ['src/base/reasons.ts', 'src/base/errors.ts'].flatMap((path) => [
    ...read(path).matchAll(/[|=] '([a-z_]+)'/g),
  ])
  expect(codes.length).toBeGreaterThan(50)
  expect(codes.map(([, code]) => code).filter((code) => !read('docs/codes.md').includes(`\`${code}\``))).toEqual([])
})
