import { readableText } from '../../files/readable-text.ts'
import {
  ancestorsOf,
  documentsOf,
  type FileTree,
  isTooLarge,
  joinInside,
  type TreeFile,
} from '../../files/tree.ts'
import type { Revisions } from '../../git/revisions.ts'
import type { InputFile } from '../../kustomize/inputs.ts'
import { type BuildOutline, ESCAPE } from '../../kustomize/may-yield.ts'
import { cached } from '../../lib/memo.ts'
import { SIDES } from '../../lib/sides.ts'
import { HELM_GROUP, KUSTOMIZE_GROUP, OPERATOR_GROUP } from '../../manifest/flux.ts'
import { at, entriesOf, isMap, type Json, listAt, scalarsOf, textAt } from '../../manifest/json.ts'
import { tryParseYaml } from '../../manifest/yaml.ts'
import type { Changed, Tools } from '../kind.ts'

// Which releases matter is told here before the Kustomization that holds them is built.

const APPLIER_GROUPS = [KUSTOMIZE_GROUP, HELM_GROUP, OPERATOR_GROUP].map((group) => `${group}/v`)
const APPLIER_KINDS = /^(Kustomization|HelmRelease|ResourceSet)$/
const APPLIER_KIND = /Kustomization|HelmRelease|ResourceSet/
const REFERENCE_FIELDS = ['chart', 'chartRef', 'valuesFrom', 'sourceRef', 'valuesFiles']
// The Flux community's chart that renders a source and a Kustomization.
const SYNC_CHART = 'flux2-sync'

const isChartManifest = (path: string): boolean =>
  path === 'Chart.yaml' || path.endsWith('/Chart.yaml')
const isInChart = (tree: FileTree, path: string): boolean =>
  path.endsWith('.tgz') ||
  ancestorsOf(path).some((directory) => tree.files.has(joinInside(directory, 'Chart.yaml')))

const namesAnApplier = (text: string): boolean =>
  APPLIER_GROUPS.some((group) => text.includes(group))

const nestingTemplates = new WeakMap<TreeFile, boolean>()

/**
 * A template is not YAML yet, so its text is all there is to go by. The answer only chooses what to
 * render.
 */
export function chartMayNest(files: readonly TreeFile[]): boolean {
  return files.some((file) => {
    const isPacked =
      file.repoPath?.endsWith('.tgz') && !/\/charts\/.*\/charts\//.test(`/${file.repoPath}`)
    return (
      isPacked ||
      cached(
        nestingTemplates,
        file,
        () => !isTooLarge(file) && namesAnApplier(file.read().toString('latin1')),
      )
    )
  })
}

/** Whether values hold an applier, as data or as text, for a chart to render as it is. */
export function valuesMayNest(value: Json | undefined): boolean {
  if (typeof value === 'string')
    return value.includes(SYNC_CHART) || (namesAnApplier(value) && textMayNest(value))
  if (Array.isArray(value)) return value.some(valuesMayNest)
  if (!isMap(value)) return false
  if (APPLIER_KINDS.test(textAt(value, 'kind') ?? '') && value.spec !== undefined) return true
  return entriesOf(value).some(
    ([key, item]) => key !== 'patch' && key !== 'apiVersion' && valuesMayNest(item),
  )
}

function textMayNest(text: string): boolean {
  const documents = tryParseYaml(text)
  return (
    documents.length === 0 ||
    documents.some((document) => typeof document === 'object' && valuesMayNest(document))
  )
}

const chartFacts = new WeakMap<Revisions, { hasCharts: boolean; mayNest: boolean }>()

function localCharts(revisions: Revisions): { hasCharts: boolean; mayNest: boolean } {
  return cached(chartFacts, revisions, () => {
    const trees = SIDES.map((side) => revisions.trees[side])
    const hasCharts = trees.some((tree) =>
      [...tree.files.keys()].some((path) => isChartManifest(path) || path.endsWith('.tgz')),
    )
    const templates = (hasCharts ? trees : []).flatMap((tree) =>
      [...tree.files].flatMap(([path, file]) =>
        !path.endsWith('.md') && isInChart(tree, path) ? [file] : [],
      ),
    )
    return { hasCharts, mayNest: chartMayNest([...new Set(templates)]) }
  })
}

const releasesIn = (outline: BuildOutline): Json[] =>
  ['HelmRelease', 'HelmChart'].flatMap((kind) => outline.documentsOfKind(kind))

/**
 * The parts of releases, and of the patches that may reach them, that name a chart, a source or
 * values.
 */
function referencesIn(outline: BuildOutline): Json[] {
  const documents = [...releasesIn(outline), ...outline.patches()]
  const inFields = documents.flatMap((document) =>
    REFERENCE_FIELDS.flatMap((field): Json[] => {
      const value = at(document, 'spec', field)
      return value === undefined ? [] : [{ [field]: value }]
    }),
  )
  const inOperations = documents
    .flatMap((document) => listAt(document))
    .filter((operation) => {
      const [, top, field] = (textAt(operation, 'path') ?? '').split('/')
      return top === 'spec' && (field === undefined || REFERENCE_FIELDS.includes(field))
    })
  return [...inFields, ...inOperations]
}

/** Kustomize may alter a reference in a way that no document shows. */
function hidesReferences(outline: BuildOutline): boolean {
  const { usesPlugins, replacements } = outline.inputs.traits
  return usesPlugins || replacements.length > 0 || releasesIn(outline).includes(null)
}

function mayReadFiles(outline: BuildOutline, { mappedSources }: Tools): boolean {
  const mappedKinds = [...mappedSources.keys()].map((id) =>
    id.startsWith('oci://') ? 'OCIRepository' : id.split('/')[0],
  )
  const kinds = ['GitRepository', 'Bucket', 'ExternalArtifact', 'HelmChart', ...mappedKinds]
  return (
    hidesReferences(outline) ||
    scalarsOf(referencesIn(outline)).some((scalar) => kinds.includes(String(scalar)))
  )
}

/**
 * Whether a text may name an applier other than in the header of one release. Few do, and only
 * those are parsed.
 */
function namesInnerApplier(text: string): boolean {
  const rest = text
    .replace(`apiVersion: ${HELM_GROUP}/v`, '')
    .replace('\nkind: HelmRelease\n', '\n')
  return namesAnApplier(rest) || APPLIER_KIND.test(rest) || ESCAPE.test(rest)
}

const nestingFiles = new WeakMap<TreeFile, boolean>()

function holdsNestingValues(file: TreeFile): boolean {
  const nests = (document: Json): boolean => valuesMayNest(at(document, 'spec', 'values'))
  return cached(
    nestingFiles,
    file,
    () => namesInnerApplier(readableText(file)) && documentsOf(file).some(nests),
  )
}

function mayHoldNestingValues(outline: BuildOutline): boolean {
  const isNestingValuesFile = ({ file }: InputFile): boolean => valuesMayNest(readableText(file))
  if (outline.mayHold(SYNC_CHART) || outline.resources().some(holdsNestingValues))
    return outline.mayYield({ kind: 'HelmRelease' })
  const others = [...outline.inputs.files.values()].filter(({ role }) => role === 'other')
  return (
    others.length > 0 &&
    outline.mayYield({ kind: 'HelmRelease' }) &&
    others.some(isNestingValuesFile)
  )
}

export function mayHoldNestingRelease(outline: BuildOutline, tools: Tools): boolean {
  return (
    outline.remember('holds nesting values', () => mayHoldNestingValues(outline)) ||
    (localCharts(tools.revisions).mayNest &&
      mayReadFiles(outline, tools) &&
      outline.mayYield({ kind: 'HelmRelease' }))
  )
}

function mayReadChangedFile(outline: BuildOutline, { paths }: Changed, tools: Tools): boolean {
  const { revisions } = tools
  if (!localCharts(revisions).hasCharts) return false
  const shapesChart = (path: string): boolean =>
    path.endsWith('.sourceignore') || SIDES.some((side) => isInChart(revisions.trees[side], path))
  const mayReadOthers = ['valuesFile', 'ExternalArtifact', 'HelmChart'].some((word) =>
    outline.mayHold(word),
  )
  return (mayReadOthers || paths.some(shapesChart)) && mayReadFiles(outline, tools)
}

function mayNameChangedObject(outline: BuildOutline, { names }: Changed): boolean {
  if (names.length === 0) return false
  if (hidesReferences(outline) || outline.inputs.traits.addsAffixes) return true
  return scalarsOf(referencesIn(outline))
    .map(String)
    .some((text) => text.includes('${') || names.some((name) => text.startsWith(name)))
}

/** Whether a build that is itself unchanged may hold a release whose chart or values change. */
export function mayHoldReleaseReading(
  outline: BuildOutline,
  changed: Changed,
  tools: Tools,
): boolean {
  const mayRead =
    mayReadChangedFile(outline, changed, tools) || mayNameChangedObject(outline, changed)
  return mayRead && ['HelmRelease', 'HelmChart'].some((kind) => outline.mayYield({ kind }))
}
