import { Api, ApiError, type Me } from './api.ts'
import { shell } from './components/shell.ts'
import { empty, failure, skeleton } from './components/states.ts'
import { applyTheme } from './components/theme.ts'
import { fill, h } from './dom.ts'
import { currentRoute, linkTo } from './route.ts'
import { forgetToken, savedToken, saveToken, takeTokenFromLink } from './token.ts'
import type { Context, View } from './view.ts'
import { entries } from './views/entries.ts'
import { entry } from './views/entry.ts'
import { ledger } from './views/ledger.ts'
import { overview } from './views/overview.ts'
import { run } from './views/run.ts'
import { signInPage } from './views/sign-in.ts'
import { site } from './views/site.ts'
import { sites } from './views/sites.ts'

const PAGES = new Map<string, { view: View; section: string; title: string }>([
  ['', { view: overview, section: '', title: 'Overview' }],
  ['sites', { view: sites, section: 'sites', title: 'Call sites' }],
  ['site', { view: site, section: 'sites', title: 'Call site' }],
  ['entries', { view: entries, section: 'entries', title: 'Entries' }],
  ['entry', { view: entry, section: 'entries', title: 'Entry' }],
  ['ledger', { view: ledger, section: 'ledger', title: 'Ledger' }],
  ['run', { view: run, section: 'ledger', title: 'Ledger record' }],
])

const NOT_FOUND = {
  view: () => empty('There is no such page', h('a', { href: linkTo('') }, 'Go to the overview')),
  section: '',
  title: 'Not found',
}

const REFUSED = 'That token is unknown, expired or revoked.'

let session: { readonly token: string; readonly me: Me } | undefined
let showing = new AbortController()

/** Ends what the last view had under way. */
function nextSignal(): AbortSignal {
  showing.abort()
  showing = new AbortController()
  return showing.signal
}

function render(): void {
  if (session === undefined) return
  const signal = nextSignal()
  const route = currentRoute()
  const { view, section, title } = PAGES.get(route.page) ?? NOT_FOUND
  const api = new Api(session.token, signal, () => signOut(REFUSED))
  const context: Context = { api, me: session.me, route, signal, reload: render }
  const focused = document.activeElement?.id
  document.title = `${title} · sameworld`
  fill(document.body, shell(context, section, signOut, view(context)))
  // A filter keeps the focus when it redraws its page. After a link, reading starts at the new page's content.
  const target = (focused && document.getElementById(focused)) || document.querySelector('main')
  target?.focus({ preventScroll: true })
  scrollTo(0, 0)
}

function signOut(why?: string): void {
  session = undefined
  forgetToken()
  nextSignal()
  document.title = 'Sign in · sameworld'
  fill(document.body, signInPage(signIn, why))
  document.querySelector('input')?.focus()
}

async function signIn(token: string): Promise<void> {
  if (!/^[!-~]+$/.test(token)) return signOut(REFUSED)
  const signal = nextSignal()
  session = undefined
  fill(document.body, h('main', {}, skeleton()))
  try {
    session = { token, me: await new Api(token, signal).get('me') }
  } catch (error) {
    if (signal.aborted) return
    if (error instanceof ApiError && error.status === 401) return signOut(REFUSED)
    const retry = () => signIn(token)
    return fill(document.body, h('main', {}, failure(error, retry)))
  }
  saveToken(token)
  render()
}

addEventListener('hashchange', () => {
  const token = takeTokenFromLink()
  if (token === undefined) render()
  else signIn(token)
})

applyTheme()
const token = takeTokenFromLink() ?? savedToken()
if (token === null) signOut()
else signIn(token)
