import { isWithin, joinInside } from '../files/tree.ts'
import { inlinePatch, type RoughPatch } from '../kustomize/rough-patches.ts'
import { destinationOf, isKustomization, isResourceSet } from '../manifest/flux.ts'
import { at, listAt, mapAt, textAt, textsAt, toJsonText } from '../manifest/json.ts'
import { isKubeObject, type KubeObject } from '../manifest/object.ts'
import type { FluxEntry } from './entry-point.ts'
import { directoriesMatching, hasPlaceholder, isWhollyUnknown, specPathOf } from './paths.ts'
import { patched } from './preview.ts'
import { type Survey, sourceOf } from './survey.ts'

/** Where the Kustomizations below a root lead. A placeholder in a path reaches all that fits. */
export interface Reach {
  /** The directories that the Kustomizations build, the root's own first. */
  paths: Set<string>
  /** The paths whose objects land on the root's own cluster. */
  localPaths: string[]
  /** The paths, and every directory that their kustomization files include. */
  directories: Set<string>
  /** The Flux objects that land on the root's own cluster. */
  objects: KubeObject[]
}

/** Whether a patch sets a path. A parent's other patches are not worth applying to each child. */
function mayRedirect({ documents }: RoughPatch): boolean {
  return documents()
    .flat()
    .some((edit) => at(edit, 'spec', 'path') !== undefined || at(edit, 'path') === '/spec/path')
}

const componentsOf = (kustomization: KubeObject, directory: string): string[] =>
  textsAt(kustomization, 'spec', 'components').map((component) => joinInside(directory, component))

function builtBy(survey: Survey, applier: KubeObject, directory: string): KubeObject[] {
  const components = componentsOf(applier, directory).filter((each) =>
    survey.tree.hasDirectory(each),
  )
  const declared = [directory, ...components].flatMap((each) => survey.preview.of(each))
  if (declared.length === 0) return []
  const patches = listAt(applier, 'spec', 'patches').map(inlinePatch).filter(mayRedirect)
  return patched(declared, patches).flatMap(({ object }) =>
    isResourceSet(object) ? listAt(object, 'spec', 'resources').filter(isKubeObject) : [object],
  )
}

/** The directories that an ArtifactGenerator copies from, written `@alias/directory/**`. */
function copiedPaths(generator: KubeObject): string[] {
  const steps = listAt(generator, 'spec', 'artifacts').flatMap((artifact) =>
    listAt(artifact, 'copy'),
  )
  return steps.map((step) => {
    const segments = (textAt(step, 'from') ?? '').split('/').slice(1)
    return joinInside(...segments.filter((segment) => !segment.includes('*')))
  })
}

function directoriesOf(survey: Survey, object: KubeObject, sourceRoot: string): string[] {
  if (isKustomization(object) && isWhollyUnknown(specPathOf(object))) return []
  const mapped = isKustomization(object) ? survey.mappedDirectory(object) : undefined
  if (mapped !== undefined)
    return directoriesMatching(survey.tree, joinInside(mapped, specPathOf(object)))
  const paths = isKustomization(object) ? [specPathOf(object)] : copiedPaths(object)
  // An empty path in a child means the top of another repository.
  return paths
    .filter(Boolean)
    .flatMap((path) => directoriesMatching(survey.tree, joinInside(sourceRoot, path)))
}

/** A path such as `./clusters/${NAME}/apps` fits every cluster, and means the root's own. */
function preferOwn(matches: string[], kustomization: KubeObject, rootPath: string): string[] {
  const own = matches.filter((directory) => directory !== rootPath && isWithin(directory, rootPath))
  return own.length > 0 && specPathOf(kustomization).includes('${') ? own : matches
}

export function reachOf(
  survey: Survey,
  { path, sourceRoot, kustomization }: Pick<FluxEntry, 'path' | 'sourceRoot' | 'kustomization'>,
): Reach {
  const visits = new Map([[path, { applier: kustomization, isRemote: false }]])
  const objects: KubeObject[] = []
  for (const [directory, { applier, isRemote }] of visits) {
    for (const object of builtBy(survey, applier, directory)) {
      if (!isRemote) objects.push(object)
      // Skip the root itself: the placeholder in a shared root's path matches every cluster.
      if (
        directory === path &&
        isKustomization(object) &&
        object.metadata.name === kustomization.metadata.name
      )
        continue
      const visit = { applier: object, isRemote: isRemote || destinationOf(object) !== undefined }
      const matches = directoriesOf(survey, object, sourceRoot)
      for (const next of visit.isRemote ? matches : preferOwn(matches, object, path))
        if (!visits.has(next)) visits.set(next, visit)
    }
  }
  const localPaths = [...visits]
    .filter(([, { isRemote }]) => !isRemote)
    .map(([directory]) => directory)
  return {
    paths: new Set(visits.keys()),
    localPaths,
    directories: survey.graph.included(visits.keys()),
    objects,
  }
}

/** The directories that a Kustomization and its children build, with all that these include. */
export function directoriesBuiltBy(
  survey: Survey,
  kustomization: KubeObject,
  sourceRoot: string,
): string[] {
  const own = directoriesOf(survey, kustomization, sourceRoot)
  const built = own.flatMap((path) => {
    const { paths, objects } = reachOf(survey, { path, sourceRoot, kustomization })
    const components = objects.flatMap((child) =>
      componentsOf(child, joinInside(sourceRoot, specPathOf(child))),
    )
    return [...paths, ...componentsOf(kustomization, path), ...components]
  })
  return [...survey.graph.included(built)]
}

/**
 * The directories that the Kustomizations below a Kustomization or a ResourceSet build. Undefined
 * if they may build any directory.
 */
export function directoriesBelow(
  survey: Survey,
  applier: KubeObject,
  sourceRoot: string,
): string[] | undefined {
  const childrenOf = (kustomization: KubeObject): KubeObject[] => {
    const path = joinInside(sourceRoot, specPathOf(kustomization))
    return reachOf(survey, { path, sourceRoot, kustomization }).objects.filter(
      (child) => isKustomization(child) && child.metadata.name !== kustomization.metadata.name,
    )
  }
  const children = isKustomization(applier)
    ? childrenOf(applier)
    : spelledOutKustomizations(applier)
  if (!children || children.some((child) => isWhollyUnknown(specPathOf(child)))) return undefined
  return children.flatMap((child) => directoriesBuiltBy(survey, child, sourceRoot))
}

/** The Kustomizations of a ResourceSet, if each has a fixed path in a Git repository. */
function spelledOutKustomizations(set: KubeObject): KubeObject[] | undefined {
  const { resources, ...rest } = mapAt(set, 'spec')
  const children = listAt(resources).filter(isKubeObject).filter(isKustomization)
  const isFixed = (child: KubeObject): boolean =>
    sourceOf(child).kind === 'GitRepository' && !hasPlaceholder(specPathOf(child))
  return children.every(isFixed) && !toJsonText(rest).includes('Kustomization')
    ? children
    : undefined
}
