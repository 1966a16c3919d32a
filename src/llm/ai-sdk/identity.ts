/**
 * Who answers. Two models with one provider and id may be on different hosts or accounts, and the specification does
 * not say. The AI SDK's own providers, and most others, keep both in `model.config`. Where something that decides the
 * answer is out of sight, the object that hides it joins the key, so its entries serve that object alone.
 */
import { randomUUID } from 'node:crypto'
import { andThen, type MaybePromise } from '../../base/maybe.ts'
import { hashValue } from '../../key/encode.ts'
import { captureKeyed } from '../../key/keyable.ts'
import { type Question, questionOf } from '../fetch/question.ts'
import { type ReadRequest, readRequest } from '../providers/index.ts'
import { type JsonObject, objectOf } from '../providers/json.ts'
import type { Headers, Model } from './types.ts'

/** These have no say in what is asked or of whom. `url` and `headers` are read apart. */
const UNKEYED = [
  ...['url', 'headers', 'o11yHeaders', 'generateId', 'supportedUrls'],
  ...['errorStructure', 'metadataExtractor', 'convertUsage', '_internal'],
]
const CHAT_PATH = '/chat/completions'

const identities = new WeakMap<Model, Identity>()
const objectIds = new WeakMap<object, string>()

function idOf(object: object): string {
  const id = objectIds.get(object) ?? randomUUID()
  objectIds.set(object, id)
  return id
}

export class Identity {
  /** A hash of the provider, the id, the host and the settings. */
  readonly visible: string
  /** Stands for what could not be read. Empty when all could. */
  readonly hidden: string
  /** The alias under which snapshots are tracked, which `cachedFetch` uses too for this host and id. */
  readonly alias: Question
  readonly #config: JsonObject

  static of(model: Model): Identity {
    const known = identities.get(model)
    if (known) return known
    const identity = new Identity(model)
    identities.set(model, identity)
    return identity
  }

  private constructor(model: Model) {
    const { provider, modelId, config, settings } = model as Model & JsonObject
    this.#config = objectOf(config)
    const url = chatUrlOf(this.#config, modelId)
    const hidden: object[] = url === undefined || this.#config.headers === undefined ? [model] : []
    const read = (fields: JsonObject) =>
      Object.entries(fields).flatMap(([name, value]) => {
        if (UNKEYED.includes(name) || value === globalThis.fetch) return []
        try {
          return [[name, captureKeyed(value, name).value]]
        } catch {
          hidden.push(Object(value))
          return []
        }
      })
    this.visible = hashValue([provider, modelId, url, read(this.#config), read(objectOf(settings))])
    this.hidden = hidden.map(idOf).join()
    const body = { model: modelId, messages: [] }
    const asked = readRequest(url ?? '', body)
    this.alias = questionOf(
      typeof asked === 'object' ? asked : (readRequest(provider + CHAT_PATH, body) as ReadRequest),
    )
  }

  /** Read for every call, as the provider does: a key may come from the environment, or from a function. */
  credentials(): MaybePromise<Headers | undefined> {
    const { headers } = this.#config
    return andThen(typeof headers === 'function' ? headers() : headers, (read) => read as Headers | undefined)
  }
}

function chatUrlOf({ url, baseURL }: JsonObject, modelId: string): string | undefined {
  if (typeof url === 'function') return String(url({ path: CHAT_PATH, modelId }))
  return typeof baseURL === 'string' ? baseURL + CHAT_PATH : undefined
}
