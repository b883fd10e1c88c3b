import { child, isMap, type Json, mapAt, type Pointer, type Scalar } from '../../manifest/json.ts'
import { failed } from '../../plan/finding.ts'

// A `targetPath` and its value are read as `helm --set path=value` reads them (Helm's
// strvals/parser.go).

export interface Assignment {
  path: string
  value: Json
}

const LARGEST_INDEX = 65_536
const LIST = /^\{([^\\}]*(?:\\.[^\\}]*)*)\},?/s
const SCALAR = /^(?!\{)([^\\,]*(?:\\.[^\\,]*)*)\\?,?/s
const KEY = /^((?:\\.|[^\\=,])+)=/s

const unescaped = (text: string): string => text.replace(/\\(.)/gs, '$1')

export function parsePath(path: string): Pointer {
  const steps = path.match(/\[\d+\]|(?:\\.|[^.[\\])+/g) ?? []
  const pointer = steps.map((step) =>
    step.startsWith('[') ? Number(step.slice(1, -1)) : unescaped(step),
  )
  if (
    typeof pointer[0] === 'string' &&
    pointer.every((step) => typeof step === 'string' || step <= LARGEST_INDEX)
  )
    return pointer
  throw failed('helm-failed', `The targetPath ${path} is not valid.`, {
    remedy: 'Write it as for helm --set.',
  })
}

function typed(text: string): Scalar {
  const word = text.toLowerCase()
  if (word === 'true' || word === 'false') return word === 'true'
  if (word === 'null') return null
  return /^(0|[-+]?[1-9]\d{0,14})$/.test(text) ? Number(text) : text
}

/** A comma ends a value, also between quotes, and what follows it must be a further `key=value`. */
export function parseAssignments(targetPath: string, text: string, where: string): Assignment[] {
  const isQuoted = /^(["']).*\1$/s.test(text)
  const read = (raw: string): Scalar => (isQuoted ? unescaped(raw) : typed(unescaped(raw)))
  const malformed = (): Error =>
    failed(
      'helm-failed',
      `${where} holds a comma or a brace, and Helm cannot read it as a value of --set.`,
      {
        remedy: 'Escape each with a backslash, or from Flux 2.9 set literal: true.',
      },
    )
  const assignments: Assignment[] = []
  let path = targetPath
  let rest = isQuoted ? text.replace(/^["']+|["']+$/g, '') : text
  for (;;) {
    const [whole, raw = ''] = LIST.exec(rest) ?? SCALAR.exec(rest) ?? []
    if (whole === undefined) throw malformed()
    assignments.push({
      path,
      value: whole.startsWith('{') ? raw.split(/(?<!\\),/).map(read) : read(raw),
    })
    if (whole === rest) return assignments
    const [key, name] = KEY.exec(rest.slice(whole.length)) ?? []
    if (key === undefined || name === undefined) throw malformed()
    path = name
    rest = rest.slice(whole.length + key.length)
  }
}

/**
 * Whether the way to a path leads through a key that holds neither the map nor the list that the
 * next step needs.
 */
export function isBlocked(holder: Json | undefined, [step, next, ...rest]: Pointer): boolean {
  if (step === undefined || next === undefined) return false
  const inner = child(holder, step)
  const fits = typeof next === 'string' ? isMap(inner) : Array.isArray(inner)
  return fits ? isBlocked(inner, [next, ...rest]) : inner !== undefined && typeof step === 'string'
}

/**
 * Writes in place, as Helm does, so that it also reaches a map or list that the inline values
 * share.
 */
export function setInPlace(holder: Json | undefined, [step, ...rest]: Pointer, value: Json): Json {
  if (step === undefined) return value
  const inner = setInPlace(child(holder, step), rest, value)
  if (typeof step === 'string')
    return Object.defineProperty(mapAt(holder), step, {
      value: inner,
      enumerable: true,
      configurable: true,
    })
  const list = Array.isArray(holder) ? holder : []
  if (step < list.length) return Object.assign(list, { [step]: inner })
  // A list that grows is a new one in Go.
  return [...list, ...Array.from({ length: step - list.length }, () => null), inner]
}
