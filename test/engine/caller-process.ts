import { createCache, local } from 'sameworld'
import { disk } from 'sameworld/disk'

const told = (word) => new Promise((resolve) => process.on('message', (message) => message === word && resolve(word)))
const [call, finish] = [told('call'), told('finish')]
const task = createCache({ store: disk(process.argv[2] as string) }).derived('task', {
  async compute() {
    process.send?.({ computing: true })
    await finish
    return process.pid
  },
})

process.send?.({ ready: true })
await call
const calls = Array.from({ length: 100 }, () => task(local))
process.send?.({ called: true })
process.send?.({ values: await Promise.all(calls) })
