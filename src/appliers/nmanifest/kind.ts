import { joinInside } from '../../files/tree.ts'
import type { ApplierKind } from '../kind.ts'
import { renderingOf } from '../kustomization/build.ts'
import { type DirectoryInputs, directoryInputs, OVERLAY } from '../overlay.ts'
import { environmentInputs } from './layout.ts'

/** An environment of the nmanifest generator. Its object is named after its directory. */
export const NMANIFEST: ApplierKind<DirectoryInputs> = {
  ...OVERLAY,

  async inputs({ metadata: { name } }, scope) {
    return directoryInputs(
      name,
      scope,
      environmentInputs(scope.tools.revisions.trees[scope.side], joinInside(name)),
    )
  },

  // An environment's templates can render anything.
  outlook: () => ({
    cost: 'local',
    mayYield: () => true,
    mayNest: () => false,
    mayRead: () => true,
  }),

  async render({ local, scope: { tools } }) {
    const render = async () =>
      (await import('./environment.ts')).renderEnvironment(local, tools.vault)
    return renderingOf(local.key, local, await tools.builder.generate(local.key, render))
  },
}
