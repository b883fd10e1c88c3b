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
  namespaceOf,
  refOf,
  withMetadata,
} from '../../manifest/object.ts'
import { splitDocuments, tryParseYaml } from '../../manifest/yaml.ts'
import { seal } from '../../secrets/conceal.ts'
import type { Vault } from '../../secrets/vault.ts'
import { releaseNamespace } from './inputs.ts'
import type { RenderedObject } from './render.ts'
import { keyOfRendered, type Revision } from './upgrade.ts'
import type { Values } from './values.ts'

// Helm's record of a release holds real secrets, of unknown origin. Nothing leaves here that Git does not show too.

const chartNameIn = (record: Json): string | undefined => textAt(record, 'chart', 'metadata', 'name')
export const wasAppliedServerSide = (record: Json): boolean => textAt(record, 'apply_method') === 'ssa'

/** A hidden value matches anything. With `isPartial`, the installed values may have more keys. */
function matches(known: Json | undefined, installed: Json | undefined, isPartial: boolean, vault: Vault): boolean {
  if (typeof known === 'string' && vault.hasTokens(known)) return true
  if (Array.isArray(known) && Array.isArray(installed))
    return (
      known.length === installed.length &&
      known.every((item, index) => matches(item, installed[index], isPartial, vault))
    )
  if (!isMap(known) || !isMap(installed)) return isEqual(known ?? null, installed ?? null)
  const keys = Object.keys(known)
  if (vault.hasTokens(keys)) return true
  return [...keys, ...(isPartial ? [] : Object.keys(installed))].every((key) =>
    matches(at(known, key), at(installed, key), isPartial, vault),
  )
}

/** Whether the installed release has this chart version and these values, as far as Git tells. */
export function isInStep(record: Json, chartLabel: string, { values, isIncomplete }: Values, vault: Vault): boolean {
  const withoutBuild = (label: string): string | undefined => label.split('+')[0]
  const label = `${chartNameIn(record)} ${textAt(record, 'chart', 'metadata', 'version')}`
  return (
    withoutBuild(label) === withoutBuild(chartLabel) && matches(values, mapAt(record, 'config'), isIncomplete, vault)
  )
}

/** The installed value in Git's terms: a string shows only if Git has it there, and a hidden field is taken from the base. */
function concealed(installed: Json, base: Json | undefined, head: Json | undefined, vault: Vault): Json {
  const hidden = [base, head].find((value) => typeof value === 'string' && vault.hasTokens(value))
  if (hidden !== undefined) return base === undefined ? hidden : base
  if (Array.isArray(installed)) {
    const partner = (list: Json | undefined, item: Json, index: number): Json | undefined =>
      listAt(list).find(
        (other) => isEqual(other, item) || (textAt(item, 'name') && textAt(other, 'name') === textAt(item, 'name')),
      ) ?? at(list, index)
    return installed.map((item, index) =>
      concealed(item, partner(base, item, index), partner(head, item, index), vault),
    )
  }
  if (isMap(installed)) {
    if (vault.hasTokens([...Object.keys(mapAt(base)), ...Object.keys(mapAt(head))])) return base ?? head ?? null
    return Object.fromEntries(
      entriesOf(installed).map(([key, value]) => [key, concealed(value, at(base, key), at(head, key), vault)]),
    )
  }
  const inGit = scalarsOf([base ?? null, head ?? null])
  const isPublicNumber = typeof installed === 'number' && inGit.some((scalar) => typeof scalar === 'number')
  const isShown = installed === null || typeof installed === 'boolean' || isPublicNumber || inGit.includes(installed)
  return isShown ? installed : vault.anySecret()
}

function manifestOf(record: Json, release: KubeObject, isClusterScoped: ScopeTest): KubeObject[] {
  const documents = splitDocuments(textAt(record, 'manifest') ?? '').flatMap(tryParseYaml)
  return flattenLists(documents)
    .filter(isKubeObject)
    .map((object) => {
      const namespace = isClusterScoped(object) ? undefined : (namespaceOf(object) ?? releaseNamespace(release))
      return withMetadata(withValue(object, ['metadata', 'namespace'], namespace), 'labels', ownerLabels(release))
    })
}

/** Finds the rendered object of a real name. A hidden part of a rendered name matches anything. */
function finder(objects: readonly RenderedObject[], vault: Vault): (object: KubeObject) => RenderedObject | undefined {
  const exact = new Map(objects.map((each) => [keyOfRendered(each), each]))
  const patterns = [...exact]
    .filter(([key]) => vault.hasTokens(key))
    .map(([key, each]) => [new RegExp(`^${vault.replaceTokens(escapeRegExp(key), () => '[^/]*')}$`), each] as const)
  return (object) => {
    const key = keyOf(refOf(object))
    return exact.get(key) ?? patterns.find(([pattern]) => pattern.test(key))?.[1]
  }
}

/** The base's objects with the installed manifest in place of the rendered one. */
export function installedObjects(
  record: Json,
  base: Revision,
  head: Revision,
  { vault, isClusterScoped }: { vault: Vault; isClusterScoped: ScopeTest },
): RenderedObject[] {
  const [inBase, inHead] = [finder(base.objects, vault), finder(head.objects, vault)]
  const manifest = manifestOf(record, base.release, isClusterScoped).map((installed): RenderedObject => {
    const [before, after] = [inBase(installed)?.object, inHead(installed)?.object]
    // Sealing moves `stringData` into `data`, as it is in a rendered Secret.
    const whole = isSecret(installed) ? seal(installed, vault, 'anywhere').object : installed
    const { apiVersion, kind, metadata } = installed
    const { name, namespace } = (before ?? after)?.metadata ?? metadata
    const content = concealed(whole, before, after, vault)
    const policy = ['metadata', 'annotations', 'helm.sh/resource-policy']
    const named = { ...mapAt(content), apiVersion, kind, metadata: { ...mapAt(content, 'metadata'), name, namespace } }
    const object = at(installed, ...policy) === 'keep' ? withValue(named, policy, 'keep') : named
    return { object, hook: undefined, isBundledCrd: false, isRewrittenByUpgrades: false }
  })
  const keys = new Set(manifest.map(keyOfRendered))
  const others = base.objects.filter((each) => (each.hook || each.isBundledCrd) && !keys.has(keyOfRendered(each)))
  return [...manifest, ...others]
}
