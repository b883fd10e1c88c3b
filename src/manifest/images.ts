import { type FieldPath, toFieldPath } from './field-path.ts'
import { at, entriesOf, isMap, type Json, type JsonMap, type Pointer, textAt } from './json.ts'
import { isBuiltInGroup } from './kinds.ts'
import { groupOf, type KubeObject } from './object.ts'
import { isWorkload } from './workloads.ts'

export interface ImageUse {
  image: string
  path: FieldPath
  pullPolicy: string | undefined
}

// The grammar is that of distribution/reference, regexp.go, with fewer rules for separators.
const IMAGE =
  /^(?:[\w.-]+(?::\d+)?\/)?[a-z0-9][a-z0-9._/-]*(?<version>(?::\w[\w.-]{0,127})?(?:@sha\d+:[0-9a-f]{32,})?)$/
export const isImageName = (text: string): boolean => IMAGE.test(text)
const IMAGE_KEY = /^(image|imageName|imageRef|[a-z]\w*Image)$/
const CONTAINER_LIST = /^(containers|initContainers|ephemeralContainers|sidecars)$/
/** These hold free text, or describe what a policy looks for. */
const SKIPPED_KEY = /^(annotations|labels|status|pattern|anyPattern)$/
/** The images in a release's values or a Kustomization's patches count where they are rendered. */
const FLUX_GROUP = /(^|\.)(fluxcd\.io|fluxcd\.controlplane\.io)$/

/** An image that is written in parts, as operators copy it from charts. */
function joinedImage(parts: JsonMap): string | undefined {
  const repository = textAt(parts, 'repository') ?? textAt(parts, 'name')
  const [registry, tag, digest] = ['registry', 'tag', 'digest'].map((key) => textAt(parts, key))
  // Without a registry or an account, the operator supplies a registry that is not known here.
  if (!repository || (!registry && !repository.includes('/'))) return undefined
  return [registry && `${registry}/`, repository, tag && `:${tag}`, digest && `@${digest}`].join('')
}

/**
 * Outside a container or an image volume, a name counts only with a tag or a digest, since such a
 * field may as well name a machine image, or get its tag from another field.
 */
function imageAt(key: string, value: Json, pointer: Pointer, isPod: boolean): string | undefined {
  if (!IMAGE_KEY.test(key)) return undefined
  const isInContainer = key === 'image' && CONTAINER_LIST.test(String(pointer.at(-2)))
  const ofVolume = pointer.at(-2) === 'volumes' ? textAt(value, 'reference') : undefined
  if (ofVolume) return isPod || isImageName(ofVolume) ? ofVolume : undefined
  const image = isMap(value) ? joinedImage(value) : textAt(value)
  if (isInContainer && !isMap(value) && (isPod || isImageName(image ?? ''))) return image
  return image !== undefined && IMAGE.exec(image)?.groups?.version ? image : undefined
}

/** The container images that a workload or a custom resource names. */
export function imagesIn(object: KubeObject): ImageUse[] {
  const group = groupOf(object.apiVersion)
  if (FLUX_GROUP.test(group) || (isBuiltInGroup(group) && !isWorkload(object))) return []
  const search = (holder: Json, pointer: Pointer): ImageUse[] => {
    if (Array.isArray(holder))
      return holder.flatMap((item, index) => search(item, [...pointer, index]))
    if (!isMap(holder)) return []
    return entriesOf(holder).flatMap(([key, value]) => {
      if (SKIPPED_KEY.test(key)) return []
      const image = imageAt(key, value, pointer, isWorkload(object))
      if (image === undefined) return search(value, [...pointer, key])
      const leaf = ['reference', 'tag', 'digest'].filter((part) => at(value, part)).slice(0, 1)
      const pullPolicy = textAt(value, 'pullPolicy') ?? textAt(holder, 'imagePullPolicy')
      return [{ image, path: toFieldPath(object, [...pointer, key, ...leaf]), pullPolicy }]
    })
  }
  return search(object, [])
}
