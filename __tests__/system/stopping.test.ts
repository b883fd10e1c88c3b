import { once } from 'node:events'
import { expect, it } from 'vitest'
import { mapInterruptibly } from '../../src/system/interruptible.ts'
import { MIB } from '../../src/system/limits.ts'
import { watchMemory } from '../../src/system/memory-limit.ts'
import { daemon } from '../support/programs.ts'

it('handles a signal in the middle of a long list', async () => {
  let isSignalled = false
  process.once('SIGUSR2', () => {
    isSignalled = true
  })
  const sawSignal = await mapInterruptibly([true, false, false], (sends) => {
    if (sends) process.kill(process.pid, 'SIGUSR2')
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 150)
    return isSignalled
  })
  expect(sawSignal).toEqual([false, true, true])
})

it.runIf(process.platform === 'linux')('notices a program that holds too much memory', async () => {
  const holds = `const block = Buffer.alloc(${200 * MIB}, 1); setInterval(() => block, 1000)`
  const child = daemon(process.execPath, ['-e', holds])
  watchMemory(child, 150 * MIB, () => child.kill('SIGKILL'))
  expect(await once(child, 'close')).toEqual([null, 'SIGKILL'])
})
