/**
 * How one version relates to the next. `other` is a pair with no order, such as two commits or two
 * variants.
 */
export type Step = 'forward' | 'digest' | 'major' | 'downgrade' | 'other'

interface Version {
  prefix: string
  numbers: number[]
  suffix: string
}

const LONGEST_TAG = 200
// Image tags are rarely semver: 16, 16.4-alpine, 4.0.15.2941-ls290, version-1.2.3 and 1.2.x are all
// in use.
const LEADING_NUMBERS = /^()v?(\d{1,5}(?:\.\d+)*)((?:\.[x*])*|[-+_].*)$/
const LATER_NUMBERS = /^(.*?[-_/=>~^] ?)v?(\d+(?:\.\d+)+)((?:\.[x*])*|[-+_].*)$/
const COMMIT = /\bg?(?=\d*[a-f])[0-9a-f]{7,}\b/g
const PRERELEASE = /^-(alpha|beta|rc|pre|dev)[.\d-]*$/i
const NAMED_COUNTER =
  /(?<![a-z\d])((?:r|ls|rev|b|build|eksbuild|gke|k3s|rke2r|p|patch|alpha|beta|rc|pre|dev)[.-]?)\d+(?!\.\d)/gi
const TIMESTAMP = /\d{8,}(t\d+z?)?/gi

function parse(tag: string): Version | undefined {
  if (tag.length > LONGEST_TAG) return undefined
  const [, prefix = '', numbers, suffix = ''] =
    LEADING_NUMBERS.exec(tag) ?? LATER_NUMBERS.exec(tag) ?? []
  if (numbers === undefined) return undefined
  return {
    prefix,
    numbers: numbers.split('.').map(Number),
    suffix: suffix.replace(COMMIT, 'commit'),
  }
}

/** Positive if the second list comes later, as far as both go. */
function direction(from: number[], to: number[]): number {
  return (
    from
      .map((number, index) => (to[index] ?? number) - number)
      .find((difference) => difference !== 0) ?? 0
  )
}

const numbersIn = (text: string): number[] => (text.match(/\d+/g) ?? []).map(Number)

/**
 * The suffix without its build counters. Any other number, as in `-pg15`, belongs to the variant.
 */
function variantOf({ numbers, suffix }: Version): string {
  const named = suffix.replace(NAMED_COUNTER, '$1#').replace(TIMESTAMP, '#')
  // In `16.4-12` the last number counts builds. In `16-3` it is the version of an extension.
  return numbers.length > 1 ? named.replace(/([-+_])\d+$/, '$1#') : named
}

function stepBetweenTags(from: Version, to: Version): Step {
  const order = direction(from.numbers, to.numbers)
  if (order < 0) return 'downgrade'
  const majorLength = from.numbers[0] === 0 ? 2 : 1
  if (direction(from.numbers.slice(0, majorLength), to.numbers) > 0) return 'major'
  if (from.numbers.length !== to.numbers.length) return 'other'
  if (PRERELEASE.test(from.suffix) && to.suffix === '') return 'forward'
  if (order === 0 && from.suffix === '' && PRERELEASE.test(to.suffix)) return 'downgrade'
  if (variantOf(from) !== variantOf(to)) return 'other'
  const fullOrder = order || direction(numbersIn(from.suffix), numbersIn(to.suffix))
  if (fullOrder === 0) return 'other'
  return fullOrder > 0 ? 'forward' : 'downgrade'
}

/** Takes `tag`, `tag@sha256:…` or `sha256:…` apart. */
export function splitDigest(version: string): { tag: string; digest: string } {
  const match = /(?:^|@)(sha\d+:[0-9a-f]+)$/.exec(version)
  return { tag: version.slice(0, match?.index), digest: match?.[1] ?? '' }
}

export function stepBetween(before: string, after: string): Step {
  const [old, current] = [splitDigest(before), splitDigest(after)]
  if (old.tag === current.tag) return current.digest ? 'digest' : 'other'
  const [from, to] = [parse(old.tag), parse(current.tag)]
  return from && to && from.prefix === to.prefix ? stepBetweenTags(from, to) : 'other'
}
