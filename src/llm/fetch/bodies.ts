import { type AnswerReader, answerReader, type Route } from '../providers/index.ts'

const DONE = { done: true, value: undefined } as const

/** A generator's own `return` waits for a pending `next`, and runs nothing if it never began. This one calls `leave`. */
export function leavable<T>(chunks: AsyncIterator<T>, leave: () => unknown): AsyncIterableIterator<T> {
  return {
    [Symbol.asyncIterator]() {
      return this
    },
    next: () => chunks.next(),
    async return() {
      await leave()
      return DONE
    },
  }
}

/** Reads a response's body, and judges it on the way. */
export class JudgedBody {
  readonly answer: AnswerReader
  readonly #reader: ReadableStreamDefaultReader<Uint8Array> | undefined
  readonly #decoder = new TextDecoder()

  constructor(response: Response, { route, expected, streams }: { route: Route; expected: number; streams: boolean }) {
    const type = response.headers.get('content-type')?.toLowerCase() ?? ''
    // Some servers send their events as plain text.
    const isEventStream = type.includes('event-stream') || (streams && !type.includes('json'))
    this.answer = answerReader(route, isEventStream, expected)
    this.#reader = response.body?.getReader()
  }

  /** The next bytes, or nothing at the end. */
  async read(): Promise<Uint8Array | undefined> {
    const bytes = (await this.#reader?.read())?.value
    this.answer.push(this.#decoder.decode(bytes, { stream: bytes !== undefined }))
    return bytes
  }

  cancel(): void {
    // It fails only for a body that has already failed, which its reader was told.
    this.#reader?.cancel().catch(() => {})
  }
}
