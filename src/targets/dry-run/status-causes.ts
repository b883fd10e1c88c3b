import type { Answer } from '../../cluster/client.ts'
import {
  child,
  isMap,
  type Json,
  listAt,
  mapScalars,
  type Pointer,
  textAt,
} from '../../manifest/json.ts'
import { parseQuantity, QUANTITY_HOLDER } from '../../manifest/quantity.ts'

/** One thing that the server has against an object. Its text may quote secrets. */
export interface StatusCause {
  field: string
  detail: string
  /**
   * Where the field is in the object that was sent, as far down as it exists. Undefined if no field
   * is named.
   */
  pointer: Pointer | undefined
  /** The keys below `pointer` that the object lacks, where they are plain words. */
  missingKeys?: string[] | undefined
}

const IMMUTABLE =
  /immutable|may not change once set|can ?not (be )?change|can not be less than|updates to .* (are|is) forbidden|may not be (changed|updated)|may not change fields/

export const isImmutable = ({ detail }: StatusCause): boolean =>
  IMMUTABLE.test(detail.replace(/"(?:\\.|[^"\\])*"/g, ''))

function matchesItem(item: Json, selector: string): boolean {
  return [...selector.matchAll(/(\w+)=("(?:\\.|[^"\\])*"|[^,]*)/g)].every(
    ([, key = '', value = '']) => {
      const own = child(item, key)
      return (
        own === undefined || JSON.stringify(typeof own === 'bigint' ? Number(own) : own) === value
      )
    },
  )
}

/**
 * Follows `.spec.containers[name="a"].env[0]` or `data[key]` through the object, since keys may
 * hold dots.
 */
function follow(value: Json | undefined, rest: string): Pointer {
  if (isMap(value)) {
    const spelling = (key: string): string | undefined =>
      [`.${key}`, `[${key}]`].find(
        (form) => rest.startsWith(form) && /^([.[]|$)/.test(rest.slice(form.length)),
      )
    const key = Object.keys(value)
      .filter(spelling)
      .sort((a, b) => b.length - a.length)[0]
    return key === undefined ? [] : [key, ...follow(value[key], rest.slice(spelling(key)?.length))]
  }
  const [whole, selector] = /^\[((?:"(?:\\.|[^"\\])*"|[^\]])*)\]/.exec(rest) ?? []
  if (!Array.isArray(value) || !whole || selector === undefined) return []
  const index = /^\d+$/.test(selector)
    ? Number(selector)
    : value.findIndex((item) => matchesItem(item, selector))
  return index < 0 ? [] : [index, ...follow(value[index], rest.slice(whole.length))]
}

const NOT_A_QUANTITY = 'must be a quantity, such as 500m or 1Gi'

/** The server does not say which quantity it cannot read. */
function invalidQuantityIn(sent: Json): Pointer | undefined {
  const invalid: Pointer[] = []
  mapScalars(sent, (value, pointer) => {
    const isQuantity =
      QUANTITY_HOLDER.test(String(pointer.at(-2))) || pointer.at(-1) === 'sizeLimit'
    if (isQuantity && parseQuantity(value) === undefined) invalid.push([...pointer])
    return value
  })
  return invalid[0]
}

export const messageOfAnswer = ({ body }: Answer): string => textAt(body, 'message') ?? ''

export function causesIn(answer: Answer, sent: Json): StatusCause[] {
  const toCause = (field: string, detail: string): StatusCause => {
    const name = field.replace(/^\.|^<nil>$/, '')
    const pointer = follow(sent, `.${name}`)
    const keys = /^[\w.[\]-]+$/.test(name) ? name.match(/(?<=\[)[^\]]+|[\w-]+/g) : undefined
    const isAligned = pointer.every((step, index) => String(step) === keys?.[index])
    return {
      field: name,
      detail,
      pointer: pointer.length > 0 ? pointer : undefined,
      missingKeys: isAligned ? keys?.slice(pointer.length) : undefined,
    }
  }
  const listed = listAt(answer.body, 'details', 'causes').filter(
    (cause) =>
      textAt(cause, 'field') &&
      !textAt(cause, 'message')?.includes('some validation rules were not checked'),
  )
  if (listed.length > 0)
    return listed.map((cause) =>
      toCause(textAt(cause, 'field') ?? '', textAt(cause, 'message') ?? ''),
    )
  const message = messageOfAnswer(answer)
  const quantity = message.includes('quantities must match') && invalidQuantityIn(sent)
  if (quantity) return [{ field: '', detail: NOT_A_QUANTITY, pointer: quantity }]
  const typed = message.includes('typed patch object')
    ? [...message.matchAll(/(?:\): |\n\s+)(\.(?:"(?:\\.|[^"\\])*"|[^"\n])*?): (.*)/g)]
    : []
  return typed.length > 0
    ? typed.map(([, field = '', detail = '']) => toCause(field, detail))
    : [toCause('', message)]
}
