import { fstatSync, writeFileSync } from 'node:fs'
import { messageOf, systemCodeOf, UserError } from '../system/errors.ts'

const STDOUT = 1

// Each write reports its own failure.
process.stdout.on('error', () => {})

async function write(text: string): Promise<void> {
  // Node's stream for a file overlooks a write that took only part of the text, as on a disk that
  // is nearly full.
  if (fstatSync(STDOUT).isFile()) return writeFileSync(STDOUT, text)
  return new Promise((resolve, reject) =>
    process.stdout.write(text, (error) => (error ? reject(error) : resolve())),
  )
}

/** Resolves once standard output has taken all of the text. */
export async function print(text: string): Promise<void> {
  try {
    if (text !== '') await write(text)
  } catch (error) {
    const code = systemCodeOf(error)
    // A reader such as `head` may close the pipe early; the exit status still has to tell the
    // result.
    if (code === 'EPIPE') return
    const cause = code === 'ENOSPC' || code === 'EDQUOT' ? 'the disk is full' : messageOf(error)
    throw new UserError(
      `The output could not be written whole: ${cause}. Make room, or send it elsewhere.`,
    )
  }
}
