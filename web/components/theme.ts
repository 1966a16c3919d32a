/** Light or dark: the system's choice, until the reader makes one. */
import { iconButton } from './parts.ts'

const NAME = 'sameworld theme'
const systemIsDark = matchMedia('(prefers-color-scheme: dark)')

export function applyTheme(): void {
  document.documentElement.style.colorScheme = localStorage.getItem(NAME) ?? ''
  dispatchEvent(new Event('themechange'))
}

systemIsDark.addEventListener('change', applyTheme)

function toggle(): void {
  const system = systemIsDark.matches ? 'dark' : 'light'
  const next = (localStorage.getItem(NAME) ?? system) === 'dark' ? 'light' : 'dark'
  if (next === system) localStorage.removeItem(NAME)
  else localStorage.setItem(NAME, next)
  applyTheme()
}

export const themeButton = () => iconButton('theme', 'Switch between light and dark', toggle)
