import { documentsOf, type TreeFile, textOf } from '../files/tree.ts'
import { isMap, mapAt, textAt, toJsonText } from '../manifest/json.ts'
import { flattenLists, missingIdentityField } from '../manifest/object.ts'
import { placeDocuments } from '../manifest/positions.ts'
import { parseYaml, YamlError, YamlLimitError } from '../manifest/yaml.ts'
import { type Failure, failed, unknowable } from '../plan/finding.ts'
import { redactFragments, suspectsIn } from '../secrets/redact.ts'
import { hasCiphertext, isCiphertext } from '../secrets/sops.ts'
import { displayPath, type Inputs } from './inputs.ts'
import { invalidYaml } from './kustomization-file.ts'
import { checkCount } from './limits.ts'

const MESSAGE_LENGTH = 1500

function manifestFiles(inputs: Inputs): { path: string; file: TreeFile; isResource: boolean }[] {
  return [...inputs.files].flatMap(([path, { role, file }]) =>
    file && (role === 'resource' || role === 'patch')
      ? [{ path: displayPath(inputs, path), file, isResource: role === 'resource' }]
      : [],
  )
}

function yamlErrorIn(file: TreeFile): YamlError | undefined {
  try {
    parseYaml(textOf(file))
    return undefined
  } catch (error) {
    if (error instanceof YamlError) return error
    throw error
  }
}

function overLimit(error: YamlError, path: string, file: TreeFile): Failure {
  return failed('limit-exceeded', `${path} is refused: ${error.message}. Simplify it.`, {
    source: invalidYaml(error, path, file).finding.source,
  })
}

const kindsIn = (file: TreeFile): number => textOf(file).match(/^kind:/gm)?.length ?? 0
const checked = new WeakSet<TreeFile>()

/** Kustomize expands aliases without any limit, and its time grows with the square of the objects, so both are measured first. */
export function checkLimits(inputs: Inputs): void {
  const files = manifestFiles(inputs)
  checkCount(files.reduce((sum, { file, isResource }) => sum + (isResource ? kindsIn(file) : 0), 0))
  for (const { path, file } of files) {
    const hasAliases = !checked.has(file) && /[\s[,:]&[\w-]/.test(textOf(file)) && /[\s[,:]\*[\w-]/.test(textOf(file))
    const error = hasAliases && documentsOf(file).length === 0 ? yamlErrorIn(file) : undefined
    if (error instanceof YamlLimitError) throw overLimit(error, path, file)
    checked.add(file)
  }
}

function faultInFiles(inputs: Inputs): Failure | undefined {
  for (const { path, file, isResource } of manifestFiles(inputs)) {
    const error = yamlErrorIn(file)
    if (error) return error instanceof YamlLimitError ? overLimit(error, path, file) : invalidYaml(error, path, file)
    // `{{ x }}` is valid YAML, a map whose key is a map, which JSON cannot hold.
    const templateLine = textOf(file)
      .split('\n')
      .findIndex((line) => /(:|-) \{\{/.test(line))
    if (templateLine >= 0 && toJsonText(documentsOf(file)).includes('"[object Object]"')) {
      return invalidYaml(
        new YamlError('it holds a template expression, which nothing renders', templateLine + 1),
        path,
        file,
      )
    }
    for (const { value, line } of isResource ? placeDocuments(textOf(file)) : []) {
      // Kustomize itself does not mind a missing apiVersion.
      const field = flattenLists([value()])
        .map((item) => missingIdentityField({ ...mapAt(item), apiVersion: 'v1' }))
        .find(Boolean)
      const problem = isMap(value()) ? `has no ${field}` : 'is not a Kubernetes object'
      const message = `${path}: the document at line ${line} ${problem}. Mend it, or leave the file out with .sourceignore or a kustomization.yaml.`
      if (field)
        return failed('invalid-manifest', message, {
          source: file.repoPath ? { file: file.repoPath, line } : undefined,
        })
    }
  }
  return undefined
}

function encryptedPatch(inputs: Inputs): Failure | undefined {
  const isOpaque = inputs.traits.patches.some(({ text }) =>
    placeDocuments(text).some(({ value }) => isCiphertext(textAt(value(), 'kind') ?? '')),
  )
  return isOpaque
    ? unknowable(
        'unknown-value',
        "A patch's kind and name are encrypted, so it cannot be applied. Encrypt only its values, with --encrypted-regex.",
      )
    : undefined
}

/** Kustomize quotes patches, literals and lines of env files in its errors. */
function suspects(inputs: Inputs): string[] {
  const holdsSecrets = (text: string): boolean =>
    /kind["']?:\s*["']?Secret|secretGenerator|stringData/i.test(text) || hasCiphertext(text)
  const patches = inputs.traits.patches.filter(
    ({ text, target }) => holdsSecrets(text) || textAt(target, 'kind') === 'Secret' || /\/data\b/.test(text),
  )
  const files = [...inputs.files.values()].flatMap(({ role, file }) => {
    const text = file ? textOf(file) : ''
    if (role === 'secret-data') return [text]
    const literals =
      role !== 'resource' && holdsSecrets(text)
        ? (text.match(/literals["']?:(.*(\n\s*- (?!name:).*|\n\s+[^-\s][^:\n]*$)*)/gim) ?? [])
        : []
    return role === 'resource'
      ? placeDocuments(text)
          .map((document) => document.text)
          .filter(holdsSecrets)
      : literals
  })
  return [...patches.map(({ text }) => text), ...files].flatMap(suspectsIn)
}

function remedyFor(output: string, { kustomization }: Inputs): string {
  if (/helm/i.test(output) && kustomization.helmCharts) return 'Flux cannot run helmCharts; use a HelmRelease.'
  if (output.includes('number of previous names')) return "Remove the comma from an object's name, namespace or kind."
  return 'Mend the kustomization.'
}

/** Explains a failed build, with the file and line where they can be found. */
export function diagnose(inputs: Inputs, stderr: string, workspace: string): Failure {
  const known = faultInFiles(inputs) ?? encryptedPatch(inputs)
  if (known) return known
  const output = stderr
    .replace(/^# Warning.*\n/gm, '')
    .replace(/^Error: /, '')
    .replace(/\ngoroutine \d+ \[.*/s, '')
  const mentioned = [...inputs.files].filter(([path]) => output.includes(path.slice(path.lastIndexOf('/'))))
  const blamed = mentioned.at(-1)?.[1].file ?? [...inputs.files.values()][0]?.file
  // Each level of bases wraps the cause in a note that it is no plain file.
  const cause = output
    .replace(/^.*(must resolve to a file'?|is a directory'): /s, '')
    .replaceAll(`${workspace}/`, '')
    .replace(/\b(source|remote-\w{12})\//g, '')
  const message = redactFragments(cause.slice(0, 20 * MESSAGE_LENGTH), suspects(inputs))
    .replace(/\s+/g, ' ')
    .trim()
  const shortened =
    message.length > MESSAGE_LENGTH
      ? `${message.slice(0, MESSAGE_LENGTH / 2)} … ${message.slice(-MESSAGE_LENGTH / 2)}`
      : message
  return failed('build-failed', `kustomize build failed: ${shortened}. ${remedyFor(output, inputs)}`, {
    source: blamed?.repoPath ? { file: blamed.repoPath } : undefined,
  })
}
