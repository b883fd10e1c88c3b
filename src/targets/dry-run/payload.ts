import { toFieldPath, valueAtPath } from '../../manifest/field-path.ts'
import {
  at,
  isEqual,
  type Json,
  mapScalars,
  type Pointer,
  type Scalar,
  scalarsOf,
  withValue,
} from '../../manifest/json.ts'
import type { KubeObject } from '../../manifest/object.ts'
import { tryParseYaml } from '../../manifest/yaml.ts'
import { toBase64 } from '../../secrets/stand-in.ts'
import type { Hidden, Vault } from '../../secrets/vault.ts'
import { normalise } from './normalise.ts'

/** The value of a `${…}` from the live cluster's Secrets, if it can be had. */
export type ResolveLive = (template: string) => string | undefined

interface StandIn {
  pointer: Pointer
  template: string
  /** What to try, in order. Undefined leaves the field out. */
  choices: (Json | undefined)[]
}

const GUESSES: Json[] = [
  1,
  true,
  '1',
  '192.0.2.1',
  '192.0.2.0/24',
  '0 0 * * *',
  '1m',
  'https://example.invalid',
]

/** Text with its tokens filled in, or undefined if one of them is unknown. */
export function realText(
  text: string,
  vault: Vault,
  resolve: (hidden: Hidden, token: string) => string | undefined,
): string | undefined {
  let isComplete = true
  const filled = vault.replaceTokens(text, (hidden, token) => {
    const value =
      hidden.value === undefined ? resolve(hidden, token) : realText(hidden.value, vault, resolve)
    isComplete &&= value !== undefined
    return hidden.encoding === 'text'
      ? toBase64(String(typed(value ?? '', vault.entry(hidden.value)) ?? ''))
      : (value ?? '')
  })
  return isComplete ? filled : undefined
}

function typed(text: string, hidden: Hidden | undefined): Json {
  const isParsed =
    hidden !== undefined &&
    (hidden.type !== undefined || (hidden.template !== undefined && !hidden.quoted))
  const [document] = isParsed ? tryParseYaml(`value: ${text}`) : []
  return document === undefined ? text : (at(document, 'value') ?? null)
}

function choicesFor(
  template: string,
  pointer: Pointer,
  live: Json | undefined,
  vault: Vault,
): StandIn['choices'] {
  const hidden = vault.entry(template)
  if (hidden?.encoding) {
    const key = pointer.at(-1)
    const logins = { [template]: {} }
    return [
      toBase64(
        key === '.dockerconfigjson'
          ? JSON.stringify({ auths: logins })
          : key === '.dockercfg'
            ? JSON.stringify(logins)
            : template,
      ),
    ]
  }
  const first = hidden?.type === 'number' ? 1 : hidden?.type === 'boolean' ? true : template
  const guesses = hidden
    ? GUESSES
    : ['1', '192.0.2.1'].map((guess) => vault.replaceTokens(template, () => guess))
  return [first, ...(live === undefined ? [] : [live]), ...guesses, undefined]
}

/**
 * An object as it is sent to a server: each token is its real value, the live value, or else a
 * stand-in.
 */
export class Payload {
  /** Each real or guessed value, with the template that it fills. */
  readonly templates = new Map<Scalar, string>()
  readonly standIns: StandIn[] = []
  /** The unknown fields that Flux would drop. */
  readonly dropped: Pointer[] = []
  /** A map key is unknown, so the object cannot be matched with the live one. */
  hasUnknownKeys = false
  #object: KubeObject

  constructor(
    head: KubeObject,
    base: KubeObject | undefined,
    live: KubeObject | undefined,
    vault: Vault,
    resolveLive: ResolveLive,
  ) {
    // A live Secret is read only for an expression that the base has in the same field, so nothing
    // can be probed.
    const real = (text: string, inBase: Json | undefined): string | undefined => {
      const known = new Set(vault.entriesIn(inBase ?? null))
      return realText(text, vault, (hidden) =>
        hidden.template && known.has(hidden) ? resolveLive(hidden.template) : undefined,
      )
    }
    const fill = (template: Scalar, pointer: Pointer): Json => {
      if (typeof template !== 'string' || !vault.hasTokens(template)) return template
      const path = toFieldPath(head, pointer)
      const inBase = valueAtPath(base, path)
      const inLive =
        valueAtPath(live, path) ??
        (vault.hasTokens(path as Json) ? at(live, ...pointer) : undefined)
      const text = real(template, inBase)
      const value =
        text !== undefined
          ? typed(text, vault.entry(template))
          : isEqual(inBase, template)
            ? inLive
            : undefined
      const choices = value === undefined ? choicesFor(template, pointer, inLive, vault) : [value]
      if (value === undefined) this.standIns.push({ pointer, template, choices })
      this.#note(choices[0], template)
      return choices[0] ?? null
    }
    const fillKey = (key: string): string => {
      const text = vault.hasTokens(key) ? real(key, base) : key
      this.hasUnknownKeys ||= text === undefined
      if (text !== undefined && text !== key) this.templates.set(text, key)
      return text ?? key
    }
    this.#object = vault.hasTokens(head) ? (mapScalars(head, fill, fillKey) as KubeObject) : head
  }

  #note(value: Json | undefined, template: string): void {
    for (const scalar of scalarsOf(value)) this.templates.set(scalar, template)
  }

  get object(): KubeObject {
    // Last first, so that leaving out a list item does not move those before it.
    const omitted = this.standIns
      .filter(({ choices }) => choices[0] === undefined)
      .map(({ pointer }) => pointer)
      .reverse()
    return normalise(
      [...this.dropped, ...omitted].reduce(
        (object, pointer) => withValue(object, pointer, undefined),
        this.#object,
      ),
    )
  }

  /**
   * The stand-ins at, above or below a field. Without a field, those that are text: only text can
   * fail to convert.
   */
  standInsAt(pointer: Pointer | undefined): StandIn[] {
    if (!pointer) return this.standIns.filter(({ choices }) => typeof choices[0] === 'string')
    return this.standIns.filter((standIn) =>
      pointer
        .slice(0, standIn.pointer.length)
        .every((step, index) => step === standIn.pointer[index]),
    )
  }

  /** Moves some stand-ins on to their next choice. False if none has one. */
  tryOthers(standIns: Iterable<StandIn>): boolean {
    const movable = [...new Set(standIns)].filter(({ choices }) => choices.length > 1)
    for (const { pointer, template, choices } of movable) {
      choices.shift()
      this.#note(choices[0], template)
      if (choices[0] !== undefined) this.#object = withValue(this.#object, pointer, choices[0])
    }
    return movable.length > 0
  }
}
