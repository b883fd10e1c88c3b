import { uniqueBy } from '../lib/collections.ts'
import { idOf, type KubeObject } from '../manifest/object.ts'
import type { ApplierPair } from './applier.ts'
import type { TargetFacts } from './workspace.ts'

/**
 * What a live cluster has said while its appliers are expanded. Each method returns true if it has
 * learnt something that calls for another pass.
 */
export class LiveAnswers {
  /** For the appliers that Git suspends, whether the live cluster runs them all the same. */
  readonly isRunning = new Map<string, boolean>()
  readonly objects = new Map<string, KubeObject | undefined>()
  fluxVersion: string | undefined
  readonly #facts: TargetFacts

  constructor(facts: TargetFacts) {
    this.#facts = facts
  }

  /** Reads only objects that the base names, so that a pull request cannot choose what is read. */
  async askForReferences(pairs: readonly ApplierPair[], needsVersion: boolean): Promise<boolean> {
    const { read, fluxVersion } = this.#facts
    const references = pairs.flatMap(({ base }) =>
      base?.result && base.home === undefined ? (base.inputs.liveReferences ?? []) : [],
    )
    const isAffected = pairs.some(({ reasons }) => reasons.length > 0)
    if (!read || (!isAffected && references.length === 0)) return false
    const unread = uniqueBy(references, idOf).filter(
      (reference) => !this.objects.has(idOf(reference)),
    )
    for (const reference of unread) this.objects.set(idOf(reference), await read(reference))
    const version = this.fluxVersion
    if (needsVersion) this.fluxVersion = await fluxVersion?.()
    return unread.length > 0 || this.fluxVersion !== version
  }

  /** A suspension never arrives if the applier's parent was suspended in the same commit. */
  async askWhoRuns(pairs: readonly ApplierPair[]): Promise<boolean> {
    let hasFoundAny = false
    for (const { key, base, head } of pairs) {
      const isSuspended = base?.policy.suspended && head?.policy.suspended
      if (!isSuspended || base.home !== undefined || this.isRunning.has(key)) continue
      const isRunning = (await this.#facts.isRunning?.(base)) ?? false
      this.isRunning.set(key, isRunning)
      hasFoundAny ||= isRunning
    }
    return hasFoundAny
  }
}
