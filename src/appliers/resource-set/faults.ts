import type { Pointer } from '../../manifest/json.ts'
import { errorFinding, type Finding, uncheckedFinding } from '../../plan/finding.ts'

/**
 * A place in a ResourceSet or a provider. `line` counts the lines with content of a multi-line
 * text, from 0.
 */
export interface Position {
  pointer: Pointer
  line?: number
}

/** A finding whose file and line are yet to be looked up. */
export interface PositionedFinding {
  finding: Finding
  position?: Position | undefined
}

/**
 * Thrown where the operator would apply nothing and prune nothing, or where nothing can be known.
 */
export class ExpansionFailure extends Error implements PositionedFinding {
  readonly finding: Finding
  readonly position: Position | undefined

  constructor(finding: Finding, position?: Position) {
    super(finding.message)
    this.finding = finding
    this.position = position
  }
}

export function refused(cause: string, remedy: string, position?: Position): ExpansionFailure {
  const message = `${cause}. The operator then applies and prunes nothing of this ResourceSet.`
  return new ExpansionFailure(errorFinding('resource-set-failed', message, { remedy }), position)
}

export function dependsOnHidden(message: string): Finding {
  const remedy = 'Pass a non-secret variable with --var, or check its objects by hand.'
  return uncheckedFinding('unknown-value', message, { remedy })
}

/** As `spec.steps[0].resources[2]`. */
export function describePointer(pointer: Pointer): string {
  return pointer
    .map((step) => (typeof step === 'number' ? `[${step}]` : `.${step}`))
    .join('')
    .slice(1)
}
