import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { newDirectory } from './programs.ts'

const KEY_CODES = {
  Tab: 9,
  Enter: 13,
  Escape: 27,
  End: 35,
  Home: 36,
  ArrowLeft: 37,
  ArrowUp: 38,
  ArrowRight: 39,
  ArrowDown: 40,
}

/** One page of a headless Chromium, driven over the DevTools pipe. */
export async function openBrowser() {
  const flags = [
    '--headless',
    // Chromium refuses to start as root with its sandbox.
    ...(process.getuid?.() === 0 ? ['--no-sandbox'] : []),
    '--disable-gpu',
    '--disable-quic',
    '--no-first-run',
    '--disable-background-networking',
    '--disable-component-update',
    '--disable-sync',
    // Back then loads the page again, as it does once the browser has dropped the page.
    '--disable-back-forward-cache',
    '--remote-debugging-pipe',
  ]
  const child = spawn('chromium', [...flags, `--user-data-dir=${newDirectory()}`], {
    stdio: ['ignore', 'ignore', 'ignore', 'pipe', 'pipe'],
  })
  const waiting = new Map()
  const events = []
  let unread = ''
  child.stdio[4].setEncoding('utf8').on('data', (chunk) => {
    const messages = (unread + chunk).split('\0')
    unread = messages.pop()
    for (const message of messages.map((text) => JSON.parse(text))) {
      if (message.method) events.push(message)
      waiting.get(message.id ?? message.method)?.(message)
    }
  })
  const next = (key) => new Promise((resolve) => waiting.set(key, resolve))
  let lastId = 0
  let sessionId: string | undefined
  async function send(method, params = {}) {
    child.stdio[3].write(`${JSON.stringify({ id: ++lastId, method, params, sessionId })}\0`)
    const { result, error } = await next(lastId)
    if (error) throw new Error(`${method}: ${error.message}`)
    return result
  }

  const { targetId } = await send('Target.createTarget', { url: 'about:blank' })
  sessionId = (await send('Target.attachToTarget', { targetId, flatten: true })).sessionId
  for (const domain of ['Page', 'Network', 'Runtime', 'Log']) await send(`${domain}.enable`)
  return {
    send,
    eventsOf: (name) => events.filter(({ method }) => method === name).map(({ params }) => params),
    open: (url) => Promise.all([next('Page.loadEventFired'), send('Page.navigate', { url })]),
    loaded: () => next('Page.loadEventFired'),
    async evaluate(expression) {
      const request = { expression, returnByValue: true, awaitPromise: true }
      const { result, exceptionDetails } = await send('Runtime.evaluate', request)
      if (exceptionDetails) throw new Error(result.description)
      return result.value
    },
    resize: (width, height) =>
      send('Emulation.setDeviceMetricsOverride', {
        width,
        height,
        deviceScaleFactor: 1,
        mobile: false,
      }),
    async press(...keys) {
      for (const key of keys) {
        const text = key === 'Enter' ? '\r' : key
        const event = {
          key,
          windowsVirtualKeyCode: KEY_CODES[key],
          text: text.length === 1 ? text : undefined,
        }
        for (const type of ['keyDown', 'keyUp'])
          await send('Input.dispatchKeyEvent', { type, ...event })
      }
    },
    async close() {
      sessionId = undefined
      void send('Browser.close')
      await once(child, 'exit')
    },
  }
}
