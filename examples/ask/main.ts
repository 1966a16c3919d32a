import { isUtf8 } from 'node:buffer'
import { readFile } from 'node:fs/promises'
import { join, resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import { parseArgs } from 'node:util'
import { type ArtifactRef, type Cache, createCache, local } from 'sameworld'
import { disk } from 'sameworld/disk'
import { listFiles, MEDIA_TYPES, mediaTypeOf } from './documents.ts'
import { definePipeline, type Model } from './pipeline.ts'
import { Tally } from './tally.ts'

const USAGE = `Usage: npm start -- [FOLDER "QUESTION"] [options]

  --model NAME     answer with this model, through the OpenAI SDK (key: OPENAI_API_KEY)
  --base-url URL   any compatible server (default: OPENAI_BASE_URL, or else OpenAI)
  --policy FILE    what may be sent (default: examples/ask/policy.json)
  --dir DIR        where the cache is kept (default: .sameworld)`

const DEFAULT_QUESTION = 'Why are similar inputs not matched?'
const FILES_AT_ONCE = 32

const inRepository = (path: string) => fileURLToPath(new URL(`../../${path}`, import.meta.url))
// npm runs scripts from the package's folder, and leaves the user's own in INIT_CWD.
const asTyped = (path: string | undefined) => path && resolve(process.env.INIT_CWD ?? '.', path)
// Documents and models must not be able to send control sequences to the terminal.
const safe = (text: string) => text.replace(/[^\P{Cc}\n\t]|\p{Bidi_Control}/gu, '\ufffd')
const say = (text: string) => console.log(safe(text))
const note = (text: string) => console.error(safe(text))

async function storeDocuments(cache: Cache, folder: string): Promise<ArtifactRef[]> {
  const files = await listFiles(folder).catch((error) => {
    throw new Error(`${folder} cannot be read as a folder (${error.code}).`)
  })
  for (const { path, isOrdinary } of files) if (!isOrdinary) note(`Left out ${path}: it is a link or a special file.`)
  const ordinary = files.flatMap(({ path, isOrdinary }) => (isOrdinary ? path : []))
  const paths = ordinary.filter(mediaTypeOf)
  const kinds = Object.keys(MEDIA_TYPES).join(' ')
  if (paths.length < ordinary.length) note(`Left out ${ordinary.length - paths.length} file(s) that are not ${kinds}`)
  const store = async (source: string) => {
    const bytes = await readFile(join(folder, source)).catch((error) => note(`Left out ${source}: ${error.code}`))
    if (!bytes) return []
    if (isUtf8(bytes) && !bytes.includes(0))
      return cache.raw.put(local, bytes, { source, mediaType: mediaTypeOf(source) })
    note(`Left out ${source}: it is not UTF-8 text. Save it as UTF-8.`)
    return []
  }
  const documents: ArtifactRef[] = []
  for (let from = 0; from < paths.length; from += FILES_AT_ONCE) {
    documents.push(...(await Promise.all(paths.slice(from, from + FILES_AT_ONCE).map(store))).flat())
  }
  if (documents.length === 0)
    throw new Error(`${folder} has no documents to read. They must be UTF-8 and end in ${kinds}`)
  return documents
}

async function modelOf(name: string, baseURL = process.env.OPENAI_BASE_URL): Promise<Model> {
  const { default: OpenAI } = await import('openai')
  // A local server needs no key, but the SDK insists on one.
  const apiKey = process.env.OPENAI_API_KEY || (baseURL && 'none')
  if (!apiKey) throw new Error('--model needs OPENAI_API_KEY, or --base-url for a server that takes no key.')
  return { name, client: new OpenAI({ baseURL, apiKey }) }
}

async function ask(cache: Cache, folder: string, typed: string, policyFile: string, model: Model | undefined) {
  const tally = new Tally(cache)
  const documents = await tally.stage('raw (files)', () => storeDocuments(cache, folder))
  const { parse, search, answer, review, tidy } = definePipeline(cache, documents, policyFile, model)
  const question = tidy(typed)
  say(`Question: ${question}\n`)

  // `review` alone would do all of this. Each stage is called first so that its own hits can be shown.
  await tally.stage('derived (parse)', () => parse.many(local, documents))
  const found = await tally.stage('retrieval (search)', () => search.lookup(local, question))
  if (found.state !== 'found') return say(`No passage matches the question.\n\n${tally}`)
  await tally.stage('derived (answer)', () => answer(local, { question, passages: found.value }))
  const { text, sources, objections } = await tally.stage('decision (review)', () => review(local, question))

  if (objections.length > 0) say(`Decision: the answer may not be sent, because ${objections.join(' and ')}.`)
  else {
    const how = model ? `Answered by ${model.name} from` : 'No model was used: this is the best passage, quoted from'
    say(`${text}\n\n${how} ${sources.join(', ')}.\nDecision: the answer may be sent.`)
  }
  say(`\n${tally}`)
}

async function main(): Promise<void> {
  const text = { type: 'string' } as const
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: { model: text, 'base-url': text, policy: text, dir: text, help: { type: 'boolean', short: 'h' } },
  })
  if (values.help) return say(USAGE)
  const [folder, ...words] = positionals
  const question = folder === undefined ? DEFAULT_QUESTION : words.join(' ')
  if (question.trim() === '') throw new Error(`A question must follow the folder.\n\n${USAGE}`)
  const model = values.model === undefined ? undefined : await modelOf(values.model, values['base-url'])
  const policyFile = asTyped(values.policy) || inRepository('examples/ask/policy.json')
  const cache = createCache({ store: disk(asTyped(values.dir) || inRepository('.sameworld')) })
  try {
    await ask(cache, asTyped(folder) || inRepository('docs'), question, policyFile, model)
  } finally {
    await cache.close()
  }
}

// A reader such as `head` may leave early.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error
})

await main().catch((error: Error) => {
  note(error.message)
  process.exitCode = 1
})
