// The other processes of disk.test.ts. Each prints lines of JSON.
import assert from 'node:assert'
import { join } from 'node:path'
import { setImmediate } from 'node:timers/promises'
import { disk } from 'sameworld/disk'

const [role, dir, count] = process.argv.slice(2)
const rounds = Array.from({ length: Number(count ?? 0) }, (_, index) => index + 1)
const say = (value) => console.log(JSON.stringify(value))
const entry = (text: string) => ({ bytes: () => Buffer.from(text), size: text.length, cost: 0.01 })
const textOf = (bytes) => bytes && Buffer.from(bytes).toString()
const told = () => new Promise((resolve) => process.stdin.once('data', resolve)).then(() => process.stdin.destroy())

const roles = {
  /** Opens new directories at the same moment as its rivals, and adds one to each counter in them. */
  async rival() {
    say('ready')
    await told()
    for (const round of rounds) {
      const { authority, artifacts } = disk(join(dir, String(round)))
      const created = await authority.create('t', `secret ${process.pid}`)
      const put = await artifacts.put('t', 'part', Buffer.from(String(process.pid)))
      const leased = await authority.swap('t', 'lease', undefined, Buffer.from('held'), { lifetime: 600_000 })
      const { revision } = await authority.mark('t', ['e1'])
      assert.ok((await authority.clock('t', [])).revision >= revision)
      say({ round, created, put, leased, revision })
      await authority.close()
    }
  },

  /** Reads back each of its own writes, in all three tables, until told to stop. */
  async writer() {
    const { authority, entries } = disk(dir)
    await authority.create('t', 'secret')
    let going = true
    told().then(() => (going = false))
    say('ready')
    let held: Buffer | undefined
    const steps = {
      lease: async (step) => {
        const next = Buffer.from(String(step))
        assert.ok(authority.swap('t', 'lease', held, next, { lifetime: 60_000 }))
        held = next
        await setImmediate()
      },
      mark: async (step) => assert.equal((await authority.mark('t', ['e1'])).revision, step),
      entry: async (step) => {
        await entries.set('t', 'e1', entry(String(step)))
        assert.equal(textOf(entries.get('t', 'e1')), String(step))
      },
    }
    await Promise.all(
      Object.values(steps).map(async (take) => {
        for (let step = 1; going; step++) await take(step)
      }),
    )
  },

  async opener() {
    for (const _ of rounds) await disk(dir).authority.close()
  },

  async marker() {
    const { authority } = disk(dir)
    await authority.mark('t', ['e1'])
    say(await authority.swap('t', 'lease', undefined, Buffer.from('theirs'), { lifetime: 60_000 }))
  },

  /** Uses an entry and ends without `close`. */
  async reader() {
    const { entries } = disk(dir, { create: false })
    for (const _ of rounds) assert.ok(entries.get('t', 'used'))
  },

  async exiter() {
    const { entries } = disk(dir)
    await entries.set('t', 'e0', entry('kept'))
    for (const round of rounds) void entries.set('t', `e${round}`, entry('in flight'))
    await setImmediate()
    await setImmediate()
    process.exit(0)
  },

  /** Never yields to the event loop. */
  async spinner() {
    const { authority } = disk(dir)
    await authority.create('t', 'secret')
    gc()
    const before = process.memoryUsage().heapUsed
    for (const _ of rounds) authority.clock('t', [])
    gc()
    say(process.memoryUsage().heapUsed - before)
  },
}

await roles[role]()
