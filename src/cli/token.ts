import type { Command } from 'commander'
import type { Tokens } from '../gateway/identity/tokens.ts'
import { type Flags, openStore, storeCommand, withCache } from './open.ts'
import { table } from './output/index.ts'
import { printResult, timeOf } from './print.ts'

export function register(program: Command): void {
  const token = program.command('token').description("make, list and revoke tenants' tokens for the gateway")
  storeCommand(token, 'create', 'make a token, which is shown this once')
    .argument('<tenant>')
    .option('--label <text>', 'what it is for')
    .option('--ttl <duration>', 'how long it lasts, such as 90d; by default until it is revoked')
    .action(create)
  storeCommand(token, 'list', 'list the tokens, oldest first')
    .option('--tenant <name>', 'this tenant alone')
    .action(list)
  storeCommand(token, 'revoke', 'end a token at once, in every gateway')
    .argument('<id>', 'its id, or the token itself')
    .action(revoke)
}

async function withTokens<T>(flags: Flags, use: (tokens: Tokens) => Promise<T>, mayCreate = false): Promise<T> {
  const { Tokens } = await import('../gateway/identity/tokens.ts')
  const store = await openStore(flags).catch((error) => (mayCreate ? openStore(flags, true) : Promise.reject(error)))
  return withCache(flags, (cache) => use(new Tokens(cache)), { store })
}

async function create(tenant: string, flags: Flags & { label?: string; ttl?: string }): Promise<void> {
  const made = await withTokens(flags, (tokens) => tokens.create(tenant, { label: flags.label, ttl: flags.ttl }), true)
  if (!flags.json) process.stderr.write(`Token ${made.id} is not stored and cannot be shown again:\n`)
  await printResult(flags, made, () => [made.token])
}

async function list(flags: Flags): Promise<void> {
  const all = await withTokens(flags, (tokens) => tokens.list())
  const tokens = all.filter(({ tenant }) => tenant === (flags.tenant ?? tenant))
  const rows = tokens.map(({ id, tenant, createdAt, expiresAt, label }) => {
    return [id, tenant, timeOf(createdAt), expiresAt === undefined ? 'never' : timeOf(expiresAt), label ?? '']
  })
  await printResult(flags, tokens, () =>
    rows.length === 0
      ? ['There are no tokens.']
      : table(['id', 'tenant', 'made', 'expires', 'label'], rows).split('\n'),
  )
}

async function revoke(id: string, flags: Flags): Promise<void> {
  const revoked = await withTokens(flags, (tokens) => tokens.revoke(id))
  await printResult(flags, revoked, () => [`Revoked token ${revoked.id} of tenant ${revoked.tenant}.`])
}
