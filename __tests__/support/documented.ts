import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { parseAllDocuments } from 'yaml'
import { ROOT } from './programs.ts'

/** The Kubernetes objects in the YAML examples of a page of the docs. */
export function documentedObjects(page) {
  return [...readFileSync(join(ROOT, 'docs', page), 'utf8').matchAll(/^```yaml\n(.*?)^```/gms)]
    .flatMap(([, text]) => parseAllDocuments(text))
    .map((document) => document.toJS())
    .filter((document) => document?.kind)
}
