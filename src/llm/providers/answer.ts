import { createParser, type EventSourceMessage } from 'eventsource-parser'
import { isObject, parseJson } from './json.ts'
import type { Flaw, Output, Progress, Route, Usage } from './types.ts'

export interface Verdict {
  /** Unset for a whole answer, the only kind that may be stored. */
  readonly flaw: Flaw | undefined
  readonly model: string | undefined
  readonly usage: Usage | undefined
  /** For telling whether two answers say the same. */
  readonly said: string
  readonly outputs: readonly Output[]
}

export interface AnswerReader {
  readonly progress: Readonly<Progress>
  /** The next piece of the body, split anywhere. */
  push(text: string): void
  /** The body has ended. */
  end(): Verdict
}

/** Judges a successful response's body as it arrives. `expected` is the number of choices or embeddings asked for. */
export function answerReader(route: Route, isEventStream: boolean, expected = 1): AnswerReader {
  return isEventStream ? eventReader(route, expected) : jsonReader(route, expected)
}

/** Judges a whole body: JSON or an event stream as text, or JSON already parsed. */
export function readAnswer(route: Route, body: unknown, expected = 1): Verdict {
  if (typeof body !== 'string') return judgeJson(route, body, expected)
  const reader = answerReader(route, !/^\s*[[{]/.test(body), expected)
  reader.push(body)
  return reader.end()
}

const unread = (): Progress => ({ said: '', outputs: [], finished: false, ended: false })

function verdictOf({ flaw, model, usage, said, outputs }: Progress, isWhole: boolean): Verdict {
  return { flaw: flaw ?? (isWhole ? undefined : 'cut_short'), model, usage, said, outputs }
}

function jsonReader(route: Route, expected: number): AnswerReader {
  let whole = ''
  return {
    progress: unread(),
    push(text) {
      whole += text
    },
    end: () => judgeJson(route, parseJson(whole), expected),
  }
}

function judgeJson(route: Route, body: unknown, expected: number): Verdict {
  const progress: Progress = unread()
  const judge = route.judge(progress, expected)
  if (isObject(body)) judge.body(body)
  // Without `alt=sse`, Gemini streams its events as one JSON array.
  else if (route.api === 'generate' && Array.isArray(body) && body.every(isObject)) body.forEach(judge.event)
  else progress.flaw = 'malformed'
  return verdictOf(progress, progress.finished)
}

function eventReader(route: Route, expected: number): AnswerReader {
  const progress: Progress = unread()
  const judge = route.judge(progress, expected)
  let tail = ''

  function onEvent({ event: name, data }: EventSourceMessage) {
    if (name === 'error') progress.flaw = 'upstream_error'
    if (data === '[DONE]') {
      progress.ended ||= route.terminal === 'done'
      return
    }
    const event = parseJson(data)
    const wasEnded = progress.ended
    if (isObject(event)) judge.event(event)
    if (!isObject(event) || (wasEnded && event.type !== 'ping')) progress.flaw ??= 'malformed'
  }

  const parser = createParser({
    onEvent,
    // Gemini reports a failure in mid-stream as bare JSON, outside any event.
    onError({ line }) {
      if (line?.includes('"error"')) progress.flaw = 'upstream_error'
      else progress.flaw ??= 'malformed'
    },
  })

  return {
    progress,
    push(text) {
      tail = (tail + text.slice(-4)).slice(-4)
      parser.feed(text)
    },
    end() {
      // An unfinished last event still tells its usage and its flaw, but clients may drop it.
      const endsAnEvent = /\n\r?\n$|\r\r$/.test(tail)
      const flawBefore = progress.flaw
      parser.feed('\n\n')
      if (!endsAnEvent && progress.flaw === 'malformed') progress.flaw = flawBefore
      const ended = route.terminal === 'close' ? !progress.mayGoOn : progress.ended
      return verdictOf(progress, endsAnEvent && progress.finished && ended)
    },
  }
}
