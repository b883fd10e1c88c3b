import { cached } from '../lib/memo.ts'
import { formatPath } from '../manifest/field-path.ts'
import { type Json, mapScalars, type Scalar, scalarsOf } from '../manifest/json.ts'
import type { Draft, DraftChange, DraftField } from '../plan/draft.ts'
import type { Finding, Level } from '../plan/finding.ts'
import type { Change, FieldChange, Place, Plan, PlanValue, Problem, Safe } from '../plan/plan.ts'
import { createScrubber } from './redact.ts'
import { MASK, type Vault } from './vault.ts'

type Scrub = (text: string) => string

const PLACE_FIELDS = ['cluster', 'kustomization', 'release', 'destination', 'id'] as const

/** The one door from built objects into a plan. */
export class Masker {
  readonly #vault: Vault
  readonly #scrubbers = new WeakMap<readonly string[], Scrub>()

  constructor(vault: Vault) {
    this.#vault = vault
  }

  #scrubberFor(secrets: readonly string[]): Scrub {
    return cached(this.#scrubbers, secrets, () => createScrubber(secrets))
  }

  #value(value: Json, scrub: Scrub, mayShow: (scalar: Scalar) => boolean = () => true): PlanValue {
    const display = (text: string): string => this.#vault.display(text)
    const show = (scalar: Scalar, [top, field]: readonly unknown[]): Json => {
      if (!mayShow(scalar)) return MASK
      if (typeof scalar !== 'string') return typeof scalar === 'bigint' ? String(scalar) : scalar
      const isIdentity = top === 'metadata' && (field === 'name' || field === 'namespace')
      return isIdentity ? display(scalar) : scrub(display(scalar))
    }
    return mapScalars(value, show, display) as PlanValue
  }

  manifest(object: Json, nearbySecrets: readonly string[]): Safe<{ manifest: PlanValue }> {
    return { manifest: this.#value(object, this.#scrubberFor(nearbySecrets)) } as Safe<{ manifest: PlanValue }>
  }

  #field({ path, before, after, cause, source }: DraftField, scrub: Scrub): FieldChange {
    const scalars = [scalarsOf(before), scalarsOf(after)] as const
    const isScrubbed = scalars.flat().some((scalar) => typeof scalar === 'string' && scrub(scalar) !== scalar)
    const masked = isScrubbed || this.#vault.hasSecrets([before ?? null, after ?? null])
    // What replaces a secret, or is replaced by one, is probably the secret itself.
    const mayShowAgainst = (other: Json | undefined, others: Scalar[]) => {
      const shared = new Set(others)
      const facesSecret =
        this.#vault.hasSecrets(other) || others.some((scalar) => typeof scalar === 'string' && scrub(scalar) !== scalar)
      return (scalar: Scalar): boolean => !facesSecret || shared.has(scalar) || this.#vault.hasSecrets(scalar)
    }
    return {
      path: this.#vault.display(formatPath(path)),
      before: before === undefined ? undefined : this.#value(before, scrub, mayShowAgainst(after, scalars[1])),
      after: after === undefined ? undefined : this.#value(after, scrub, mayShowAgainst(before, scalars[0])),
      masked: masked || undefined,
      cause,
      source,
    }
  }

  #place<T extends Place>(place: T): T {
    const names = PLACE_FIELDS.map((field) => [field, place[field] && this.#vault.display(place[field])])
    return { ...Object.fromEntries(names), ...place, ...Object.fromEntries(names) }
  }

  #change({ nearbySecrets, fields, manifest, replaces, replacedBy, ...change }: DraftChange): Change {
    const scrub = this.#scrubberFor(nearbySecrets())
    return {
      ...this.#place(change),
      appliedBy: change.appliedBy?.map((id) => this.#vault.display(id)),
      replaces: replaces && this.#vault.display(replaces),
      replacedBy: replacedBy && this.#vault.display(replacedBy),
      fields: fields.map((field) => this.#field(field, scrub)),
      manifest: manifest === undefined ? undefined : this.#value(manifest, scrub),
    } as Change
  }

  problems(findings: readonly Finding[]): Pick<Plan, Level> {
    const scrub = findings.length > 0 ? createScrubber(this.#vault.plaintexts()) : String
    const of = (wanted: Level): Problem[] =>
      findings
        .filter(({ level }) => level === wanted)
        .map(
          ({ level, code, message, remedy, ...where }) =>
            ({
              code,
              ...this.#place(where),
              message: scrub(this.#vault.display(remedy ? `${message} ${remedy}` : message)),
            }) as Problem,
        )
    return { errors: of('errors'), warnings: of('warnings'), unchecked: of('unchecked') }
  }

  mask(draft: Draft): Pick<Plan, 'changes' | 'untouched' | Level> {
    return {
      changes: draft.changes.map((change) => this.#change(change)),
      untouched: draft.untouched.map((entry) => this.#place(entry)) as Plan['untouched'],
      ...this.problems(draft.findings),
    }
  }
}
