import type { Features } from '../../kustomize/controller-settings.ts'
import { sha256 } from '../../lib/hash.ts'
import {
  type Expression,
  evaluate,
  namesIn,
  parseTemplate,
  passesValueThrough,
} from '../../manifest/envsubst.ts'
import { type FindObject, type Reference, variableRefsOf } from '../../manifest/flux.ts'
import { at, entriesOf, mapAt, textAt } from '../../manifest/json.ts'
import { KEYS_ONLY } from '../../manifest/keys-only.ts'
import { idOf, type KubeObject } from '../../manifest/object.ts'
import { type Failure, failed } from '../../plan/finding.ts'
import { MASK, type Vault } from '../../secrets/vault.ts'

export interface Variable {
  /** Holds tokens where the value is not wholly known. */
  text: string
  secret: boolean
  /** Equal for equal values, and safe to hash. */
  identity: string
}

export interface Variables {
  key: string
  /** Without any variable Flux leaves the text alone, `$$` and defaults included. */
  active: boolean
  values: ReadonlyMap<string, Variable>
  /** All that `substituteFrom` names. */
  sources: readonly (Reference & { optional: boolean })[]
  /**
   * Named in `substituteFrom` but not built from Git. An undefined variable may be in one of these.
   */
  unknownSources: Reference[]
  strict: Features['strict']
  isStrictAssumed?: boolean
  failure?: Failure | undefined
}

export const NO_VARIABLES: Variables = {
  key: '',
  active: false,
  values: new Map(),
  sources: [],
  unknownSources: [],
  strict: 'off',
}

function publicVariable(text: string): Variable {
  const value = text.replaceAll('\n', '')
  return { text: value, secret: false, identity: value }
}

function variablesIn(source: KubeObject, vault: Vault): [string, Variable][] {
  return entriesOf(mapAt(source, 'data')).map(([key, value]) => {
    // A key that is hidden from reports is a variable all the same.
    const name = vault.entry(key)?.value ?? key
    const written = String(value ?? '')
    if (source.kind !== 'Secret') return [name, publicVariable(written)]
    return [
      name,
      {
        text: (vault.secretText(written) ?? written).replaceAll('\n', ''),
        secret: true,
        identity: written,
      },
    ]
  })
}

/**
 * Merges a Kustomization's variables in the controller's order. `given` holds those of `--var`,
 * which rank lowest.
 */
export function resolveVariables(
  kustomization: KubeObject,
  find: FindObject,
  given: ReadonlyMap<string, string>,
  features: Features,
  vault: Vault,
): Variables {
  const values = new Map<string, Variable>()
  const unknownSources: Reference[] = []
  let failure: Failure | undefined
  for (const { optional, ...reference } of variableRefsOf(kustomization)) {
    const source = find(reference)
    const isOpen = source === undefined || at(source, KEYS_ONLY) === true
    if (isOpen) unknownSources.push(reference)
    for (const [name, variable] of typeof source === 'object' ? variablesIn(source, vault) : [])
      if (!isOpen || values.has(name)) values.set(name, variable)
    if (source === 'removed' && !optional) {
      failure ??= failed(
        'missing-reference',
        `substituteFrom needs ${idOf(reference)}, which this change removes. Keep it, or mark the reference optional.`,
      )
    }
  }
  for (const [name, value] of entriesOf(mapAt(kustomization, 'spec', 'postBuild', 'substitute')))
    values.set(name, publicVariable(String(value ?? '')))
  const invalid = [...values.keys()].find((name) => !/^[_A-Za-z]\w*$/.test(name))
  if (invalid !== undefined) {
    const shown = vault.plaintexts().includes(invalid) ? MASK : invalid
    failure ??= failed(
      'substitution-failed',
      `The variable name "${shown}" is invalid. Use letters, digits and _, and do not start with a digit.`,
    )
  }
  const always =
    features.hasFlux29Fields &&
    textAt(kustomization, 'spec', 'postBuild', 'substituteStrategy') === 'Always'
  const active =
    at(kustomization, 'spec', 'postBuild') !== undefined &&
    (always || values.size + unknownSources.length > 0)
  for (const [name, value] of active ? given : [])
    if (!values.has(name)) values.set(name, publicVariable(value))
  const description = [
    [...values].map(([name, { identity }]) => [name, identity]),
    unknownSources.map(({ kind }) => kind),
    features.strict,
    features.isStrictAssumed,
  ]
  return {
    key: sha256(JSON.stringify([active && description, failure?.message])),
    active,
    values,
    sources: variableRefsOf(kustomization),
    unknownSources,
    strict: features.strict,
    isStrictAssumed: features.isStrictAssumed,
    failure,
  }
}

function expand(
  expression: Expression,
  { values, unknownSources, strict }: Variables,
  vault: Vault,
): string {
  const used = namesIn(expression).map((name) => values.get(name))
  const isOpen = unknownSources.length > 0 && used.includes(undefined)
  const isUnknown = isOpen || used.some((variable) => vault.hasTokens(variable?.text ?? ''))
  const secret =
    used.some((variable) => variable && (variable.secret || vault.hasSecrets(variable.text))) ||
    (isOpen && unknownSources.some(({ kind }) => kind === 'Secret'))
  // Evaluated even when the result is of no use, since an undefined variable must still fail.
  const value = evaluate(expression, (name) => values.get(name)?.text, isOpen ? 'off' : strict)
  if (!isUnknown && !secret) return value
  // `${quote:="}` is YAML's syntax, smuggled past kustomize. No source is meant to define it.
  if (used.every((variable) => variable === undefined) && ['"', "'"].includes(value)) return value
  const [own] = used
  const readsAsTemplate =
    own?.secret === false &&
    own.text !== '' &&
    vault.tokensIn(own.text).every((token) => vault.entry(token)?.template)
  if (readsAsTemplate && passesValueThrough(expression)) return value
  const template = expression.source.replace(/\s+/g, (space) =>
    space.includes('\n') ? ' ' : space,
  )
  return isUnknown
    ? vault.conceal(
        { secret, template },
        JSON.stringify(used.map((variable) => variable?.identity)),
      )
    : vault.conceal({ secret, template, value })
}

/**
 * Substitutes in one raw document. What is secret or unknown becomes a token that shows as its
 * `${NAME}`.
 */
export function substitute(text: string, variables: Variables, vault: Vault): string {
  const result = parseTemplate(text)
    .map((piece) => (typeof piece === 'string' ? piece : expand(piece, variables, vault)))
    .join('')
  return result.replace(/(["'])(\w+)\1/g, (whole, quote: string, token: string) => {
    const hidden = vault.entry(token)
    return hidden ? quote + vault.conceal({ ...hidden, quoted: true }, token) + quote : whole
  })
}
