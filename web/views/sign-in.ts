import { brand, code, note } from '../components/parts.ts'
import { form, h } from '../dom.ts'

export function signInPage(signIn: (token: string) => void, problem: string | undefined): HTMLElement {
  const token = h('input', {
    type: 'password',
    required: true,
    autocomplete: 'off',
    placeholder: 'sameworld-…',
    'aria-describedby': 'problem',
  })
  // The whole link may be pasted too.
  const submit = () => signIn(token.value.trim().replace(/^.*#token=/, ''))
  return h(
    'main',
    { class: 'sign-in' },
    brand(),
    form(
      { class: 'card stack' },
      submit,
      h('h1', {}, 'Sign in'),
      h('label', { class: 'field' }, h('span', {}, 'Token'), token),
      h('p', { id: 'problem', class: 'problem', role: 'alert' }, problem),
      h('button', { class: 'button solid' }, 'Sign in'),
      note(
        ['The operator’s token is in the link that ', code('sameworld serve'), ' or ', code('sameworld ui')],
        [' prints. A tenant’s comes from ', code('sameworld token create'), '.'],
      ),
    ),
  )
}
