// One of several processes that make the same call at once. Its parent lets the computation finish.
import { createCache, local } from 'sameworld'
import { storeFromUrl } from '../../src/stores/from-url.ts'
import { gate } from '../promises/world.ts'

const gates = { call: gate(), finish: gate() }
process.on('message', (name: string) => gates[name].open())

const store: any = await storeFromUrl(process.argv[2])
const { swap } = store.authority
store.authority.swap = (...values) => swap(...values).finally(() => process.send?.('contending'))
const cache = createCache({ store })
let computed = 0
const task = cache.derived('slow', {
  versions: { code: 1 },
  async compute() {
    computed++
    await gates.finish.opened
    return `from ${process.pid}`
  },
})

process.send?.('ready')
await gates.call.opened
const values = await Promise.all(Array.from({ length: 250 }, () => task(local, {})))
await cache.close()
process.send?.({ computed, values }, () => process.disconnect())
