// Uses each store where its client cannot be imported, so no connection is ever attempted.
import { createCache, local } from 'sameworld'
import { postgres } from 'sameworld/postgres'
import { redis } from 'sameworld/redis'
import { s3 } from 'sameworld/s3'

const lookUp = (store) => createCache({ store }).derived('task', { versions: { code: 1 }, compute: () => 1 })(local, {})
const credentials = { accessKeyId: 'a', secretAccessKey: 'b' }
const attempts = await Promise.allSettled([
  lookUp(redis('redis://127.0.0.1:0')),
  lookUp(postgres('postgres://127.0.0.1:0')),
  s3({ endpoint: 'http://127.0.0.1:0', bucket: 'bucket', credentials }).get('scope', 'name'),
])
console.log(JSON.stringify(attempts.map(({ reason }: any) => ({ code: reason?.code, message: reason?.message }))))
