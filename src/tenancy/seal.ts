/**
 * A sealed record is: format (1 byte), key id (8), salt (24), ciphertext, tag (16).
 * Each is AES-256-GCM under a key of its own, derived from the salt, so no nonce is ever used twice under one key.
 * Header and address are authenticated, so a record that is moved to another name or scope does not open.
 */
import { Buffer } from 'node:buffer'
import { createCipheriv, createDecipheriv, createHmac, randomFillSync } from 'node:crypto'

const SEAL_FORMAT = 1
const SALT_AT = 9
const HEADER_BYTES = 33
const TAG_BYTES = 16
const NONCE = new Uint8Array(12)

/** Why a record did not open: it was altered or moved, or it was sealed under a key that this is not. */
export type Unopened = 'corrupt' | 'other_key'

export class SealingKey {
  readonly #secret: Uint8Array
  readonly #scope: string
  readonly #id: Buffer

  constructor(secret: Uint8Array, scope: string) {
    this.#secret = secret
    this.#scope = scope
    this.#id = this.#derive(Buffer.from('key id')).subarray(0, SALT_AT - 1)
  }

  seal(address: string, ...plain: Uint8Array[]): Uint8Array {
    const header = Buffer.allocUnsafe(HEADER_BYTES)
    header[0] = SEAL_FORMAT
    header.set(this.#id, 1)
    randomFillSync(header, SALT_AT)
    const cipher = createCipheriv('aes-256-gcm', this.#keyOf(header, address), NONCE)
    return Buffer.concat([header, ...plain.map((part) => cipher.update(part)), cipher.final(), cipher.getAuthTag()])
  }

  open(address: string, sealed: Uint8Array): Buffer | Unopened {
    if (sealed.length < HEADER_BYTES + TAG_BYTES || sealed[0] !== SEAL_FORMAT) return 'corrupt'
    if (!this.#id.equals(sealed.subarray(1, SALT_AT))) return 'other_key'
    const decipher = createDecipheriv('aes-256-gcm', this.#keyOf(sealed.subarray(0, HEADER_BYTES), address), NONCE)
    decipher.setAuthTag(sealed.subarray(-TAG_BYTES))
    const plain = decipher.update(sealed.subarray(HEADER_BYTES, -TAG_BYTES))
    try {
      decipher.final()
      return plain
    } catch {
      return 'corrupt'
    }
  }

  #keyOf(header: Uint8Array, address: string): Buffer {
    return this.#derive(Buffer.concat([header, Buffer.from(`${this.#scope}:${address}`)]))
  }

  #derive(context: Uint8Array): Buffer {
    return createHmac('sha256', this.#secret).update(context).digest()
  }
}
