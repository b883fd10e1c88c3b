/**
 * A fault that ends the run. Its message names the cause and the remedy, and is printed as it is.
 */
export class UserError extends Error {}

/** Input past one of the stated limits, or a child process that was stopped. */
export class LimitError extends UserError {}

/**
 * The cluster as a whole cannot be used. Nothing that it said before may be trusted to be complete.
 */
export class ClusterError extends Error {}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error)
}

export function systemCodeOf(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error && typeof error.code === 'string'
    ? error.code
    : undefined
}

/** The one line that a user sees for an error that nothing else handled. */
export function describeFatal(error: unknown): string {
  if (error instanceof UserError) return error.message
  const code = systemCodeOf(error)
  if (code === 'ENOSPC' || code === 'EDQUOT')
    return 'The disk is full. Free some space, or set TMPDIR to a larger disk.'
  if (code && error instanceof Error && 'syscall' in error)
    return `${error.message}. Check that path and its permissions.`
  // The message of an unforeseen error could quote manifest content, so only its place is given.
  const place =
    error instanceof Error
      ? /^\s+at (.+)$/m.exec(error.stack ?? '')?.[1]?.replace(/\(.*[/\\]/, '(')
      : undefined
  return `Internal error (${error instanceof Error ? error.name : typeof error} in ${place ?? 'an unknown place'}). Please report it.`
}
