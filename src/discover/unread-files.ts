import { isPartial } from '../build/inputs.ts'
import { outlineOf } from '../build/outline.ts'
import { textAt } from '../manifest/json.ts'
import { isKubeObject } from '../manifest/object.ts'
import { type Finding, unknowable, warning } from '../plan/failure.ts'
import type { Revisions } from '../sources/revisions.ts'
import { ancestorsOf, documentsOf, type FileTree, joinInside, textOf } from '../sources/tree.ts'
import { LimitError } from '../tools/errors.ts'
import type { ClusterTree } from './cluster-tree.ts'
import { hasFailed, type Unit } from './unit.ts'

function isManifest(tree: FileTree, path: string): boolean {
  const file = tree.files.get(path)
  const isInChart = ancestorsOf(path).some((directory) => tree.files.has(joinInside(directory, 'Chart.yaml')))
  if (!file || isInChart || !/\.(ya?ml|json)$/i.test(path)) return false
  try {
    const isKustomization = /(^|\/)kustomization\.ya?ml$/.test(path)
    const isBroken = documentsOf(file).length === 0 && /^apiVersion:/m.test(textOf(file))
    return (
      isKustomization ||
      isBroken ||
      documentsOf(file).some((document) => isKubeObject(document) || textAt(document, 'kind') === 'Kustomization')
    )
  } catch (error) {
    if (error instanceof LimitError) return false
    throw error
  }
}

/** Why a Kustomization may apply files that we cannot see it read. */
function blindSpot(unit: Unit): string | undefined {
  const outline = outlineOf(unit.localInputs)
  if (unit.inputs.gaps.length > 0 || unit.inputs.failure?.finding.level === 'unchecked')
    return `the source of ${unit.name} was not read`
  if (unit.isFlux && outline.mentions('ResourceSet') && outline.mayDeclare('ResourceSet'))
    return `${unit.name} holds a ResourceSet`
  return hasFailed(unit) && (outline.mayDeclareKustomizations() || isPartial(unit.inputs))
    ? `${unit.name} does not build`
    : undefined
}

/** An edit that reaches no cluster is usually a forgotten entry in a kustomization.yaml. */
export function unreadFileFindings(trees: ClusterTree[], { changedPaths, trees: files }: Revisions): Finding[] {
  const units = trees.flatMap((tree) => [...tree.walks.head.units.values()])
  const read = new Set([
    ...units.flatMap((unit) => [...unit.inputs.files.values()].map(({ file }) => file?.repoPath)),
    ...trees.map((tree) => tree.cluster.entries.head?.declaredIn),
  ])
  const unread = changedPaths.filter((path) => !read.has(path) && isManifest(files.head, path))
  const blind = unread.length > 0 ? units.map(blindSpot).find(Boolean) : undefined
  return unread.map((file) => {
    if (!blind)
      return warning(
        'unread-file',
        `No Kustomization reads ${file}, so this edit reaches no cluster. List it in a kustomization.yaml if it should.`,
        { source: { file } },
      )
    const message = `No planned Kustomization reads ${file}, but ${blind}, which might include it. If a source is a directory of this repository, say so with --source.`
    return unknowable('unread-file', message, { source: { file } }).finding
  })
}
