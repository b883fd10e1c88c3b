import type { SubjectFinding } from '../compare/entry.ts'
import type { ClusterState, Declared } from '../fleet/state.ts'
import { uniqueBy } from '../lib/collections.ts'
import type { FieldPath } from '../manifest/field-path.ts'
import { imagesOf } from '../manifest/workloads.ts'
import { asFailure, errorFinding } from '../plan/finding.ts'
import type { Check } from './check.ts'
import { editsIn } from './edits.ts'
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
    const edits = editsIn(state)
    const former = new Set(
      state.affected
        .flatMap(({ base }) => state.objectsOf(base))
        .flatMap(({ object }) => imagesOf(object).map(({ image }) => image)),
    )
    const added = edits
      .flatMap(({ head }) => imagesOf(head.object).map((use) => ({ ...use, head })))
      .filter(({ image, pullPolicy }) => !former.has(image) && pullPolicy !== 'Never')
    const findings = uniqueBy(added, ({ image }) => image).map(({ head, image, path }) =>
      findingsOf(state, head, image, path),
    )
    return (await Promise.all(findings)).flat()
  },
}
