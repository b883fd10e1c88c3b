import {
  parseTemplate,
  passesValueThrough,
  SubstitutionError,
  type TextOrExpression,
} from '../../manifest/envsubst.ts'
import type { KubeObject } from '../../manifest/object.ts'
import { YamlError } from '../../manifest/yaml.ts'
import { replaceEmbedded } from '../../secrets/embedded.ts'
import type { Variables } from './variables.ts'

// Says why a substitution fails, and names no variable that may be a piece of a secret.

/** Among a Secret's values, what looks like a variable may be a piece of a password. */
function mayName(variable: string, object: KubeObject): boolean {
  if (/^[A-Z]+(_[A-Z0-9]+)*$/.test(variable)) return true
  let isInSecret = false
  replaceEmbedded(object, (value) => {
    isInSecret ||= value.includes(variable)
    return value
  })
  return !isInSecret
}

function namesWithoutDefault(piece: TextOrExpression): string[] {
  if (typeof piece === 'string') return []
  const hasDefault = piece.operator !== '' && passesValueThrough(piece)
  return [...(hasDefault ? [] : [piece.name]), ...piece.args.flatMap(namesWithoutDefault)]
}

export function unsetVariablesIn(
  text: string,
  object: KubeObject,
  { values }: Variables,
): string[] {
  const needed = new Set(parseTemplate(text).flatMap(namesWithoutDefault))
  return [...needed].filter((name) => !values.has(name) && mayName(name, object))
}

export interface SubstitutionFault {
  message: string
  remedy: string
  /** Text on the line at fault. */
  hint?: string
}

export function substitutionFault(
  error: unknown,
  object: KubeObject,
  { isStrictAssumed }: Variables,
): SubstitutionFault {
  if (error instanceof YamlError)
    return {
      message: `The text is no longer valid YAML after substitution: ${error.message}.`,
      remedy: "Put the variable's value in quotes.",
    }
  if (!(error instanceof SubstitutionError)) throw error
  const { variable = '' } = error
  const place = variable !== '' && mayName(variable, object) ? ` at \${${variable}}` : ''
  const message = `Substitution fails${place}: ${error.message}.`
  const remedies =
    'the variable, write $${ for a literal ${, or annotate the object with kustomize.toolkit.fluxcd.io/substitute: disabled.'
  const hint = `\${${variable}`
  if (!isStrictAssumed || !error.message.includes('strict mode'))
    return { message, remedy: `Define ${remedies}`, hint }
  return {
    message: `${message} Nothing in Git pins the version of Flux, so the newest is assumed. Before 2.9 the variable becomes empty.`,
    remedy: `If the cluster runs an older Flux, say so with --flux-version. If the value comes from outside Git, pass it with --var. Otherwise define ${remedies}`,
    hint,
  }
}

export const UNKNOWN_SYNTAX: SubstitutionFault = {
  message:
    'Whether the text is valid YAML after substitution depends on a variable whose value is not known.',
  remedy: 'If that only holds a quote, give it as an inline substitute.',
}

/** A variable without a value is blanked, which may leave `image: app:` or no name at all. */
export function blankedFault([first, ...others]: string[]): SubstitutionFault {
  const more = others.length > 0 ? ` and ${others.length} more` : ''
  return {
    message: `Substitution leaves no valid object, since nothing defines \${${first}}${more}.`,
    remedy: `Define it, or give it a default: \${${first}:=…}.`,
    hint: `\${${first}`,
  }
}
