import type SemVer from 'semver/classes/semver.js'
import coerce from 'semver/functions/coerce.js'
import parse from 'semver/functions/parse.js'
import satisfies from 'semver/functions/satisfies.js'

function toVersion(tag: string): SemVer | undefined {
  // Registries spell build metadata with `_`, and Go's library also takes `1.2` for a version.
  return (
    parse(tag.replace('_', '+'), { loose: true }) ?? (/^v?\d+(\.\d+)?$/.test(tag) ? coerce(tag) : null) ?? undefined
  )
}

export function isExactVersion(range: string): boolean {
  return /^v?\d+\.\d+\.\d+([-+][\w.+-]+)?$/.test(range)
}

function meets(version: SemVer, range: string): boolean {
  return range.split('||').some((alternative) => {
    const excluded = [...alternative.matchAll(/!=\s*([^\s,]+)/g)].map((match) => match[1] as string)
    const rest = alternative.replace(/!=\s*[^\s,]+|,/g, ' ').replace(/[x*]-0\b/g, 'x')
    // In Go's library one pre-release in a range lets in the pre-releases of every version.
    const options = { loose: true, includePrerelease: /[\dx*]-\w/.test(alternative) }
    return satisfies(version, rest, options) && !excluded.some((other) => satisfies(version, other, options))
  })
}

/** The highest tag inside a semver range, written as Flux and Helm read it. */
export function newestMatching(tags: readonly string[], range: string): string | undefined {
  if (isExactVersion(range) && tags.includes(range)) return range
  const candidates = tags.flatMap((tag) => {
    const version = toVersion(tag)
    return version && meets(version, range) ? [{ tag, version }] : []
  })
  return candidates.sort((a, b) => a.version.compare(b.version)).at(-1)?.tag
}
