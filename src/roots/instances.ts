import { readableText } from '../files/readable-text.ts'
import { documentsOf, joinInside } from '../files/tree.ts'
import { isDefined } from '../lib/collections.ts'
import { cached } from '../lib/memo.ts'
import { bothSides, type Sides } from '../lib/sides.ts'
import { OPERATOR_GROUP, SOURCE_GROUP } from '../manifest/flux.ts'
import { at, type Json, type JsonMap, listAt, mapAt, textAt } from '../manifest/json.ts'
import { isKind, isKubeObject, type KubeObject, namespaceOf } from '../manifest/object.ts'
import { tryParseYaml } from '../manifest/yaml.ts'
import { FLUX_SYSTEM, type FluxEntry, rootKustomization } from './entry-point.ts'
import { mayHoldInstance, type Survey } from './survey.ts'

/** The spec of a FluxInstance, or the Helm values that become one. */
export interface Instance {
  spec: JsonMap
  namespace: string
  file: string
}

export function instanceSpecIn(document: Json): JsonMap | undefined {
  const specOf = (values: Json | undefined): JsonMap | undefined =>
    at(values, 'instance', 'sync') || at(values, 'instance', 'distribution')
      ? mapAt(values, 'instance')
      : undefined
  if (!isKubeObject(document)) return specOf(document)
  if (isKind(document, OPERATOR_GROUP, 'FluxInstance')) return mapAt(document, 'spec')
  if (document.kind === 'ConfigMap')
    return specOf(tryParseYaml(textAt(document, 'data', 'values.yaml') ?? '')[0])
  return document.kind === 'HelmRelease' ? specOf(at(document, 'spec', 'values')) : undefined
}

/** The Helm values that a document may hold: itself, and the inline values of a helmfile. */
function valuesIn(document: Json): Json[] {
  return [document, ...listAt(document, 'releases').flatMap((release) => listAt(release, 'values'))]
}

/**
 * The instances in templated helmfiles. Template actions are blanked, so such an instance can tell
 * a version of Flux but not the path of a root.
 */
export function templatedInstances({ tree }: Survey): Instance[] {
  return [...tree.files].flatMap(([path, file]) => {
    const text =
      path.endsWith('.yaml.gotmpl') && /helmfile|flux/.test(path) ? readableText(file) : ''
    const documents = mayHoldInstance(text) ? tryParseYaml(text.replace(/\{\{[^{}]*\}\}/g, '')) : []
    const specs = documents.flatMap(valuesIn).map(instanceSpecIn).filter(isDefined)
    return specs.map((spec) => ({ spec, namespace: FLUX_SYSTEM, file: path }))
  })
}

function readInstances(survey: Survey): Instance[] {
  const files = survey.filesWhere(mayHoldInstance)
  const valuesFiles = files.flatMap((path) => {
    const file = survey.tree.files.get(path)
    const documents = file ? documentsOf(file) : []
    const values = documents.filter((document) => !isKubeObject(document)).flatMap(valuesIn)
    return values.map((object) => ({ object, file: path }))
  })
  return [...survey.completed(files), ...valuesFiles].flatMap(({ object, file }) => {
    const spec = instanceSpecIn(object)
    const namespace =
      textAt(object, 'spec', 'targetNamespace') ?? namespaceOf(object) ?? FLUX_SYSTEM
    return spec ? [{ spec, namespace, file }] : []
  })
}

const instances = new WeakMap<Survey, Instance[]>()

export const findInstances = (survey: Survey): Instance[] =>
  cached(instances, survey, () => readInstances(survey))

/** Whether an instance that a file declares stays, but loses its `sync` or the URL in it. */
export function losesSync(file: string, surveys: Sides<Survey>): boolean {
  return [['sync'], ['sync', 'url']].some((field) => {
    const lacksField = (each: Instance): boolean => each.file === file && !at(each.spec, ...field)
    const { base, head } = bothSides(
      (side) => findInstances(surveys[side]).filter(lacksField).length,
    )
    return head > base
  })
}

export const syncPathOf = ({ spec }: Instance): string =>
  joinInside(textAt(spec, 'sync', 'path') ?? '')

function sourceSpec(kind: string, url: string, ref: string | undefined): JsonMap {
  if (kind === 'Bucket') return { endpoint: url, bucketName: ref }
  return { url, ref: kind === 'OCIRepository' ? { tag: ref } : { name: ref ?? 'refs/heads/main' } }
}

/** The Kustomization and the source that the Flux Operator makes for `spec.sync`. */
export function instanceRoot(
  { spec, namespace }: Instance,
  path: string,
): Pick<FluxEntry, 'kustomization' | 'source' | 'instance'> {
  const field = (name: string): string | undefined => textAt(spec, 'sync', name)
  const [kind, name, url] = [
    field('kind') ?? 'GitRepository',
    field('name') ?? namespace,
    field('url'),
  ]
  const account =
    at(spec, 'cluster', 'multitenant') === true
      ? { serviceAccountName: 'kustomize-controller' }
      : {}
  const source: KubeObject | undefined = url
    ? {
        apiVersion: `${SOURCE_GROUP}/v1`,
        kind,
        metadata: { name, namespace },
        spec: sourceSpec(kind, url, field('ref')),
      }
    : undefined
  return {
    kustomization: rootKustomization(path, { kind, namespace, name }, account),
    source,
    instance: spec,
  }
}
