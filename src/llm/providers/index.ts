// The providers' wire formats. Nothing here knows the cache.
export { type AnswerReader, answerReader, readAnswer, type Verdict } from './answer.ts'
export type { JsonObject } from './json.ts'
export { type ReadRequest, readRequest, splitUrl, type Unreadable } from './request.ts'
export { routeOf } from './routes.ts'
export type { Api, Flaw, PassReason, Provider, Route, Usage } from './types.ts'
