import { documentsOf, textOf } from '../files/tree.ts'
import { placeDocuments } from '../manifest/positions.ts'
import { type Failure, failed } from '../plan/finding.ts'
import { displayPath, type Inputs } from './inputs.ts'
import { unknownFieldsIn } from './kustomization-file.ts'

/**
 * Finds the file and the line behind kustomize's "unknown field" error, which names neither. The
 * field may be in any nested kustomization, or in a file that one lists under `configurations`.
 */
export function unknownFieldFailure(inputs: Inputs, error: string): Failure | undefined {
  const field = /unknown field "([^"]+)"/.exec(error)?.[1]
  if (field === undefined) return undefined
  for (const [path, { file, role, rewritten }] of inputs.files) {
    // Flux drops the unknown fields of the kustomization at `spec.path`, as `rewritten` shows.
    const isKustomization = role === 'kustomization' && rewritten?.includes(field)
    if (!file || !(isKustomization || inputs.traits.configurations.includes(path))) continue
    const shape = isKustomization ? 'kustomization' : 'configuration'
    const pointer = unknownFieldsIn(documentsOf(file)[0] ?? null, shape).find(
      (each) => each.at(-1) === field,
    )
    if (!pointer) continue
    const line = placeDocuments(textOf(file))[0]
      ?.leaves()
      .find((leaf) => pointer.every((step, index) => leaf.pointer[index] === step))?.line
    return failed(
      'build-failed',
      `${displayPath(inputs, path)} has the field ${pointer.join('.')}, which kustomize does not know.`,
      {
        remedy: 'Check its spelling and its indentation, or remove it.',
        source: file.repoPath ? { file: file.repoPath, line } : undefined,
      },
    )
  }
  return undefined
}
