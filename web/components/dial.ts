import { type Child, fill, h } from '../dom.ts'

export interface DialOptions {
  readonly id: string
  readonly label: Child
  readonly name: string
  readonly unit: string
  /** The slider's positions, which span several orders of size. */
  readonly stops: readonly number[]
  readonly most?: number
  /** What the site has, if it has one. */
  readonly initial: number | undefined
  onChange(): void
}

/** One term, as a field and a slider that move together. */
export class Dial {
  readonly element: HTMLElement
  /** What the reader has tried. Unset while the site's own figure stands. */
  tried: number | undefined
  readonly #options: DialOptions
  readonly #field: HTMLInputElement
  readonly #slider: HTMLInputElement
  readonly #problem: HTMLElement

  constructor(options: DialOptions) {
    const { id, label, name, unit, stops, most } = options
    this.#options = options
    this.#problem = h('span', { id: `${id}-problem`, class: 'problem' })
    this.#field = h('input', {
      id,
      type: 'number',
      min: 0,
      max: most,
      step: 'any',
      placeholder: 'unknown',
      'aria-describedby': this.#problem.id,
      on: { input: () => this.#read() },
    })
    this.#slider = h('input', { type: 'range', max: stops.length - 1, 'aria-label': name })
    this.#slider.addEventListener('input', () => {
      this.#field.value = String(stops[this.#slider.valueAsNumber])
      this.#read()
    })
    const entry = h('span', { class: 'with-unit' }, this.#field, unit)
    this.element = h('div', { class: 'dial' }, h('label', { for: id }, label), entry, this.#slider, this.#problem)
    this.reset()
  }

  reset(): void {
    const { initial } = this.#options
    this.tried = undefined
    this.#field.value = initial === undefined ? '' : String(Number(initial.toPrecision(3)))
    this.#show(true)
  }

  #read(): void {
    const isValid = this.#field.validity.valid
    this.tried = isValid && this.#field.value !== '' ? this.#field.valueAsNumber : undefined
    this.#show(isValid)
    this.#options.onChange()
  }

  #show(isValid: boolean): void {
    const { stops, initial, most, unit } = this.#options
    const value = this.tried ?? initial
    this.#slider.value = String(stops.findLastIndex((stop) => stop <= (value ?? 0)))
    this.#slider.ariaValueText = value === undefined ? 'unknown' : `${value} ${unit}`
    this.#field.ariaInvalid = String(!isValid)
    fill(this.#problem, !isValid && (most ? `Give a number from 0 to ${most}.` : 'Give a number, zero or more.'))
  }
}
