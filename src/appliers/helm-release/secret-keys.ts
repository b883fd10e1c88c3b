import { type FileTree, textOf } from '../../files/tree.ts'
import { cached } from '../../lib/memo.ts'
import { type JsonMap, mapScalars } from '../../manifest/json.ts'
import type { Vault } from '../../secrets/vault.ts'
import { isBundledCrd } from './chart-calls.ts'
import type { Values } from './values.ts'

// A key in a Secret's values may be a secret, such as a token that maps to a role. A chart can only
// ask for a key that it spells somewhere, so Helm gets a stand-in for every other key.

/** The fields of Kubernetes that charts hand on whole, often without spelling them. */
const KUBERNETES_FIELDS = new Set(
  `apiVersion kind metadata name namespace labels annotations spec data stringData type value
  valueFrom secretKeyRef configMapKeyRef fieldRef fieldPath secretRef configMapRef key optional
  limits requests cpu memory storage host hosts path paths pathType secretName secret configMap
  items mountPath subPath readOnly emptyDir persistentVolumeClaim claimName image command args env
  port ports containerPort protocol operator effect values matchLabels matchExpressions runAsUser
  runAsGroup fsGroup ip hostnames`.split(/\s+/),
)

const wordsIn = (text: string): string[] => text.match(/[\w-]+/g) ?? []

const chartWords = new WeakMap<FileTree, Set<string>>()

function wordsOfChart(chart: FileTree): Set<string> {
  return cached(chartWords, chart, () => {
    const files = [...chart.files].filter(([path]) => !isBundledCrd(path))
    return new Set(files.flatMap(([, file]) => wordsIn(textOf(file))))
  })
}

/**
 * The values with a token for each key that only a Secret spells. `charts` and `publicTexts` are
 * those of both revisions, so that a key is hidden at both or at neither.
 */
export function withSecretKeysConcealed(
  values: Values,
  charts: readonly FileTree[],
  publicTexts: readonly string[],
  vault: Vault,
): Values {
  if (values.secretKeys.size === 0) return values
  const known = [
    KUBERNETES_FIELDS,
    new Set(publicTexts.flatMap(wordsIn)),
    ...charts.map(wordsOfChart),
  ]
  const isPublic = (key: string): boolean =>
    wordsIn(key).every((word) => known.some((words) => words.has(word)))
  const conceal = (key: string): string =>
    values.secretKeys.has(key) && !vault.entry(key) && !isPublic(key) ? vault.concealKey(key) : key
  return { ...values, values: mapScalars(values.values, (scalar) => scalar, conceal) as JsonMap }
}
