import { type Expected, forecastKustomizations } from '../../kustomize/forecast.ts'
import type { Inputs } from '../../kustomize/inputs.ts'
import { locateObject } from '../../kustomize/locate-object.ts'
import { cached } from '../../lib/memo.ts'
import { parseTemplate, SubstitutionError, type TextOrExpression } from '../../manifest/envsubst.ts'
import { qualifiedName, settingsOf } from '../../manifest/flux.ts'
import { mapText } from '../../manifest/json.ts'
import { type KubeObject, keyOf, refOf } from '../../manifest/object.ts'
import type { Vault } from '../../secrets/vault.ts'
import type { ExpectedChild, Rendering } from '../kind.ts'
import { substitute, type Variables } from './variables.ts'

/** With fewer, a whole build takes hardly longer than that of a part. */
const FEWEST_CHILDREN = 20
/** More parts than this take as long as the whole. */
const MOST_PARTS = 4
// Flux substitutes in the text of a document, where any other value might change its structure.
const PLAIN_VALUE = /^[\w./-]*$/

type BuildPart = (part: number) => Promise<Rendering> | undefined

const forecasts = new WeakMap<Inputs, Map<string, ExpectedChild[] | undefined>>()

/** Undefined if substitution fails, or a value is no plain word. */
function substituted(
  expected: Expected[],
  variables: Variables,
  vault: Vault,
): Expected[] | undefined {
  const texts = new Map<string, string>()
  const isPlain = (piece: TextOrExpression): boolean =>
    typeof piece === 'string' || PLAIN_VALUE.test(substitute(piece.source, variables, vault))
  const inText = (text: string): string => {
    if (!parseTemplate(text).every(isPlain))
      throw new SubstitutionError('its value is no plain word')
    return substitute(text, variables, vault)
  }
  const inObject = (object: KubeObject): KubeObject =>
    settingsOf(object, 'substitute').includes('disabled')
      ? object
      : mapText(object, (text) =>
          text.includes('$') ? cached(texts, text, () => inText(text)) : text,
        )
  try {
    return variables.active
      ? expected.map((each) => ({ ...each, object: inObject(each.object) }))
      : expected
  } catch (error) {
    if (error instanceof SubstitutionError) return undefined
    throw error
  }
}

function toChild(
  { object, origin, part }: Expected,
  local: Inputs,
  buildPart: BuildPart,
): ExpectedChild {
  const key = keyOf(refOf(object))
  return {
    object,
    locate: () => locateObject(local.files.get(origin)?.file, object),
    async confirm() {
      const rendering = await buildPart(part)
      const built = rendering?.objects.find((applied) => keyOf(refOf(applied.object)) === key)
      return built && !built.refusal && rendering?.failures.length === 0
        ? { built, rendering }
        : undefined
    },
  }
}

/** The children of a large parent, if its files tell them for certain. Equal parents get the very same ones. */
export function forecastChildren(
  { object, local, variables }: { object: KubeObject; local: Inputs; variables: Variables },
  vault: Vault,
  buildPart: BuildPart,
): ExpectedChild[] | undefined {
  const known = cached(forecasts, local, () => new Map())
  return cached(known, `${qualifiedName(object)} ${variables.key}`, () => {
    const declared = (!variables.failure && forecastKustomizations(local)) || []
    const expected =
      declared.length < FEWEST_CHILDREN ? undefined : substituted(declared, variables, vault)
    const parts = new Set<number>()
    const buildFew: BuildPart = (part) =>
      parts.add(part).size > MOST_PARTS ? undefined : buildPart(part)
    const names = new Set(expected?.map((each) => qualifiedName(each.object)))
    return names.size === expected?.length
      ? expected.map((each) => toChild(each, local, buildFew))
      : undefined
  })
}
