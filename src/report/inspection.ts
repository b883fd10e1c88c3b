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

/**
 * JSON is YAML too, and can escape what a runner or a terminal would obey without altering the
 * value.
 */
function inertYaml(value: unknown): string {
  const yaml = toYaml(value)
  return yaml.split('\n').every((line) => inline(line) === line) ? yaml : inertJson(value)
}

function renderDocuments(items: readonly BuiltManifest[], format: Format): string {
  const documents = items.map(({ cluster, kustomization, release, manifest }) => {
    const place = [cluster, kustomization, release].filter(Boolean).join(' › ')
    return `---\n# ${inline(place)}\n${inertYaml(manifest)}`
  })
  const yaml = documents.join('')
  return format === 'markdown' ? `${fenced(yaml.trimEnd(), 'yaml')}\n` : yaml
}

export function renderManifests(
  { items, ...problems }: Inspection<BuiltManifest>,
  format: Format,
): string {
  if (format !== 'json') return renderDocuments(items, format)
  return inertJson({ objects: items, ...problems })
}

export function renderValues(
  { items, ...problems }: Inspection<BuiltManifest>,
  format: Format,
): string {
  if (format !== 'json') return renderDocuments(items, format)
  const releases = items.map(({ manifest, ...place }) => ({ ...place, values: manifest }))
  return inertJson({ releases, ...problems })
}

export function renderImages({ items, ...problems }: Inspection<string>, format: Format): string {
  if (format === 'json') return inertJson({ images: items, ...problems })
  return items.map((image) => (format === 'markdown' ? `- \`${image}\`\n` : `${image}\n`)).join('')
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
  const sections = items.map(({ path, affected, follows, reached, kustomizations }) => {
    const notes = [
      follows && `follows ${follows}`,
      reached === false && 'not reached by this merge',
    ]
    const title = [path, ...notes].filter(Boolean).join(', ')
    const rows = kustomizations.map(columnsOf)
    if (format === 'markdown')
      return [
        `### ${cell(title)}\n`,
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
    return [
      [`${path}${affected ? ' (affected)' : ''}`, ...notes].filter(Boolean).join(', '),
      ...aligned,
    ].map(inline)
  })
  return sections.map((lines) => `${lines.join('\n')}\n`).join('\n')
}
