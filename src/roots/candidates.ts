import { ancestorsOf, joinInside, parentOf } from '../files/tree.ts'
import { cached } from '../lib/memo.ts'
import { listAt, textAt, textsAt } from '../manifest/json.ts'
import { FLUX_SYSTEM } from './entry-point.ts'
import { hasPlaceholder, nameOf } from './paths.ts'
import type { Survey } from './survey.ts'

// A repository has hundreds of Kustomizations and few roots. These substrings choose the files that are worth parsing.

const HARMLESS_MENTIONS = [`namespace: ${FLUX_SYSTEM}`, `Repository\n    name: ${FLUX_SYSTEM}`]
const ENDS_OF_A_VALUE = ['\n', '\r', '"', "'", ' ', '\t', ',', '}', '\\']

/** The files that may hold a Kustomization named `flux-system`. Nearly all mention it as their source or namespace. */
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

/** The text of a directory's kustomization and of its patch files. */
function patchTexts(survey: Survey, directory: string): string[] {
  const { kustomization, components } = survey.directories.listing(directory)
  const patches = [...listAt(kustomization, 'patches'), ...listAt(kustomization, 'patchesJson6902')]
  const paths = [
    ...patches.flatMap((patch) => textAt(patch, 'path') ?? []),
    ...textsAt(kustomization, 'patchesStrategicMerge'),
  ]
  return [
    ...[directory, ...components].map((each) => survey.directories.kustomized().get(each) ?? ''),
    ...paths.map((path) => survey.textAt(joinInside(directory, path))),
  ].filter((text) => text.includes('path'))
}

/** The directories that may build a Kustomization with their own path. */
export function mayBuildThemselves(survey: Survey): string[] {
  const { directories, tree } = survey
  const patchesOf = new Map<string, string[]>()
  const found = survey.kustomizationFiles().flatMap((file) => {
    const includers = directories.includersOf(file)
    const patches = includers.flatMap((each) =>
      cached(patchesOf, each, () => patchTexts(survey, each)),
    )
    // Without a kustomization file, a directory builds all that lies below it.
    const generated = [file, ...includers]
      .flatMap(ancestorsOf)
      .filter((each) => !directories.kustomized().has(each))
    const builders = [...new Set([...includers, ...generated])].filter(Boolean)
    const texts = [survey.textAt(file), ...patches]
    if (mayBeTemplate(survey.textAt(file)) || patches.some((text) => text.includes('spec.path')))
      return builders
    return builders.filter((directory) => texts.some((text) => mayName(text, directory)))
  })
  // The top of a source has no name to look for.
  const tops = [
    ...(directories.kustomized().has('') ? [''] : []),
    ...survey.sourceDirectories.values(),
  ]
  return [...found, ...tops].filter((directory) => tree.hasDirectory(directory))
}
