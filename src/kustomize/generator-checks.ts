import { isUtf8 } from 'node:buffer'
import { isWithin, joinInside } from '../files/tree.ts'
import { failed } from '../plan/finding.ts'
import { strayKeyOf } from '../secrets/env-files.ts'
import { isRemoteAddress } from '../sources/remote/base-address.ts'
import { lineOfEntry, type MountedPath, type Reader } from './paths.ts'

const FILE_NAME =
  /^(https?:\/\/)?[\w./:-]*\.(env|txt|ya?ml|json|toml|ini|conf|cfg|xml|properties|pem|key|crt|pub|asc|agekey|enc|encrypted|p12|jks)$/

/** Refuses an env file that is not UTF-8, since kustomize's own error would quote the line. */
export function checkEnvFile({ tree, path }: MountedPath): void {
  const file = tree.files.get(path)
  if (!file || isUtf8(file.read())) return
  const lines = file.read().toString('latin1').split('\n')
  const line = lines.findIndex((bytes) => !isUtf8(Buffer.from(bytes, 'latin1'))) + 1
  throw failed(
    'build-failed',
    `${file.repoPath ?? path}, line ${line}, is not valid UTF-8, which an env file must be.`,
    {
      remedy: 'Save it as UTF-8.',
      source: file.repoPath ? { file: file.repoPath, line } : undefined,
    },
  )
}

/** Refuses a literal without a key, since kustomize's own error would quote every literal. */
export function checkSecretLiterals(reader: Reader, generator: string, literals: string[]): void {
  const index = literals.findIndex((literal) => literal.indexOf('=') < 1)
  if (index < 0) return
  throw failed(
    'build-failed',
    `In the secretGenerator ${generator}, literal ${index + 1} has no key.`,
    {
      remedy: 'Write it as key=value.',
      source: lineOfEntry(reader, literals[index] as string),
    },
  )
}

interface SecretFile {
  generator: string
  list: string
  key: string | undefined
  entry: string
}

/**
 * Refuses an entry that names no file, without quoting or fetching it. Such an entry may be the
 * secret value itself, written in the wrong list.
 */
export function checkSecretFile(reader: Reader, { generator, list, key, entry }: SecretFile): void {
  const { files, dropped, gaps } = reader.tree
  const path = joinInside(reader.path, entry)
  const isLocal = !entry.startsWith('/') && !isRemoteAddress(entry)
  const mayExist =
    files.has(path) || dropped.has(path) || gaps.some((gap) => isWithin(path, gap.path))
  if ((isLocal && mayExist) || FILE_NAME.test(entry)) return
  const hasPlainKey = key !== undefined && strayKeyOf(`${key}=${entry}`) === undefined
  const subject = hasPlainKey ? `the file for the key "${key}"` : `a file under ${list}`
  throw failed(
    entry.startsWith('/') ? 'outside-source' : 'path-not-found',
    `In the secretGenerator ${generator}, ${subject} is not in the source. Its name is withheld, since it may be a value.`,
    {
      remedy: 'Add the file, or list the value under literals.',
      source: lineOfEntry(reader, entry),
    },
  )
}
