import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { AwsClient } from 'aws4fetch'
import { needs } from '../needs.ts'
import { findProgram, freePorts, HOW_TO_INSTALL, LOOPBACK, launch, scratchFolder } from './process.ts'

export const needsS3 = (suite: string) => needs(findProgram('weed'), suite, `SeaweedFS is missing: ${HOW_TO_INSTALL}`)

export type S3Server = Awaited<ReturnType<typeof startS3>>

/** SeaweedFS with one bucket. `options` is what `s3()` takes. Its master holds writes back for its first 15 seconds. */
export async function startS3() {
  const folder = scratchFolder('s3')
  const credentials = { accessKeyId: 'test-key', secretAccessKey: 'test-secret' }
  const identity = {
    name: 'test',
    credentials: [{ accessKey: credentials.accessKeyId, secretKey: credentials.secretAccessKey }],
    actions: ['Admin', 'Read', 'Write', 'List'],
  }
  writeFileSync(join(folder, 's3.json'), JSON.stringify({ identities: [identity] }))

  const portFlags = ['s3', 'master', 'volume', 'filer'].flatMap((part) => [`-${part}.port`, `-${part}.port.grpc`])
  const ports = await freePorts(portFlags.length)
  const options = { endpoint: `http://${LOOPBACK}:${ports[0]}`, bucket: 'evidence', credentials }
  const client = new AwsClient({ ...credentials, service: 's3', region: 'us-east-1', retries: 0 })
  const request = (path: string, init?: RequestInit) =>
    client.fetch(`${options.endpoint}/${options.bucket}${path}`, init)

  const server = await launch({
    program: findProgram('weed') ?? 'weed',
    args: [
      ...['server', '-s3', '-s3.config=s3.json', '-s3.port.iceberg=0', '-master.telemetry=false', '-master.peers=none'],
      ...[
        `-dir=${folder}`,
        `-ip=${LOOPBACK}`,
        `-ip.bind=${LOOPBACK}`,
        '-volume.max=32',
        '-master.volumeSizeLimitMB=1024',
      ],
      ...[`-filer.localSocket=${folder}/filer.sock`, `-s3.localSocket=${folder}/s3.sock`],
      ...portFlags.map((flag, index) => `${flag}=${ports[index]}`),
    ],
    folder,
    async isReady() {
      await request('', { method: 'PUT' })
      return (await request('/ready', { method: 'PUT', body: 'ready' })).ok
    },
  })
  return { ...server, options, request }
}
