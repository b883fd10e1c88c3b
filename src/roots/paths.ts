import { type FileTree, joinInside } from '../files/tree.ts'
import { compileGlob } from '../lib/glob.ts'
import { type Json, textAt } from '../manifest/json.ts'

// The placeholders of Flux, of ResourceSets, of Go and Jinja templates, and of scripts.
const PLACEHOLDER = /\$\{[^${}]*\}|\$\(?\w+\)?|<<?[^<>]*>>?|\{\{[^{}]*\}\}|__[A-Za-z]\w{0,63}__/g
const FOR_A_PERSON_TO_FILL = /(^|\/)([A-Z]+(_[A-Z]+)+|(change|replace)[-_]?me|CHANGE[-_]?ME)(\/|$)/
const SET_ASIDE =
  /^(\..+|.+[-_.](old|bak|backup|archive)|_?(archives?|archived|attic|backups?|deprecated|old|unused|docs?|examples?|samples?|templates?|tmpl|e2e|fixtures?|testdata|tests))$/i

export const specPathOf = (kustomization: Json): string =>
  joinInside(textAt(kustomization, 'spec', 'path') ?? '')

export const hasPlaceholder = (path: string): boolean => path.search(PLACEHOLDER) >= 0

export const isUnfilled = (path: string): boolean =>
  hasPlaceholder(path) || FOR_A_PERSON_TO_FILL.test(path)

/** Whether a directory is named like an archive, an example or a test, which no cluster runs. */
export const isSetAside = (directory: string): boolean =>
  directory.split('/').some((name) => SET_ASIDE.test(name))

/** Whether a path is made of placeholders alone, and so says nothing about where it leads. */
export const isWhollyUnknown = (path: string): boolean =>
  path !== '' && /^\/*$/.test(path.replace(PLACEHOLDER, ''))

/** The directories that a path may mean once its placeholders are filled. */
export function directoriesMatching(tree: FileTree, path: string): string[] {
  if (!hasPlaceholder(path)) return tree.hasDirectory(path) ? [path] : []
  let found = ['']
  for (const segment of path.replace(PLACEHOLDER, '*').split('/')) {
    const matches = compileGlob(segment)
    found = found
      .flatMap((directory) => tree.children(directory))
      .filter((child) => tree.hasDirectory(child) && matches(nameOf(child)))
  }
  return found
}

export const nameOf = (path: string): string => path.slice(path.lastIndexOf('/') + 1)

export function relativeTo(directory: string, path: string): string {
  return directory === '' ? path : path.slice(directory.length + 1)
}
