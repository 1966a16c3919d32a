/** A value now or later. Hot paths test for the promise instead of awaiting, which would cost a turn. */
export type MaybePromise<T> = T | Promise<T>

export function isPending<T>(value: T | PromiseLike<T>): value is Promise<T> {
  return typeof (value as PromiseLike<T> | undefined)?.then === 'function'
}

/** Applies `next` at once when the value is at hand. */
export function andThen<T, U>(value: MaybePromise<T>, next: (value: T) => MaybePromise<U>): MaybePromise<U> {
  return isPending(value) ? Promise.resolve(value).then(next) : next(value as T)
}

/** `andThen` for two values that are waited for together. */
export function andThenBoth<A, B, U>(
  a: MaybePromise<A>,
  b: MaybePromise<B>,
  next: (a: A, b: B) => MaybePromise<U>,
): MaybePromise<U> {
  return isPending(a) || isPending(b) ? Promise.all([a, b]).then((both) => next(...both)) : next(a, b)
}

/** `try` and `catch` around an `await`. It never throws: what `recover` throws is a rejection. */
export function attempt<T>(work: () => MaybePromise<T>, recover: (error: unknown) => T): MaybePromise<T> {
  try {
    const result = work()
    return isPending(result) ? Promise.resolve(result).catch(recover) : result
  } catch (error) {
    return Promise.reject(error).catch(recover)
  }
}

export interface Deferred<T> {
  readonly promise: Promise<T>
  resolve(value: T): void
  reject(error: unknown): void
}

export function deferred<T = void>(): Deferred<T> {
  let resolve!: (value: T) => void
  let reject!: (error: unknown) => void
  const promise = new Promise<T>((onValue, onError) => {
    resolve = onValue
    reject = onError
  })
  return { promise, resolve, reject }
}
