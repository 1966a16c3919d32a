#!/usr/bin/env node
import { createRequire } from 'node:module'
import { Command } from 'commander'
import * as analyze from './analyze.ts'
import * as erase from './erase.ts'
import { EXIT_CODES_HELP, endQuietlyOnClosedPipe, reportFailure } from './exit.ts'
import * as explain from './explain.ts'
import * as exportCommand from './export.ts'
import * as gc from './gc.ts'
import * as importCommand from './import.ts'
import * as invalidate from './invalidate.ts'
import * as lineage from './lineage.ts'
import * as ls from './ls.ts'
import * as rotateKey from './rotate-key.ts'
import * as serve from './serve.ts'
import * as show from './show.ts'
import * as stats from './stats.ts'
import * as token from './token.ts'
import * as ui from './ui.ts'
import * as verify from './verify.ts'

/** Each imports what it needs only when it runs, so that starting is quick. */
const COMMANDS = {
  'Serve a cache:': [serve, token, ui],
  'Look into a cache:': [stats, ls, show, explain, lineage],
  'Look after it:': [invalidate, erase, gc, verify, rotateKey, exportCommand, importCommand],
  'Before you cache:': [analyze],
}

const program = new Command('sameworld')
  .description('Look into a sameworld cache, and look after it.')
  .version(createRequire(import.meta.url)('sameworld/package.json').version)
  .helpCommand(false)
  .addHelpText('after', EXIT_CODES_HELP)
  .exitOverride()

for (const [heading, commands] of Object.entries(COMMANDS)) {
  program.commandsGroup(heading)
  for (const { register } of commands) register(program)
}

/** Lets a command's flags come before it, as in `sameworld --dir x ls`. */
function commandFirst(args: string[]): string[] {
  const isValue = (index: number) => /^--(dir|store|tenant|task)$/.test(args[index - 1] ?? '')
  const at = args.findIndex((arg, index) => !isValue(index) && program.commands.some((each) => each.name() === arg))
  return at > 0 ? [...args.slice(at), ...args.slice(0, at)] : args
}

endQuietlyOnClosedPipe()
await program.parseAsync(commandFirst(process.argv.slice(2)), { from: 'user' }).catch(reportFailure)
