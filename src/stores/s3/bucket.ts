import { realHost, sleep } from '../../base/host.ts'
import { loadPeer, untilDone } from '../adapter.ts'

export interface S3Credentials {
  readonly accessKeyId: string
  readonly secretAccessKey: string
  readonly sessionToken?: string | undefined
}

export interface BucketConfig {
  /** The bucket's URL, ending in a slash. */
  readonly url: string
  readonly region: string
  readonly credentials: () => S3Credentials | Promise<S3Credentials>
  readonly deadline: number
}

export interface Reply {
  readonly status: number
  readonly headers: Headers
  readonly body: Uint8Array
}

/** A conflict between conditional writes, throttling, or a passing fault of the server. */
const TRY_AGAIN = [409, 429, 500, 502, 503, 504]
const RETRY_DELAYS = [50, 200, 800]
/** A request is cut after this many deadlines. Its caller has long given up; this frees the socket and the bytes. */
const ABANDON_AFTER = 15

export const textOf = (reply: Reply) => new TextDecoder().decode(reply.body)
export const errorCodeOf = (reply: Reply) => /<Code>(\w{1,64})<\/Code>/.exec(textOf(reply))?.[1]

/** Only the status and the code: the rest of the body may quote the request's credentials. */
export function refusal(reply: Reply): Error {
  const hint = reply.status === 403 ? ' (the credentials need GetObject, PutObject, DeleteObject and ListBucket)' : ''
  return new Error(`it answered ${reply.status} ${errorCodeOf(reply) ?? 'with an unexpected body'}${hint}`)
}

/** Gives a function that sends a signed request to the bucket and reads the whole reply. */
export function bucketClient({ url, region, credentials, deadline }: BucketConfig) {
  const loadSigner = untilDone(() => loadPeer('aws4fetch', import('aws4fetch')))
  const signingKeys = new Map<string, ArrayBuffer>()

  async function attempt(method: string, path: string, headers: Record<string, string>, body?: Uint8Array) {
    const { AwsV4Signer } = await loadSigner()
    const { accessKeyId, secretAccessKey, sessionToken } = await credentials()
    // A key is derived for each day and secret, and old ones are never used again.
    if (signingKeys.size > 16) signingKeys.clear()
    const signed = await new AwsV4Signer({
      ...{ method, url: url + path, headers, service: 's3', region, cache: signingKeys },
      ...{ accessKeyId, secretAccessKey, sessionToken },
    }).sign()
    const abort = new AbortController()
    const cancelTimer = realHost.after(ABANDON_AFTER * deadline, () => abort.abort())
    try {
      const request = { method, headers: signed.headers, body, signal: abort.signal, redirect: 'manual' } as const
      const response = await fetch(signed.url, request)
      return { status: response.status, headers: response.headers, body: new Uint8Array(await response.arrayBuffer()) }
    } finally {
      cancelTimer()
    }
  }

  return async (
    method: string,
    path: string,
    headers: Record<string, string> = {},
    body?: Uint8Array,
  ): Promise<Reply> => {
    for (const delay of RETRY_DELAYS) {
      // fetch throws a TypeError when the connection fails, as a kept-alive one may at any time.
      const reply = await attempt(method, path, headers, body).catch((error) => {
        if (!(error instanceof TypeError)) throw error
      })
      if (reply && !TRY_AGAIN.includes(reply.status)) return reply
      await sleep(realHost, delay)
    }
    return attempt(method, path, headers, body)
  }
}
