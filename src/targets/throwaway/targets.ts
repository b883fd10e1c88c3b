import { startSandbox, versionOnPath } from '../../cluster/sandbox.ts'
import type { ThrowawayApi, ThrowawayOptions } from '../../cluster/throwaway.ts'
import { once } from '../../lib/memo.ts'
import type { Targets } from '../target.ts'
import { type ThrowawaySettings, ThrowawayTarget } from './target.ts'

export function throwawayTargets(
  name: 'sandbox' | 'kind',
  options: ThrowawayOptions,
  settings: Pick<ThrowawaySettings, 'definitions' | 'all' | 'vault'>,
): Targets {
  const start = async (): Promise<ThrowawayApi> =>
    name === 'sandbox' ? startSandbox(options) : (await import('../../cluster/kind.ts')).startKind(options)
  const kubernetesVersion = once(
    async () => options.kubernetesVersion ?? (name === 'sandbox' ? versionOnPath() : undefined),
  )
  const target = new ThrowawayTarget({ ...settings, name, start, kubernetesVersion })
  return { open: async () => target }
}
