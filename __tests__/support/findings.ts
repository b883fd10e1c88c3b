import { expect } from 'vitest'
import { helmRelease, object, yaml } from './manifests.ts'

export const findingsOf = (plan, code) =>
  ['errors', 'warnings', 'unchecked'].flatMap((level) =>
    plan[level]
      .filter((finding) => finding.code === code)
      .map((finding) => ({ ...finding, level })),
  )

/**
 * Asserts all the findings of a code, each as `level id: message`, and that nothing else failed,
 * since a check is also silent on what does not build.
 */
export function expectFindings(plan, code, ...patterns) {
  const lines = findingsOf(plan, code).map(
    ({ level, id, kustomization, message }) => `${level} ${id ?? kustomization}: ${message}`,
  )
  expect(plan.errors.filter((error) => error.code !== code)).toEqual([])
  expect(lines.sort()).toEqual(patterns.map((pattern) => expect.stringMatching(pattern)))
}

/** The text of the line at which each finding of a code stands. */
export function linesOf(plan, code, files) {
  return findingsOf(plan, code)
    .map(({ source }) => files[source.file].split('\n')[source.line - 1].trim())
    .sort()
}

/** The files of a chart in `charts/NAME`. A template is a text or an object. */
export function chart(name, templates, { version = '0.1.0', values = {} } = {}) {
  const files = Object.entries(templates).map(([path, content]) => [
    `charts/${name}/templates/${path}`,
    typeof content === 'string' ? content : yaml(content),
  ])
  return {
    [`charts/${name}/Chart.yaml`]: yaml({ apiVersion: 'v2', name, version }),
    [`charts/${name}/values.yaml`]: yaml(values),
    ...Object.fromEntries(files),
  }
}

export function release(name, chartName, spec = {}) {
  const sourceRef = { kind: 'GitRepository', name: 'flux-system', namespace: 'flux-system' }
  return helmRelease(name, {
    chart: { spec: { chart: `./charts/${chartName}`, sourceRef } },
    ...spec,
  })
}

export const externalSecret = (name, spec = {}) =>
  object('external-secrets.io/v1', 'ExternalSecret', name, { spec })
