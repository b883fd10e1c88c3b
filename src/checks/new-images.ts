import type { ClusterState, Declared } from '../fleet/state.ts'
import { type ImageUse, imagesIn } from '../manifest/images.ts'
import { canonicalName, splitImage } from '../plan/image-name.ts'
import { editsIn } from './edits.ts'

function identityOf(image: string): string {
  const { name, version } = splitImage(image)
  return `${canonicalName(name)} ${version}`
}

/** Each use of an image that no affected applier named at the base, and that nodes will pull. */
export function newImagesIn(state: ClusterState): (ImageUse & { user: Declared })[] {
  const former = new Set(
    state.affected
      .flatMap(({ base }) => state.objectsOf(base))
      .flatMap(({ object }) => imagesIn(object).map(({ image }) => identityOf(image))),
  )
  return editsIn(state)
    .flatMap(({ head }) => imagesIn(head.object).map((use) => ({ ...use, user: head })))
    .filter(({ image, pullPolicy }) => pullPolicy !== 'Never' && !former.has(identityOf(image)))
}
