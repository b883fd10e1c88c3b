import { posix } from 'node:path'
import { isHelmRelease } from '../../manifest/flux.ts'
import { at, scalarsOf, textAt } from '../../manifest/json.ts'
import { wordsOfGroups } from '../../manifest/kinds.ts'
import { type KubeObject, namespaceOf } from '../../manifest/object.ts'
import type { Need, Relation } from '../kind.ts'
import { releaseName, releaseNamespace } from './inputs.ts'
import type { ReleaseObject } from './policy.ts'
import { groupsOf } from './served-apis.ts'

// Any release may hold any object, but each costs a download. So only the likely ones are rendered.

const chartOf = (release: KubeObject): string =>
  posix.basename(
    textAt(release, 'spec', 'chart', 'spec', 'chart') ??
      textAt(release, 'spec', 'chartRef', 'name') ??
      '',
  )

/**
 * The appliers that may supply the APIs that decide this change, and the releases that may also
 * render the objects that this one gains or loses.
 */
export function peersOf(
  release: KubeObject,
  decisiveApis: readonly string[] | undefined,
  gainedOrLost: readonly ReleaseObject[],
): Need[] {
  const words = decisiveApis ? wordsOfGroups(groupsOf(decisiveApis)) : []
  const name = releaseName(release)
  const contested = gainedOrLost
    .filter(({ hook, crdRule }) => !hook && !crdRule)
    .map(({ object }) => object)
  const fixedNames = contested.filter(({ metadata }) => !metadata.name.includes(name))
  const places = new Set(fixedNames.map(namespaceOf))
  const isClusterWide = contested.some((object) => namespaceOf(object) === undefined)
  if (!decisiveApis && fixedNames.length === 0 && !isClusterWide) return []

  const mentions = [
    ...(decisiveApis ? [...words, 'GitRepository'] : []),
    ...(fixedNames.length > 0 ? [chartOf(release)] : []),
    ...(isClusterWide ? [release.metadata.name] : []),
  ]
  const isPeer = (other: KubeObject, { isSibling, isAwaited, isLocal }: Relation): boolean => {
    const isRelease = isHelmRelease(other)
    const names = scalarsOf([
      other.metadata.name,
      isRelease ? chartOf(other) : (at(other, 'spec', 'path') ?? ''),
    ]).join(' ')
    const maySupply =
      isAwaited || (isRelease && isLocal) || words.some((word) => names.includes(word))
    if (decisiveApis && maySupply) return true
    if (!isRelease) return false
    const isSameChart = chartOf(other) === chartOf(release)
    if (isSameChart && (places.has(undefined) || (isClusterWide && releaseName(other) === name)))
      return true
    return (isSameChart || isSibling) && places.has(releaseNamespace(other))
  }
  return [
    ...mentions.map((text) => ({ kind: 'HelmRelease', mentions: text })),
    { appliers: isPeer },
  ]
}
