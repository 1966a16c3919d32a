// Streams an artifact in and out, and prints what came back and the most memory that this process held.
import { createHash, randomBytes } from 'node:crypto'
import { createCache, local } from 'sameworld'
import { postgres } from 'sameworld/postgres'
import { s3 } from 'sameworld/s3'

const { url, bucket, mebibytes } = JSON.parse(process.argv[2])
const database = postgres(url, { deadline: '20s' })
const cache = createCache({ store: { ...database, artifacts: bucket ? s3(bucket) : database.artifacts } })
const [sent, received] = [createHash('sha256'), createHash('sha256')]

async function* pieces() {
  for (let count = 0; count < mebibytes * 16; count++) {
    const piece = randomBytes(2 ** 16)
    sent.update(piece)
    yield piece
  }
}

const ref = await cache.raw.put(local, pieces())
for await (const piece of await cache.raw.open(local, ref)) received.update(piece)
await cache.close()
const peakMegabytes = (process.resourceUsage().maxRSS * 1024) / 1e6
console.log(JSON.stringify({ size: ref.size, intact: sent.digest('hex') === received.digest('hex'), peakMegabytes }))
