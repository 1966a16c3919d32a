/** Where artifacts lie in a bucket. S3 and R2 agree, so that either API reads what the other wrote. */

/** The object metadata that holds `STORE_FORMAT`. */
export const FORMAT_METADATA = 'sameworld-format'

export function objectNames(prefix: string) {
  return {
    // Names are flattened, since some servers keep objects as files and cannot hold both `a` and `a/b`.
    keyOf: (scope: string, name: string) => `${prefix}/${scope}/_${name.replaceAll('/', '_')}`,
    nameOf: (key: string) => key.slice(key.lastIndexOf('/') + 2).replaceAll('_', '/'),
  }
}
