/** The HTTP API under /api/. It needs no proxy, so it can be served over any store. */
import { type Context, Hono } from 'hono'
import { checkOption, checkOptions } from '../../base/options.ts'
import { type Cache, engineOf } from '../../cache.ts'
import { bodyText } from '../../llm/fetch/question.ts'
import { parseJson } from '../../llm/providers/json.ts'
import { readBody } from '../body.ts'
import { checkHost, checkSameSite } from '../browsers.ts'
import { checked } from '../checked.ts'
import { badToken, isSameSecret, isToken, Tokens } from '../identity/tokens.ts'
import { failureFields, type Log, levelOf } from '../log.ts'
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
  /** Gets a record for each request that is refused or fails. */
  readonly log?: Log | undefined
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
  checkOptions(options, ['operatorToken', 'hosts', 'log'], 'createApi()')
  const { operatorToken, hosts = [], log } = options
  checkOperatorToken(operatorToken, 'operatorToken')
  const engine = engineOf(cache)
  const tokens = new Tokens(cache)
  const limits = { maxBytes: BODY_BYTES + (proxy?.limits.maxBytes ?? 0), timeout: BODY_TIMEOUT_MS }

  async function identify({ req }: Context): Promise<Identity> {
    const bearer = bearerOf(req.header('authorization'))
    if (bearer === undefined) throw new Refusal(401, 'missing_token', 'Send the header Authorization: Bearer TOKEN.')
    if (operatorToken !== undefined && isSameSecret(bearer, operatorToken)) return { role: 'operator' }
    const key = isToken(bearer) ? undefined : bearer
    const tenant = await (key ? proxy?.tenantOfKey(key, req.query('upstream')) : tokens.tenantOf(bearer))
    if (tenant === undefined) throw key && proxy ? unknownKey() : badToken()
    return { role: 'tenant', tenant, key }
  }

  const app = new Hono().onError((error) => failureOf(error, log))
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
      const asked = checked(query, { ...c.req.query(), ...c.req.param() }, 'The query')
      const given = body && checked(body, parseJson(bodyText(await readBody(c.req.raw, limits))), 'The JSON body')
      return c.json(await run({ cache, engine, proxy, identity }, asked, given), 200, PRIVATE)
    })
  }
  app.all('/api/*', () => {
    throw new Refusal(404, 'unknown_route', 'There is no such method and path. /api/openapi.json lists them.')
  })
  return app
}

export function failureOf(error: unknown, log?: Log): Response {
  const refusal = refusalOf(error)
  const { status, code, message, headers } = refusal
  log?.({ time: Date.now(), level: levelOf(status), event: 'api', status, ...failureFields(refusal) })
  return Response.json({ error: { code, message } }, { status, headers: { ...headers, ...PRIVATE } })
}

const unknownKey = () =>
  new Refusal(
    401,
    'invalid_token',
    'This is no token, and no key that its provider accepts. For a key that is new here, add ?upstream=NAME.',
  )
