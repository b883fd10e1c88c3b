import { uniqueBy } from '../lib/collections.ts'
import { isMap, type JsonMap, withValue } from '../manifest/json.ts'
import { pluralOf } from '../manifest/kinds.ts'
import { groupOf, type KubeObject, namespaceOf, versionOf } from '../manifest/object.ts'
import { asFailure, type Finding } from '../plan/finding.ts'
import { UserError } from '../system/errors.ts'
import { documentsAt, type LocationContext } from './locations.ts'
import { toStructural } from './structural.ts'

/** What kubeconform appends to a location that names no file (its pkg/registry/registry.go). */
const DEFAULT_LAYOUT =
  '/{{.NormalizedKubernetesVersion}}-standalone{{.StrictSuffix}}/{{.ResourceKind}}{{.KindSuffix}}.json'

/** A pull request chooses the kind and the group, so only these forms may enter a path. */
const PLAIN_TYPE = /^[a-z0-9-]+(\.[a-z0-9-]+)+\/[a-z0-9]+ [A-Za-z0-9]+$/

/** Fills in a location template of kubeconform or of flux-schema. */
export function schemaLocation(template: string, apiVersion: string, kind: string): string {
  const [group, version] = [groupOf(apiVersion), versionOf(apiVersion)]
  const [prefix = ''] = group.split('.')
  const values = new Map(
    Object.entries({
      Group: group,
      GroupPrefix: prefix,
      Kind: kind.toLowerCase(),
      KindSuffix: `-${prefix}-${version}`,
      NormalizedKubernetesVersion: 'master',
      ResourceAPIVersion: version,
      ResourceKind: kind.toLowerCase(),
      StrictSuffix: '-strict',
      Version: version,
    }),
  )
  const namesFile = template.endsWith('.json')
  const whole = namesFile ? template : template.replace(/\/+$/, '') + DEFAULT_LAYOUT
  return whole.replace(/\{\{(.*?)\}\}/g, (action, inside: string) => {
    const value = values.get(inside.trim().replace(/^\./, ''))
    if (value !== undefined) return value
    const known = [...values.keys()].map((name) => `{{.${name}}}`).join(', ')
    throw new UserError(`${action} is not known in a location of --schemas. Use ${known}.`)
  })
}

function definitionOf(
  example: KubeObject,
  versions: [name: string, schema: JsonMap][],
): KubeObject {
  const [group, { kind }] = [groupOf(example.apiVersion), example]
  const plural = pluralOf(kind)
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: {
      name: `${plural}.${group}`,
      // The server demands this for the groups under k8s.io.
      annotations: { 'api-approved.kubernetes.io': 'unapproved' },
    },
    spec: {
      group,
      // A schema does not tell the scope.
      scope: namespaceOf(example) ? 'Namespaced' : 'Cluster',
      names: { kind, plural },
      versions: versions.map(([name, schema], index) => {
        const root = toStructural({ ...schema, type: 'object' })
        const openAPIV3Schema = withValue(root, ['properties', 'metadata'], { type: 'object' })
        return { name, served: true, storage: index === 0, schema: { openAPIV3Schema } }
      }),
    },
  }
}

/** The catalogs of `--schemas`. */
export class SchemaCatalogs {
  readonly #templates: readonly string[]
  readonly #context: LocationContext
  readonly #findings: Finding[]

  constructor(templates: readonly string[], context: LocationContext, findings: Finding[]) {
    // kubeconform's `default` holds the built-in kinds, which the server knows better.
    this.#templates = templates.filter((template) => template !== 'default')
    this.#context = context
    this.#findings = findings
    for (const template of this.#templates) schemaLocation(template, 'example.com/v1', 'Example')
  }

  async #schemaAt(location: string): Promise<JsonMap | undefined> {
    try {
      const [schema] = (await documentsAt(location, '--schemas', this.#context)) ?? []
      return isMap(schema) && isMap(schema.properties) ? schema : undefined
    } catch (error) {
      const { finding } = asFailure(error)
      if (finding.code !== 'version-not-found' && finding.code !== 'offline')
        this.#findings.push(finding)
      return undefined
    }
  }

  async #version({ apiVersion, kind }: KubeObject): Promise<[string, JsonMap][]> {
    for (const template of PLAIN_TYPE.test(`${apiVersion} ${kind}`) ? this.#templates : []) {
      const schema = await this.#schemaAt(schemaLocation(template, apiVersion, kind))
      if (schema) return [[versionOf(apiVersion), schema]]
    }
    return []
  }

  /** A definition for some objects of one kind, with those of their versions that a catalog has. */
  async definitionFor(objects: readonly KubeObject[]): Promise<KubeObject | undefined> {
    const examples = uniqueBy(objects, ({ apiVersion }) => apiVersion)
    const versions = (await Promise.all(examples.map((each) => this.#version(each)))).flat()
    return examples[0] && versions.length > 0 ? definitionOf(examples[0], versions) : undefined
  }
}
