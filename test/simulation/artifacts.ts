// Puts and gets of raw artifacts at the root, with the rules that they must keep.
import type { Moment, Who } from './facts.ts'
import type { Site } from './site.ts'
import { Planned } from './values.ts'

interface Put {
  readonly tenant: string
  readonly text: string
  ref?: unknown
  /** Unset while it is under way, and when it failed: the store may still act on it. */
  acknowledged?: Moment
}

const LABEL = 'secret'
const REFUSALS = ['denied', 'artifact_missing', 'corrupt_artifact', 'erased']

export class Artifacts {
  readonly #puts: Put[] = []

  async put({ cache, model }: Site, caller: any, text: string): Promise<void> {
    const put: Put = { tenant: caller.context.tenant, text }
    this.#puts.push(put)
    try {
      put.ref = await cache.raw.put(caller, text, { access: LABEL })
      put.acknowledged = model.now()
    } catch (error) {
      if (model.disturbed === Infinity)
        model.violate('Fails the right way', 'a put failed with no cause', String(error))
    }
  }

  /** Uses the latest ref for the text, whichever tenant it was given to. */
  async get({ cache, model }: Site, caller: any, text: string): Promise<void> {
    const who: Who = caller.context
    const source = this.#puts.findLast((put) => put.text === text && put.ref)
    const began = model.now()
    if (source === undefined) return
    let bytes: Uint8Array
    try {
      bytes = await cache.raw.get(caller, source.ref)
    } catch (error: any) {
      const isForeign = source.tenant !== who.tenant && error.code === 'artifact_missing'
      if (error instanceof Planned || REFUSALS.includes(error.code)) model.reach(`artifact ${error.code}`)
      if (isForeign || model.disturbed < Infinity) return
      return model.violate('Fails the right way', 'a get failed with no cause', String(error))
    }
    model.reach('artifact read')
    if (Buffer.from(bytes).toString() !== text) model.violate('Faithful', 'an artifact has other bytes')
    bytes.fill(0)
    if (source.tenant !== who.tenant) model.violate('Isolated', "the artifact is another tenant's")
    if (!model.wasGranted({ who, began }, LABEL)) model.violate('Isolated', "the caller lacks the artifact's label")
    const own = this.#puts.filter((put) => put.text === text && put.tenant === who.tenant)
    for (const { name, tenant, issued, acknowledged } of model.invalidations) {
      const wasErased = name === 'erase' && tenant === who.tenant && acknowledged && acknowledged.at < began
      if (wasErased && own.every((put) => (put.acknowledged ?? Infinity) < issued)) {
        model.violate('Fresh', 'an erased artifact was read')
      }
    }
  }
}
