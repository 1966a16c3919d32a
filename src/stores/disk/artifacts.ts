import { randomUUID } from 'node:crypto'
import { existsSync, readFileSync, renameSync, rmSync } from 'node:fs'
import { open, rm } from 'node:fs/promises'
import { join } from 'node:path'
import { type Budgets, checkKept } from '../eviction/budgets.ts'
import type { ArtifactStore } from '../types.ts'
import { identityOf, ifPresent, makeFolder, OWNER_FILE } from './files.ts'
import type { Handle } from './handle.ts'
import { growKept, keptBytes } from './records.ts'
import { paged } from './table.ts'

const PART = 'a'
const OPEN_DRAFTS = 16

interface Draft {
  readonly path: string
  readonly identity: string
  readonly size: number
}

/** A part is a file, and exists once a row in the authority's table names it. The row is what racing writers compete for. */
export function diskArtifacts(handle: Handle, budgets: Budgets): Omit<ArtifactStore, 'name'> {
  const { workspace } = handle
  const { authority: table, records } = workspace
  const folderOf = (scope: string) => join(workspace.partsFolder, `of-${scope}`)
  const pathOf = (scope: string, name: string) => join(folderOf(scope), `part-${name.replaceAll('/', '_')}`)
  const sizeOf = (scope: string, name: string) => table.read(() => table.numbers([PART, scope, name], ['size'])?.size)
  /** Writing a part again restores a file that was lost. */
  const isStored = (scope: string, name: string) => sizeOf(scope, name) !== undefined && existsSync(pathOf(scope, name))

  // Writes take turns in a few lanes, so that thousands at once do not run out of file descriptors.
  const lanes: Promise<unknown>[] = []
  let turn = 0
  function inLane(write: () => Promise<void>): Promise<void> {
    turn = (turn + 1) % OPEN_DRAFTS
    const written = Promise.resolve(lanes[turn]).then(write)
    lanes[turn] = written.catch(() => {})
    return written
  }

  async function writeDraft(path: string, bytes: Uint8Array): Promise<void> {
    makeFolder(workspace.draftsFolder)
    const file = await open(path, 'wx', OWNER_FILE)
    try {
      await file.writeFile(bytes)
      await file.sync()
    } finally {
      await file.close()
    }
  }

  async function put(scope: string, name: string, bytes: Uint8Array): Promise<boolean> {
    if (isStored(scope, name)) return false
    const draft = join(workspace.draftsFolder, randomUUID())
    try {
      await inLane(() => writeDraft(draft, bytes))
      const written = { path: draft, identity: identityOf(draft), size: bytes.length }
      return await workspace.durably.add(() => adopt(scope, name, written))
    } catch (error) {
      table.write(() => sizeOf(scope, name) ?? rmSync(pathOf(scope, name), { force: true }))
      throw error
    } finally {
      await rm(draft, { force: true })
    }
  }

  function adopt(scope: string, name: string, draft: Draft): boolean {
    const { size } = draft
    if (isStored(scope, name)) return false
    const growth = size - (sizeOf(scope, name) ?? 0)
    while (records.sweep()) {}
    checkKept(budgets, keptBytes(table, scope), growth)
    makeFolder(workspace.partsFolder)
    makeFolder(folderOf(scope))
    // It is in place already when this runs again after its batch was undone.
    if (identityOf(pathOf(scope, name)) !== draft.identity) renameSync(draft.path, pathOf(scope, name))
    workspace.changedFolders.add(folderOf(scope))
    table.put([PART, scope, name], [size])
    growKept(table, scope, growth)
    return true
  }

  function remove(scope: string, name: string): void {
    // The file goes first, which gives a full disk room for the commit.
    rmSync(pathOf(scope, name), { force: true })
    growKept(table, scope, -(sizeOf(scope, name) ?? 0))
    table.remove([PART, scope, name])
    // With the folder goes any file whose writer died before its commit.
    if (table.under([PART, scope], 1).length === 0) rmSync(folderOf(scope), { recursive: true, force: true })
  }

  return {
    durable: true,
    get: (scope, name) =>
      handle.use(() =>
        sizeOf(scope, name) === undefined ? undefined : ifPresent(() => readFileSync(pathOf(scope, name))),
      ),
    put: (scope, name, bytes) => handle.use(() => put(scope, name, bytes)),
    delete: (scope, name) => handle.use(() => workspace.durably.add(() => remove(scope, name))),

    async *list(scope, prefix) {
      const page = (after: string | undefined) => table.read(() => table.names([PART, scope], prefix, after))
      for await (const name of paged((after) => handle.use(() => page(after)))) {
        const size = handle.use(() => sizeOf(scope, name))
        if (size !== undefined) yield { name, size }
      }
    },
  }
}
