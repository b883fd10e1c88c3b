import { isUtf8 } from 'node:buffer'
import { at, type Json, mapScalars, type Scalar } from '../../manifest/json.ts'
import { isSecret, type KubeObject, keyOf, refOf } from '../../manifest/object.ts'
import { Vault } from '../../secrets/vault.ts'
import { GENERATED, type Templated } from './template.ts'

// A timestamp counts as one word, since any of its parts may differ from one run to the next.
const WORD =
  /(\d{4}-\d\d-\d\d[ T]\d\d:[\d:.]+(?: ?(?:Z|[+-][\d:]+))?(?: [A-Z+][A-Z\d]+)?(?: m=\S+)?|\d\d:\d\d(?::\d\d)?|[\w+/]+=*)/
const PEM_BLOCK = /-----BEGIN [^-]+-----[^-]*-----END [^-]+-----/g

/** Blanks only the words that differ, so that a real edit beside a random value still shows. */
function blankDifferences(text: string, other: string): string {
  const [words = [], otherWords = []] = [text, other].map((each) =>
    each.replace(PEM_BLOCK, (block) => (text.includes(block) && other.includes(block) ? block : GENERATED)).split(WORD),
  )
  if (words.length === otherWords.length)
    return words.map((word, index) => (word === otherWords[index] ? word : GENERATED)).join('')
  const [lines, otherLines] = [text.split('\n'), other.split('\n')]
  return lines.length > 1 && lines.length === otherLines.length
    ? lines.map((line, index) => blankDifferences(line, otherLines[index] ?? '')).join('\n')
    : GENERATED
}

/** Calls `merge` for each scalar that differs between two renders of one release. */
function reconcile(
  rendered: Templated[],
  again: Templated[],
  merge: (value: Scalar, other: Json | undefined, object: KubeObject, section: unknown) => Json,
): Templated[] {
  const byKey = new Map(again.map(({ object }) => [keyOf(refOf(object)), object]))
  return rendered.map(({ object, template }, index) => {
    // An object with a random name is known by its place in the output.
    const twin =
      again.length === rendered.length && again[index]?.template === template
        ? again[index].object
        : byKey.get(keyOf(refOf(object)))
    if (!twin) return { object, template }
    const merged = mapScalars(object, (value, pointer) =>
      value === at(twin, ...pointer) ? value : merge(value, at(twin, ...pointer), object, pointer[0]),
    )
    return { object: merged as KubeObject, template }
  })
}

/** Two renders with equal values differ only in what is random or depends on the time. */
export function withoutNoise(rendered: Templated[], again: Templated[]): { rendered: Templated[]; count: number } {
  let count = 0
  const result = reconcile(rendered, again, (value, other, object, section) => {
    count++
    if (typeof value !== 'string' || typeof other !== 'string') return GENERATED
    if (!isSecret(object) || section !== 'data') return blankDifferences(value, other)
    const [bytes, otherBytes] = [Buffer.from(value, 'base64'), Buffer.from(other, 'base64')]
    return Buffer.from(isUtf8(bytes) ? blankDifferences(bytes.toString(), otherBytes.toString()) : GENERATED).toString(
      'base64',
    )
  })
  return { rendered: result, count }
}

/** A token in another spelling, for a second render that shows which fields depend on it. */
export function alternative(text: string, vault: Vault): string {
  return vault.replaceTokens(text, (_, token) => `x${[...token].reverse().join('')}`)
}

/** Hides what a chart computes from a stand-in. One that it merely copies stays a token, and so shows as its template. */
export function concealDerived(rendered: Templated[], withOtherStandIns: Templated[], vault: Vault): Templated[] {
  return reconcile(rendered, withOtherStandIns, (value, other, object, section) => {
    const isSealedLater = isSecret(object) && (section === 'data' || section === 'stringData')
    if (isSealedLater || (typeof value === 'string' && alternative(value, vault) === other)) return value
    return vault.conceal({ secret: true, type: typeof value === 'number' ? 'number' : undefined }, String(value))
  })
}

export const generatedToken = (vault: Vault): string => vault.conceal({ secret: false, template: GENERATED })

/** A random word may by chance come out the same twice, and so be blanked at only one revision. */
export function isSameButForNoise(before: Json | undefined, after: Json | undefined): boolean {
  const blank = generatedToken(new Vault())
  if (typeof before !== 'string' || typeof after !== 'string' || ![before, after].every((text) => text.includes(blank)))
    return false
  const [old, current] = [before.split(WORD), after.split(WORD)]
  return (
    old.length === current.length &&
    old.every((word, index) => word === current[index] || word === blank || current[index] === blank)
  )
}
