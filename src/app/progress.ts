const QUIET_MILLISECONDS = 2000
const LOG_EVERY_MILLISECONDS = 10_000

export function wantsColour(): boolean {
  const { NO_COLOR, FORCE_COLOR, TERM } = process.env
  if (NO_COLOR) return false
  return FORCE_COLOR ? FORCE_COLOR !== '0' : process.stdout.isTTY === true && TERM !== 'dumb'
}

/**
 * Says on standard error what a long run is doing: on one line in a terminal, and now and then in a
 * log.
 */
export function createProgress(makeInert: (text: string) => string): {
  show(message: string): void
  clear(): void
} {
  const { stderr } = process
  let latest = ''
  let isShown = false
  let timer: NodeJS.Timeout | undefined
  const print = (): void => {
    const line = `${makeInert(latest)} (${Math.round(process.uptime())} s)`
    stderr.write(stderr.isTTY ? `\r\u001b[K${line}` : `${line}\n`)
    isShown = stderr.isTTY
    timer = setTimeout(print, stderr.isTTY ? 250 : LOG_EVERY_MILLISECONDS).unref()
  }
  return {
    show(message) {
      latest = message
      timer ??= setTimeout(print, QUIET_MILLISECONDS).unref()
    },
    clear() {
      clearTimeout(timer)
      if (isShown) stderr.write('\r\u001b[K')
    },
  }
}
