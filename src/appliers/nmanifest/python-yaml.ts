import type { Scalar } from '../../manifest/json.ts'
import { resolvePlainScalar } from '../../manifest/scalars.ts'
import { createSchema } from '../../manifest/yaml.ts'

const FLOAT = /^([-+]?\d[\d_]*\.[\d_]*|\.\d[\d_]*)([eE][-+]\d+)?$/
const INTEGER = /^[-+]?(0b[01_]+|0[0-7_]*|[1-9][\d_]*|0x[\da-fA-F_]+)$/
const BASE_60 = /^[1-9][\d_]*(:[0-5]?\d)+$/

/** nmanifest reads YAML with PyYAML, for which `y`, `1e3` and `089` are text and `1:30` is 90. */
function resolvePython(text: string): Scalar {
  if (BASE_60.test(text))
    return text.split(':').reduce((sum, part) => sum * 60 + Number(part.replaceAll('_', '')), 0)
  const isNumber = FLOAT.test(text) || INTEGER.test(text)
  return /^[yYnN]$/.test(text) || (/^[-+.\d]/.test(text) && !isNumber)
    ? text
    : resolvePlainScalar(text)
}

export const PYTHON_SCHEMA = createSchema(resolvePython)

/**
 * JavaScript cannot tell 1.0 from 1, so for templates a whole float is the text that Python prints
 * for it.
 */
export const PARAMETER_SCHEMA = createSchema((text) => {
  const value = resolvePython(text)
  return typeof value === 'bigint'
    ? String(value)
    : FLOAT.test(text) && Number.isInteger(value)
      ? `${value}.0`
      : value
})
