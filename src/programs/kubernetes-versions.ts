const minorOf = (version: string): string => version.split('.', 2).join('.')
const patchOf = (version: string): number => Number(version.split('.')[2])

/**
 * The release of the same minor version whose patch is closest, the newer of two. For `1.34` it is
 * the newest.
 */
export function nearestVersion(asked: string, releases: readonly string[]): string | undefined {
  const newestFirst = releases
    .filter((release) => minorOf(release) === minorOf(asked))
    .sort((a, b) => patchOf(b) - patchOf(a))
  if (asked === minorOf(asked)) return newestFirst[0]
  const distance = (release: string): number => Math.abs(patchOf(release) - patchOf(asked))
  return newestFirst.sort((a, b) => distance(a) - distance(b))[0]
}
