import { SameworldError } from '../../base/errors.ts'
import { checkOption } from '../../base/options.ts'
import { checkFormat, HTTP_DEADLINE, isUrl, type RemoteOptions, remoteOptions, untilDone } from '../adapter.ts'
import { FORMAT_METADATA, objectNames } from '../object-names.ts'
import { type ArtifactStore, STORE_FORMAT } from '../types.ts'
import { type BucketConfig, bucketClient, errorCodeOf, refusal, type S3Credentials, textOf } from './bucket.ts'
import { turnsByKey } from './turns.ts'

export type { S3Credentials }

export interface S3Options extends RemoteOptions {
  readonly bucket: string
  /** The server's URL without the bucket, for R2 and compatible servers. Default: Amazon S3 in `region`. */
  readonly endpoint?: string | undefined
  /** Default: `AWS_REGION`, or `us-east-1`. */
  readonly region?: string | undefined
  /** A function is called for each request, so it can renew them. Default: the `AWS_*` environment variables. */
  readonly credentials?: S3Credentials | (() => S3Credentials | Promise<S3Credentials>) | undefined
}

const FORMAT_HEADER = `x-amz-meta-${FORMAT_METADATA}`

/** Artifacts in a bucket on S3, R2 or a compatible server. */
export function s3(options: S3Options): ArtifactStore {
  const { prefix, deadline } = remoteOptions(options, 's3()', HTTP_DEADLINE, [
    'bucket',
    'endpoint',
    'region',
    'credentials',
  ])
  const send = bucketClient(bucketConfig(options, deadline))
  const { keyOf, nameOf } = objectNames(prefix)
  const inTurn = turnsByKey(deadline)

  async function putOnce(key: string, bytes: Uint8Array): Promise<boolean> {
    const reply = await send('PUT', key, { 'if-none-match': '*', [FORMAT_HEADER]: String(STORE_FORMAT) }, bytes)
    if (reply.status !== 200 && reply.status !== 412) throw refusal(reply)
    return reply.status === 200
  }

  /** Some compatible servers ignore the condition, and would let evidence be overwritten. */
  const checkConditionalWrites = untilDone(async () => {
    const probe = () => putOnce(`${prefix}/conditional-write-probe`, Uint8Array.of(0))
    if ((await probe()) && (await probe())) {
      const message =
        'This S3 server ignores If-None-Match, so an artifact could be overwritten. Use one that honours it.'
      throw new SameworldError('unsafe_store', message)
    }
  })

  return {
    name: 's3',
    deadline,
    durable: true,
    async get(scope, name) {
      const reply = await send('GET', keyOf(scope, name))
      // A missing bucket, or a proxy's own 404, says nothing about the object.
      if (reply.status === 404 && errorCodeOf(reply) === 'NoSuchKey') return undefined
      if (reply.status !== 200) throw refusal(reply)
      checkFormat(Number(reply.headers.get(FORMAT_HEADER) ?? STORE_FORMAT), 's3')
      return reply.body
    },
    async put(scope, name, bytes) {
      const key = keyOf(scope, name)
      await checkConditionalWrites()
      return inTurn(key, () => putOnce(key, bytes))
    },
    async delete(scope, name) {
      const reply = await send('DELETE', keyOf(scope, name))
      if (reply.status >= 300 && errorCodeOf(reply) !== 'NoSuchKey') throw refusal(reply)
    },
    async *list(scope, start) {
      const query = new URLSearchParams({ 'list-type': '2', prefix: keyOf(scope, start) })
      for (;;) {
        const reply = await send('GET', `?${query}`)
        const page = textOf(reply)
        if (reply.status !== 200 || !page.includes('</ListBucketResult>')) throw refusal(reply)
        for (const [object] of page.matchAll(/<Contents>.*?<\/Contents>/gs)) {
          yield { name: nameOf(element(object, 'Key')), size: Number(element(object, 'Size')) }
        }
        if (element(page, 'IsTruncated') !== 'true') return
        query.set('continuation-token', element(page, 'NextContinuationToken'))
      }
    },
  }
}

/** The text of an element. Keys, sizes and tokens hold nothing that XML escapes. */
function element(xml: string, name: string): string {
  const text = new RegExp(`<${name}>([^<]*)</${name}>`).exec(xml)?.[1]
  if (text === undefined) throw new Error(`its listing lacks ${name}`)
  return text
}

function bucketConfig(options: S3Options, deadline: number): BucketConfig {
  const { env } = process
  const { bucket, endpoint, region = env.AWS_REGION || 'us-east-1' } = options
  checkOption(typeof bucket === 'string' && /^\w[\w.-]{1,254}$/.test(bucket), 'The bucket of s3()', "a bucket's name")
  checkOption(typeof region === 'string' && /^[\w-]+$/.test(region), 'The region of s3()', "a name such as 'eu-west-1'")
  checkOption(
    endpoint === undefined || (isUrl(endpoint, 'http', 'https') && !/[@?#]/.test(endpoint)),
    'The endpoint of s3()',
    'an http:// or https:// URL without credentials or a query',
  )
  const {
    credentials = {
      accessKeyId: env.AWS_ACCESS_KEY_ID ?? '',
      secretAccessKey: env.AWS_SECRET_ACCESS_KEY ?? '',
      sessionToken: env.AWS_SESSION_TOKEN,
    },
  } = options
  checkOption(
    typeof credentials === 'function' || Boolean(credentials?.accessKeyId && credentials.secretAccessKey),
    'The credentials of s3()',
    '{ accessKeyId, secretAccessKey } or a function that gives them, unless AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY are set',
  )
  // Amazon's certificate does not cover a host name made from a bucket with dots.
  const amazon = bucket.includes('.')
    ? `https://s3.${region}.amazonaws.com/${bucket}/`
    : `https://${bucket}.s3.${region}.amazonaws.com/`
  return {
    url: endpoint ? `${endpoint.replace(/\/$/, '')}/${bucket}/` : amazon,
    region,
    deadline,
    credentials: typeof credentials === 'function' ? credentials : () => credentials,
  }
}
