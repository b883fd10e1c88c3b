import { uniqueBy } from '../../lib/collections.ts'
import { escapeRegExp } from '../../lib/glob.ts'
import { ownerLabels } from '../../manifest/flux.ts'
import {
  at,
  entriesOf,
  isEqual,
  isMap,
  type Json,
  listAt,
  mapAt,
  scalarsOf,
  textAt,
  withValue,
} from '../../manifest/json.ts'
import type { ScopeTest } from '../../manifest/kinds.ts'
import {
  flattenLists,
  isKubeObject,
  isSecret,
  type KubeObject,
  keyOf,
  refOf,
  withMetadata,
} from '../../manifest/object.ts'
import { splitDocuments, tryParseYaml } from '../../manifest/yaml.ts'
import { seal } from '../../secrets/conceal.ts'
import type { Vault } from '../../secrets/vault.ts'
import { placed } from './placed.ts'
import type { RenderedObject } from './render.ts'
import { keyOfRendered, type ReleaseRevision } from './upgrade.ts'

// Helm's record of a release holds real secrets, of unknown origin. Nothing leaves here that Git
// does not show too.

export const chartNameIn = (record: Json | undefined): string | undefined =>
  textAt(record, 'chart', 'metadata', 'name')
export const wasAppliedServerSide = (record: Json): boolean =>
  textAt(record, 'apply_method') === 'ssa'

interface Tolerance {
  /** The installed value may have more keys. */
  moreKeys?: boolean
  /**
   * The items of a list and the words of a text may be in any order, as when a chart walks a map.
   */
  anyOrder?: boolean
}

const sortedWords = (text: string): string => text.split(/\b/).sort().join('')

/** A hidden value matches anything. */
function matches(
  known: Json | undefined,
  installed: Json | undefined,
  vault: Vault,
  tolerance: Tolerance = {},
): boolean {
  const isAlike = (one: Json | undefined, other: Json | undefined): boolean =>
    matches(one, other, vault, tolerance)
  if (typeof known === 'string') {
    if (known === installed || vault.hasTokens(known)) return true
    return (
      tolerance.anyOrder === true &&
      typeof installed === 'string' &&
      sortedWords(known) === sortedWords(installed)
    )
  }
  if (Array.isArray(known) && Array.isArray(installed)) {
    const isThere = (item: Json, index: number): boolean =>
      isAlike(item, installed[index]) ||
      (tolerance.anyOrder === true && installed.some((each) => isAlike(item, each)))
    return known.length === installed.length && known.every(isThere)
  }
  if (!isMap(known) || !isMap(installed)) return isEqual(known ?? null, installed ?? null)
  const keys = Object.keys(known)
  if (vault.hasTokens(keys)) return true
  const extraKeys = tolerance.moreKeys
    ? []
    : Object.keys(installed).filter((key) => !Object.hasOwn(known, key))
  return [...keys, ...extraKeys].every((key) => isAlike(at(known, key), at(installed, key)))
}

export function hasChart(record: Json, chartLabel: string): boolean {
  const label = `${chartNameIn(record)} ${textAt(record, 'chart', 'metadata', 'version')}`
  return label.split('+')[0] === chartLabel.split('+')[0]
}

export function hasValues(record: Json, values: Json, vault: Vault, tolerance: Tolerance): boolean {
  return matches(values, mapAt(record, 'config'), vault, tolerance)
}

/**
 * The installed value in Git's terms: a string shows only if Git has it there, and a hidden field
 * is taken from the base.
 */
function concealed(
  installed: Json,
  base: Json | undefined,
  head: Json | undefined,
  vault: Vault,
): Json {
  const hidden = [base, head].find((value) => typeof value === 'string' && vault.hasTokens(value))
  if (hidden !== undefined) return base === undefined ? hidden : base
  if (Array.isArray(installed)) {
    const partner = (list: Json | undefined, item: Json, index: number): Json | undefined =>
      listAt(list).find(
        (other) =>
          isEqual(other, item) ||
          (textAt(item, 'name') && textAt(other, 'name') === textAt(item, 'name')),
      ) ?? at(list, index)
    return installed.map((item, index) =>
      concealed(item, partner(base, item, index), partner(head, item, index), vault),
    )
  }
  if (isMap(installed)) {
    if (vault.hasTokens([...Object.keys(mapAt(base)), ...Object.keys(mapAt(head))]))
      return base ?? head ?? null
    return Object.fromEntries(
      entriesOf(installed).map(([key, value]) => [
        key,
        concealed(value, at(base, key), at(head, key), vault),
      ]),
    )
  }
  const inGit = scalarsOf([base ?? null, head ?? null])
  const isPublicNumber =
    typeof installed === 'number' && inGit.some((scalar) => typeof scalar === 'number')
  const isShown =
    installed === null ||
    typeof installed === 'boolean' ||
    isPublicNumber ||
    inGit.includes(installed)
  return isShown ? installed : vault.anySecret()
}

function manifestOf(record: Json, release: KubeObject, isClusterScoped: ScopeTest): KubeObject[] {
  const documents = splitDocuments(textAt(record, 'manifest') ?? '').flatMap(tryParseYaml)
  return flattenLists(documents)
    .filter(isKubeObject)
    .map((object) =>
      withMetadata(placed(object, release, isClusterScoped), 'labels', ownerLabels(release)),
    )
}

/** Finds the rendered object of a real name. A hidden part of a rendered name matches anything. */
function finder(
  objects: readonly RenderedObject[],
  vault: Vault,
): (object: KubeObject) => RenderedObject | undefined {
  const exact = new Map(objects.map((each) => [keyOfRendered(each), each]))
  const patterns = [...exact]
    .filter(([key]) => vault.hasTokens(key))
    .map(
      ([key, each]) =>
        [new RegExp(`^${vault.replaceTokens(escapeRegExp(key), () => '[^/]*')}$`), each] as const,
    )
  return (object) => {
    const key = keyOf(refOf(object))
    return exact.get(key) ?? patterns.find(([pattern]) => pattern.test(key))?.[1]
  }
}

function inGitTerms(
  installed: KubeObject,
  before: KubeObject | undefined,
  after: KubeObject | undefined,
  vault: Vault,
): KubeObject {
  const { apiVersion, kind, metadata } = installed
  const { name, namespace } = (before ?? after)?.metadata ?? metadata
  const content = concealed(installed, before, after, vault)
  const policy = ['metadata', 'annotations', 'helm.sh/resource-policy']
  const named = {
    ...mapAt(content),
    apiVersion,
    kind,
    metadata: { ...mapAt(content, 'metadata'), name, namespace },
  }
  return at(installed, ...policy) === 'keep' ? withValue(named, policy, 'keep') : named
}

export interface InstalledManifest {
  /** The base's objects with the installed manifest in place of the rendered one. */
  objects: RenderedObject[]
  /** The base's objects as they are rendered, marked where they are installed so. */
  rendered: RenderedObject[]
  differs: boolean
}

/**
 * A rendered object stands for the installed one wherever the two agree, since it can be shown in
 * full.
 */
export function installedManifest(
  record: Json,
  base: ReleaseRevision,
  head: ReleaseRevision,
  { vault, isClusterScoped }: { vault: Vault; isClusterScoped: ScopeTest },
): InstalledManifest {
  const isInManifest = ({ hook, isBundledCrd }: RenderedObject): boolean => !hook && !isBundledCrd
  const [inBase, inHead] = [finder(base.objects, vault), finder(head.objects, vault)]
  const agreeing = new Map<RenderedObject, RenderedObject>()
  const manifest = manifestOf(record, base.release, isClusterScoped).map(
    (stored): RenderedObject => {
      const before = inBase(stored)
      // Sealing moves `stringData` into `data`, as it is in a rendered Secret.
      const installed = isSecret(stored) ? seal(stored, vault, 'anywhere').object : stored
      if (
        before &&
        isInManifest(before) &&
        matches(before.object, installed, vault, { anyOrder: true })
      ) {
        const marked = { ...before, isAsInstalled: matches(before.object, installed, vault) }
        agreeing.set(before, marked)
        return marked
      }
      const object = inGitTerms(installed, before?.object, inHead(stored)?.object, vault)
      return { object, hook: undefined, isBundledCrd: false, rewrittenFields: 0 }
    },
  )
  const keys = new Set(manifest.map(keyOfRendered))
  const others = base.objects.filter(
    (each) => !isInManifest(each) && !keys.has(keyOfRendered(each)),
  )
  return {
    objects: [...uniqueBy(manifest, keyOfRendered), ...others],
    rendered: base.objects.map((each) => agreeing.get(each) ?? each),
    differs:
      agreeing.size !== keys.size || agreeing.size !== base.objects.filter(isInManifest).length,
  }
}
