import type { SubjectFinding } from '../compare/entry.ts'
import { readableText } from '../files/readable-text.ts'
import { type Applier, type ApplierPair, whereIs } from '../fleet/applier.ts'
import { parsedText } from '../fleet/mentions.ts'
import { cached } from '../lib/memo.ts'
import { nearestName } from '../lib/nearest-name.ts'
import { lineUnder } from '../locate/leaves.ts'
import { type Json, mapAt, toJsonText } from '../manifest/json.ts'
import { warning } from '../plan/finding.ts'
import { hasCiphertext } from '../secrets/sops.ts'
import type { Check } from './check.ts'
import { isJudgeable } from './edits.ts'

const INLINE = ['spec', 'postBuild', 'substitute']

const inlineNames = (object: Json | undefined): string[] => Object.keys(mapAt(object, ...INLINE))

/** Undefined where a part that cannot be seen may read any variable. */
type ReadNames = ReadonlySet<string> | undefined

const readNames = new WeakMap<Applier, ReadNames>()

function namesReadBy(applier: Applier): ReadNames {
  return cached(readNames, applier, () => {
    const { object, inputs } = applier
    const files = inputs.files.map(({ file }) => file)
    if (!inputs.isLocal || files.some((file) => hasCiphertext(readableText(file)))) return undefined
    const texts = files.filter((file) => readableText(file).includes('${')).map(parsedText)
    const uses = [toJsonText(object.spec), ...texts].flatMap((text) => [
      ...text.matchAll(/(?<!\$)\$\{#?(\w+)/g),
    ])
    return new Set(uses.map(([, name = '']) => name))
  })
}

const setsInVain = (applier: Applier | undefined, name: string): boolean =>
  applier !== undefined &&
  inlineNames(applier.object).includes(name) &&
  namesReadBy(applier)?.has(name) === false

function remedyFor(applier: Applier, name: string): string {
  const values = applier.inputs.variables?.values
  const unset = [...(namesReadBy(applier) ?? [])].filter((each) => !values?.has(each))
  const sharesWord = (other: string): boolean =>
    other.split('_').some((word) => name.split('_').includes(word))
  const meant = nearestName(name, unset) ?? unset.find(sharesWord)
  if (meant) return `Did you mean ${meant}?`
  return applier.outlook.mayNest()
    ? 'A child Kustomization inherits no variables, so set it in the one that builds its reader.'
    : 'Correct the name, or remove the variable.'
}

function findingsOf(
  { base, head }: ApplierPair,
  isBoilerplate: (name: string) => boolean,
): SubjectFinding[] {
  const { file, document } = head?.declaredAt() ?? {}
  if (!head || !file || !document) return []
  const wasRead = (name: string): boolean => (base && namesReadBy(base)?.has(name)) ?? false
  // A variable that a parent gives to every child is not in the child's own manifest.
  return inlineNames(document.value())
    .filter((name) => setsInVain(head, name))
    .filter((name) => wasRead(name) || !inlineNames(base?.object).includes(name))
    .filter((name) => !isBoilerplate(name))
    .map((name) => {
      const message =
        `The variable ${name} is ${wasRead(name) ? 'no longer' : 'not'} read by anything that ` +
        `${head.id} applies, so its value has no effect.`
      const source = { file, line: lineUnder(document, [...INLINE, name]) ?? document.line }
      const details = { ...whereIs(head), source, remedy: remedyFor(head, name) }
      return warning('unused-variable', message, details)
    })
}

export const unusedVariable: Check = {
  run(state) {
    const habits = new Map<string, boolean>()
    // Many repositories give a variable such as APP to every Kustomization, read or not.
    const isBoilerplate = (name: string): boolean =>
      cached(habits, name, () =>
        [...state.appliers.values()].some(({ base }) => setsInVain(base, name)),
      )
    return state.affected
      .filter((pair) => isJudgeable(state, pair))
      .flatMap((pair) => findingsOf(pair, isBoilerplate))
  },
}
