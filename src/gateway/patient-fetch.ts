interface Dispatcher {
  dispatch(options: object, handler: unknown): boolean
}

/** Node's `fetch`, with `limit` in place of its five minutes of silence, which a reasoning model can exceed. */
export function patientFetch(limit: number): (url: string, init: RequestInit) => Promise<Response> {
  const dispatcher: Dispatcher = {
    dispatch(options, handler) {
      const shared = (version: number) => Reflect.get(globalThis, Symbol.for(`undici.globalDispatcher.${version}`))
      const usual: Dispatcher = shared(2) ?? shared(1)
      return usual.dispatch({ ...options, headersTimeout: 0, bodyTimeout: Math.ceil(limit) }, handler)
    },
  }
  return (url, init) => fetch(url, { ...init, dispatcher } as RequestInit)
}
