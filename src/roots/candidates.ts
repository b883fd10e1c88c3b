import { ancestorsOf, parentOf } from '../files/tree.ts'
import { cached } from '../lib/memo.ts'
import { isKustomization } from '../manifest/flux.ts'
import { FLUX_SYSTEM } from './entry-point.ts'
import { hasPlaceholder, nameOf, specPathOf } from './paths.ts'
import type { Survey } from './survey.ts'

// A repository has hundreds of Kustomizations and few roots. The text searches here only choose
// which files are worth parsing.

const HARMLESS_MENTIONS = [`namespace: ${FLUX_SYSTEM}`, `Repository\n    name: ${FLUX_SYSTEM}`]
const MAY_USE_ARTIFACT = /OCIRepository|Bucket/
const ENDS_OF_A_VALUE = ['\n', '\r', '"', "'", ' ', '\t', ',', '}', '\\']

/**
 * The files that may hold a Kustomization named `flux-system`. Nearly every Kustomization mentions
 * that name as its source or its namespace, so those mentions do not count.
 */
export function mayBeBootstrapped(survey: Survey): string[] {
  return survey.kustomizationFiles().filter((path) => {
    const rest = HARMLESS_MENTIONS.reduce(
      (text, mention) => text.replaceAll(mention, ''),
      survey.textAt(path),
    )
    return rest.includes(FLUX_SYSTEM) || nameOf(path) === 'gotk-sync.yaml'
  })
}

/** Whether a text may hold a path that ends with this directory. */
function mayName(text: string, directory: string): boolean {
  const name = nameOf(directory)
  // A source may be rooted in the directory above, so the name alone may be the whole path.
  const starts =
    directory === name ? [''] : [`${nameOf(parentOf(directory))}/`, './', ' /', 'path: ', '"', "'"]
  for (let index = text.indexOf(name); index >= 0; index = text.indexOf(name, index + 1)) {
    const after = index + name.length
    const end = text[text[after] === '/' ? after + 1 : after] ?? '\n'
    if (ENDS_OF_A_VALUE.includes(end) && starts.some((start) => text.endsWith(start, index)))
      return true
  }
  return false
}

const mayBeTemplate = (text: string): boolean =>
  text.split('\n').some((line) => line.includes('path') && hasPlaceholder(line))

/** The texts in which a directory's kustomization, components or patch files may set a path. */
function patchTexts(survey: Survey, directory: string): string[] {
  const { patchFiles, components } = survey.graph.listing(directory)
  return [
    ...[directory, ...components].map((each) => survey.graph.texts().get(each) ?? ''),
    ...patchFiles.map((path) => survey.textAt(path)),
  ].filter((text) => text.includes('path'))
}

/** The directories that are published as an artifact, and whose top a Kustomization builds. */
function topsOfArtifacts(survey: Survey): string[] {
  return survey
    .kustomizationFiles()
    .filter((file) => MAY_USE_ARTIFACT.test(survey.textAt(file)))
    .flatMap((file) => survey.preview.inFile(file))
    .filter(({ object }) => isKustomization(object) && specPathOf(object) === '')
    .map((declared) => survey.sourceRootOf(declared))
    .filter(Boolean)
}

/** The directories that may build a Kustomization with their own path. */
export function mayBuildThemselves(survey: Survey): string[] {
  const { graph, tree } = survey
  const patchesOf = new Map<string, string[]>()
  const found = survey.kustomizationFiles().flatMap((file) => {
    const includers = graph.includersOf(file)
    const patches = includers.flatMap((each) =>
      cached(patchesOf, each, () => patchTexts(survey, each)),
    )
    // Without a kustomization file, a directory builds all that lies below it.
    const generated = [file, ...includers]
      .flatMap(ancestorsOf)
      .filter((each) => !graph.texts().has(each))
    const builders = [...new Set([...includers, ...generated])].filter(Boolean)
    const texts = [survey.textAt(file), ...patches]
    if (mayBeTemplate(survey.textAt(file)) || patches.some((text) => text.includes('spec.path')))
      return builders
    return builders.filter((directory) => texts.some((text) => mayName(text, directory)))
  })
  // The top of a source has no name to look for.
  const tops = [
    ...(graph.texts().has('') ? [''] : []),
    ...survey.sourceDirectories.values(),
    ...topsOfArtifacts(survey),
  ]
  return [...found, ...tops].filter((directory) => tree.hasDirectory(directory))
}
