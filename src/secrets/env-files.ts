import { entriesOf, mapAt } from '../manifest/json.ts'
import { isSecret, type KubeObject } from '../manifest/object.ts'
import type { Vault } from './vault.ts'

function isPaddedBase64(text: string): boolean {
  if (/^[^=]+==$/.test(text)) return true
  const hasMixedLetters = /[a-z]/.test(text) && /[A-Z\d]/.test(text)
  return text.length % 4 === 0 && hasMixedLetters && /^[A-Za-z\d+/]+=$/.test(text)
}

/**
 * The key that kustomize reads from a `KEY=value`, if it is probably a piece of a value instead.
 */
export function strayKeyOf(pair: string): string | undefined {
  const [key = ''] = pair.split('=')
  return key === pair || !/^[\w.-]+$/.test(key) || isPaddedBase64(pair) ? key : undefined
}

/** The `KEY=value` lines of an env file. */
export function pairsIn(envFile: string): string[] {
  return envFile
    .split(/\r?\n/)
    .map((line) => line.trimStart())
    .filter((line) => line !== '' && !line.startsWith('#'))
}

/**
 * Kustomize knows no value of several lines, so it makes a key of each further line. These are
 * those keys.
 */
export function strayKeysIn(envFile: string): string[] {
  return pairsIn(envFile).flatMap((pair) => strayKeyOf(pair) ?? [])
}

export function concealStrayKeys(
  object: KubeObject,
  strayKeys: readonly string[],
  vault: Vault,
): KubeObject {
  if (strayKeys.length === 0 || !isSecret(object) || !object.data) return object
  const stray = new Set(strayKeys)
  const data = entriesOf(mapAt(object, 'data')).map(([key, value]) => [
    stray.has(key) ? vault.conceal({ secret: true, value: key }) : key,
    value,
  ])
  return { ...object, data: Object.fromEntries(data) }
}
