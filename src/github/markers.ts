// Comments that users already have are found by these, so their form must never change.

const encoded = (key: string): string => encodeURIComponent(key.slice(0, 200)).replaceAll('-', '%2D')

/** The first line of the summary comment. */
export const summaryMarker = (key: string): string => `<!-- flux-plan:v1 key=${encoded(key)} -->`

/** The second line: which run wrote it. */
export const runMarker = ([id, attempt]: [number, number]): string => `<!-- flux-plan:run ${id}.${attempt} -->`

export function runOf(body: string): [number, number] {
  const [, id = 0, attempt = 0] = /^.*\r?\n<!-- flux-plan:run (\d+)\.(\d+) -->/.exec(body) ?? []
  return [Number(id), Number(attempt)]
}

export const findingPrefix = (key: string): string => `<!-- flux-plan:v1 key=${encoded(key)} finding=`

/** The first line of a review comment. */
export const findingMarker = (key: string, fingerprint: string): string => `${findingPrefix(key)}${fingerprint} -->`
