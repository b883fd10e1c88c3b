import { cached } from '../../lib/memo.ts'
import { type Json, type Scalar, textAt, withValue } from '../../manifest/json.ts'
import {
  flattenLists,
  isKubeObject,
  type KubeObject,
  missingIdentityField,
} from '../../manifest/object.ts'
import { resolvePlainScalar } from '../../manifest/scalars.ts'
import {
  createSchema,
  parseYaml,
  splitDocuments,
  YamlError,
  YamlLimitError,
} from '../../manifest/yaml.ts'
import { failed } from '../../plan/finding.ts'
import { concealCutOffKeys } from '../../secrets/keys.ts'
import type { Vault } from '../../secrets/vault.ts'
import type { BundledDefinitions } from './bundled-definitions.ts'
import { isBundledCrd } from './chart-calls.ts'
import { generatedToken } from './generated.ts'
import { hookOf } from './policy.ts'
import { FIX_CHART } from './template.ts'

export interface Templated {
  object: KubeObject
  /** The path of the object's template inside the chart. */
  template: string
  /** A key that one of its maps has twice. */
  repeatedKey?: string | undefined
}

const TIMESTAMP = /^(\d{4}-\d\d-\d\d)(?: (\d\d:\d\d:\d\d))?$/

/**
 * kustomize's library reads YAML 1.2, where `no` and `on` are strings, and prints a date with its
 * time.
 */
function resolveAsKustomize(text: string): Scalar {
  const [, day, time = '00:00:00'] = TIMESTAMP.exec(text) ?? []
  if (day && !Number.isNaN(Date.parse(`${day}T${time}Z`))) return `${day}T${time}Z`
  const value = resolvePlainScalar(text)
  return typeof value === 'boolean' && !/^(true|false)$/i.test(text) ? text : value
}

const POST_RENDERED = createSchema(resolveAsKustomize)

function parsePostRendered(text: string): { documents: Json[]; repeatedKey?: string } {
  try {
    return { documents: parseYaml(text, { schema: POST_RENDERED }) }
  } catch (error) {
    if (!(error instanceof YamlError)) throw error
    // If it parses this way, the fault was a repeated key.
    const documents = parseYaml(text, { schema: POST_RENDERED, lastKeyWins: true })
    const line = text.split('\n')[(error.line ?? 1) - 1] ?? ''
    return {
      documents,
      repeatedKey: line.includes('{') ? 'of an inline map' : line.replace(/:(\s.*)?$/s, '').trim(),
    }
  }
}

/**
 * Reads what helm printed for one release, as helm-controller reads it. A document that recurs is
 * parsed once.
 */
export class OutputParser {
  readonly #postRendersHooks: boolean
  readonly #vault: Vault
  readonly #definitions: BundledDefinitions
  readonly #parsed = new Map<string, Templated[]>()

  constructor(postRendersHooks: boolean, vault: Vault, definitions: BundledDefinitions) {
    this.#postRendersHooks = postRendersHooks
    this.#vault = vault
    this.#definitions = definitions
  }

  #read(text: string, template: string): { documents: Json[]; repeatedKey?: string } {
    if (isBundledCrd(template)) return { documents: this.#definitions.parse(text) }
    const result = parsePostRendered(text)
    const isPostRendered = this.#postRendersHooks || !result.documents.some(hookOf)
    return isPostRendered ? result : { documents: parseYaml(text, { lastKeyWins: true }) }
  }

  #parseDocument(text: string, template: string): Templated[] {
    const fault = (what: string): Error =>
      failed('helm-failed', `${template} renders ${what}.`, { remedy: FIX_CHART })
    try {
      const { documents, repeatedKey } = this.#read(text, template)
      return flattenLists(documents).map((document) => {
        const prefix = textAt(document, 'metadata', 'name')
          ? undefined
          : textAt(document, 'metadata', 'generateName')
        const object = prefix
          ? withValue(document, ['metadata', 'name'], prefix + generatedToken(this.#vault))
          : document
        if (!isKubeObject(object)) throw fault(`an object without ${missingIdentityField(object)}`)
        return { object: concealCutOffKeys(object, () => text, this.#vault), template, repeatedKey }
      })
    } catch (error) {
      if (error instanceof YamlLimitError)
        throw failed('limit-exceeded', `What ${template} renders is refused: ${error.message}.`, {
          remedy: 'Simplify it.',
        })
      throw error instanceof YamlError ? fault(`invalid YAML: ${error.message}`) : error
    }
  }

  parse(output: string): Templated[] {
    let template = ''
    return splitDocuments(output).flatMap((text) => {
      template = /^# Source: [^/]*\/(.*)/.exec(text)?.[1] ?? template
      return cached(this.#parsed, text, () => this.#parseDocument(text, template))
    })
  }
}
