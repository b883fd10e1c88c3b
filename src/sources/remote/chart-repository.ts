import { sha256 } from '../../lib/hash.ts'
import { type Json, listAt, textAt, textsAt } from '../../manifest/json.ts'
import { createSchema, parseYaml, YamlError } from '../../manifest/yaml.ts'
import { RefusedAddress } from '../../net/address-guard.ts'
import { cachedByDigest } from '../../net/cache.ts'
import { download } from '../../net/http.ts'
import { failed } from '../../plan/finding.ts'
import { bodyOf, notFound, unreachable } from './failures.ts'
import { chartRepositoryLogin } from './logins.ts'
import { newestMatching } from './versions.ts'

const LOGIN_REMEDY = 'Add the repository on the runner with "helm repo add --username"'

function resolveUrl(path: string, repository: string): URL {
  const root = repository.replace(/\/*$/, '/')
  if (!URL.canParse(path, root)) throw new RefusedAddress('it is not a valid URL')
  return new URL(path, root)
}

export async function fetchChartIndex(repository: string): Promise<Json> {
  const url = resolveUrl('index.yaml', repository)
  const reply = await download(url, chartRepositoryLogin(url))
  // Private hosts answer 404 to strangers, so a missing index does not show that a version is missing.
  if (reply.status === 404) throw unreachable(url.href, 'the server answered 404', `Check the URL. ${LOGIN_REMEDY}`)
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

export function findChart(index: Json, repository: string, name: string, range: string): ChartEntry {
  const entries = listAt(index, 'entries', name)
  const version = newestMatching(
    entries.map((entry) => textAt(entry, 'version') ?? ''),
    range,
  )
  const entry = entries.find((candidate) => textAt(candidate, 'version') === version)
  const [address] = textsAt(entry, 'urls')
  if (version === undefined || address === undefined)
    throw notFound(`Version ${range} of the chart ${name} in ${repository}`)
  return { url: resolveUrl(address, repository), digest: textAt(entry, 'digest')?.replace('sha256:', '') }
}

export function downloadChart({ url, digest }: ChartEntry): Promise<Buffer> {
  return cachedByDigest(digest, async () => {
    const archive = bodyOf(await download(url, chartRepositoryLogin(url)), url.href, LOGIN_REMEDY)
    if (digest === undefined || sha256(archive) === digest) return archive
    throw failed(
      'source-invalid',
      `${url.origin}${url.pathname} does not match the digest in its index. Publish it again.`,
    )
  })
}
