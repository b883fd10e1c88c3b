import { chownSync, mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { afterAll } from 'vitest'
import { daemon, eventually, freeHost, output, writeTree } from './programs.ts'

// Gitea refuses to run as root.
const NOBODY = 65534
const USER = process.getuid() === 0 ? { uid: NOBODY, gid: NOBODY } : {}

/** Nothing here listens or connects beyond loopback: no SSH, avatars, mail or update checks. */
const settingsFor = (host) => `
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = ${host.split(':')[1]}
ROOT_URL = http://${host}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[picture]
DISABLE_GRAVATAR = true
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Error
`

/** A real Gitea with the users `acme`, who owns the repository, and `bot`. Make it in a suite. */
export class Gitea {
  tokens = {}

  constructor() {
    afterAll(() => {
      this.process?.kill('SIGKILL')
      if (this.directory) rmSync(this.directory, { recursive: true, force: true, maxRetries: 10 })
    })
  }

  async start() {
    const host = await freeHost()
    this.url = `http://${host}`
    const cwd = writeTree(mkdtempSync(join(tmpdir(), 'fp-gitea-')), {
      'app.ini': settingsFor(host),
    })
    this.directory = cwd
    for (const path of USER.uid ? [cwd, join(cwd, 'app.ini')] : []) chownSync(path, NOBODY, NOBODY)
    const options = { cwd, env: { HOME: cwd, GITEA_WORK_DIR: cwd }, ...USER }
    const config = ['--config', join(cwd, 'app.ini')]
    await output('gitea', ['migrate', ...config], options)
    for (const name of ['acme', 'bot']) {
      const flags = `--username ${name} --email ${name}@example.invalid --random-password --must-change-password=false --access-token`
      const created = await output(
        'gitea',
        ['admin', 'user', 'create', ...flags.split(' '), ...config],
        options,
      )
      this.tokens[name] = /[0-9a-f]{40}/.exec(created)[0]
    }
    this.process = daemon('gitea', ['web', ...config], options)
    await eventually(() => this.request('GET', '/version'))
    await this.request('POST', '/user/repos', { name: 'fleet' })
    await this.request('PUT', 'collaborators/bot', { permission: 'write' })
    return this
  }

  /** A path without a leading slash is below the repository. */
  async request(method, path, body) {
    const full = path.startsWith('/') ? path : `/repos/acme/fleet/${path}`
    const response = await fetch(`${this.url}/api/v1${full}`, {
      method,
      headers: { authorization: `token ${this.tokens.acme}`, 'content-type': 'application/json' },
      body: body && JSON.stringify(body),
    })
    const text = await response.text()
    if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${text}`)
    return text && JSON.parse(text)
  }

  push(repository, ...refs) {
    const url = `${this.url.replace('//', `//acme:${this.tokens.acme}@`)}/acme/fleet.git`
    return repository.git('push', '--quiet', url, ...refs)
  }
}
