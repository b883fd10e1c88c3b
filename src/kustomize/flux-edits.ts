import { at, type Json, type JsonMap, listAt, mapAt, textAt, textsAt } from '../manifest/json.ts'
import { failed } from '../plan/finding.ts'
import { isRemoteAddress } from '../sources/remote/base-address.ts'
import type { Features } from './controller-settings.ts'

const SHAPING_FIELDS = [
  'path',
  'targetNamespace',
  'namePrefix',
  'nameSuffix',
  'patches',
  'images',
  'components',
  'ignoreMissingComponents',
  'buildMetadata',
]

/** The fields of a Flux Kustomization's spec that reach kustomize. */
export function shapingSpec(kustomization: Json): JsonMap {
  return Object.fromEntries(
    SHAPING_FIELDS.map((field) => [field, at(kustomization, 'spec', field)]),
  )
}

function mergeImage(existing: Json, override: Json): JsonMap {
  const setsVersion = textAt(override, 'newTag') ?? textAt(override, 'digest')
  const version = setsVersion ? override : existing
  return {
    ...mapAt(existing),
    newName: textAt(override, 'newName') ?? at(existing, 'newName'),
    newTag: at(version, 'newTag'),
    digest: at(version, 'digest'),
  }
}

function withImages(images: Json[], overrides: Json[], features: Features): Json[] {
  return overrides.reduce<Json[]>((result, override) => {
    const index = result.findIndex((image) => textAt(image, 'name') === textAt(override, 'name'))
    const entry = Object.fromEntries(
      ['name', 'newName', 'newTag', 'digest'].map((field) => [field, at(override, field)]),
    )
    return index < 0
      ? result.concat(entry)
      : result.with(index, features.mergesImages ? mergeImage(result[index] ?? null, entry) : entry)
  }, images)
}

function componentsOf(spec: JsonMap, exists: (component: string) => boolean): string[] {
  const components = textsAt(spec, 'components')
  const foreign = components.find(
    (component) => component.startsWith('/') || isRemoteAddress(component),
  )
  if (foreign)
    throw failed(
      'build-failed',
      `spec.components names ${foreign}, but Flux takes only paths relative to spec.path.`,
      { remedy: 'Make it relative.' },
    )
  return spec.ignoreMissingComponents === true ? components.filter(exists) : components
}

/**
 * Edits the kustomization at `spec.path` as the controller does (pkg/kustomize, `WriteFile`). A
 * wrapper around the kustomization would give other results.
 */
export function applySpec(
  file: JsonMap,
  spec: JsonMap,
  features: Features,
  exists: (component: string) => boolean,
): JsonMap {
  const requested = features.hasFlux29Fields ? textsAt(spec, 'buildMetadata') : []
  const ownMetadata =
    listAt(file, 'resources').length === 0 ? ['originAnnotations'] : file.buildMetadata
  const appended = (field: string, added: Json[]): Json | undefined =>
    added.length > 0 ? [...listAt(file, field), ...added] : file[field]
  return {
    ...file,
    namespace: textAt(spec, 'targetNamespace') ?? file.namespace,
    namePrefix: textAt(spec, 'namePrefix') ?? file.namePrefix,
    nameSuffix: textAt(spec, 'nameSuffix') ?? file.nameSuffix,
    patches: appended(
      'patches',
      listAt(spec, 'patches').map((patch) => ({
        patch: at(patch, 'patch'),
        target: at(patch, 'target'),
      })),
    ),
    components: appended('components', componentsOf(spec, exists)),
    images: spec.images
      ? withImages(listAt(file, 'images'), listAt(spec, 'images'), features)
      : file.images,
    buildMetadata: requested.length > 0 ? requested : ownMetadata,
  }
}
