import { z } from 'zod'
import { type EntryDetail, showEntry } from '../../admin/entries.ts'
import { lineage } from '../../admin/lineage.ts'
import { seenRecords } from '../../admin/records.ts'
import type { Viewer } from '../../admin/viewer.ts'
import { batchesOf, listEntryStore, visit } from '../../admin/walk.ts'
import { hasCode } from '../../base/errors.ts'
import type { LedgerRecord } from '../../engine/ledger.ts'
import { ENTRY_PREFIX } from '../../engine/shelf.ts'
import type { Vault } from '../../engine/vault.ts'
import { name, operation, queryOf, viewerOf } from './operation.ts'
import { firstOf, PAGING, pageOf } from './pages.ts'
import * as shapes from './shapes.ts'
import { ALONE, IN_A_LIST, shown } from './shown.ts'

/** Entries opened for one page. A filter that few of them fit gives a short page, with a `next`. */
const MOST_READ = 5000
const MOST_STEPS = 500
const STEP_ROOM = { value: 4000, list: 500 }

interface Listed {
  readonly key: string
  readonly vault: Vault
}

async function* keysAfter(viewer: Viewer, prefix: string, cursor: string): AsyncGenerator<Listed> {
  const { host, store } = viewer.engine
  for await (const vault of viewer.vaults()) {
    for await (const batch of batchesOf(host, listEntryStore(store.entries, vault.scope, ENTRY_PREFIX + prefix))) {
      yield* batch
        .map(({ name }) => ({ key: name.slice(ENTRY_PREFIX.length), vault }))
        .filter(({ key }) => key > cursor)
    }
  }
}

function detailOf(viewer: Viewer, { key, vault }: Listed): Promise<EntryDetail | undefined> {
  const admitted: Viewer = {
    ...viewer,
    admit: async () => {},
    async *vaults() {
      yield vault
    },
  }
  return showEntry(admitted, key).catch((error) => (hasCode(error, 'not_found') ? undefined : Promise.reject(error)))
}

const listEntries = operation({
  id: 'listEntries',
  path: '/entries',
  summary: 'Entries in the order of their keys, without their values. Only a `next` of null ends the list.',
  query: queryOf({
    ...PAGING,
    task: name.optional(),
    layer: shapes.layer.optional(),
    validity: shapes.validity.optional(),
    keyPrefix: z
      .string()
      .regex(/^[0-9a-f]{0,64}$/)
      .optional(),
  }),
  reply: pageOf(shapes.entry),
  async run(asking, query) {
    const viewer = viewerOf(asking, query)
    await viewer.admit(query.task)
    const keys = keysAfter(viewer, query.keyPrefix ?? '', query.cursor ?? '')
    const listed = await firstOf(keys, MOST_READ, (a, b) => a.key < b.key)
    const items: object[] = []
    let last: string | null = null
    for await (const { value, live, ...entry } of visit(viewer.engine.host, listed, (one) => detailOf(viewer, one))) {
      if ((['task', 'layer', 'validity'] as const).some((field) => query[field] && query[field] !== entry[field]))
        continue
      if (items.length === query.limit) return { items, next: last }
      items.push(shown(entry, IN_A_LIST))
      last = entry.key
    }
    return { items, next: listed[MOST_READ - 1]?.key ?? null }
  },
})

const getEntry = operation({
  id: 'getEntry',
  path: '/entries/:key',
  summary: 'One entry: its manifest, input and value, whether it is valid, and what changed.',
  query: queryOf({ key: shapes.key }),
  reply: shapes.entry,
  run: async (asking, query) => shown(await showEntry(viewerOf(asking, query), query.key), ALONE),
})

const explainEntry = operation({
  id: 'explainEntry',
  path: '/explain/:key',
  summary: 'Whether an entry is valid, and if not what changed.',
  query: queryOf({ key: shapes.key }),
  reply: shapes.entry.pick({ key: true, owner: true, task: true, validity: true, changes: true }),
  async run(asking, query) {
    const { key, owner, task, validity, changes } = await showEntry(viewerOf(asking, query), query.key)
    return shown({ key, owner, task, validity, changes }, ALONE)
  },
})

const getLineage = operation({
  id: 'getLineage',
  path: '/lineage/:run',
  summary: 'Every run and artifact under an entry or a ledger record. The first step is the run that was asked for.',
  query: queryOf({ run: z.union([shapes.key, z.guid()]).describe("An entry's key, or a run's id.") }),
  reply: shapes.lineage,
  async run(asking, query) {
    const target = query.run.includes('-') ? { id: query.run } : { key: query.run }
    const { steps, ...others } = await lineage(viewerOf(asking, query), target)
    const rest = shown(others, ALONE)
    const cut = steps.length > MOST_STEPS && {
      omitted: { ...(rest.omitted as object), steps: steps.length - MOST_STEPS },
    }
    return { steps: steps.slice(0, MOST_STEPS).map((step) => shown(step, STEP_ROOM)), ...rest, ...cut }
  },
})

const time = z.coerce.number().min(0).optional().describe('Milliseconds since 1970.')

const listLedger = operation({
  id: 'listLedger',
  path: '/ledger',
  summary: 'Decisions and partial and failed runs, newest first. Values are cut short unless `id` is given.',
  query: queryOf({
    ...PAGING,
    id: z.guid().optional(),
    key: shapes.key.optional(),
    task: name.optional(),
    layer: shapes.layer.optional(),
    status: shapes.status.optional(),
    since: time,
    until: time,
  }),
  reply: pageOf(shapes.record),
  async run(asking, { limit, cursor, tenant, shared, upstream, ...filter }) {
    const viewer = viewerOf(asking, { tenant, shared })
    await viewer.admit(filter.task)
    // A run's id starts with its time.
    const seen = seenRecords(viewer, filter, ({ id }) => cursor === undefined || id < cursor)
    const records = (await firstOf(seen, limit + 1, (a, b) => a.record.id > b.record.id)).map(({ record }) => record)
    const show = ({ steps, ...record }: LedgerRecord) =>
      shown({ ...record, stepCount: steps.length }, filter.id ? ALONE : IN_A_LIST)
    return { items: records.slice(0, limit).map(show), next: records.length > limit ? records[limit - 1]?.id : null }
  },
})

export const ENTRY_OPERATIONS = [listEntries, getEntry, explainEntry, getLineage, listLedger]
