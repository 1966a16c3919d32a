/** Makes instances of `light` pass for instances of `real`, and hands every member that they lack to a real one. */
export function standIn<T extends object>(light: T, real: object, realOf: (self: T) => object): void {
  for (let source = real; source !== Object.prototype; source = Object.getPrototypeOf(source)) {
    for (const name of Reflect.ownKeys(source)) {
      if (Object.hasOwn(light, name) || name === Symbol.toStringTag) continue
      Object.defineProperty(light, name, {
        configurable: true,
        get(this: T) {
          if (this === light) return undefined
          const target = realOf(this)
          const member: unknown = Reflect.get(target, name)
          return typeof member === 'function' ? member.bind(target) : member
        },
        set(this: T, value: unknown) {
          Object.defineProperty(this, name, { value, writable: true, configurable: true })
        },
      })
    }
  }
  Object.setPrototypeOf(light, real)
}
