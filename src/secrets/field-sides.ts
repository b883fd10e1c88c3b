import { formatPath } from '../manifest/field-path.ts'
import { isEqual, type Json, mapScalars, type Scalar, scalarsOf } from '../manifest/json.ts'
import type { DraftField } from '../plan/draft.ts'
import { CREDENTIAL_KEY } from './redact.ts'
import { MASK, type Vault } from './vault.ts'

const linesOf = (value: Json | undefined): string[] =>
  scalarsOf(value).flatMap((scalar) => String(scalar).split('\n'))

/** The items that occur more often in the first list than in the second. */
function surplus(items: readonly string[], others: readonly string[]): Set<string> {
  const counts = new Map<string, number>()
  for (const item of items) counts.set(item, (counts.get(item) ?? 0) + 1)
  for (const item of others) counts.set(item, (counts.get(item) ?? 0) - 1)
  return new Set(items.filter((item) => (counts.get(item) ?? 0) > 0))
}

function secretsIn(value: Json | undefined, vault: Vault): string[] {
  return vault.tokensIn(value).filter((token) => vault.entry(token)?.secret)
}

/** The start of a line such as `  - name: value` or `export NAME=value`, without its separator. */
const keyOfLine = (line: string): string | undefined =>
  /^[^:=]{1,200}(?=[:=])/.exec(line)?.[0].replaceAll(/["']/g, '').trimEnd()

/** For each line of a text, the nearest lines above and below that the other text has too. */
function neighboursOf(lines: string[], isShared: (line: string) => boolean): string[][] {
  const nearest = (ordered: string[], direction: string): string[] => {
    let last = ''
    return ordered.map((line) => {
      if (line.trim() !== '' && isShared(line)) last = line
      return `${direction} ${last}`
    })
  }
  const below = nearest(lines.toReversed(), 'below').reverse()
  return nearest(lines, 'above').map((above, index) => [above, below[index] ?? ''])
}

/**
 * The lines of a text that cannot be what the secret lines of the other text replace. Such a line
 * has the key of neither a secret line nor a credential, and it either stands elsewhere in the
 * text or has a plain successor with its own key.
 */
function linesApartFromSecrets(
  lines: string[],
  otherLines: string[],
  holdsSecret: (otherIndex: number) => boolean,
): Set<string> {
  const [own, others] = [new Set(lines), new Set(otherLines)]
  const secretKeys = new Set(otherLines.filter((_, index) => holdsSecret(index)).map(keyOfLine))
  const editedKeys = new Set(otherLines.filter((line) => !own.has(line)).map(keyOfLine))
  const secretPlaces = new Set(
    neighboursOf(otherLines, (line) => own.has(line))
      .filter((_, index) => holdsSecret(index))
      .flat(),
  )
  const neighbours = neighboursOf(lines, (line) => others.has(line))
  const isApart = (line: string, index: number): boolean => {
    const key = keyOfLine(line)
    if (secretKeys.has(key) || CREDENTIAL_KEY.test(key ?? '')) return false
    const isEditedInPlace = key !== undefined && editedKeys.has(key)
    return isEditedInPlace || !neighbours[index]?.some((place) => secretPlaces.has(place))
  }
  return new Set(lines.filter(isApart))
}

/**
 * What stands in the place of a secret is probably the secret itself. So where the other side of a
 * field has a secret that this side lacks, this side hides each line that the secret may replace.
 */
export function withoutFormerSecrets(side: Json, other: Json | undefined, vault: Vault): Json {
  const [own, others] = [secretsIn(side, vault), secretsIn(other, vault)]
  const lost = surplus(others, own)
  if (lost.size === 0) return side
  const display = (line: string): string => vault.display(line)
  const holdsAny = (line: string, tokens: Set<string>): boolean =>
    vault.tokensIn(line).some((token) => tokens.has(token))
  const otherLines = linesOf(other)
  const [shownLines, otherShownLines] = [linesOf(side).map(display), otherLines.map(display)]
  // A line that reads the same on both sides has merely had its secret rotated.
  const gone = surplus(otherShownLines, shownLines)
  const holdsSecret = (index: number): boolean =>
    holdsAny(otherLines[index] ?? '', lost) && gone.has(otherShownLines[index] ?? '')
  if (!otherLines.some((_, index) => holdsSecret(index))) return side
  const isText = typeof side === 'string' && typeof other === 'string'
  const apart = isText ? linesApartFromSecrets(shownLines, otherShownLines, holdsSecret) : []
  const harmless = new Set([...otherShownLines, ...apart])
  const gained = surplus(own, others)
  const mayShow = (line: string): boolean => harmless.has(display(line)) || holdsAny(line, gained)
  const hide = (scalar: Scalar): Json => {
    const lines = String(scalar).split('\n')
    if (lines.every(mayShow)) return scalar
    if (!lines.some((line) => line !== '' && mayShow(line))) return MASK
    return lines.map((line) => (line === '' || mayShow(line) ? line : MASK)).join('\n')
  }
  return mapScalars(side, hide)
}

/**
 * A list item whose name is secret cannot be paired, so any item that only the other side has may
 * be that very one.
 */
export function withUnpairedItemsHidden(fields: DraftField[], vault: Vault): DraftField[] {
  const listOf = ({ path, before, after }: DraftField): string | undefined =>
    typeof path.at(-1) === 'object' && (before === undefined || after === undefined)
      ? formatPath(path.slice(0, -1))
      : undefined
  const hasSecretName = ({ path }: DraftField): boolean =>
    vault.hasSecrets((path.at(-1) ?? null) as Json)
  const listsLacking = (side: 'before' | 'after'): Set<string | undefined> =>
    new Set(fields.filter((field) => field[side] === undefined && hasSecretName(field)).map(listOf))
  const [lost, gained] = [listsLacking('after'), listsLacking('before')]
  const secret = vault.anySecret()
  const hide = (value: Json | undefined): Json | undefined =>
    value && mapScalars(value, () => secret)
  return fields.map((field) => {
    const { path, before, after } = field
    const [list, item] = [listOf(field), path.at(-1)]
    if (list === undefined || typeof item !== 'object' || hasSecretName(field)) return field
    if (!(before === undefined ? lost : gained).has(list)) return field
    return {
      ...field,
      path: path.with(-1, { ...item, value: secret }),
      before: hide(before),
      after: hide(after),
    }
  })
}

/** Whether the hidden parts of a field are known to be the same on both sides. */
export function hasSameSecrets(
  before: Json | undefined,
  after: Json | undefined,
  vault: Vault,
): boolean {
  const secrets = secretsIn(before, vault)
  return !secrets.includes(vault.anySecret()) && isEqual(secrets, secretsIn(after, vault))
}

/**
 * Shows tokens in texts that are compared. Where one has a literal `${NAME}`, that variable's value
 * must read differently.
 */
export function displayAmong(texts: readonly string[], vault: Vault): (text: string) => string {
  const literals = texts.filter((text) => text.includes('${')).join('\n')
  if (literals === '') return (text) => vault.display(text)
  return (text) =>
    vault.replaceTokens(text, ({ template = MASK }) =>
      template.startsWith('${') && literals.includes(template)
        ? `<value of ${template}>`
        : template,
    )
}
