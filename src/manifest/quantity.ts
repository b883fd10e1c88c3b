import type { Json } from './json.ts'

const QUANTITY = /^([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)([numkMGTPE]|[KMGTPE]i)?$/
const DECIMAL_SUFFIXES = ['n', 'u', 'm', '', 'k', 'M', 'G', 'T', 'P', 'E']
const BINARY_SUFFIXES = ['', 'Ki', 'Mi', 'Gi', 'Ti', 'Pi', 'Ei']

/** The keys of the maps whose values are quantities. */
export const QUANTITY_HOLDER = /^(requests|limits|hard|capacity|max|min|default|defaultRequest)$/

/** The size of a Kubernetes quantity such as `500m` or `1.5Gi`. Undefined for anything else. */
export function parseQuantity(value: Json | undefined): number | undefined {
  const [, digits, suffix = ''] =
    (typeof value === 'object' ? null : QUANTITY.exec(String(value))) ?? []
  if (digits === undefined) return undefined
  if (suffix.endsWith('i')) return Number(digits) * 1024 ** BINARY_SUFFIXES.indexOf(suffix)
  const size =
    Number(digits) * 1000 ** (DECIMAL_SUFFIXES.indexOf(suffix) - DECIMAL_SUFFIXES.indexOf(''))
  // Rounding makes 0.7 and 700m the same number.
  return Number(size.toPrecision(15))
}
