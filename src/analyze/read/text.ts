import { createReadStream } from 'node:fs'
import { pipeline, type Readable } from 'node:stream'
import { TextDecoder } from 'node:util'
import { createGunzip } from 'node:zlib'
import { messageOf, SameworldError } from '../../base/errors.ts'
import type { Problems } from './problems.ts'

export const STANDARD_INPUT = '-'

const CHUNK_BYTES = 64 * 1024

/** A file's text in pieces, unzipped if need be. `onRead` is told of the file's own bytes. */
export async function* piecesOf(
  path: string,
  encoding: string,
  problems: Problems,
  onRead: (bytes: number) => void,
): AsyncGenerator<string> {
  const decoder = decoderFor(encoding)
  const source = path === STANDARD_INPUT ? process.stdin : createReadStream(path, { highWaterMark: 4 * CHUNK_BYTES })
  try {
    for await (const bytes of unzipped(source, onRead)) {
      // Small strings die young, which keeps the heap small.
      for (let at = 0; at < bytes.length; at += CHUNK_BYTES) {
        yield decoder.decode(bytes.subarray(at, at + CHUNK_BYTES), { stream: true })
      }
    }
  } catch (error) {
    throw problems.refusal(causeOf(error, encoding))
  } finally {
    source.destroy()
  }
}

function decoderFor(encoding: string): TextDecoder {
  try {
    // Fatal, since a replacement character would make different inputs equal.
    return new TextDecoder(encoding, { fatal: true })
  } catch {
    throw new SameworldError('invalid_option', '--encoding must name an encoding, such as utf-16le or windows-1252.')
  }
}

async function* unzipped(source: Readable, onRead: (bytes: number) => void): AsyncGenerator<Buffer> {
  const chunks: AsyncIterator<Buffer> = source[Symbol.asyncIterator]()
  let next = await chunks.next()
  async function* all() {
    for (; !next.done; next = await chunks.next()) {
      onRead(next.value.length)
      yield next.value
    }
  }
  const isZipped = !next.done && next.value[0] === 0x1f && next.value[1] === 0x8b
  yield* isZipped ? pipeline(all(), createGunzip({ chunkSize: CHUNK_BYTES }), () => {}) : all()
}

function causeOf(error: unknown, encoding: string): string {
  const { code = '' } = error as NodeJS.ErrnoException
  if (code === 'ENOENT') return 'there is no such file.'
  if (code === 'EISDIR') return 'this is a folder. Name the files in it.'
  if (code.startsWith('Z_')) return `the gzip data is damaged or cut short (${messageOf(error)}).`
  if (code !== 'ERR_ENCODING_INVALID_ENCODED_DATA') return messageOf(error)
  return (
    `this is not ${encoding} text. Name its encoding, as in --encoding utf-16le or --encoding windows-1252, ` +
    'or save it as UTF-8 (a workbook as CSV).'
  )
}
