/** Builds DOM nodes. A string always becomes a text node, so nothing stored can become markup. */
export type Child = Node | string | false | null | undefined | readonly Child[]

type Listeners = { readonly [Type in keyof HTMLElementEventMap]?: (event: HTMLElementEventMap[Type]) => void }

export interface Attributes {
  readonly on?: Listeners
  readonly [name: string]: string | number | boolean | undefined | Listeners
}

const nodesOf = (child: Child): (Node | string)[] =>
  child instanceof Node || typeof child === 'string' ? [child] : (child || []).flatMap(nodesOf)

export const fill = (element: Element, ...children: Child[]) => element.replaceChildren(...nodesOf(children))

function built<E extends Element>(element: E, { on = {}, ...attributes }: Attributes, children: Child[]): E {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined && value !== false) element.setAttribute(name, value === true ? '' : String(value))
  }
  for (const [type, listener] of Object.entries(on)) element.addEventListener(type, listener as EventListener)
  fill(element, children)
  return element
}

export const h = <Tag extends keyof HTMLElementTagNameMap>(tag: Tag, given: Attributes = {}, ...children: Child[]) =>
  built(document.createElement(tag), given, children)

export const svg = <Tag extends keyof SVGElementTagNameMap>(tag: Tag, given: Attributes = {}, ...children: Child[]) =>
  built(document.createElementNS('http://www.w3.org/2000/svg', tag), given, children)

/** The page's policy forbids `style` attributes, so computed sizes are set as properties. */
export function styled<E extends HTMLElement>(element: E, properties: Record<string, string | number>): E {
  for (const [name, value] of Object.entries(properties)) element.style.setProperty(name, String(value))
  return element
}

/** A form that the page handles itself. */
export function form(given: Attributes, submit: () => void, ...children: Child[]): HTMLFormElement {
  const element = h('form', given, children)
  element.addEventListener('submit', (event) => {
    event.preventDefault()
    submit()
  })
  return element
}
