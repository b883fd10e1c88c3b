import { isKubeObject } from '../../manifest/object.ts'
import { decodeText, tryParseYaml } from '../../manifest/yaml.ts'
import { type Cacheable, throughCache } from '../../net/cache.ts'
import { download } from '../../net/http.ts'
import { bodyOf, unreachable } from './failures.ts'
import { isCommitId } from './git.ts'
import { cacheFolderFor } from './logins.ts'

const WEB_PAGE = /^\s*<(!doctype|html|head|body|\?xml)\b/i

/** Kustomize would build an empty answer into nothing, which reads as a deletion or hides one. */
async function downloadFile(address: string): Promise<Buffer> {
  const content = bodyOf(await download(address), address, 'Use a public address')
  const text = decodeText(content)
  if (text.trim() === '') throw unreachable(address, 'the answer is empty')
  if (WEB_PAGE.test(text))
    throw unreachable(address, 'the answer is a web page', 'Use the address of the raw file')
  return content
}

/** No digest comes with a file, so only what parses as Kubernetes objects is kept. */
async function downloadPinnedFile(address: string): Promise<Cacheable> {
  const content = await downloadFile(address)
  const documents = tryParseYaml(decodeText(content)).filter((document) => document !== null)
  const isManifest = documents.length > 0 && documents.every(isKubeObject)
  return { content, folder: isManifest ? cacheFolderFor(new URL(address)) : undefined }
}

/** A single file by its URL. A URL that names a commit is kept between runs. */
export function fetchFile(address: string): Promise<Buffer> {
  return address.split('/').some(isCommitId)
    ? throughCache(`file ${address}`, () => downloadPinnedFile(address))
    : downloadFile(address)
}
