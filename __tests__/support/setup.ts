import { afterAll } from 'vitest'
import { cleanUp } from './programs.ts'

afterAll(cleanUp)
