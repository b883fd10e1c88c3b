import { readableText } from '../files/readable-text.ts'
import { documentsOf, parentOf } from '../files/tree.ts'
import type { ClusterState } from '../fleet/state.ts'
import { uniqueBy } from '../lib/collections.ts'
import { KUSTOMIZE_GROUP } from '../manifest/flux.ts'
import { at, isMap, type Json, type JsonMap, textAt } from '../manifest/json.ts'
import { idOf, isKubeObject, type KubeObject, refOf } from '../manifest/object.ts'
import { tryParseYaml } from '../manifest/yaml.ts'
import { mayBeRoot } from '../roots/declared-roots.ts'
import { DEFAULT_SOURCE, rootKustomization } from '../roots/entry-point.ts'
import { isSetAside, specPathOf } from '../roots/paths.ts'
import { directoriesBuiltBy } from '../roots/reach.ts'
import { type Survey, sourceOf } from '../roots/survey.ts'
import type { ReadParts } from './meant-for-cluster.ts'

/** A Kustomization that probably runs in a cluster, although no planned applier declares it. */
export interface UnplannedBuild {
  /** A clause that says what makes the Kustomization. */
  why: string
  /** The directories that the Kustomization and its children build, its own first. */
  directories: string[]
}

const FILE_SOURCE = /GitRepository|OCIRepository|Bucket/

/** Whether a map pairs a path with a Flux source, as the spec of a Kustomization does. */
function isSourcePath(value: JsonMap): boolean {
  const kind = textAt(value, 'sourceRef', 'kind') ?? textAt(value, 'kind') ?? ''
  return textAt(value, 'path') !== undefined && FILE_SOURCE.test(kind)
}

/** The maps that pair a path with a Flux source, at any depth and in embedded manifests. */
function sourcePathsIn(value: Json | undefined): JsonMap[] {
  if (typeof value === 'string') {
    // A variable's braces keep a template valid YAML, and are still known as a placeholder.
    const text = value.includes(`${KUSTOMIZE_GROUP}/v`) ? value : ''
    const documents = tryParseYaml(text.replace(/\{\{[^{}]*\}\}/g, '$${template}'))
    return documents.filter(isMap).flatMap(sourcePathsIn)
  }
  if (isMap(value) && isSourcePath(value)) return [value]
  return isMap(value) || Array.isArray(value) ? Object.values(value).flatMap(sourcePathsIn) : []
}

/** The Kustomizations that another operator makes from an object which a cluster applies. */
function madeByOtherOperators(state: ClusterState, survey: Survey): UnplannedBuild[] {
  const { followed } = state.workspace.kinds
  const read = [...state.appliers.values()].flatMap(({ head }) => head?.inputs.files ?? [])
  const objects = [...new Set(read.flatMap(({ file, role }) => (role === 'manifest' ? file : [])))]
    .filter((file) => FILE_SOURCE.test(readableText(file)) && readableText(file).includes('path'))
    .flatMap((file) => documentsOf(file).filter(isKubeObject))
    .filter((object) => !followed.some((kind) => kind.matches(object)))
  const sourceRoot = state.roots.head?.entry.sourceRoot ?? ''
  return objects.flatMap((object) =>
    sourcePathsIn(object).map((spec) => {
      const kustomization = rootKustomization('', DEFAULT_SOURCE, spec)
      const path = specPathOf(kustomization)
      return {
        why: `${idOf(refOf(object))} hands the path ${path} to Flux`,
        directories: path === '' ? [] : directoriesBuiltBy(survey, kustomization, sourceRoot),
      }
    }),
  )
}

/**
 * The Kustomizations that use the source of a root which has no children. Such a root only keeps
 * Flux itself up to date, so people apply these Kustomizations with kubectl.
 */
function appliedByHand(state: ClusterState, survey: Survey, read: ReadParts): UnplannedBuild[] {
  const root = state.roots.head
  if (!root?.kustomization || state.appliers.size > 1) return []
  const rootSource = idOf(sourceOf(root.kustomization))
  const usesRootSource = (object: KubeObject): boolean =>
    idOf(sourceOf(object)) === rootSource && at(object, 'spec', 'path') !== undefined
  const files = survey
    .kustomizationFiles()
    .filter((file) => !read.paths.has(file) && !isSetAside(parentOf(file)))
    // A new Kustomization has not been applied by anyone.
    .filter((file) => state.workspace.revisions.trees.base.files.has(file))
  return files
    .flatMap((file) => survey.preview.inFile(file))
    .filter((declared) => mayBeRoot(declared) && usesRootSource(declared.object))
    .map(({ object, file }) => ({
      why: `the Kustomization ${object.metadata.name} in ${file} may have been applied by hand`,
      directories: directoriesBuiltBy(survey, object, root.entry.sourceRoot),
    }))
}

export function unplannedBuilds(
  states: readonly ClusterState[],
  survey: Survey,
  read: ReadParts,
): UnplannedBuild[] {
  const builds = states.flatMap((state) => [
    ...madeByOtherOperators(state, survey),
    ...appliedByHand(state, survey, read),
  ])
  return uniqueBy(builds, ({ why }) => why)
}
