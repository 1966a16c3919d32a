/** What a request's headers ask of the cache, and which of them join its key. */
import { SameworldError } from '../../base/errors.ts'
import { checkOption } from '../../base/options.ts'
import { sha256 } from '../../key/encode.ts'
import { isTaskName, LONGEST_TASK_NAME, type Settings } from './options.ts'
import type { HeaderMap } from './types.ts'

export interface Directives {
  task: string | undefined
  entities: readonly string[]
  versions: Readonly<Record<string, unknown>> | undefined
  sample: number | undefined
  noStore: boolean
  refresh: boolean
  onlyIfCached: boolean
  /** Milliseconds. */
  maxAge: number | undefined
  /** The names of the headers that join the key. */
  readonly keyed: string[]
}

const OURS = 'sameworld-'

/** Transport, client telemetry and tracing. Any other header might select an account or change the answer. */
const NOISE = new RegExp(
  `^(${[
    'accept(-encoding|-language)?|content-(type|length)|transfer-encoding|connection|keep-alive|te|expect',
    'pragma|priority|date|origin|referer|dnt|via|forwarded|cdn-loop|x-real-ip|sec-(fetch|ch)-.*',
    'x-forwarded-(for|proto|port|scheme)',
    'cf-(ray|visitor|ipcountry|connecting-ip)|user-agent|x-stainless-.*|x-goog-api-client|x-server-timeout|x-ms-useragent',
    'traceparent|tracestate|baggage|b3|x-b3-.*|x-datadog-.*|newrelic|sentry-trace|x-cloud-trace-context',
    '(.*-)?(request|trace|span|correlation)-id|(x-)?idempotency-key',
  ].join('|')})$`,
)

const listOf = (value: string) => value.split(',').flatMap((item) => item.trim() || [])

export function directivesOf(headers: HeaderMap, settings: Settings): Directives {
  const { task, entities, versions, sample } = settings
  const directives: Directives = {
    task,
    entities,
    versions,
    sample,
    noStore: false,
    refresh: false,
    onlyIfCached: false,
    maxAge: undefined,
    keyed: [],
  }
  for (const name in headers) {
    if (name === 'cache-control') readCacheControl(headers[name] as string, directives)
    else if (name.startsWith(OURS)) readOwn(name, (headers[name] as string).trim(), directives)
    else if (!NOISE.test(name) && !settings.ignoreHeaders.has(name)) directives.keyed.push(name)
  }
  return directives
}

function readCacheControl(value: string, directives: Directives): void {
  for (const directive of listOf(value.toLowerCase())) {
    if (directive === 'no-store') directives.noStore = true
    else if (directive === 'no-cache') directives.refresh = true
    else if (directive === 'only-if-cached') directives.onlyIfCached = true
    else if (directive.startsWith('max-age')) {
      const seconds = /^max-age="?(\d+)"?$/.exec(directive)?.[1]
      checkOption(seconds !== undefined, 'max-age in Cache-Control', 'a whole number of seconds, as in max-age=60')
      directives.maxAge = Math.min(directives.maxAge ?? Infinity, Number(seconds) * 1000)
    }
  }
}

function readOwn(name: string, value: string, directives: Directives): void {
  if (name === 'sameworld-task') {
    checkOption(isTaskName(value), 'Sameworld-Task', `a name of up to ${LONGEST_TASK_NAME} characters`)
    directives.task = value
  } else if (name === 'sameworld-entities') {
    directives.entities = [...new Set([...directives.entities, ...listOf(value).map(decoded)])].sort()
  } else if (name === 'sameworld-versions') {
    const pairs = listOf(value).map((pair) => /^([\w.-]+)\s*=\s*(.+)$/.exec(pair)?.slice(1) ?? [])
    const added = Object.fromEntries(pairs)
    const isNew = ([version]: string[]) => version !== undefined && !Object.hasOwn(directives.versions ?? {}, version)
    const holds = pairs.every(isNew) && Object.keys(added).length === pairs.length
    checkOption(holds, 'Sameworld-Versions', "pairs such as 'prompt=3, corpus=a1', each with a name of its own")
    directives.versions = { ...directives.versions, ...added }
  } else if (name === 'sameworld-sample') {
    checkOption(/^\d{1,15}$/.test(value), 'Sameworld-Sample', 'a whole number, 0 or more')
    directives.sample = Number(value)
  } else {
    const known = 'Sameworld-Task, Sameworld-Entities, Sameworld-Versions and Sameworld-Sample'
    throw new SameworldError('invalid_option', `There is no header '${name.slice(0, 64)}'. Ours are ${known}.`)
  }
}

function decoded(entity: string): string {
  try {
    return decodeURIComponent(entity)
  } catch {
    throw new SameworldError(
      'invalid_option',
      'Sameworld-Entities has a stray %. Pass names through encodeURIComponent.',
    )
  }
}

/** One hash of the credentials and the keyed headers, any of which may be a secret. */
export function hashHeaders(headers: HeaderMap, { keyed }: Directives, urlCredentials: readonly string[]): string {
  let text = urlCredentials.length > 0 ? JSON.stringify(urlCredentials) : ''
  for (const name of keyed.sort()) text += `\n${name}:${headers[name]?.length}:${headers[name]}`
  return sha256(text)
}

export const isOurs = (header: string) => header.toLowerCase().startsWith(OURS)

export function withoutOurs<Value>(headers: Readonly<Record<string, Value>>): Record<string, Value> {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !isOurs(name)))
}
