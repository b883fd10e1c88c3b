import type { SubjectFinding } from '../compare/entry.ts'
import type { ClusterState, Declared } from '../fleet/state.ts'
import { uniqueBy } from '../lib/collections.ts'
import type { FieldPath } from '../manifest/field-path.ts'
import { asFailure, errorFinding } from '../plan/finding.ts'
import type { Check } from './check.ts'
import { newImagesIn } from './new-images.ts'
import { placedAt } from './place.ts'

/** Splits an image's name as a container runtime does. A digest wins over a tag. */
export function parseImage(image: string): { url: string; reference: string } {
  const [tagged = '', digest] = image.split('@')
  const [, name = tagged, tag = 'latest'] = /^(.*):([^:/]*)$/.exec(tagged) ?? []
  const hasHost = /^(localhost|[^/]*[.:][^/]*)\//.test(name)
  return { url: `oci://${hasHost ? '' : 'docker.io/'}${name}`, reference: digest ?? tag }
}

async function findingsOf(
  state: ClusterState,
  user: Declared,
  image: string,
  path: FieldPath,
): Promise<SubjectFinding[]> {
  const { url, reference } = parseImage(image)
  try {
    const downloads = await state.workspace.network.open(`The image ${image}`)
    if (await downloads.hasImage(url, reference)) return []
  } catch (error) {
    return [placedAt(state, user, asFailure(error).finding, path)]
  }
  const message = `The registry has no image ${image}, so its pods will not start.`
  const remedy = 'Correct the name, or push the image first.'
  return [placedAt(state, user, errorFinding('image-not-found', message, { remedy }), path)]
}

export const imageNotFound: Check = {
  async run(state) {
    if (!state.workspace.checksImages) return []
    const findings = uniqueBy(newImagesIn(state), ({ image }) => image).map(
      ({ user, image, path }) => findingsOf(state, user, image, path),
    )
    return (await Promise.all(findings)).flat()
  },
}
