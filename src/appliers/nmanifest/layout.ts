import { digestOf, type FileTree, isYamlPath, joinInside, parentOf } from '../../files/tree.ts'
import { emptyInputs, type Inputs, SOURCE_MOUNT } from '../../kustomize/inputs.ts'

export const CONFIGS = 'generatorconfigs'
export const TEMPLATES = 'templates'

export function findEnvironments(tree: FileTree): string[] {
  const parents = [...tree.files.keys()].flatMap((path) => {
    const index = `/${path}`.indexOf(`/${CONFIGS}/`)
    return index < 0 ? [] : [parentOf(path.slice(0, index + CONFIGS.length))]
  })
  return [...new Set(parents)].filter((directory) =>
    tree.hasDirectory(joinInside(directory, TEMPLATES)),
  )
}

export function environmentInputs(tree: FileTree, directory: string): Inputs {
  const paths = [
    ...tree.filesUnder(joinInside(directory, CONFIGS)).filter(isYamlPath),
    ...tree.filesUnder(joinInside(directory, TEMPLATES)),
  ]
  const inputs = { ...emptyInputs('nmanifest'), root: joinInside(SOURCE_MOUNT, directory) }
  for (const path of paths) {
    const file = tree.files.get(path)
    inputs.files.set(joinInside(SOURCE_MOUNT, path), { id: file?.id ?? '', role: 'other', file })
  }
  return { ...inputs, key: `nmanifest ${digestOf(inputs.files)}` }
}
