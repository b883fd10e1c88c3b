import { RefusedAddress } from '../../net/address-guard.ts'
import { ArchiveError } from '../../net/archive.ts'
import { NetworkError, type Reply, retryAfterSeconds } from '../../net/http.ts'
import { Failure, failed, unknowable } from '../../plan/finding.ts'
import { LimitError, messageOf, systemCodeOf } from '../../system/errors.ts'
import { withoutCredentials } from '../location.ts'

export function notFound(what: string): Failure {
  return failed('version-not-found', `${withoutCredentials(what)} does not exist.`, {
    remedy: 'Check the name and the version, or publish it first.',
  })
}

export function unreachable(
  what: string,
  reason: string,
  remedy = 'Give the runner access to it, or run again',
): Failure {
  return unknowable(
    'fetch-failed',
    `${withoutCredentials(what)} could not be fetched: ${reason}.`,
    {
      remedy: `${remedy}.`,
    },
  )
}

/**
 * The body of a good answer. `loginRemedy` says how a runner gets credentials for this kind of
 * server.
 */
export function bodyOf(reply: Reply, what: string, loginRemedy: string): Buffer {
  if (reply.status === 200) return reply.body
  if (reply.status === 404) throw notFound(what)
  if (reply.status === 401 || reply.status === 403)
    throw unreachable(what, `access was refused (${reply.status})`, loginRemedy)
  if (reply.status !== 429) throw unreachable(what, `the server answered ${reply.status}`)
  const seconds = retryAfterSeconds(reply)
  const wait = seconds ? `, and asks to wait ${Math.ceil(seconds)} s` : ''
  throw unreachable(
    what,
    `the server limits the rate of requests (429)${wait}`,
    `${loginRemedy}, or run again later`,
  )
}

/** Turns whatever goes wrong in a download into an entry for the plan. */
export async function fetching<T>(what: string, work: () => Promise<T>): Promise<T> {
  try {
    return await work()
  } catch (error) {
    if (error instanceof Failure) throw error
    const name = withoutCredentials(what)
    if (error instanceof RefusedAddress)
      throw unknowable('fetch-refused', `${name} was not fetched: ${error.message}.`, {
        remedy: 'Use an https address, or map the source with --source.',
      })
    if (error instanceof ArchiveError)
      throw failed('source-invalid', `${name} cannot be unpacked, because ${error.message}.`, {
        remedy: 'Publish it again.',
      })
    if (error instanceof LimitError) throw failed('limit-exceeded', `${name}: ${error.message}`)
    if (error instanceof SyntaxError) throw unreachable(what, 'the answer is not valid JSON')
    if (error instanceof NetworkError || /^(ENOTFOUND|EAI_AGAIN)$/.test(systemCodeOf(error) ?? ''))
      throw unreachable(what, messageOf(error))
    throw error
  }
}
