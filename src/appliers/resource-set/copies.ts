import { sortBy } from '../../lib/collections.ts'
import { sha256 } from '../../lib/hash.ts'
import { type FindObject, OPERATOR_GROUP, type Reference } from '../../manifest/flux.ts'
import {
  at,
  entriesOf,
  type Json,
  listAt,
  mapAt,
  mapScalars,
  type Pointer,
  textAt,
  withValue,
} from '../../manifest/json.ts'
import { KEYS_ONLY } from '../../manifest/keys-only.ts'
import { idOf, type KubeObject, refOf } from '../../manifest/object.ts'
import { tryParseYaml } from '../../manifest/yaml.ts'
import { errorFinding } from '../../plan/finding.ts'
import { type Sealed, seal } from '../../secrets/conceal.ts'
import type { Vault } from '../../secrets/vault.ts'
import { ExpansionFailure, refused } from './faults.ts'
import { type Generated, operatorAnnotation } from './objects.ts'

/** The annotations by which a generated object takes data from another. */
export const DATA_ANNOTATIONS = ['copyFrom', 'convertKubeConfigFrom', 'checksumFrom']

export interface Completed extends Generated, Sealed {
  /** The object whose data it copies. */
  original?: KubeObject | undefined
  /** The object copies from an object that is not known. */
  hasUnknownData?: boolean | undefined
}

interface CopyContext {
  find: FindObject
  vault: Vault
}

const isCore = (object: KubeObject, kind: string): boolean =>
  object.apiVersion === 'v1' && object.kind === kind

function malformed(
  { object, template }: Generated,
  annotation: string,
  form: string,
): ExpansionFailure {
  const cause = `The ${annotation} annotation of ${idOf(refOf(object))} is malformed`
  return refused(cause, `Write it as ${form}.`, { pointer: template.pointer })
}

function read(
  reference: Reference,
  { object, template }: Generated,
  find: FindObject,
): KubeObject | undefined {
  const found = find(reference)
  // Of a live Secret that another applier reads, only the keys are known.
  if (found !== 'removed') return at(found, KEYS_ONLY) ? undefined : found
  const message = `${idOf(refOf(object))} takes data from ${idOf(reference)}, which this change removes. The operator then applies and prunes nothing of this ResourceSet.`
  const finding = errorFinding('missing-reference', message, {
    remedy: 'Keep it, or change the annotation.',
  })
  throw new ExpansionFailure(finding, { pointer: template.pointer })
}

function sealAndCopy(generated: Generated, { find, vault }: CopyContext): Completed {
  const { object } = generated
  const source = operatorAnnotation(object, 'copyFrom')
  const isSecret = isCore(object, 'Secret')
  if (source === undefined || !(isSecret || isCore(object, 'ConfigMap')))
    return { ...generated, ...seal(object, vault, 'anywhere') }
  const [, namespace, name] = /^([^/]+)\/([^/]+)$/.exec(source) ?? []
  if (!namespace || !name) throw malformed(generated, 'copyFrom', 'namespace/name')
  const original = read({ kind: object.kind, namespace, name }, generated, find)
  const sealed = seal(
    withValue(object, [isSecret ? 'stringData' : 'data'], undefined),
    vault,
    'anywhere',
  )
  const copy: KubeObject = { ...sealed.object }
  if (!original) {
    if (isSecret) copy.type ??= vault.conceal({ secret: false, template: '<copied>' })
    return { ...generated, ...sealed, object: copy, hasUnknownData: true }
  }
  const data = { ...mapAt(copy, 'data'), ...mapAt(original, 'data') }
  if (Object.keys(data).length > 0) copy.data = data
  if (isSecret) copy.type ??= textAt(original, 'type') ?? 'Opaque'
  if (Object.keys(mapAt(original, 'binaryData')).length > 0) copy.binaryData = original.binaryData
  return { ...generated, ...sealed, object: copy, original }
}

function convertKubeConfig(completed: Completed, { find, vault }: CopyContext): Completed {
  const { object, template } = completed
  const source = isCore(object, 'ConfigMap')
    ? operatorAnnotation(object, 'convertKubeConfigFrom')
    : undefined
  if (source === undefined) return completed
  const [, namespace, name, key] = /^([^/]+)\/([^/:]+)(?::(.*))?$/.exec(source) ?? []
  if (!namespace || !name)
    throw malformed(completed, 'convertKubeConfigFrom', 'namespace/name or namespace/name:key')
  const reference = { kind: 'Secret', namespace, name }
  const secret = read(reference, completed, find)
  const keys = key ? [key] : ['kubeconfig', 'value']
  const kubeConfig = keys.map((each) => textAt(secret, 'data', each)).find(Boolean)
  if (secret && !kubeConfig)
    throw refused(
      `${idOf(reference)} has no key ${keys.join(' or ')}`,
      'Name the key that holds the kubeconfig.',
      {
        pointer: template.pointer,
      },
    )
  // A new token in the kubeconfig changes neither field, which shows only where it can be read.
  const [cluster] = listAt(tryParseYaml(vault.secretText(kubeConfig) ?? '')[0], 'clusters')
  const field = (name: string): string => {
    const keyed = vault.conceal({
      secret: true,
      uncertain: true,
      value: textAt(cluster, 'cluster', name) ?? kubeConfig ?? source,
    })
    return vault.conceal({ secret: true }, `${name} ${keyed}`)
  }
  const data = {
    address: field('server'),
    'ca.crt': field('certificate-authority-data'),
    ...mapAt(object, 'data'),
  }
  return { ...completed, object: { ...object, data } }
}

/** Each value is followed by a NUL. */
function hashedParts(reference: Reference, source: KubeObject | undefined): Buffer[] {
  const values = [
    ...entriesOf(mapAt(source, 'data')).map(([key, value]) => ({
      key,
      bytes: Buffer.from(String(value ?? '')),
    })),
    ...entriesOf(mapAt(source, 'binaryData')).map(([key, value]) => ({
      key,
      bytes: Buffer.from(String(value), 'base64'),
    })),
  ]
  const parts = sortBy(values, ({ key }) => key).flatMap(({ key, bytes }) => [
    Buffer.from(key),
    bytes,
  ])
  return [Buffer.from(idOf(reference)), ...parts].flatMap((part) => [part, Buffer.of(0)])
}

function checksumOf(
  list: string,
  holder: Completed,
  own: Map<string, Completed>,
  { find, vault }: CopyContext,
): string {
  const sources = list
    .split(',')
    .filter((entry) => entry.trim() !== '')
    .map((entry) => {
      const [, kind, namespace, name] =
        /^(ConfigMap|Secret)\/([^/]+)\/([^/]+)$/.exec(entry.trim()) ?? []
      if (!kind || !namespace || !name)
        throw malformed(
          holder,
          'checksumFrom',
          'ConfigMap/namespace/name or Secret/namespace/name, with commas between',
        )
      const reference = { kind, namespace, name }
      const sibling = own.get(idOf(reference))
      const source = sibling?.object ?? read(reference, holder, find)
      return { reference, source, isKnown: source !== undefined && !sibling?.hasUnknownData }
    })
  const digest = sha256(
    Buffer.concat(sources.flatMap(({ reference, source }) => hashedParts(reference, source))),
  )
  const data: Json = sources.map(({ source }) => [source?.data ?? null, source?.binaryData ?? null])
  // The digest of tokens is not the operator's, but changes when that does.
  if (vault.hasSecrets(data) || sources.some(({ reference }) => reference.kind === 'Secret'))
    return vault.conceal({ secret: true }, digest)
  const isExact = !vault.hasTokens(data) && sources.every(({ isKnown }) => isKnown)
  return isExact
    ? `sha256:${digest}`
    : vault.conceal({ secret: false, template: '<checksum>' }, digest)
}

function addChecksums(
  completed: Completed,
  own: Map<string, Completed>,
  context: CopyContext,
): Completed {
  const requests: Pointer[] = []
  mapScalars(completed.object, (value, pointer) => {
    const isRequest =
      pointer.slice(-3).join() === `metadata,annotations,${OPERATOR_GROUP}/checksumFrom`
    if (isRequest && typeof value === 'string' && value !== '') requests.push(pointer)
    return value
  })
  const object = requests.reduce((result, pointer) => {
    const checksum = checksumOf(String(at(result, ...pointer)), completed, own, context)
    return withValue(result, [...pointer.slice(0, -1), `${OPERATOR_GROUP}/checksum`], checksum)
  }, completed.object)
  return { ...completed, object }
}

/**
 * Seals the objects, and fills in what they take from others: copies, then kubeconfigs, then
 * checksums.
 */
export function withDataOfOthers(
  generated: readonly Generated[],
  find: FindObject,
  vault: Vault,
): Completed[] {
  const context = { find, vault }
  const copied = generated.map((each) => convertKubeConfig(sealAndCopy(each, context), context))
  const own = new Map(copied.map((each) => [idOf(refOf(each.object)), each]))
  return copied.map((each) => addChecksums(each, own, context))
}
