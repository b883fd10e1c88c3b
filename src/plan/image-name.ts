const DOCKER_HUB = /^((index|registry-1)\.docker\.io|docker\.io|registry\.hub\.docker\.com)\//

/** `version` is the tag, the digest, or `tag@digest`. */
export function splitImage(image: string): { name: string; version: string } {
  const lastSegment = image.lastIndexOf('/') + 1
  const end = image.slice(lastSegment).search(/[:@]/)
  if (end < 0) return { name: image, version: 'latest' }
  return { name: image.slice(0, lastSegment + end), version: image.slice(lastSegment + end + 1) }
}

/** Equal for all spellings of one image's name, such as `redis` and `docker.io/library/redis`. */
export function canonicalName(name: string): string {
  return name
    .replace(/^([^/]+):443\//, '$1/')
    .replace(DOCKER_HUB, '')
    .replace(/^library\//, '')
}
