// Reads a whole-plan case and makes its repositories. docs/architecture.md gives the format.
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { newDirectory, output, serve, writeTree } from './programs.ts'

const ORIGIN = 'https://git.example.invalid/acme/fleet'
const SYNC_DIRECTORY = 'clusters/prod/flux-system'

export const SYNC_OBJECTS = `apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: flux-system
  namespace: flux-system
spec:
  interval: 1m0s
  url: ${ORIGIN}
  ref:
    branch: main
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: flux-system
  namespace: flux-system
spec:
  interval: 10m0s
  path: ./clusters/prod
  prune: true
  sourceRef:
    kind: GitRepository
    name: flux-system
`

const BOOTSTRAP = {
  [`${SYNC_DIRECTORY}/gotk-sync.yaml`]: SYNC_OBJECTS,
  [`${SYNC_DIRECTORY}/kustomization.yaml`]:
    'apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\nresources:\n- gotk-sync.yaml\n',
}

const FORMS = {
  crlf: (text) => text.replaceAll('\n', '\r\n'),
  bom: (text) => `\uFEFF${text}`,
  noeol: (text) => text.replace(/\r?\n$/, ''),
}

/** The content of each section, by its name. */
export function readSections(path) {
  const sections = {}
  const [, ...parts] = readFileSync(path, 'utf8').split(/^-- (.+) --\n/m)
  for (let index = 0; index < parts.length; index += 2) {
    const [name, ...forms] = parts[index].split(/ (?=(?:crlf|bom|noeol)\b)/)
    sections[name] = forms.reduce((text, form) => FORMS[form](text), parts[index + 1])
  }
  return sections
}

const filesUnder = (sections, folder) =>
  Object.fromEntries(
    Object.entries(sections)
      .filter(([name]) => name.startsWith(`${folder}/`))
      .map(([name, text]) => [name.slice(folder.length + 1), text]),
  )

/** Serves the case's charts as a Helm repository, and puts its address in place of `{charts}`. */
export async function withChartsServed(sections) {
  const files = filesUnder(sections, 'charts')
  const folders = new Set(Object.keys(files).map((path) => path.split('/')[0]))
  if (folders.size === 0) return sections
  const directory = writeTree(newDirectory(), files)
  const entries = {}
  const replies = new Map()
  for (const folder of folders) {
    const [, name, version] = /^(.+?)-(\d.*)$/.exec(folder)
    const archive = `${folder}.tgz`
    await output('tar', ['czf', archive, folder], { cwd: directory })
    replies.set(`/${archive}`, readFileSync(join(directory, archive)))
    entries[name] = [...(entries[name] ?? []), { apiVersion: 'v2', name, version, urls: [archive] }]
  }
  replies.set('/index.yaml', JSON.stringify({ apiVersion: 'v1', entries }))
  const { url } = await serve((request, response) =>
    response.writeHead(replies.has(request.url) ? 200 : 404).end(replies.get(request.url)),
  )
  return Object.fromEntries(
    Object.entries(sections).map(([name, text]) => [name, text.replaceAll('{charts}', url)]),
  )
}

const COMMIT = 'git add --all --force && git commit --quiet --allow-empty --message commit'

async function createRepository(directory, origin, files) {
  const script = `git init --quiet && git remote add origin "$1" && ${COMMIT}`
  await output('sh', ['-c', script, 'sh', origin], { cwd: writeTree(directory, files) })
}

/** Makes the pull request, and its fleet at `../fleet` if it has one. Returns the checkout. */
export async function createRepositories(sections, { origin = ORIGIN, bootstrap, branches = [] }) {
  const parent = newDirectory()
  const fleet = filesUnder(sections, 'fleet')
  if (Object.keys(fleet).length > 0)
    await createRepository(join(parent, 'fleet'), ORIGIN, { ...BOOTSTRAP, ...fleet })

  const cwd = join(parent, 'repo')
  const base = { ...(bootstrap !== false && BOOTSTRAP), ...filesUnder(sections, 'base') }
  await createRepository(cwd, origin, base)
  for (const branch of branches) await output('git', ['branch', branch], { cwd })
  const removed = (sections.removed ?? '').split('\n').filter(Boolean)
  writeTree(cwd, Object.fromEntries(removed.map((path) => [path, null])))
  writeTree(cwd, filesUnder(sections, 'head'))
  await output('sh', ['-c', `git checkout --quiet -b change && ${COMMIT}`], { cwd })
  return cwd
}
