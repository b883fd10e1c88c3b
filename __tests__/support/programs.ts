import { spawn } from 'node:child_process'
import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { findOnPath } from '../../src/programs/find.ts'

export const ROOT = join(import.meta.dirname, '../..')

const scratch = realpathSync(mkdtempSync(join(tmpdir(), 'fp-test-')))
const stops = []

/** Stops every server and removes every directory. */
export async function cleanUp() {
  await Promise.all(stops.map((stop) => stop()))
  rmSync(scratch, { recursive: true, force: true, maxRetries: 10 })
}

export const newDirectory = () => mkdtempSync(join(scratch, 'd'))

export function writeTree(root, files) {
  for (const [path, content] of Object.entries(files)) {
    const target = join(root, path)
    rmSync(target, { recursive: true, force: true })
    if (content === null) continue
    mkdirSync(dirname(target), { recursive: true })
    if (content.linkTo) symlinkSync(content.linkTo, target)
    else writeFileSync(target, content, { mode: String(content).startsWith('#!') ? 0o755 : 0o644 })
  }
  return root
}

const home = writeTree(newDirectory(), {
  '.gitconfig': '[user]\nname = test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n',
})

/** Nothing of the developer's own set-up reaches a program under test. */
export const BASE_ENV = { PATH: process.env.PATH, HOME: home, GIT_CONFIG_NOSYSTEM: '1' }

export function launch(program, args, { cwd, env, input, uid, gid } = {}) {
  const child = spawn(program, args, { cwd, uid, gid, env: { ...BASE_ENV, ...env } })
  const output = { stdout: '', stderr: '' }
  for (const stream of ['stdout', 'stderr'])
    child[stream].setEncoding('utf8').on('data', (text) => (output[stream] += text))
  child.stdin.on('error', () => {}).end(input)
  const done = new Promise((resolve, reject) =>
    child.on('error', reject).on('close', (status) => resolve({ status, ...output })),
  )
  return { child, done }
}

export const execute = (program, args, options) => launch(program, args, options).done

/** The output of a program that must succeed. */
export async function output(program, args, options) {
  const result = await execute(program, args, options)
  if (result.status !== 0)
    throw new Error(`${program} ${args.join(' ')} failed: ${result.stderr}${result.stdout}`)
  return result.stdout
}

/** Starts a server that lives until the test file ends. */
export function daemon(program, args, options) {
  const { child, done } = launch(program, args, options)
  stops.push(() => child.kill('SIGKILL') && done)
  return child
}

export async function eventually(check) {
  for (let attempt = 0; ; attempt++) {
    try {
      return await check()
    } catch (error) {
      if (attempt === 600) throw error
      await sleep(150)
    }
  }
}

/** An HTTP server on loopback. `handle` also gets the request's body. */
export async function serve(handle) {
  const requests = []
  const server = createServer(async (request, response) => {
    const body = Buffer.concat(await request.toArray())
    requests.push({ method: request.method, url: request.url, headers: request.headers })
    await handle(request, response, body)
  })
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve))
  const close = () => new Promise((resolve) => server.close(resolve).closeAllConnections())
  stops.push(close)
  const host = `127.0.0.1:${server.address().port}`
  return { server, host, url: `http://${host}`, requests, close }
}

/** An address at which nothing listens. */
export async function freeHost() {
  const { host, close } = await serve(() => {})
  await close()
  return host
}

/** A PATH with these programs and no others. */
export function pathWith(...programs) {
  return writeTree(
    newDirectory(),
    Object.fromEntries(programs.map((program) => [program, { linkTo: findOnPath(program) }])),
  )
}
