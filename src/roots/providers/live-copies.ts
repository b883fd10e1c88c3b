// The fleet may have substituted a secret into any string of a live object, and nothing in the
// object shows where. Such strings are copied as secrets, so that a plan uses but never prints
// them.
import type { Api } from '../../cluster/api.ts'
import { decrypts, isKustomization, variableRefsOf } from '../../manifest/flux.ts'
import {
  at,
  isMap,
  type Json,
  type JsonMap,
  listAt,
  mapAt,
  mapScalars,
  type Pointer,
  textAt,
  toJsonText,
  withValue,
} from '../../manifest/json.ts'
import { type KubeObject, namespaceOf } from '../../manifest/object.ts'
import { toYaml } from '../../manifest/print.ts'
import { tryParseYaml } from '../../manifest/yaml.ts'
import type { Vault } from '../../secrets/vault.ts'
import { type LiveObjects, ownerIdOf, ownersOf, readConfigMap } from './live-objects.ts'

/** The keys by which a patch finds its place, including Kubernetes' merge keys for lists. */
const PLACING_KEYS = new Set<unknown>(
  `apiVersion kind name namespace op path from $patch mountPath devicePath ip type topologyKey
  protocol`.split(/\s+/),
)

const readsSecrets = (owner: KubeObject): boolean =>
  !isKustomization(owner) ||
  decrypts(owner) ||
  variableRefsOf(owner).some(({ kind }) => kind === 'Secret')

/** True unless every owner of the object is known, and none of them reads a secret. */
function mayHoldSecrets(object: KubeObject, live: LiveObjects): boolean {
  const owners = ownersOf(object, live)
  const topOwner = ownerIdOf(owners.at(-1) ?? object)
  return owners.some(readsSecrets) || (topOwner !== undefined && !live.byId.has(topOwner))
}

/** An object without what the server and the controllers have added. */
export function declaredPart({ apiVersion, kind, metadata, spec, data }: KubeObject): KubeObject {
  const { name, namespace } = metadata
  return { apiVersion, kind, metadata: { name, namespace }, spec, data }
}

function withPatchesConcealed(applier: KubeObject, vault: Vault): KubeObject {
  const conceal = (value: Json): Json =>
    typeof value === 'string' && value !== ''
      ? vault.conceal({ secret: true, uncertain: true, value })
      : value
  const concealPatch = (document: Json): string =>
    toJsonText(
      mapScalars(document, (value, pointer) =>
        PLACING_KEYS.has(pointer.at(-1)) ? value : conceal(value),
      ),
    )
  return mapScalars(applier, (value, pointer) => {
    const [, field, section] = pointer
    if (field === 'commonMetadata' && section === 'annotations') return conceal(value)
    const isPatch = (field === 'patches' || field === 'postRenderers') && pointer.at(-1) === 'patch'
    return isPatch ? tryParseYaml(String(value)).map(concealPatch).join('\n---\n') : value
  }) as KubeObject
}

/** Where an applier of each kind takes its variables or values from. */
function inputsOf(applier: KubeObject): { references: Pointer; inline: Pointer } {
  return isKustomization(applier)
    ? {
        references: ['spec', 'postBuild', 'substituteFrom'],
        inline: ['spec', 'postBuild', 'substitute'],
      }
    : { references: ['spec', 'valuesFrom'], inline: ['spec', 'values'] }
}

/**
 * A live applier, with the ConfigMaps that it reads. Variables and values of unknown origin move
 * into Secrets that exist only in the plan, and keep their order of precedence.
 */
export async function copyWithInputs(
  applier: KubeObject,
  live: LiveObjects,
  api: Api,
  vault: Vault,
): Promise<{ copy: KubeObject; inputs: KubeObject[] }> {
  const places = inputsOf(applier)
  const inputs: KubeObject[] = []
  const asSecret = (of: string, stringData: JsonMap): JsonMap => {
    const metadata = { name: `${of}.as-in-cluster`, namespace: namespaceOf(applier) }
    inputs.push({ apiVersion: 'v1', kind: 'Secret', metadata, stringData })
    return { kind: 'Secret', name: metadata.name }
  }
  const references: Json[] = []
  for (const entry of listAt(applier, ...places.references).filter(isMap)) {
    const name = textAt(entry, 'name') ?? ''
    const found = entry.kind === 'ConfigMap' ? await readConfigMap(api, applier, name) : undefined
    const isSecret = found && mayHoldSecrets(found, live)
    if (found && !isSecret) inputs.push(declaredPart(found))
    references.push(isSecret ? { ...entry, ...asSecret(name, mapAt(found, 'data')) } : entry)
  }

  let copy = declaredPart(applier)
  if (mayHoldSecrets(applier, live)) {
    const inline = at(applier, ...places.inline)
    copy = withPatchesConcealed(copy, vault)
    if (isMap(inline) && Object.keys(inline).length > 0) {
      const data = isKustomization(applier) ? inline : { 'values.yaml': toYaml(inline) }
      references.push(asSecret(`${applier.kind.toLowerCase()}-${applier.metadata.name}`, data))
      copy = withValue(copy, places.inline, undefined)
    }
  }
  return {
    copy: references.length > 0 ? withValue(copy, places.references, references) : copy,
    inputs,
  }
}
