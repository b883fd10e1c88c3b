import { execFileSync } from 'node:child_process'
import { serve } from './programs.ts'

const BOT = { login: 'github-actions[bot]', type: 'Bot' }
export const TOKEN = 'test-token'

class Refusal extends Error {
  constructor(status, message) {
    super(message)
    this.status = status
  }
}

function check(condition, message) {
  if (!condition) throw new Refusal(422, message)
}

/**
 * The parts of GitHub's REST API that the action uses, with its limits on sizes, anchors and
 * permissions.
 */
export class FakeGitHub {
  comments = []
  reviewComments = []
  reviews = []
  checks = []
  permissions = { 'pull-requests': 'write', checks: 'write' }
  /** Who the token is. Only a person's may ask /user. */
  actor = BOT
  /** Requests that were invalid or unknown. A test expects none. */
  violations = []
  /**
   * Each is used once, on the first request that it matches. With `after`, the request takes effect
   * first. It gives a `status`, or a `reply` that writes the response itself, or only something to
   * do or await `before` the request.
   */
  faults = []
  /** The pull requests from the branch `change`. Only number 7 takes comments. */
  pulls = [{ number: 7, state: 'open', base: 'main' }]
  labels = []
  /** The labels that the repository has. Making another takes `issues: write`. */
  definedLabels = []
  events = []
  #nextId = 1
  #seconds = 0

  /** `repository` has the branches `main` and `change`. */
  async start(repository, prefix = '') {
    this.repository = repository
    const { url, requests } = await serve((request, response, body) =>
      this.#answer(request, response, body, prefix),
    )
    Object.assign(this, { url: url + prefix, requests })
    return this
  }

  #git(...args) {
    return execFileSync('git', args, {
      cwd: this.repository.directory,
      encoding: 'utf8',
      maxBuffer: 1 << 28,
    })
  }

  get head() {
    return this.#git('rev-parse', 'change').trim()
  }

  /** Each write happens a second after the one before. */
  #now() {
    return new Date(Date.UTC(2026, 0, 1, 0, 0, ++this.#seconds)).toISOString().replace('.000', '')
  }

  add(list, item) {
    list.push({ id: this.#nextId++, user: this.actor, updated_at: this.#now(), ...item })
    return list.at(-1)
  }

  #record(event, name, login) {
    this.events.push({
      id: this.#nextId++,
      event,
      label: { name },
      actor: { login },
      created_at: this.#now(),
    })
  }

  label(name, login = this.actor.login) {
    check(!this.labels.includes(name), 'the label is on already')
    this.labels.push(name)
    this.#record('labeled', name, login)
  }

  unlabel(name, login = this.actor.login) {
    if (!this.labels.includes(name)) throw new Refusal(404, 'Label does not exist')
    this.labels = this.labels.filter((other) => other !== name)
    this.#record('unlabeled', name, login)
  }

  #files() {
    const range = `${this.pulls.find(({ number }) => number === 7).base}...change`
    const names = this.#git('diff', '--name-only', '--no-renames', '-z', range)
      .split('\0')
      .filter(Boolean)
    return names.map((filename) => ({
      filename,
      patch: this.#git('diff', range, '--', filename)
        .replace(/^.*?(?=^@@)/ms, '')
        .trimEnd(),
    }))
  }

  #isInHunk({ path, line, side }) {
    const hunks =
      this.#files()
        .find(({ filename }) => filename === path)
        ?.patch.matchAll(
          side === 'LEFT' ? /^@@ -(\d+)(?:,(\d+))?/gm : /^@@ \S+ \+(\d+)(?:,(\d+))?/gm,
        ) ?? []
    return [...hunks].some(
      ([, start, length = 1]) => line >= Number(start) && line < Number(start) + Number(length),
    )
  }

  #own(list, id) {
    const item = list.find((candidate) => candidate.id === Number(id))
    if (!item) throw new Refusal(404, 'Not Found')
    check(item.user.login === this.actor.login, "somebody else's comment was touched")
    return item
  }

  #checkOutput({ title, summary, annotations = [] }) {
    check(title && Buffer.byteLength(summary) <= 65_535, 'summary is too long')
    check(annotations.length <= 50, 'too many annotations')
    check(
      annotations.every(
        (each) => each.path && each.start_line > 0 && each.message && each.title.length <= 255,
      ),
      'invalid annotation',
    )
    return annotations
  }

  #routes(data) {
    const withBody = ({ body }) => {
      check(body && body.length <= 65_536, 'Body is too long (maximum is 65536 characters)')
      return { body }
    }
    const remove = (list, id) => void list.splice(list.indexOf(this.#own(list, id)), 1)
    const labels = () => this.labels.map((name) => ({ name }))
    const pull = ({ number, state, base }) => ({
      number,
      state,
      head: { sha: this.head },
      base: { sha: this.#git('rev-parse', base).trim() },
      labels: number === 7 ? labels() : [],
    })
    return {
      'GET issues/7/comments': () => this.comments,
      'POST issues/7/comments': () => this.add(this.comments, withBody(data)),
      'PATCH issues/comments/(\\d+)': (id) =>
        Object.assign(this.#own(this.comments, id), withBody(data), { updated_at: this.#now() }),
      'DELETE issues/comments/(\\d+)': (id) => remove(this.comments, id),
      'GET issues/7/events': () => this.events,
      'POST issues/7/labels': () => {
        if (
          this.permissions.issues !== 'write' &&
          data.labels.some((name) => !this.definedLabels.includes(name))
        )
          throw new Refusal(403, 'You do not have permission to create labels on this repository.')
        for (const name of data.labels) this.label(name)
        return labels()
      },
      'DELETE issues/7/labels/([^/]+)': (name) =>
        this.unlabel(decodeURIComponent(name)) ?? labels(),
      'GET pulls': () => this.pulls.filter(({ state }) => state === 'open').map(pull),
      'GET commits/(\\w+)/pulls': (commit) =>
        this.pulls
          .filter(({ mergedAs }) => mergedAs === commit)
          .map((each) => ({ ...pull(each), merged_at: this.#now(), merge_commit_sha: commit })),
      'GET pulls/7': () => pull(this.pulls.find(({ number }) => number === 7)),
      'GET pulls/7/files': () => this.#files(),
      'GET pulls/7/comments': () => this.reviewComments,
      'DELETE pulls/comments/(\\d+)': (id) => remove(this.reviewComments, id),
      'POST pulls/7/reviews': () => {
        check(
          data.event === 'COMMENT' && data.body && data.commit_id === this.head,
          'invalid review',
        )
        check(
          data.comments.every((comment) => withBody(comment) && this.#isInHunk(comment)),
          'Line could not be resolved',
        )
        for (const comment of data.comments) this.add(this.reviewComments, comment)
        return this.add(this.reviews, data)
      },
      'GET commits/\\w+/check-runs': () => ({ check_runs: this.checks }),
      'POST check-runs': () =>
        this.add(this.checks, { ...data, annotations: this.#checkOutput(data.output) }),
      'PATCH check-runs/(\\d+)': (id) => ({
        id: Number(id),
        total: this.#own(this.checks, id).annotations.push(...this.#checkOutput(data.output)),
      }),
    }
  }

  #route(method, path, data) {
    if (path === '/user' && this.actor.type === 'User') return this.actor
    if (path.endsWith('/graphql')) return { data: { viewer: { login: this.actor.login } } }
    const permission = path.includes('check-runs') ? 'checks' : 'pull-requests'
    if (path === '/user' || (method !== 'GET' && this.permissions[permission] !== 'write'))
      throw new Refusal(403, 'Resource not accessible by integration')
    for (const [route, handle] of Object.entries(this.#routes(data))) {
      const match = new RegExp(`^${route.replace(' ', ' /repos/acme/fleet/')}$`).exec(
        `${method} ${path}`,
      )
      if (match) return handle(match[1])
    }
    throw new Refusal(422, 'unknown route')
  }

  async #answer(request, response, body, prefix) {
    const url = new URL(request.url, this.url)
    const send = (status, content, headers) =>
      response
        .writeHead(status, { 'content-type': 'application/json', ...headers })
        .end(JSON.stringify(content))
    const index = this.faults.findIndex(({ on }) => on.test(`${request.method} ${url.pathname}`))
    const [matched] = index < 0 ? [] : this.faults.splice(index, 1)
    await matched?.before?.()
    const fault = matched?.before ? undefined : matched
    try {
      if (request.headers.authorization !== `token ${TOKEN}`)
        throw new Refusal(401, 'Bad credentials')
      const result =
        fault && !fault.after
          ? undefined
          : this.#route(
              request.method,
              url.pathname.replace(prefix, ''),
              body.length > 0 ? JSON.parse(body) : undefined,
            )
      if (fault?.reply) return fault.reply(response, JSON.stringify(result))
      if (fault)
        return send(fault.status, { message: fault.message ?? 'Server Error' }, fault.headers)
      if (!Array.isArray(result)) return send(result ? 200 : 204, result)
      const [size, page] = [
        Math.min(100, Number(url.searchParams.get('per_page') ?? 30)),
        Number(url.searchParams.get('page') ?? 1),
      ]
      url.searchParams.set('page', page + 1)
      return send(
        200,
        result.slice((page - 1) * size, page * size),
        page * size < result.length ? { link: `<${url}>; rel="next"` } : {},
      )
    } catch (error) {
      // Two runs at once may both delete a comment.
      const isDeletedTwice = error.status === 404 && request.method === 'DELETE'
      if (error.status !== 403 && !isDeletedTwice)
        this.violations.push(`${request.method} ${request.url}: ${error.message}`)
      return send(error.status ?? 500, { message: error.message })
    }
  }
}
