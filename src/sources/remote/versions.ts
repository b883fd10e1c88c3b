import compareLoose from 'semver/functions/compare-loose.js'
import { failed } from '../../plan/finding.ts'

// Flux and Helm read ranges with Masterminds/semver, whose grammar and pre-release rule are not
// those of npm.

interface SemanticVersion {
  /** Major, minor and patch. A range's bound has only those that it spells out. */
  numbers: bigint[]
  prerelease: string
}

const IDENTIFIERS = /[\dA-Za-z-]+(?:\.[\dA-Za-z-]+)*/.source
const SUFFIX = `(?:-(${IDENTIFIERS}))?(?:\\+${IDENTIFIERS})?`
const VERSION = new RegExp(`^v?(\\d+(?:\\.\\d+){0,2})${SUFFIX}$`)
const BOUND = new RegExp(
  `^(|=|!=|>|<|>=|=>|<=|=<|~|~>|\\^)v?((?:\\d+|[xX*])(?:\\.(?:\\d+|[xX*])){0,2})${SUFFIX}$`,
)

function parseVersion(text: string): SemanticVersion | undefined {
  const [, numbers, prerelease = ''] = VERSION.exec(text) ?? []
  const hasLeadingZero = prerelease.split('.').some((identifier) => /^0\d+$/.test(identifier))
  return numbers && !hasLeadingZero
    ? { numbers: numbers.split('.').map(BigInt), prerelease }
    : undefined
}

/** Compares the first `length` numbers. One that is missing is zero. */
function compareNumbers(a: SemanticVersion, b: SemanticVersion, length: number): number {
  for (let index = 0; index < length; index++) {
    const difference = (a.numbers[index] ?? 0n) - (b.numbers[index] ?? 0n)
    if (difference !== 0n) return difference > 0n ? 1 : -1
  }
  return 0
}

function compare(a: SemanticVersion, b: SemanticVersion): number {
  const suffixed = ({ prerelease }: SemanticVersion): string =>
    prerelease ? `0.0.0-${prerelease}` : '0.0.0'
  return (
    compareNumbers(a, b, 3) ||
    (a.prerelease === b.prerelease ? 0 : compareLoose(suffixed(a), suffixed(b)))
  )
}

function meetsBound(version: SemanticVersion, operator: string, bound: SemanticVersion): boolean {
  const given = bound.numbers.length
  const order = compare(version, bound)
  const sharesFirst = (length: number): boolean => compareNumbers(version, bound, length) === 0
  const isZero = bound.numbers.every((number) => number === 0n)
  switch (operator) {
    case '<':
      return order < 0
    case '>=':
    case '=>':
      return order >= 0
    case '>':
      return given === 1 || given === 2 ? compareNumbers(version, bound, given) > 0 : order > 0
    case '<=':
    case '=<':
      return given === 3 ? order <= 0 : compareNumbers(version, bound, given || 2) <= 0
    case '!=':
      if (given === 1) return !sharesFirst(1)
      return given === 2 ? !sharesFirst(2) || version.prerelease !== bound.prerelease : order !== 0
    case '~':
    case '~>':
      return order >= 0 && ((given === 3 && isZero) || sharesFirst(Math.min(given, 2)))
    case '^':
      return (
        order >= 0 &&
        sharesFirst(isZero ? given || 3 : bound.numbers.findIndex((number) => number > 0n) + 1)
      )
    default:
      return given === 3 ? order === 0 : order >= 0 && sharesFirst(given)
  }
}

function parseBound(text: string, range: string): [operator: string, bound: SemanticVersion] {
  const [, operator = '', digits, prerelease = ''] = BOUND.exec(text) ?? []
  if (digits === undefined) {
    const remedy = 'Write it like 1.2.3, 1.x, ^1.2.0 or ">=1.0.0 <2.0.0".'
    throw failed('source-invalid', `${range} is neither a version nor a range of versions.`, {
      remedy,
    })
  }
  const numbers = digits.replace(/[xX*].*/, '').match(/\d+/g) ?? []
  return [operator, { numbers: numbers.map(BigInt), prerelease }]
}

function parseRange(range: string): (version: SemanticVersion) => boolean {
  const alternatives = range.split('||').map((alternative) =>
    alternative
      .trim()
      .replace(/\s+/g, ' ')
      .replace(/(?<=^|[ ,])([^ ,]+) - /g, '>=$1 <=')
      .replace(/([=<>~^]) /g, '$1')
      .split(/ ?, ?| /)
      .map((text) => parseBound(text, range)),
  )
  return (version) =>
    alternatives.some((bounds) => {
      // One pre-release among the bounds lets in the pre-releases of every version.
      const isConsidered = !version.prerelease || bounds.some(([, bound]) => bound.prerelease)
      return (
        isConsidered && bounds.every(([operator, bound]) => meetsBound(version, operator, bound))
      )
    })
}

/**
 * A source considers only tags of three parts, so `20261225` and `v1.5` are no versions (fluxcd/pkg
 * version).
 */
function parseTag(tag: string): SemanticVersion | undefined {
  return tag.split('.').length >= 3 ? parseVersion(tag) : undefined
}

export function isExactVersion(range: string): boolean {
  return parseTag(range) !== undefined
}

/** For the version of a chart's dependency, which may be as short as `1.2`. */
export function isInRange(text: string, range: string): boolean {
  const version = parseVersion(text)
  return version !== undefined && parseRange(range)(version)
}

/** Whether both are versions, and differ in more than build metadata. A missing part is zero. */
export function areOtherVersions(one: string, other: string): boolean {
  const [a, b] = [one, other].map(parseVersion)
  return a !== undefined && b !== undefined && compare(a, b) !== 0
}

/** The highest tag inside a range, and the last among equals. */
export function newestMatching(tags: readonly string[], range: string): string | undefined {
  const meets = parseRange(range)
  const candidates = tags.flatMap((tag) => {
    const version = parseTag(tag)
    return version && meets(version) ? [{ tag, version }] : []
  })
  return candidates.sort((a, b) => compare(a.version, b.version)).at(-1)?.tag
}
