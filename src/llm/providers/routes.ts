import { anthropicRoutes } from './anthropic.ts'
import { geminiRoutes } from './gemini.ts'
import { openaiRoutes } from './openai.ts'
import type { Provider, Route } from './types.ts'

const ROUTES = [...openaiRoutes, ...anthropicRoutes, ...geminiRoutes]

export const pathOf = (url: string | URL) => String(url).replace(/[?#].*/s, '')

/** The API at a URL or path, on any host. */
export function routeOf(url: string | URL): Route | undefined {
  const path = pathOf(url)
  return ROUTES.find((route) => route.path.test(path))
}

/** A guess from the names of a model or its client, for where there is no URL. */
export const providerNamedIn = (names: string): Provider =>
  /anthropic|claude/i.test(names) ? 'anthropic' : /google|gemini/i.test(names) ? 'gemini' : 'openai'
