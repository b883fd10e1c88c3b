import { sortBy } from '../../lib/collections.ts'
import { sha256 } from '../../lib/hash.ts'
import { type Json, listAt, textAt, textsAt } from '../../manifest/json.ts'
import { createSchema, parseYaml, YamlError } from '../../manifest/yaml.ts'
import { RefusedAddress } from '../../net/address-guard.ts'
import { throughCache } from '../../net/cache.ts'
import { download } from '../../net/http.ts'
import { failed } from '../../plan/finding.ts'
import { withoutCredentials } from '../location.ts'
import { bodyOf, notFound, unreachable } from './failures.ts'
import { cacheFolderFor, chartRepositoryLogin } from './logins.ts'
import { newestMatching } from './versions.ts'

const LOGIN_REMEDY = 'Add the repository on the runner with "helm repo add --username"'

/** The repository's query, such as a signed token, goes with every relative address. */
function resolveUrl(path: string, repository: string): URL {
  if (URL.canParse(path)) return new URL(path)
  if (!URL.canParse(path, repository)) throw new RefusedAddress('it is not a valid URL')
  const root = new URL(repository)
  root.pathname = root.pathname.replace(/\/*$/, '/')
  const url = new URL(path, root)
  url.search = root.search
  return url
}

export async function fetchChartIndex(repository: string): Promise<Json> {
  const url = resolveUrl('index.yaml', repository)
  const reply = await download(url, chartRepositoryLogin(url))
  // Private hosts answer 404 to strangers, so a missing index does not show that a version is
  // missing.
  if (reply.status === 404)
    throw unreachable(url.href, 'the server answered 404', `Check the URL. ${LOGIN_REMEDY}`)
  try {
    // Every scalar stays text: an unquoted version 1.10 must not become 1.1.
    const [index = null] = parseYaml(bodyOf(reply, url.href, LOGIN_REMEDY).toString(), {
      lastKeyWins: true,
      schema: createSchema(String),
    })
    if (textAt(index, 'apiVersion')) return index
  } catch (error) {
    if (!(error instanceof YamlError)) throw error
  }
  throw unreachable(url.href, 'the answer is not a chart index', 'Check the URL')
}

export interface ChartEntry {
  url: URL
  digest: string | undefined
}

export function findChart(
  index: Json,
  repository: string,
  name: string,
  range: string,
): ChartEntry {
  // Of versions that differ only in build metadata, the last one made wins.
  const entries = sortBy(listAt(index, 'entries', name), (entry) => textAt(entry, 'created') ?? '')
  const versions = entries.map((entry) => textAt(entry, 'version') ?? '')
  const version = versions.includes(range) ? range : newestMatching(versions, range)
  const entry = entries.findLast((candidate) => textAt(candidate, 'version') === version)
  const [address] = textsAt(entry, 'urls')
  if (version === undefined || address === undefined)
    throw notFound(`Version ${range} of the chart ${name} in ${repository}`)
  // The index of a HelmRepository is read with Helm's HTTP getter alone (source-controller's
  // internal/helm/repository/chart_repository.go), although the helm command would follow this.
  if (address.startsWith('oci://'))
    throw failed(
      'source-invalid',
      `The index points version ${version} of the chart ${name} to an oci:// address, which source-controller cannot follow.`,
      {
        remedy: `Use a HelmRepository with "type: oci" and the URL ${withoutCredentials(address).replace(/\/[^/]*$/, '')}.`,
      },
    )
  return {
    url: resolveUrl(address, repository),
    digest: textAt(entry, 'digest')?.replace('sha256:', ''),
  }
}

/**
 * Flux does not hold a chart against the digest in its index, so a chart with another digest is
 * used too. Such a chart is not kept, and a wrong digest never finds the chart of another address.
 */
export function downloadChart({ url, digest }: ChartEntry): Promise<Buffer> {
  return throughCache(`chart ${url.href} ${digest}`, async () => {
    const content = bodyOf(await download(url, chartRepositoryLogin(url)), url.href, LOGIN_REMEDY)
    return { content, folder: sha256(content) === digest ? cacheFolderFor(url) : undefined }
  })
}
