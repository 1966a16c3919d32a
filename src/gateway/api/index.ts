/** The HTTP API under /api/. It needs no proxy, so it can be served over any store. */
import { type Context, Hono } from 'hono'
import type { z } from 'zod'
import { checkOption, checkOptions } from '../../base/options.ts'
import { type Cache, engineOf } from '../../cache.ts'
import { textOf } from '../../llm/fetch/question.ts'
import { parseJson } from '../../llm/providers/json.ts'
import { readBody } from '../body.ts'
import { checkHost, checkSameSite } from '../browsers.ts'
import { badToken, isSameSecret, isToken, Tokens } from '../identity/tokens.ts'
import { Refusal, refusalOf } from '../refusal.ts'
import { ACTION_OPERATIONS } from './actions.ts'
import { ENTRY_OPERATIONS } from './entries.ts'
import { openApiOf } from './openapi.ts'
import { type Identity, operatorOnly, type ProxyLink } from './operation.ts'
import { STATS_OPERATIONS } from './stats.ts'

export interface ApiOptions {
  /** Without one, nobody is the operator. */
  readonly operatorToken?: string | undefined
  /** Names by which it is reached, besides `localhost` and IP addresses. `*` stands for any. */
  readonly hosts?: readonly string[] | undefined
}

export const OPERATIONS = [...ACTION_OPERATIONS, ...STATS_OPERATIONS, ...ENTRY_OPERATIONS]

const BODY_BYTES = 2 ** 20
const BODY_TIMEOUT_MS = 30_000
const PRIVATE = { 'cache-control': 'no-store', 'x-content-type-options': 'nosniff' }

export function checkOperatorToken(token: unknown, subject: string): void {
  const holds = token === undefined || (typeof token === 'string' && /^[!-~]{16,}$/.test(token))
  checkOption(holds, subject, 'at least 16 characters of ASCII, with no spaces')
}

export const bearerOf = (authorization: string | undefined) => /^bearer +(\S+)$/i.exec(authorization ?? '')?.[1]

export function createApi(cache: Cache, options: ApiOptions = {}, proxy?: ProxyLink): Hono {
  checkOptions(options, ['operatorToken', 'hosts'], 'createApi()')
  const { operatorToken, hosts = [] } = options
  checkOperatorToken(operatorToken, 'operatorToken')
  const engine = engineOf(cache)
  const tokens = new Tokens(cache)
  const limits = { maxBytes: BODY_BYTES + (proxy?.maxBodyBytes ?? 0), timeout: BODY_TIMEOUT_MS }

  async function identify({ req }: Context): Promise<Identity> {
    const bearer = bearerOf(req.header('authorization'))
    if (bearer === undefined) throw new Refusal(401, 'missing_token', 'Send the header Authorization: Bearer TOKEN.')
    if (operatorToken !== undefined && isSameSecret(bearer, operatorToken)) return { role: 'operator' }
    const key = isToken(bearer) ? undefined : bearer
    const tenant = await (key ? proxy?.tenantOfKey(key, req.query('upstream')) : tokens.tenantOf(bearer))
    if (tenant === undefined) throw badToken()
    return { role: 'tenant', tenant, key }
  }

  const app = new Hono().onError(failureOf)
  app.use('/api/*', ({ req }, next) => {
    const { host } = new URL(req.url)
    checkHost(host, hosts)
    checkSameSite(req.header(), host)
    return next()
  })
  app.get('/api/openapi.json', (c) => c.json(openApiOf(OPERATIONS)))
  for (const { path, body, query, run, ...operation } of OPERATIONS) {
    app.on(body ? 'POST' : 'GET', `/api${path}`, async (c) => {
      const identity = await identify(c)
      if (operation.operatorOnly && identity.role !== 'operator') throw operatorOnly()
      const asked = parsed(query, { ...c.req.query(), ...c.req.param() }, 'query')
      const given = body && parsed(body, parseJson(textOf(await readBody(c.req.raw, limits))), 'JSON body')
      return c.json(await run({ cache, engine, proxy, identity }, asked, given), 200, PRIVATE)
    })
  }
  app.all('/api/*', () => {
    throw new Refusal(404, 'unknown_route', 'There is no such method and path. /api/openapi.json lists them.')
  })
  return app
}

function parsed<Type extends z.ZodType>(type: Type, given: unknown, part: string): z.output<Type> {
  const { data, error } = type.safeParse(given)
  if (error === undefined) return data
  const faults = error.issues.slice(0, 3).map(({ path, message }) => [...path.slice(0, 1), message].join(': '))
  throw new Refusal(400, 'invalid_request', `The ${part} is wrong. ${faults.join('. ').slice(0, 500)}.`)
}

export function failureOf(error: unknown): Response {
  const { status, code, message, headers } = refusalOf(error)
  return Response.json({ error: { code, message } }, { status, headers: { ...headers, ...PRIVATE } })
}
