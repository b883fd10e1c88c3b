import type { ReadResult } from '../cluster/api.ts'
import type { Declared } from '../fleet/state.ts'
import { parseDuration } from '../lib/duration.ts'
import { comparable, type Difference, diff } from '../manifest/field-diff.ts'
import { type FieldPath, identityKeyOf, valueAtPath } from '../manifest/field-path.ts'
import { at, child, entriesOf, isEqual, isMap, type Json, listAt, mapAt } from '../manifest/json.ts'
import { type KubeObject, withoutHashSuffix } from '../manifest/object.ts'
import { parseQuantity } from '../manifest/quantity.ts'
import type { Vault } from '../secrets/vault.ts'
import { ignoredPointers, withoutPointers } from '../targets/ignore-rules.ts'

/** Whether a live object shows a planned edit. `unknown` if nothing of the edit can be seen. */
export type ObjectCheck =
  { is: 'as-planned' | 'unknown' | 'missing' } | { is: 'different'; path: FieldPath }

const isEmpty = (value: Json | undefined): boolean =>
  !value || (typeof value === 'object' && Object.values(value).every(isEmpty))

/** The server writes quantities and durations in its own way. */
function isSameScalar(wanted: Json, live: Json | undefined): boolean {
  const isSameAs = (parse: (value: Json | undefined) => number | undefined): boolean =>
    parse(wanted) !== undefined && parse(wanted) === parse(live)
  return wanted === live || isSameAs(parseQuantity) || isSameAs(parseDuration)
}

/** Whether an applier's own apply still sets a field, by the server's record of who set what. */
function isStillApplied(live: KubeObject, path: FieldPath, manager: string): boolean {
  const descend = (fields: Json | undefined, step: FieldPath[number]): Json | undefined => {
    if (typeof step === 'string') return child(fields, `f:${step}`)
    if (typeof step === 'number') return undefined
    const key = `"${step.key}":${JSON.stringify(step.value)}`
    return entriesOf(mapAt(fields)).find(([name]) => name.includes(key))?.[1]
  }
  return listAt(live, 'metadata', 'managedFields')
    .filter((entry) => at(entry, 'manager') === manager && at(entry, 'operation') === 'Apply')
    .some((entry) => path.reduce(descend, at(entry, 'fieldsV1')) !== undefined)
}

/** Compares live objects with what a plan said of them. Live values never leave this class. */
export class ObjectChecker {
  readonly #vault: Vault
  readonly #ignoreRules: readonly Json[]
  /** Generated names whose hash depends on a plaintext, and so differs in the cluster. */
  readonly #guessedNames: ReadonlySet<string>

  constructor(vault: Vault, ignoreRules: readonly Json[], declared: readonly Declared[]) {
    this.#vault = vault
    this.#ignoreRules = ignoreRules
    const guessed = declared
      .map(({ object }) => object)
      .filter(({ metadata }) => withoutHashSuffix(metadata.name) !== metadata.name)
      .filter(({ data }) => vault.hasTokens(data))
    this.#guessedNames = new Set(guessed.map(({ metadata }) => metadata.name))
  }

  hasGuessedName(name: string): boolean {
    return this.#guessedNames.has(name)
  }

  /** A chart may compute a checksum from a secret, where the plan had only a stand-in. */
  #isUnknown(wanted: Json | undefined, path: FieldPath): boolean {
    if (typeof wanted !== 'string') return false
    const isChecksum = path.at(-2) === 'annotations' && /^[0-9a-f]{32,}$/.test(wanted)
    return isChecksum || this.#vault.hasTokens(wanted) || this.#guessedNames.has(wanted)
  }

  /** The first field of `wanted` that the live value lacks. Servers and webhooks may add others. */
  #firstLacking(wanted: Json, live: Json | undefined, path: FieldPath): FieldPath | undefined {
    if (this.#isUnknown(wanted, path) || wanted === null) return undefined
    if (live === undefined) return isEmpty(wanted) ? undefined : path
    if (typeof wanted !== 'object') return isSameScalar(wanted, live) ? undefined : path
    const key = Array.isArray(wanted) && Array.isArray(live) && identityKeyOf(wanted, live)
    const steps: FieldPath = isMap(wanted)
      ? Object.keys(wanted)
      : wanted.map((item, index) => (key ? { key, value: child(item, key) as string } : index))
    for (const step of steps) {
      if (this.#isUnknown(typeof step === 'object' ? step.value : step, [])) continue
      const [inner = null, liveInner] = [wanted, live].map((each) => valueAtPath(each, [step]))
      const lacking = this.#firstLacking(inner, liveInner, [...path, step])
      if (lacking) return lacking
    }
    return undefined
  }

  #checkField({ path, before, after }: Difference, head: Declared, live: KubeObject): ObjectCheck {
    const isPathKnown = !this.#vault.hasTokens(path as Json)
    if (!isPathKnown || this.#isUnknown(after ?? before, path)) return { is: 'unknown' }
    const actual = valueAtPath(comparable(live), path)
    if (after === undefined) {
      // kustomize-controller sends the default protocol itself (fluxcd/pkg, ssa/normalize).
      const stays =
        path.at(-1) !== 'protocol' &&
        !isEmpty(actual) &&
        isStillApplied(live, path, head.applier.policy.apply.fieldManager)
      return stays ? { is: 'different', path } : { is: 'as-planned' }
    }
    // For a reordered list, `after` holds only the names of the items.
    const wanted = valueAtPath(head.object, path) ?? after
    const isShortened = Array.isArray(wanted) && isEqual(actual, before) && !isEqual(actual, wanted)
    const lacking = isShortened ? path : this.#firstLacking(wanted, actual, path)
    return lacking ? { is: 'different', path: lacking } : { is: 'as-planned' }
  }

  /**
   * Looks only at the fields that the change edits, since other drift is not the change's doing.
   */
  check(base: Declared | undefined, head: Declared, live: ReadResult): ObjectCheck {
    if (live === 'forbidden' || this.hasGuessedName(head.object.metadata.name))
      return { is: 'unknown' }
    if (!live) return { is: 'missing' }
    const { ignore, isNoise } = head.applier.policy.apply
    const isScaled = listAt(live, 'metadata', 'managedFields').some(
      (entry) => at(entry, 'subresource') === 'scale',
    )
    const ignored = [
      ...ignoredPointers([...ignore, ...this.#ignoreRules], head.object),
      ...(isScaled ? [['spec', 'replicas']] : []),
      ['apiVersion'],
      ['stringData'],
    ]
    const viewOf = (object: KubeObject) => withoutPointers(comparable(object), ignored)
    const nothing = { metadata: { labels: {}, annotations: {} } }
    const checks = diff(base ? viewOf(base.object) : nothing, viewOf(head.object))
      .filter((field) => !isNoise?.(field, head.object))
      .map((field) => this.#checkField(field, head, live))
    const isUnseen = checks.length > 0 && checks.every(({ is }) => is === 'unknown')
    return (
      checks.find(({ is }) => is === 'different') ?? { is: isUnseen ? 'unknown' : 'as-planned' }
    )
  }
}
