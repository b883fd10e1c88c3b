import { serve } from './programs.ts'

const METHOD = /^\/twirp\/github\.actions\.results\.api\.v1\.CacheService\/(\w+)$/
const TOKEN = 'runtime-token'

/** GitHub's cache service, version 2, with its blob store. An entry can never be replaced. */
export async function startCacheService() {
  const entries = []
  const addressOf = (entry) => `${server.url}/account/cache/${entries.indexOf(entry)}?sig=signed`
  const find = ({ key, version }) =>
    entries.find((entry) => entry.key === key && entry.version === version)

  const methods = {
    GetCacheEntryDownloadURL({ key, restore_keys = [], version }) {
      const isMatch = (entry) => [key, ...restore_keys].some((each) => entry.key.startsWith(each))
      const entry = entries.findLast(
        (each) => each.isFinal && each.version === version && isMatch(each),
      )
      return entry
        ? { ok: true, signed_download_url: addressOf(entry), matched_key: entry.key }
        : {}
    },
    CreateCacheEntry(request) {
      if (find(request)) return { ok: false }
      entries.push({ ...request })
      return { ok: true, signed_upload_url: addressOf(entries.at(-1)) }
    },
    FinalizeCacheEntryUpload(request) {
      const entry = find(request)
      entry.isFinal = entry.archive.length === Number(request.size_bytes)
      return { ok: entry.isFinal, entry_id: String(entries.length) }
    },
  }

  const server = await serve((request, response, body) => {
    const method = methods[METHOD.exec(request.url)?.[1]]
    const entry = entries[/^\/account\/cache\/(\d+)\?sig=signed/.exec(request.url)?.[1]]
    if (method && request.headers.authorization === `Bearer ${TOKEN}`)
      return response.end(JSON.stringify(method(JSON.parse(body))))
    if (entry?.isFinal && request.method === 'GET') return response.end(entry.archive)
    if (!entry || entry.isFinal || request.method !== 'PUT')
      return response.writeHead(403).end('{}')
    entry.archive = body
    return response.writeHead(201).end()
  })
  const env = {
    ACTIONS_CACHE_SERVICE_V2: 'true',
    ACTIONS_RESULTS_URL: `${server.url}/`,
    ACTIONS_RUNTIME_TOKEN: TOKEN,
  }
  return { entries, env, requests: server.requests }
}
