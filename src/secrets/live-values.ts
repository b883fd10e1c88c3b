import { once } from '../lib/memo.ts'
import { type FieldPath, valueAtPath } from '../manifest/field-path.ts'
import { isMap, type Json, mapScalars, type Scalar, scalarsOf } from '../manifest/json.ts'
import { isBuiltInGroup } from '../manifest/kinds.ts'
import { groupOf, isSecret, type KubeObject } from '../manifest/object.ts'
import { LAST_APPLIED } from './conceal.ts'
import { concealEmbedded } from './embedded.ts'
import { allKeysOf } from './keys.ts'
import { placeAt } from './places.ts'
import { redactFragments } from './redact.ts'
import { MASK, type Vault } from './vault.ts'

export interface LiveContext {
  base: KubeObject | undefined
  head: KubeObject
  /** An earlier revision, or another owner, may have put a secret into any live string. */
  mayHoldSecrets: boolean
  /**
   * Each real value that was sent to the server in place of a token, with the template that it
   * fills.
   */
  templates: ReadonlyMap<Scalar, string>
  /** Puts a template in place of any known secret inside a key. */
  templated(key: string): string
}

const SERVER_DEFAULTS = new Set<Scalar>(
  `TCP Always IfNotPresent File /dev/termination-log ClusterFirst default-scheduler RollingUpdate 25% HTTP v1 Opaque ClusterIP None Cluster
  SingleStack IPv4 Filesystem OrderedReady Retain`.split(/\s+/),
)

/**
 * Brings what a server says about one object into the same form as built objects: with tokens for
 * all that may be secret.
 */
export class LiveGuard {
  readonly #context: LiveContext
  readonly #vault: Vault
  readonly #hasSecrets: boolean
  readonly #isSensitive: boolean

  constructor(context: LiveContext, vault: Vault) {
    this.#context = context
    this.#vault = vault
    this.#hasSecrets =
      isSecret(context.head) || vault.hasSecrets([context.base ?? null, context.head])
    this.#isSensitive = this.#hasSecrets || context.mayHoldSecrets
  }

  /** Every key and value that Git shows for this object. */
  readonly #written = once(() => {
    const { base = null, head } = this.#context
    const keys = allKeysOf([base, head])
    const written = new Set<Scalar>([...scalarsOf([base, head]), ...keys])
    return { written, hasSecretKeys: this.#vault.hasSecrets(keys) }
  })

  #key(key: string): string {
    const { written, hasSecretKeys } = this.#written()
    return (
      this.#context.templates.get(key) ??
      (written.has(key)
        ? key
        : hasSecretKeys
          ? this.#vault.anySecret()
          : this.#context.templated(key))
    )
  }

  #scalar(value: Scalar, isPublic: boolean): Json {
    const template = this.#context.templates.get(value)
    if (template !== undefined && !isPublic) return template
    const mayShow =
      isPublic ||
      value === null ||
      SERVER_DEFAULTS.has(value) ||
      (typeof value !== 'string' && !this.#hasSecrets)
    return mayShow ? value : this.#vault.anySecret()
  }

  path(path: FieldPath): FieldPath {
    if (!this.#isSensitive) return path
    return path.map((step) => {
      if (typeof step !== 'object') return typeof step === 'string' ? this.#key(step) : step
      return {
        key: step.key,
        value: this.#scalar(step.value, this.#written().written.has(step.value)) as Scalar,
      }
    })
  }

  /** A live value is shown only if Git has the same one in that very field. */
  value(value: Json | undefined, path: FieldPath): Json | undefined {
    if (value === undefined) return undefined
    if (path.at(-1) === LAST_APPLIED) return this.#vault.anySecret()
    const withoutKubectlCopy =
      isMap(value) && LAST_APPLIED in value
        ? { ...value, [LAST_APPLIED]: this.#vault.anySecret() }
        : value
    // Somebody may have put a Secret into the live object by hand.
    if (!this.#isSensitive)
      return concealEmbedded(withoutKubectlCopy, this.#vault, placeAt(this.#context.head, path))
    const inGit = [this.#context.base, this.#context.head].map(
      (object) => valueAtPath(object, this.path(path)) ?? null,
    )
    const shown = new Set(scalarsOf(inGit))
    const isElsewherePublic = (scalar: Scalar): boolean =>
      typeof scalar !== 'string' &&
      !this.#vault.hasSecrets(inGit) &&
      !this.#context.templates.has(scalar) &&
      inGit.some((each) => each !== null)
    return mapScalars(
      withoutKubectlCopy,
      (scalar) => this.#scalar(scalar, shown.has(scalar) || isElsewherePublic(scalar)),
      (key) => this.#key(key),
    )
  }

  /** A server's complaint quotes values, both the sent and the live ones. */
  message(text: string, live: Json | undefined): string {
    const brief = (text.split('\n')[0] ?? '')
      .replace(/(value: )[&\w.*[\]]*[{[(].*[}\])](?=: |$)/, '$1…')
      .slice(0, 1000)
    if (!this.#isSensitive) return brief
    const denier =
      /^(admission webhook "[\w.-]+" denied the request|.*?ValidatingAdmissionPolicy '[\w.-]+'(?= with binding))/.exec(
        text,
      )?.[0]
    if (denier && this.#hasSecrets)
      return `${denier}; its reason is withheld, because the object holds secrets`
    // A validation rule of a custom kind can compute its message from the value.
    const isFreeForm =
      !isBuiltInGroup(groupOf(this.#context.head.apiVersion)) &&
      !/ in body |^(Unsupported value|Required value$|Too |expected |field not declared)/.test(
        brief,
      )
    if (isFreeForm && this.#hasSecrets)
      return `${/\bimmutable\b/.test(brief) ? 'immutable' : 'invalid'} (the reason is withheld, because the object holds secrets)`
    const { written } = this.#written()
    const unquoted = brief
      .replace(/(, got |value: )(?!["…]).*?(?=: |$)/g, (whole, lead: string) =>
        this.#hasSecrets ? lead + MASK : whole,
      )
      .replace(
        /(supported values: .*)|"((?:\\.|[^"\\])*)"/g,
        (whole, choices?: string, quoted = '') => (choices || written.has(quoted) ? whole : MASK),
      )
    const { metadata: _, status: __, ...content } = isMap(live) ? live : {}
    const secrets = [
      ...this.#context.templates.keys(),
      ...scalarsOf(content).filter(
        (scalar) => typeof scalar === 'string' && !SERVER_DEFAULTS.has(scalar),
      ),
    ]
    const decoded = this.#vault.plaintexts([this.#context.base ?? null, this.#context.head])
    return redactFragments(unquoted, [
      ...secrets.filter((secret) => !written.has(secret)).map(String),
      ...decoded,
    ])
  }
}
