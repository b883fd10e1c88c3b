import { type Inputs, isPartial } from '../kustomize/inputs.ts'
import { outlineOf } from '../kustomize/may-yield.ts'
import type { ApplierInputs, ApplierKind, Scope } from './kind.ts'
import {
  failedInputs,
  failuresOf,
  fileReasons,
  filesOf,
  renderingOf,
} from './kustomization/build.ts'
import { PLAIN_POLICY } from './kustomization/policy.ts'
import { NO_VARIABLES } from './kustomization/variables.ts'

export interface DirectoryInputs extends ApplierInputs {
  path: string
  scope: Scope
  local: Inputs
}

export function directoryInputs(path: string, scope: Scope, local: Inputs): DirectoryInputs {
  const isLocal = !isPartial(local)
  return {
    key: local.key,
    files: filesOf(local),
    missing: [],
    failures: failuresOf(local),
    isLocal,
    path,
    scope,
    local,
  }
}

function collect(path: string, { tools, side, settings }: Scope, fetch: boolean): Promise<Inputs> {
  // Without a Flux Kustomization, nothing says that the files are not decrypted.
  const request = { spec: undefined, path, decrypts: true, features: settings }
  return tools.walks
    .inputsIn(tools.revisions.trees[side], request, fetch ? tools.network : undefined)
    .catch(failedInputs)
}

/** A kustomization that a tool other than Flux applies. Its name is its directory. */
export const OVERLAY: ApplierKind<DirectoryInputs> = {
  placeField: 'kustomization',
  matches: () => false,
  policy: () => PLAIN_POLICY,
  inputs: async ({ metadata: { name } }, scope) =>
    directoryInputs(name, scope, await collect(name, scope, false)),
  reasons: (base, head) => fileReasons(base.local, head.local),
  mixes: () => [],
  outlook: ({ local }) => ({
    cost: 'local',
    mayYield: (query) => outlineOf(local).mayYield(query),
    mayNest: () => false,
    // An overlay is the root of a cluster of its own, and a single build.
    mayRead: () => outlineOf(local).mayYield({ kind: 'HelmRelease' }),
  }),

  async render({ path, scope, local }, fetch) {
    const files = fetch && isPartial(local) ? await collect(path, scope, true) : local
    return renderingOf(
      files.key,
      files,
      await scope.tools.builder.build(files, undefined, NO_VARIABLES),
    )
  },

  describe: ({ path }) => ({ path: path === '.' ? './' : `./${path}` }),
}
