import { entriesOf, isEqual, isMap, type Json, withValue } from '../../manifest/json.ts'
import { isBuiltInGroup, type ScopeTest } from '../../manifest/kinds.ts'
import { groupOf, isCrd, type KubeObject, namespaceOf } from '../../manifest/object.ts'
import { releaseNamespace } from './inputs.ts'

/** Maps whose keys are the author's, so that a key without a value still counts. */
const FREE_MAPS =
  /^(data|stringData|binaryData|labels|annotations|matchLabels|nodeSelector|selector|parameters)$/

const isBlank = (key: string, value: Json): boolean =>
  value === null || isEqual(value, []) || (key === 'resources' && isEqual(value, {}))

function withoutBlanks(value: Json, ownKey = ''): Json {
  if (Array.isArray(value)) return value.map((item) => withoutBlanks(item))
  if (!isMap(value) || FREE_MAPS.test(ownKey)) return value
  const filled = entriesOf(value).filter(([key, item]) => !isBlank(key, item))
  return Object.fromEntries(filled.map(([key, item]) => [key, withoutBlanks(item, key)]))
}

/**
 * An object as it lands in the cluster: in the release's namespace unless it names one, and without
 * the `env:` or `resources: {}` that a template prints when it has nothing to put there.
 */
export function placed(
  object: KubeObject,
  release: KubeObject,
  isClusterScoped: ScopeTest,
): KubeObject {
  const namespace = isClusterScoped(object)
    ? undefined
    : (namespaceOf(object) ?? releaseNamespace(release))
  const isTyped = isBuiltInGroup(groupOf(object.apiVersion)) && !isCrd(object)
  return withValue(
    isTyped ? (withoutBlanks(object) as KubeObject) : object,
    ['metadata', 'namespace'],
    namespace,
  )
}
