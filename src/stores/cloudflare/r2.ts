import { checkFormat, HTTP_DEADLINE, type RemoteOptions, remoteOptions } from '../adapter.ts'
import { FORMAT_METADATA, objectNames } from '../object-names.ts'
import { type ArtifactStore, STORE_FORMAT } from '../types.ts'
import { checkBinding, type R2Binding } from './bindings.ts'

/** Artifacts in R2, through a binding. Outside Workers, `s3()` reads the same objects. */
export function r2(bucket: R2Binding, options: RemoteOptions = {}): ArtifactStore {
  const { prefix, deadline } = remoteOptions(options, 'r2()', HTTP_DEADLINE)
  checkBinding(bucket, 'createMultipartUpload', 'r2()', 'an R2 bucket')
  const { keyOf, nameOf } = objectNames(prefix)
  return {
    name: 'r2',
    deadline,
    durable: true,
    async get(scope, name) {
      const object = await bucket.get(keyOf(scope, name))
      if (!object) return undefined
      const bytes = new Uint8Array(await object.arrayBuffer())
      checkFormat(Number(object.customMetadata?.[FORMAT_METADATA] ?? STORE_FORMAT), 'r2')
      return bytes
    },
    async put(scope, name, bytes) {
      const customMetadata = { [FORMAT_METADATA]: String(STORE_FORMAT) }
      return (
        (await bucket.put(keyOf(scope, name), bytes, { onlyIf: { etagDoesNotMatch: '*' }, customMetadata })) !== null
      )
    },
    delete: (scope, name) => bucket.delete(keyOf(scope, name)),
    async *list(scope, start) {
      let cursor: string | undefined
      do {
        const page = await bucket.list({ prefix: keyOf(scope, start), ...(cursor && { cursor }) })
        for (const { key, size } of page.objects) yield { name: nameOf(key), size }
        cursor = page.truncated ? page.cursor : undefined
      } while (cursor)
    },
  }
}
