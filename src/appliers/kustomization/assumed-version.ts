import { asExistingFault, type Finding } from '../../plan/finding.ts'
import type { ApplierInputs, Rendering, Scope } from '../kind.ts'
import type { Variables } from './variables.ts'

interface SubstitutedInputs extends ApplierInputs {
  scope: Scope
  variables: Variables
}

const failsAtSubstitution = ({ failures }: Rendering): boolean =>
  failures.length > 0 && failures.every(({ code }) => code === 'substitution-failed')

/**
 * Where nothing shows the version of Flux, the newest is assumed, which fails on an undefined
 * variable. If the base would fail on that too, the cluster more likely runs an older Flux. The
 * variable is then left empty, as before Flux 2.9, and the failures become warnings.
 */
export async function renderByLikelyVersion<Inputs extends SubstitutedInputs>(
  inputs: Inputs,
  render: (inputs: Inputs) => Promise<Rendering>,
): Promise<Rendering> {
  const { scope, variables } = inputs
  const strict = await render(inputs)
  if (!variables.isStrictAssumed || !failsAtSubstitution(strict)) return strict
  const base = scope.role === 'base' ? inputs : (scope.counterpart as Inputs | undefined)
  const atBase = base && (await render(base))
  if (!atBase || !failsAtSubstitution(atBase)) return strict
  const lenient = await render({
    ...inputs,
    variables: { ...variables, key: `${variables.key} lenient`, strict: 'off' },
  })
  if (lenient.failures.length > 0) return strict
  const asWarning = (failure: Finding): Finding =>
    atBase.failures.some(({ id, message }) => id === failure.id && message === failure.message)
      ? asExistingFault(failure)
      : { ...failure, level: 'warnings' }
  return { ...lenient, findings: [...lenient.findings, ...strict.failures.map(asWarning)] }
}
