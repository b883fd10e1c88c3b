import { gunzipSync } from 'node:zlib'
import { best } from '../lib/collections.ts'
import { type Json, listAt, textAt } from '../manifest/json.ts'
import { parseJson } from '../manifest/yaml.ts'
import { LIMITS } from '../system/limits.ts'
import type { Api } from './api.ts'

function decode(secret: Json): Json | undefined {
  try {
    // Helm encodes the packed record in base64, and the Secret encodes that again.
    const packed = Buffer.from(
      Buffer.from(textAt(secret, 'data', 'release') ?? '', 'base64').toString(),
      'base64',
    )
    return parseJson(gunzipSync(packed, { maxOutputLength: LIMITS.processOutputBytes }).toString())
  } catch {
    // The error might quote the record, which holds secrets.
    return undefined
  }
}

/**
 * Helm's record of the release that an upgrade starts from: the last deployed one, or else the last
 * that failed.
 */
export async function readStoredRelease(
  api: Api,
  namespace: string,
  name: string,
): Promise<Json | 'forbidden' | undefined> {
  const secrets = await api.resource('v1', 'Secret')
  if (!secrets || !/^[\w.-]+$/.test(name)) return undefined
  for (const status of ['deployed', 'failed']) {
    const selector = encodeURIComponent(`owner=helm,name=${name},status=${status}`)
    const list = await api.client.read(
      `${api.pathOf(secrets, namespace)}?labelSelector=${selector}`,
    )
    if (list === 'forbidden') return list
    const latest = best(listAt(list, 'items'), (secret) =>
      Number(textAt(secret, 'metadata', 'labels', 'version')),
    )
    if (latest) return decode(latest)
  }
  return undefined
}
