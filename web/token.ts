/** The token lasts as long as the tab. It is no cookie, so the browser never sends it on another page's behalf. */
import { BASE } from './api.ts'

const NAME = `sameworld token ${BASE}`

export const savedToken = () => sessionStorage.getItem(NAME)
export const saveToken = (token: string) => sessionStorage.setItem(NAME, token)
export const forgetToken = () => sessionStorage.removeItem(NAME)

/** Takes the token out of a sign-in link, and so out of the address bar and the tab's history. */
export function takeTokenFromLink(): string | undefined {
  const token = new URLSearchParams(location.hash.slice(1)).get('token')
  if (token === null) return undefined
  history.replaceState(null, '', '#/')
  return token
}
