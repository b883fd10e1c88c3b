import { ancestorsOf, joinInside } from '../files/tree.ts'
import { best, groupBy } from '../lib/collections.ts'
import type { Reference } from '../manifest/flux.ts'
import { at, textAt } from '../manifest/json.ts'
import { idOf, type KubeObject } from '../manifest/object.ts'
import { DEFAULT_SOURCE, type FluxEntry, rootKustomization } from './entry-point.ts'
import { findInstances, type Instance, instanceRoot, syncPathOf } from './instances.ts'
import { directoriesMatching, relativeTo, specPathOf } from './paths.ts'
import { type Survey, sourceOf } from './survey.ts'

const ROOT_SOURCE_KINDS = ['GitRepository', 'OCIRepository', 'Bucket']

/** Whether a source may be a root's. A source pinned to a release is another project's. */
export function followsBranch(source: KubeObject): boolean {
  const isPinned = ['tag', 'semver', 'commit'].some((field) => at(source, 'spec', 'ref', field))
  return source.kind === 'GitRepository' && !isPinned
}

/**
 * The source that a directory's Kustomizations use for paths of this repository, and the directory
 * of the repository that those paths count from.
 */
function inferSource(
  survey: Survey,
  directory: string,
): { reference: Reference; sourceRoot: string } {
  const children = survey.kustomizationsIn(directory).map(({ object }) => object)
  const bySource = groupBy(children, (child) => idOf(sourceOf(child)))
  const usesDefault = bySource.has(idOf(DEFAULT_SOURCE))
  const candidates = [...bySource].flatMap(([id, users]) => {
    const [first] = users as [KubeObject]
    const reference = sourceOf(first)
    const isEligible = usesDefault
      ? id === idOf(DEFAULT_SOURCE)
      : ROOT_SOURCE_KINDS.includes(reference.kind)
    if (!isEligible || survey.mappedDirectory(first) !== undefined) return []
    const source = survey.findSource(reference, [], directory)
    if (source && !usesDefault && !followsBranch(source)) return []
    return ['', ...ancestorsOf(directory)].map((sourceRoot) => {
      const isLocal = (user: KubeObject): boolean =>
        specPathOf(user) !== '' &&
        directoriesMatching(survey.tree, joinInside(sourceRoot, specPathOf(user))).some(
          (path) => path !== directory,
        )
      const count = users.filter(isLocal).length
      return { reference, sourceRoot, count: source && count < users.length ? 0 : count }
    })
  })
  return best(candidates, ({ count }) => count, 1) ?? { reference: DEFAULT_SOURCE, sourceRoot: '' }
}

/** A cluster's FluxInstance, where a variable or the installer's command line gives the path. */
function instanceFor(survey: Survey, directory: string, sourceRoot: string): Instance | undefined {
  const instances = findInstances(survey)
  const matching = instances.find((instance) =>
    directoriesMatching(survey.tree, joinInside(sourceRoot, syncPathOf(instance))).includes(
      directory,
    ),
  )
  const [only, second] = instances.filter(
    ({ spec }) => at(spec, 'sync') && !textAt(spec, 'sync', 'path'),
  )
  return matching ?? (second ? undefined : only)
}

/** A stand-in for a root that is not in Git, since Terraform or a cloud's extension makes it. */
export function impliedRoot(survey: Survey, directory: string): FluxEntry {
  const { reference, sourceRoot } = inferSource(survey, directory)
  const path = `./${relativeTo(sourceRoot, directory)}`
  const instance = instanceFor(survey, directory, sourceRoot)
  const place = { path: directory, flavour: 'flux', sourceRoot } as const
  if (instance) return { ...place, ...instanceRoot(instance, path), source: undefined }
  // A root whose directory holds encrypted files must decrypt, and for any other it is harmless.
  const spec = { sourceRef: { ...reference }, decryption: { provider: 'sops' } }
  return { ...place, kustomization: rootKustomization(path, DEFAULT_SOURCE, spec) }
}
