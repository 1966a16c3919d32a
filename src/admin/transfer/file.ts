/**
 * An export is: signature (8 bytes), format (1), then frames. A frame is its length, the length's complement (4 bytes
 * each, little-endian), and its body. The first body is a SHA-256 and the file's own key, wrapped as a scope's key is.
 * Each later one is an item sealed under that key and its position, so none can be changed, moved or left out. The
 * last item says that it is the last.
 */
import { Buffer } from 'node:buffer'
import { createHash, randomBytes } from 'node:crypto'
import { hasCode, SameworldError } from '../../base/errors.ts'
import { KeyWrapper } from '../../tenancy/master-key.ts'
import { type Scope, type Scopes, SHARED_SCOPE } from '../../tenancy/scope.ts'
import { SealingKey } from '../../tenancy/seal.ts'
import { decode, encode } from '../../value/codec.ts'
import type { Item } from './items.ts'

/** The zero makes git take the file for binary, and the line ends show whether something rewrote them anyway. */
const SIGNATURE = Buffer.from('SWX\0\r\n\x1a\n', 'latin1')
const EXPORT_FORMAT = 1
const LENGTH_BYTES = 8
const HASH_BYTES = 32
const LARGEST_FRAME = 2 ** 30

const checksumOf = (bytes: Uint8Array) => createHash('sha256').update(bytes).digest()
const addressAt = (position: number) => `export/${position}`

export const invalidExport = (cause: string) =>
  new SameworldError('invalid_export', `${cause} Copy the file again, or make a new export.`)

const altered = () => invalidExport('This export has been altered or damaged.')

function frameOf(...body: Uint8Array[]): Uint8Array {
  const length = body.reduce((sum, part) => sum + part.length, 0)
  const lengths = Buffer.alloc(LENGTH_BYTES)
  lengths.writeInt32LE(length, 0)
  lengths.writeInt32LE(~length, 4)
  return Buffer.concat([lengths, ...body])
}

export async function* writeExport(
  wrapper: KeyWrapper,
  scope: Scope,
  items: AsyncIterable<Item>,
): AsyncGenerator<Uint8Array> {
  const secret = randomBytes(32)
  const key = new SealingKey(secret, scope.id)
  const header = Buffer.from(await wrapper.wrap(scope, secret))
  yield Buffer.concat([SIGNATURE, Uint8Array.of(EXPORT_FORMAT), frameOf(checksumOf(header), header)])
  let position = 0
  for await (const item of items) yield frameOf(key.seal(addressAt(position++), encode(item)))
  yield frameOf(key.seal(addressAt(position), encode({ kind: 'end' })))
}

export type Chunks = AsyncIterable<Uint8Array> | Iterable<Uint8Array>

export class ExportReader {
  readonly #chunks: AsyncGenerator<Uint8Array>
  #rest: Uint8Array = new Uint8Array()

  constructor(chunks: Chunks) {
    this.#chunks = (async function* () {
      yield* chunks
    })()
  }

  /** `secret` tells one export from another. */
  async header(scopes: Scopes): Promise<{ scope: Scope; secret: string }> {
    const start = await this.#take(SIGNATURE.length + 1)
    if (start.length === 0) throw invalidExport('This file is empty.')
    const isSignedUpTo = (length: number) => SIGNATURE.subarray(0, length).equals(start.subarray(0, length))
    if (!isSignedUpTo(Math.min(start.length, 4))) {
      throw new SameworldError('invalid_export', 'This is not an export. Give a file that `sameworld export` wrote.')
    }
    if (start.length <= SIGNATURE.length) throw cutShort()
    if (!isSignedUpTo(SIGNATURE.length)) throw invalidExport('This export has been altered, as if it were text.')
    if (start.at(-1) !== EXPORT_FORMAT) {
      const message = `This export has format ${start.at(-1)}, and this version reads ${EXPORT_FORMAT}. Upgrade sameworld.`
      throw new SameworldError('invalid_export', message)
    }
    const body = await this.#frame()
    const header = body.subarray(HASH_BYTES)
    if (!checksumOf(header).equals(body.subarray(0, HASH_BYTES))) throw altered()
    const secret = header.toString()
    const tenant = orAltered(() => KeyWrapper.tenantOf(secret))
    if (tenant !== undefined && (typeof tenant !== 'string' || tenant.trim() === '')) throw altered()
    return { scope: tenant === undefined ? SHARED_SCOPE : scopes.of(tenant), secret }
  }

  /** Ends without an error only if the file is whole. */
  async *items(key: SealingKey): AsyncGenerator<Item> {
    for (let position = 0; ; position++) {
      const plain = key.open(addressAt(position), await this.#frame())
      if (typeof plain === 'string') throw altered()
      const item = orAltered(() => decode(plain)) as Item | { kind: 'end' } | null
      if (typeof item?.kind !== 'string') throw altered()
      if (item.kind === 'end') break
      yield item
    }
    if ((await this.#take(1)).length > 0) throw invalidExport('This export has something added after its end.')
  }

  async close(): Promise<void> {
    await this.#chunks.return(undefined)
  }

  async #frame(): Promise<Buffer> {
    const lengths = await this.#take(LENGTH_BYTES)
    if (lengths.length < LENGTH_BYTES) throw cutShort()
    const length = lengths.readUInt32LE(0)
    if (length > LARGEST_FRAME || lengths.readInt32LE(4) !== ~length) throw altered()
    const body = await this.#take(length)
    if (body.length < length) throw cutShort()
    return body
  }

  /** Fewer at the end of the file. */
  async #take(count: number): Promise<Buffer> {
    const pieces: Uint8Array[] = []
    for (let wanted = count; wanted > 0; ) {
      if (this.#rest.length === 0) {
        const next = await this.#chunks.next()
        if (next.done) break
        if (!(next.value instanceof Uint8Array)) throw invalidExport('This export was read as text, and it is binary.')
        this.#rest = next.value
      }
      const piece = this.#rest.subarray(0, wanted)
      this.#rest = this.#rest.subarray(piece.length)
      wanted -= piece.length
      pieces.push(piece)
    }
    return Buffer.concat(pieces)
  }
}

const cutShort = () => invalidExport('This export is cut short.')

/** Anyone can seal anything into an export that has no key, so what opens may still be malformed. */
export function orAltered<T>(read: () => T): T {
  try {
    return read()
  } catch {
    throw altered()
  }
}

export async function keyOfExport(wrapper: KeyWrapper, scope: Scope, secret: string): Promise<SealingKey> {
  try {
    return new SealingKey(await wrapper.unwrap(scope, secret), scope.id)
  } catch (error) {
    if (!hasCode(error, 'wrong_master_key')) throw error
    const isOpen = await new KeyWrapper(undefined).unwrap(scope, secret).then(Boolean, () => false)
    throw new SameworldError(
      'wrong_master_key',
      isOpen
        ? 'This export has no key, so anyone could have written it. If you trust it, pass key: null (--unprotected).'
        : 'This export was made with another key. Pass that one as `key` (SAMEWORLD_EXPORT_KEY).',
    )
  }
}
