import { stringify } from 'yaml'

/**
 * YAML that Kubernetes reads back as the same value: under YAML 1.1 the strings `yes` and `on` need
 * quotes.
 */
export function toYaml(value: unknown): string {
  return stringify(value, { compat: 'yaml-1.1', lineWidth: 0, aliasDuplicateObjects: false })
}
