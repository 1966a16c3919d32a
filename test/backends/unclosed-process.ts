// A script that never calls close().
import { createCache, local } from 'sameworld'
import { storeFromUrl } from '../../src/stores/from-url.ts'

const cache = createCache({ store: await storeFromUrl(JSON.parse(process.argv[2] as string)) })
const task = cache.derived('task', { versions: { code: 1 }, compute: () => 1 })
console.log(JSON.stringify((await task.lookup(local, {})).value))
