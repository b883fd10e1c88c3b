// The live cluster of a whole-plan case.
import { parseAllDocuments } from 'yaml'
import { ApiServer } from './api-server.ts'
import { SYNC_OBJECTS } from './case-file.ts'

const GROUP = 'kustomize.toolkit.fluxcd.io'
const ROOT_LABELS = { [`${GROUP}/name`]: 'flux-system', [`${GROUP}/namespace`]: 'flux-system' }

const objectsIn = (text = '') =>
  parseAllDocuments(text, { version: '1.1' }).flatMap((document) => document.toJS() ?? [])

function inventoryEntry({ apiVersion, kind, metadata: { name, namespace = '' } }) {
  const [v, group = ''] = apiVersion.split('/').reverse()
  return { id: [namespace, name.replaceAll(':', '__'), group, kind].join('_'), v }
}

/** Gives each Kustomization the inventory of the objects that carry its owner labels. */
async function recordInventories(server, objects) {
  const owners = objects.filter(({ apiVersion }) => apiVersion.startsWith(GROUP))
  for (const { name, namespace } of owners.map(({ metadata }) => metadata)) {
    const owned = objects.filter(
      ({ metadata: { labels = {} } }) =>
        labels[`${GROUP}/name`] === name && labels[`${GROUP}/namespace`] === namespace,
    )
    const status = { inventory: { entries: owned.map(inventoryEntry) } }
    await server.kubectl(
      ...['patch', `kustomizations.${GROUP}`, name, `--namespace=${namespace}`],
      ...['--subresource=status', '--type=merge', `--patch=${JSON.stringify({ status })}`],
    )
  }
}

export async function startCaseCluster(sections, { bootstrap }) {
  const server = await new ApiServer().start()
  const root = objectsIn(bootstrap === false ? '' : SYNC_OBJECTS).map((object) => ({
    ...object,
    metadata: { ...object.metadata, labels: ROOT_LABELS },
  }))
  const applied = []
  for (const objects of [root, objectsIn(sections['live.yaml'])])
    if (objects.length > 0) applied.push(...(await server.apply(objects)))
  await recordInventories(server, applied)
  const others = objectsIn(sections['live-other.yaml'])
  if (others.length > 0) await server.apply(others, 'other-controller')
  return server
}
