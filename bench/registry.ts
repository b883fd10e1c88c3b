import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { createSecureContext, TLSSocket } from 'node:tls'
import { newDirectory, output, serve } from '../__tests__/support/programs.ts'
import { sha256 } from '../src/lib/hash.ts'
import type { Variables } from './measure.ts'

const ANSWER_MILLISECONDS = 80
const MANIFEST = 'application/vnd.oci.image.manifest.v1+json'

export const archiveOf = (charts: string, url: string, tag: string): string =>
  join(charts, `${url.split('/').at(-1)}-${tag}.tgz`)

/**
 * A proxy on loopback that answers for these registries with the archives in `charts`, and refuses
 * all else. Gives the variables that send a program there.
 */
export async function startRegistry(charts: string, hosts: string[]): Promise<Variables> {
  const cwd = newDirectory()
  const request =
    'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert'
  const names = `subjectAltName=${hosts.map((host) => `DNS:${host}`).join()}`
  await output('openssl', [...request.split(' '), '-subj', '/CN=charts', '-addext', names], { cwd })
  const [key, cert] = ['key', 'cert'].map((name) => readFileSync(join(cwd, name)))
  const secureContext = createSecureContext({ key, cert })

  const contents = new Map<string, Buffer>()
  function publish(mediaType: string, content: Buffer) {
    const digest = `sha256:${sha256(content)}`
    contents.set(digest, content)
    return { mediaType, digest, size: content.length }
  }
  const publishJson = (mediaType: string, value: object) =>
    publish(mediaType, Buffer.from(JSON.stringify(value)))

  function digestOf(repository: string, reference: string): string {
    const archive = archiveOf(charts, repository, reference)
    if (!existsSync(archive)) return reference
    const config = publishJson('application/vnd.cncf.helm.config.v1+json', { version: reference })
    const layer = publish(
      'application/vnd.cncf.helm.chart.content.v1.tar+gzip',
      readFileSync(archive),
    )
    return publishJson(MANIFEST, { schemaVersion: 2, mediaType: MANIFEST, config, layers: [layer] })
      .digest
  }

  const { server, url } = await serve(async (asked, response) => {
    const [, repository = '', reference = ''] =
      /^\/v2\/(.+)\/(?:manifests|blobs)\/([^/]+)$/.exec(asked.url) ?? []
    const digest = digestOf(repository, reference)
    const content = contents.get(digest)
    await sleep(ANSWER_MILLISECONDS)
    if (!content) return response.writeHead(403).end()
    const headers = {
      'content-type': MANIFEST,
      'content-length': content.length,
      'docker-content-digest': digest,
    }
    return response.writeHead(200, headers).end(content)
  })
  server.on('connect', (_, socket) => {
    socket.write('HTTP/1.1 200 OK\r\n\r\n')
    server.emit('connection', new TLSSocket(socket, { isServer: true, secureContext }))
  })
  return { HTTPS_PROXY: url, SSL_CERT_FILE: join(cwd, 'cert') }
}
