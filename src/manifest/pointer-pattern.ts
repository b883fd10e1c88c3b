import { at, type Json, listAt, type Pointer } from './json.ts'

/**
 * The places below `start` that hold a value and match a pattern of keys joined by dots. In a
 * pattern `*` is each item of a list, and `a|b` is either key.
 */
export function pointersMatching(root: Json, start: Pointer, pattern: string): Pointer[] {
  const stepsFrom = (pointer: Pointer, step: string): (string | number)[] =>
    step === '*' ? [...listAt(root, ...pointer).keys()] : step.split('|')
  const descend = (pointers: Pointer[], step: string): Pointer[] =>
    pointers
      .flatMap((pointer) => stepsFrom(pointer, step).map((next) => [...pointer, next]))
      .filter((pointer) => (at(root, ...pointer) ?? null) !== null)
  return pattern.split('.').filter(Boolean).reduce(descend, [start])
}
