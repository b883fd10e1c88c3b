import { ancestorsOf, documentsOf, type FileTree, joinInside, textOf } from '../files/tree.ts'
import { hasFailed, type Unit } from '../fleet/applier.ts'
import type { ClusterTree, UnitPair } from '../fleet/expand.ts'
import type { Revisions } from '../git/revisions.ts'
import { outlineOf } from '../kustomize/may-yield.ts'
import { once } from '../lib/memo.ts'
import { bothSides } from '../lib/sides.ts'
import { textAt } from '../manifest/json.ts'
import { isKubeObject } from '../manifest/object.ts'
import { type Finding, uncheckedFinding, warning } from '../plan/finding.ts'
import { LimitError } from '../system/errors.ts'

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

/** Why a Kustomization may apply manifests that we cannot see it read. */
function blindSpot({ name, isFlux, inputs, localInputs }: Unit): string | undefined {
  const outline = outlineOf(localInputs)
  if (inputs.gaps.length > 0 || inputs.failure?.finding.level === 'unchecked')
    return `the source of ${name} was not read`
  return isFlux && outline.mentions('ResourceSet') && outline.mayDeclare('ResourceSet')
    ? `${name} holds a ResourceSet`
    : undefined
}

/** Its children go on reconciling, but no revision shows who they are. */
function hidesChildren({ base, head }: UnitPair): boolean {
  return (
    head !== undefined && hasFailed(base) && hasFailed(head) && outlineOf(head.localInputs).mayDeclareKustomizations()
  )
}

/** An edit that reaches no cluster is usually a forgotten entry in a kustomization.yaml. */
export function unreadFileFindings(trees: ClusterTree[], { changedPaths, trees: files }: Revisions): Finding[] {
  const pairs = trees.flatMap((tree) => tree.pairs)
  const readAt = bothSides((side) => {
    const inputs = pairs.flatMap((pair) => [...(pair[side]?.inputs.files.values() ?? [])])
    return new Set([
      ...inputs.map(({ file }) => file?.repoPath),
      ...trees.map((tree) => tree.cluster.entries[side]?.declaredIn),
    ])
  })
  const broken = pairs.find(hidesChildren)
  const blind = once(() => pairs.map(({ head }) => head && blindSpot(head)).find(Boolean))
  return changedPaths.flatMap((file) => {
    const side = files.head.files.has(file) ? 'head' : 'base'
    if (readAt[side].has(file) || !(broken || isManifest(files[side], file))) return []
    const source = { file, side: side === 'base' ? ('base' as const) : undefined }
    const unchecked = (why: string): Finding[] => [
      uncheckedFinding('unread-file', `No planned Kustomization reads ${file}, but ${why}.`, { source }),
    ]
    if (broken)
      return unchecked(`${broken.name} does not build, so its children are unknown and might. Mend that first`)
    if (blind())
      return unchecked(
        `${blind()}, which might include it. If a source is a directory of this repository, say so with --source`,
      )
    return side === 'base'
      ? []
      : [
          warning(
            'unread-file',
            `No Kustomization reads ${file}, so this edit reaches no cluster. List it in a kustomization.yaml if it should.`,
            { source },
          ),
        ]
  })
}
