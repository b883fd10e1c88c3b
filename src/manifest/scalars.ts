import type { Scalar } from './json.ts'

const WORDS = new Map<string, Scalar>([
  ...['', '~', 'null', 'Null', 'NULL'].map((word) => [word, null] as const),
  ...['y', 'Y', 'yes', 'Yes', 'YES', 'on', 'On', 'ON', 'true', 'True', 'TRUE'].map(
    (word) => [word, true] as const,
  ),
  ...['n', 'N', 'no', 'No', 'NO', 'off', 'Off', 'OFF', 'false', 'False', 'FALSE'].map(
    (word) => [word, false] as const,
  ),
])
const INTEGER = /^([-+]?)(0[xX][0-9a-fA-F]+|0[bB][01]+|0[oO]?[0-7]+|[1-9][0-9]*|0)$/
const FLOAT = /^[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?$/
const NOT_FINITE = /^([-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$/

function toNumber(text: string): number | bigint | undefined {
  if (NOT_FINITE.test(text)) return Number.NaN
  const digits = text.replaceAll('_', '')
  const integer = INTEGER.exec(digits)
  if (integer) {
    const value =
      BigInt((integer[2] as string).replace(/^0(?=[0-7])/, '0o')) * (integer[1] === '-' ? -1n : 1n)
    return Number.isSafeInteger(Number(value)) || value >= 2n ** 64n || value < -(2n ** 63n)
      ? Number(value)
      : value
  }
  return FLOAT.test(digits) && Number.isFinite(Number(digits)) ? Number(digits) : undefined
}

/**
 * An unquoted YAML scalar as Kubernetes reads it: YAML 1.1 without base 60 and timestamps.
 * Infinity and NaN, which JSON cannot hold, both come back as NaN.
 */
export function resolvePlainScalar(text: string): Scalar {
  const word = text.length <= 5 ? WORDS.get(text) : undefined
  if (word !== undefined) return word
  return (/^[-+.0-9]/.test(text) ? toNumber(text) : undefined) ?? text
}
