import { posix } from 'node:path'
import fc from 'fast-check'
import { expect, it } from 'vitest'
import { joinInside } from '../../src/files/tree.ts'

it('joins paths as a file system does whose root is the tree', () => {
  const part = fc.string({ unit: fc.constantFrom('a', '.', '/', './', '..'), maxLength: 6 })
  const property = fc.property(fc.array(part, { maxLength: 3 }), (parts) => {
    expect(joinInside(...parts)).toBe(posix.join('/', ...parts).replace(/^\/|\/$/g, ''))
  })
  fc.assert(property, { seed: 1, numRuns: 3000 })
})
