import { startSandbox, versionOnPath } from '../../cluster/sandbox.ts'
import type { ThrowawayApi, ThrowawayOptions } from '../../cluster/throwaway.ts'
import { once } from '../../lib/memo.ts'
import type { KubeObject } from '../../manifest/object.ts'
import { dryRunNeeds } from '../dry-run/needs.ts'
import type { Targets } from '../target.ts'
import { chartsThatMayDefine, givenDefinitions } from './definitions.ts'
import { throwawayTarget } from './target.ts'

export function throwawayTargets(
  name: 'sandbox' | 'kind',
  options: ThrowawayOptions,
  definitions: readonly KubeObject[],
): Targets {
  const start = async (): Promise<ThrowawayApi> =>
    name === 'sandbox'
      ? startSandbox(options)
      : (await import('../../cluster/kind.ts')).startKind(options)
  const server = once(async () => ({
    kubernetesVersion:
      options.kubernetesVersion ?? (name === 'sandbox' ? await versionOnPath() : undefined),
  }))
  const given = givenDefinitions(definitions)
  const target = throwawayTarget(name, start, given)
  return {
    facts: () => ({ server }),
    needs: (state) => [...dryRunNeeds(state), ...chartsThatMayDefine(state, given)],
    open: async () => ({ target, findings: [] }),
  }
}
