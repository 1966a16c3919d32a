// Each value names the computation that made it, in types that JSON would lose.

export function valueFrom(id: number, chunk = -1): any {
  return { id, chunk, made: new Date(id), parts: [new Map([[id, BigInt(chunk)]])] }
}

export function isIntact({ id, chunk, made, parts }: any): boolean {
  const map = parts?.[0]
  return made instanceof Date && made.getTime() === id && map instanceof Map && map.get(id) === BigInt(chunk)
}

/** Every caller does this to what it gets, so a copy that is not its own shows at the next reader. */
export function scribbleOn(value: any): void {
  value.made?.setTime?.(-1)
  value.parts?.[0]?.clear?.()
}

/** Thrown by `compute`, by `authorize`, or given as the reason for an abort. */
export class Planned {
  readonly by: unknown

  constructor(by: unknown) {
    this.by = by
  }
}
