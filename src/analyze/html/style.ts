import { html } from './markup.ts'

export const STYLE = html`<style>
:root { color-scheme: light dark; --page: #f6f7f9; --card: #fff; --ink: #1a2130; --soft: #5b6577; --rule: #e2e6ec;
  --line: #2563c9; --good: #116b3d; --bad: #b02a24; --warn: #855400 }
@media (prefers-color-scheme: dark) {
  :root { --page: #10141b; --card: #191f29; --ink: #e6eaf0; --soft: #9aa5b6; --rule: #2b3442;
    --line: #74a7fa; --good: #62cf92; --bad: #f58f88; --warn: #e8bb5e }
}
* { box-sizing: border-box }
body { margin: 0 auto; padding: 40px 20px; max-width: 1160px; background: var(--page); color: var(--ink);
  font: 15px/1.5 system-ui, sans-serif; font-variant-numeric: tabular-nums }
h1 { margin: 0; font-size: 26px; letter-spacing: -.01em }
h2 { margin: 0; font-size: 19px }
h3, figcaption { margin: 0 0 6px; font-size: 14px; font-weight: 600 }
h2, dd, li, p, code, td:first-child { overflow-wrap: anywhere }
p { margin: 6px 0 0 }
a { color: inherit; text-underline-offset: 3px; text-decoration-color: var(--soft) }
section { margin-top: 20px; padding: 22px 24px; background: var(--card); border: 1px solid var(--rule); border-radius: 10px }
header { display: flex; flex-wrap: wrap; gap: 4px 12px; align-items: center }
.soft, dt, th { color: var(--soft) }
.figures { display: flex; flex-wrap: wrap; gap: 12px 48px; margin: 22px 0 0 }
.figures dt { font-size: 13px }
.figures dd { margin: 0; font-size: 26px; font-weight: 600; line-height: 1.25 }
.findings { display: grid; grid-template-columns: max-content 1fr; gap: 5px 20px; margin: 20px 0 0 }
.findings dd { margin: 0 }
.columns { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(300px, 100%), 1fr)); gap: 20px 28px; margin-top: 22px }
.columns:empty { display: none }
.wide { grid-column: span 2 }
.scroll { overflow-x: auto }
table { width: 100%; border-collapse: collapse }
th { font-size: 13px; font-weight: 500; white-space: nowrap }
th, td { padding: 7px 0 7px 20px; text-align: right; vertical-align: baseline }
td { border-top: 1px solid var(--rule) }
th:first-child, td:first-child { padding-left: 0; min-width: 9em; text-align: left }
.text-last th:last-child, .text-last td:last-child { padding-left: 32px; text-align: left }
code { padding: 1px 4px; border-radius: 4px; background: var(--page); font: 12.5px ui-monospace, monospace; white-space: pre-wrap }
.verdict { padding: 2px 10px; border-radius: 99px; font-size: 13px; font-weight: 600; white-space: nowrap; color: var(--soft);
  background: color-mix(in srgb, currentColor 13%, transparent) }
.verdict.cache { color: var(--good) }
.verdict.do_not_cache { color: var(--bad) }
.warning { margin-top: 12px; padding: 8px 12px; border-radius: 6px; color: var(--warn);
  background: color-mix(in srgb, currentColor 10%, transparent) }
figure { margin: 0 }
svg { display: block; width: 100% }
svg text { fill: var(--soft); font-size: 11px }
.grid { stroke: var(--rule) }
.ceiling { stroke: var(--soft); stroke-dasharray: 4 4 }
polyline { fill: none; stroke: var(--line); stroke-width: 2; stroke-linejoin: round }
polygon { fill: var(--line); opacity: .08 }
circle { fill: var(--line); stroke: transparent; stroke-width: 12 }
.flag { margin-left: 6px; font-size: 13px; color: var(--warn); white-space: nowrap }
.pair { display: grid; grid-template-columns: 1fr 1fr; gap: 2px 6px; margin: 4px 0 }
td:not(:first-child, :last-child) { white-space: nowrap }
footer { margin-top: 20px; font-size: 13px; color: var(--soft) }
@media (max-width: 760px) {
  body { padding: 24px 12px }
  section { padding: 16px }
  .wide { grid-column: auto }
  .findings, .pair { grid-template-columns: 1fr; gap: 0 }
  .findings dd, .pair { margin-bottom: 8px }
  .overview tr > :is(:nth-child(2), :nth-child(4), :nth-child(5), :nth-child(6)) { display: none }
  th:first-child, td:first-child { min-width: 0 }
  .text-last th:last-child, .text-last td:last-child { padding-left: 16px }
}
</style>`
