import { spawnSync } from 'node:child_process'
import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { BASE_ENV, daemon, eventually, freeHost, newDirectory, serve } from './programs.ts'

async function whenUp(url) {
  await eventually(async () => {
    if (!(await fetch(url)).ok) throw new Error(`${url} is not up`)
  })
}

export async function startRegistry() {
  const host = await freeHost()
  daemon('crane', ['registry', 'serve', '--address', host])
  await whenUp(`http://${host}/v2/`)
  return host
}

export const MINIO_LOGIN = {
  AWS_ACCESS_KEY_ID: 'test-user',
  AWS_SECRET_ACCESS_KEY: 'test-password',
}

export async function startMinio() {
  const host = await freeHost()
  const env = {
    MINIO_UPDATE: 'off',
    MINIO_BROWSER: 'off',
    MINIO_ROOT_USER: MINIO_LOGIN.AWS_ACCESS_KEY_ID,
    MINIO_ROOT_PASSWORD: MINIO_LOGIN.AWS_SECRET_ACCESS_KEY,
  }
  daemon('minio', ['server', newDirectory(), '--address', host], { env })
  await whenUp(`http://${host}/minio/health/cluster`)
  return host
}

export function serveFiles(directory, allows = () => true) {
  return serve((request, response) => {
    const path = join(directory, request.url)
    if (!allows(request)) response.writeHead(401).end()
    else if (existsSync(path)) response.end(readFileSync(path))
    else response.writeHead(404).end()
  })
}

/** Git's own HTTP backend. Each repository is at `/acme/NAME`. */
export function serveGit(repositories, authorization) {
  return serve((request, response, body) => {
    const [, name, path, query = ''] =
      /^\/acme\/([^/.]+)(?:\.git)?(\/[^?]*)\??(.*)/.exec(request.url) ?? []
    if (
      authorization &&
      request.headers.authorization?.replace(/^basic/, 'Basic') !== authorization
    )
      return response.writeHead(401, { 'www-authenticate': 'Basic realm="git"' }).end()
    if (!repositories[name]) return response.writeHead(404).end()
    const {
      'content-type': type = '',
      'content-encoding': encoding = '',
      'git-protocol': protocol = '',
    } = request.headers
    const cgi = {
      REQUEST_METHOD: request.method,
      PATH_INFO: path,
      QUERY_STRING: query,
      CONTENT_TYPE: type,
      HTTP_CONTENT_ENCODING: encoding,
      GIT_PROTOCOL: protocol,
    }
    const env = {
      ...BASE_ENV,
      ...cgi,
      GIT_PROJECT_ROOT: join(repositories[name].directory, '.git'),
      GIT_HTTP_EXPORT_ALL: '1',
    }
    const { stdout } = spawnSync('git', ['http-backend'], { env, input: body })
    const end = stdout.indexOf('\r\n\r\n')
    const headers = Object.fromEntries(
      stdout
        .subarray(0, end)
        .toString()
        .split('\r\n')
        .map((line) => line.split(': ')),
    )
    return response
      .writeHead(Number.parseInt(headers.Status ?? '200', 10), headers)
      .end(stdout.subarray(end + 4))
  })
}

/**
 * Stands before a real HTTP server. `intercept` may answer by itself, and can get the real answer
 * to alter it.
 */
export function serveBefore(host, intercept) {
  return serve(async (request, response) => {
    const forward = async () => {
      const answer = await fetch(`http://${host}${request.url}`, {
        headers: { accept: request.headers.accept ?? '*/*' },
      })
      return { status: answer.status, body: Buffer.from(await answer.arrayBuffer()) }
    }
    if (await intercept(request, response, forward)) return
    const { status, body } = await forward()
    response.writeHead(status).end(body)
  })
}
