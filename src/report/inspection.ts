import { toYaml } from '../manifest/print.ts'
import type {
  BuiltManifest,
  Inspection,
  ListedCluster,
  ListedKustomization,
} from '../plan/inspection.ts'
import { inertJson, inline } from './escape.ts'
import type { Format } from './formats.ts'
import { cell, fenced } from './markdown/escape.ts'

/** JSON is YAML too, and can escape what a runner or a terminal would obey without altering the value. */
function inertYaml(value: unknown): string {
  const yaml = toYaml(value)
  return yaml.split('\n').every((line) => inline(line) === line) ? yaml : inertJson(value)
}

export function renderManifests(
  { items, ...problems }: Inspection<BuiltManifest>,
  format: Format,
): string {
  if (format === 'json') return inertJson({ objects: items, ...problems })
  const yaml = items
    .map(
      ({ cluster, kustomization, manifest }) =>
        `---\n# ${inline(`${cluster} › ${kustomization}`)}\n${inertYaml(manifest)}`,
    )
    .join('')
  return format === 'markdown' ? `${fenced(yaml.trimEnd(), 'yaml')}\n` : yaml
}

function columnsOf({
  name,
  path,
  source,
  foreign,
  destination,
  reasons,
}: ListedKustomization): string[] {
  return [
    destination ? `${name} → ${destination}` : name,
    `${source ?? 'this repository'}${foreign ? ' (elsewhere)' : ''}`,
    path,
    reasons.join('; ') || '-',
  ]
}

export function renderListing(
  { items, ...problems }: Inspection<ListedCluster>,
  format: Format,
): string {
  if (format === 'json') return inertJson({ clusters: items, ...problems })
  const header = ['KUSTOMIZATION', 'SOURCE', 'PATH', 'AFFECTED BECAUSE']
  const sections = items.map(({ path, affected, kustomizations }) => {
    const rows = kustomizations.map(columnsOf)
    if (format === 'markdown')
      return [
        `### ${cell(path)}\n`,
        ...[header, header.map(() => '---'), ...rows.map((row) => row.map(cell))].map(
          (row) => `| ${row.join(' | ')} |`,
        ),
      ]
    const widths = header.map((title, column) =>
      rows.reduce((widest, row) => Math.max(widest, row[column]?.length ?? 0), title.length),
    )
    const aligned = [header, ...rows].map((row) =>
      `  ${row.map((text, column) => text.padEnd(widths[column] ?? 0)).join('  ')}`.trimEnd(),
    )
    return [`${path}${affected ? ' (affected)' : ''}`, ...aligned].map(inline)
  })
  return sections.map((lines) => `${lines.join('\n')}\n`).join('\n')
}
