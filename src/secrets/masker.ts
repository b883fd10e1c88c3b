import { cached, once } from '../lib/memo.ts'
import { type FieldPath, formatPath } from '../manifest/field-path.ts'
import {
  entriesOf,
  isEqual,
  isMap,
  type Json,
  mapScalars,
  mapText,
  type Pointer,
  type Scalar,
  scalarsOf,
} from '../manifest/json.ts'
import type { Draft, DraftChange, DraftField } from '../plan/draft.ts'
import type { Finding, Level } from '../plan/finding.ts'
import type { Change, FieldChange, Place, Plan, PlanValue, Problem, Safe } from '../plan/plan.ts'
import {
  displayAmong,
  hasSameSecrets,
  withoutFormerSecrets,
  withUnpairedItemsHidden,
} from './field-sides.ts'
import { CREDENTIAL_KEY, Scrubber } from './redact.ts'
import { MASK, type Vault } from './vault.ts'

/**
 * Swaps the copies of known secrets in a value for tokens. `key` is the one that the value stands
 * under.
 */
type Scrub = (value: Json, key?: unknown) => Json
type Display = (text: string) => string

const PLACE_FIELDS = ['cluster', 'kustomization', 'release', 'destination', 'id'] as const

const isIdentity = ([top, field]: Pointer): boolean =>
  top === 'metadata' && (field === 'name' || field === 'namespace')

/** Hidden keys of one map read alike, so each after the first is numbered, and none is lost. */
function shown(value: Json, display: Display): PlanValue {
  if (Array.isArray(value)) return value.map((item) => shown(item, display))
  if (typeof value === 'bigint') return String(value)
  if (!isMap(value)) return typeof value === 'string' ? display(value) : value
  const counts = new Map<string, number>()
  const entries = entriesOf(value).map(([written, item]) => {
    const key = display(written)
    const count = (counts.get(key) ?? 0) + 1
    counts.set(key, count)
    return [count === 1 ? key : `${key} (${count})`, shown(item, display)]
  })
  return Object.fromEntries(entries)
}

/** The one door from built objects into a plan. */
export class Masker {
  readonly #vault: Vault
  readonly #scrubbers = new WeakMap<readonly string[], Scrubber>()
  readonly #display: Display = (text) => this.#vault.display(text)

  constructor(vault: Vault) {
    this.#vault = vault
  }

  /**
   * A copy counts as a secret only if that secret is among the `changed` ones. Otherwise it is just
   * cut out.
   */
  #scrubWith(secrets: readonly string[], changed?: () => Scrubber): Scrub {
    const scrubber = cached(this.#scrubbers, secrets, () => new Scrubber(secrets))
    const conceal = (secret: string): string =>
      this.#vault.conceal({ secret: changed?.().has(secret) ?? false, template: MASK }, secret)
    return (value, key) =>
      mapScalars(
        value,
        (scalar, pointer) => {
          if (scalar === null || typeof scalar === 'boolean' || isIdentity(pointer)) return scalar
          if (this.#vault.entry(scalar)) return scalar
          const text = String(scalar)
          if (scrubber.has(text) && CREDENTIAL_KEY.test(String(pointer.at(-1) ?? key)))
            return conceal(text.trim())
          const cut = scrubber.cut(text, conceal)
          return cut === text ? scalar : cut
        },
        (name) => scrubber.cut(name, conceal),
      )
  }

  /** The secrets that the plan adds, removes or rotates in objects that stay. */
  #changedSecrets(changes: readonly DraftChange[]): Scrubber {
    const secrets = changes
      .flatMap(({ fields }) => fields)
      .flatMap(({ before = null, after = null }) => {
        const [old, current] = [
          new Set(this.#vault.plaintexts(before)),
          new Set(this.#vault.plaintexts(after)),
        ]
        return [...old, ...current].filter((secret) => old.has(secret) !== current.has(secret))
      })
    return new Scrubber(secrets)
  }

  manifest(object: Json, nearbySecrets: readonly string[]): Safe<{ manifest: PlanValue }> {
    return { manifest: shown(this.#scrubWith(nearbySecrets)(object), this.#display) } as Safe<{
      manifest: PlanValue
    }>
  }

  #field(
    { path, cause, source, ...sides }: DraftField,
    scrub: Scrub,
    showPath: (path: FieldPath) => string,
  ): FieldChange {
    const vault = this.#vault
    const [old, current] = [sides.before, sides.after].map(
      (side) => side && scrub(side, path.at(-1)),
    )
    const display = displayAmong(scalarsOf([old ?? null, current ?? null]).map(String), vault)
    const show = (side: Json | undefined, other: Json | undefined): PlanValue | undefined =>
      side === undefined ? undefined : shown(withoutFormerSecrets(side, other, vault), display)
    const [before, after] = [show(old, current), show(current, old)]
    const isCut = !isEqual(old, sides.before) || !isEqual(current, sides.after)
    const masked = isCut || vault.hasSecrets([old ?? null, current ?? null])
    const sameSecret = masked && hasSameSecrets(old, current, vault) && !isEqual(before, after)
    return {
      path: showPath(path),
      before,
      after,
      masked: masked || undefined,
      sameSecret: sameSecret || undefined,
      cause,
      source,
    }
  }

  #fields(fields: DraftField[], scrub: Scrub): FieldChange[] {
    const display = displayAmong(
      fields.map(({ path }) => formatPath(path)),
      this.#vault,
    )
    const scrubStep = (step: FieldPath[number]): FieldPath[number] => {
      if (typeof step === 'object') return { ...step, value: scrub(step.value) as Scalar }
      return typeof step === 'string' ? (scrub(step) as string) : step
    }
    const showPath = (path: FieldPath): string => display(formatPath(path.map(scrubStep)))
    return withUnpairedItemsHidden(fields, this.#vault).map((field) =>
      this.#field(field, scrub, showPath),
    )
  }

  /**
   * A generated object that takes another's place has both fields and a manifest. What those hide,
   * this must too.
   */
  #manifestOf(
    { manifest, fields }: DraftChange,
    masked: FieldChange[],
    scrub: Scrub,
  ): PlanValue | undefined {
    if (manifest === undefined) return undefined
    const hidden = new Map(
      fields.flatMap(({ after }, index) => {
        const visible = masked[index]?.masked ? scalarsOf(masked[index].after) : []
        return scalarsOf(after).flatMap((scalar, at) =>
          at < visible.length ? [[scalar, visible[at] ?? null] as const] : [],
        )
      }),
    )
    const guarded = mapScalars(manifest, (scalar) => hidden.get(scalar) ?? scalar)
    return shown(scrub(guarded), this.#display)
  }

  #place<T extends Place>(place: T): T {
    const names = PLACE_FIELDS.map((field) => [
      field,
      place[field] && this.#vault.display(place[field]),
    ])
    return { ...Object.fromEntries(names), ...place, ...Object.fromEntries(names) }
  }

  #change(draft: DraftChange, changed: () => Scrubber): Change {
    const { nearbySecrets, fields: _, manifest: __, replaces, replacedBy, ...change } = draft
    const scrub = this.#scrubWith(nearbySecrets(), changed)
    const fields = this.#fields(draft.fields, scrub)
    const show = (text: string | undefined): string | undefined => text && this.#vault.display(text)
    return {
      ...this.#place(change),
      appliedBy: change.appliedBy?.map(this.#display),
      feeds: change.feeds?.map(this.#display),
      chartVersions: change.chartVersions && mapText(change.chartVersions, this.#display),
      chart: show(change.chart),
      chartSource: show(change.chartSource),
      replaces: show(replaces),
      replacedBy: show(replacedBy),
      fields,
      manifest: this.#manifestOf(draft, fields, scrub),
    } as Change
  }

  problems(findings: readonly Finding[]): Pick<Plan, Level> {
    const scrubber = once(() => new Scrubber(this.#vault.plaintexts()))
    const of = (wanted: Level): Problem[] =>
      findings
        .filter(({ level }) => level === wanted)
        .map(
          ({ level, code, message, remedy, keys, ...where }) =>
            ({
              code,
              ...this.#place(where),
              message: scrubber().cut(
                this.#vault.display(remedy ? `${message} ${remedy}` : message),
              ),
            }) as Problem,
        )
    return { errors: of('errors'), warnings: of('warnings'), unchecked: of('unchecked') }
  }

  mask(draft: Draft): Pick<Plan, 'changes' | 'untouched' | Level> {
    const changed = once(() => this.#changedSecrets(draft.changes))
    return {
      changes: draft.changes.map((change) => this.#change(change, changed)),
      untouched: draft.untouched.map((entry) => this.#place(entry)) as Plan['untouched'],
      ...this.problems(draft.findings),
    }
  }
}
