/** Master keys and exports' keys, as a command is given them. */

import { isUtf8 } from 'node:buffer'
import { readFile } from 'node:fs/promises'
import { type Command, Option } from 'commander'
import { checkOption } from '../base/options.ts'

import { fileError } from './file-error.ts'
import type { Flags, StoreFlags } from './open.ts'

/** From a file, less its final line end, or else from the environment. Never from an argument, which others can see. */
export async function secretFrom(file: string | undefined, variable: string): Promise<string | Uint8Array | undefined> {
  if (file === undefined) {
    checkOption(process.env[variable] !== '', variable, 'a key, or unset; it is empty')
    return process.env[variable]
  }
  const bytes = await readFile(file).catch((cause) => {
    throw fileError(`The key file ${file} cannot be read`, cause)
  })
  // A file of random bytes may end in what looks like a line end.
  const secret = isUtf8(bytes) ? bytes.toString().replace(/^\uFEFF|\r?\n$/g, '') : bytes
  checkOption(secret.length > 0, `The key file ${file}`, 'a key; it is empty')
  return secret
}

export const masterKeyOf = (flags: StoreFlags) => secretFrom(flags.masterKeyFile, 'SAMEWORLD_MASTER_KEY')

export type TransferFlags = Flags & { keyFile?: string; unprotected?: true }

export function withExportKeyOptions(command: Command, unprotected: string): Command {
  return command
    .option('--key-file <path>', "holds the file's key, in place of SAMEWORLD_EXPORT_KEY (default: the master key)")
    .addOption(new Option('--unprotected', unprotected).conflicts('keyFile'))
}

export async function exportKeyOf(flags: TransferFlags): Promise<string | Uint8Array | null> {
  if (flags.unprotected) return null
  return (await secretFrom(flags.keyFile, 'SAMEWORLD_EXPORT_KEY')) ?? (await masterKeyOf(flags)) ?? null
}
