import { accessSync, constants, statSync } from 'node:fs'
import { delimiter, isAbsolute, join } from 'node:path'

export function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK)
    return statSync(path).isFile()
  } catch {
    return false
  }
}

/** Relative PATH entries are skipped: they would point into the pull request's checkout. */
export function allOnPath(program: string): string[] {
  return (process.env.PATH ?? '')
    .split(delimiter)
    .filter((directory) => isAbsolute(directory))
    .map((directory) => join(directory, program))
    .filter(isProgram)
}

export function findOnPath(program: string): string | undefined {
  return allOnPath(program)[0]
}
