import { digestOf, type FileTree } from '../../files/tree.ts'
import { sortBy, uniqueBy } from '../../lib/collections.ts'
import { referenceIn } from '../../manifest/flux.ts'
import { type Json, type JsonMap, listAt, mapAt, textAt } from '../../manifest/json.ts'
import { type KubeObject, namespaceOf } from '../../manifest/object.ts'
import { failed } from '../../plan/finding.ts'
import { artifactDefinitions } from '../../sources/artifact-generator.ts'
import type { Scope } from '../kind.ts'
import { checksumId } from './input-sets.ts'
import { matchesLabelSelector } from './label-selector.ts'
import { limitOf } from './tags.ts'

interface Artifact {
  namespace: string
  name: string
  labels: JsonMap
}

function isInReach(selector: Json, provider: KubeObject, namespace: string | undefined): boolean {
  return ['*', namespace].includes(textAt(selector, 'namespace') ?? namespaceOf(provider))
}

function isSelected(
  selector: Json,
  provider: KubeObject,
  { namespace, name, labels }: Artifact,
): boolean {
  const wanted = textAt(selector, 'name')
  return (
    isInReach(selector, provider, namespace) &&
    (wanted ? wanted === name : matchesLabelSelector(selector, labels))
  )
}

async function artifactsOf(object: KubeObject, scope: Scope, fetch: boolean): Promise<Artifact[]> {
  const namespace = namespaceOf(object) ?? ''
  if (object.kind === 'ExternalArtifact')
    return [{ namespace, name: object.metadata.name, labels: mapAt(object, 'metadata', 'labels') }]
  const load = async (alias: string): Promise<FileTree> => {
    const source = listAt(object, 'spec', 'sources').find((each) => textAt(each, 'alias') === alias)
    if (!source)
      throw failed(
        'source-invalid',
        `The ArtifactGenerator ${object.metadata.name} has no source ${alias}.`,
      )
    const tree = await scope.openSource(referenceIn(object, source), fetch)
    // Unread files may hold further directories.
    const whole = tree.gaps.find(({ path }) => path === '')
    if (whole) throw whole.reason
    return tree
  }
  return (await artifactDefinitions(object, load)).map((definition) => ({
    namespace,
    name: textAt(definition, 'name') ?? '',
    labels: {
      ...mapAt(object, 'spec', 'commonMetadata', 'labels'),
      ...mapAt(definition, 'labels'),
      'app.kubernetes.io/managed-by': 'source-watcher',
    },
  }))
}

/** Only the cluster knows the revision, but it changes when the files do. */
async function revisionOf({ namespace, name }: Artifact, scope: Scope): Promise<string> {
  const { files } = await scope.openSource({ kind: 'ExternalArtifact', namespace, name }, false)
  return scope.tools.vault.conceal({ secret: false, template: '<revision>' }, digestOf(files))
}

/**
 * What a provider of the type ExternalArtifact exports. Undefined if Git declares nothing that
 * makes artifacts there.
 */
export async function artifactSets(
  provider: KubeObject,
  scope: Scope,
  fetch: boolean,
): Promise<JsonMap[] | undefined> {
  const selectors = listAt(provider, 'spec', 'selectors')
  const makers = [...scope.list('ArtifactGenerator'), ...scope.list('ExternalArtifact')].filter(
    (object) => selectors.some((selector) => isInReach(selector, provider, namespaceOf(object))),
  )
  if (makers.length === 0) return undefined
  const all = (await Promise.all(makers.map((object) => artifactsOf(object, scope, fetch)))).flat()
  const selected = all.filter((artifact) =>
    selectors.some((selector) => isSelected(selector, provider, artifact)),
  )
  const orderOf = ({ namespace, name }: Artifact): string => `${namespace} ${name}`
  const exported = sortBy(uniqueBy(selected, orderOf), orderOf).slice(0, limitOf(provider))
  return Promise.all(
    exported.map(async (artifact) => {
      const { namespace, name, labels } = artifact
      return {
        ...labels,
        id: checksumId(`${namespace}/${name}`),
        name,
        namespace,
        revision: await revisionOf(artifact, scope),
      }
    }),
  )
}
