// Bundles src/ into dist/, or into the directory that is given.
import {
  chmodSync,
  copyFileSync,
  existsSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs'
import { isAbsolute, join, relative } from 'node:path'
import { build } from 'rolldown'
import { sourceConstants } from './source-digest.mjs'

const root = join(import.meta.dirname, '..')
const outdir = process.argv[2] ?? join(root, 'dist')

rmSync(outdir, { recursive: true, force: true })
const ENTRIES = {
  cli: 'src/app/cli.ts',
  index: 'src/app/action.ts',
  post: 'src/app/post.ts',
  'template-worker': 'src/appliers/nmanifest/template-worker.ts',
}

// The command loads these parts when it needs them. Each takes the modules that match, with
// whatever they import and no earlier part holds. The other entries are one file each.
const LATE_PARTS = {
  engine: /src\/(app|report|checks|appliers\/helm-release)\/|flux-crds\.json$/,
  downloads: /src\/(sources|net|programs)\/|node_modules\/(tar|hpagent|socks-proxy-agent)\//,
  cluster: /src\/(cluster|targets)\//,
  nmanifest: /src\/appliers\/nmanifest\//,
}
const COMMAND_CHUNKS = [
  { name: 'core', tags: ['$initial'] },
  ...Object.entries(LATE_PARTS).map(([name, test]) => ({ name, test })),
].map((group, index) => ({ ...group, priority: 100 - index }))

const output = []
for (const [name, input] of Object.entries(ENTRIES)) {
  const bundle = await build({
    cwd: root,
    input: { [name]: input },
    platform: 'node',
    checks: { ineffectiveDynamicImport: false },
    // The Kubernetes client's dependencies load Node's own punycode, which prints a warning from
    // Node 21 on.
    resolve: {
      mainFields: ['module', 'main'],
      alias: { punycode: join(root, 'node_modules/punycode/punycode.js') },
    },
    transform: { target: 'node20.20', define: sourceConstants() },
    output: {
      dir: outdir,
      // Node loads CommonJS faster, and without touching the parts of its own modules that go
      // unused.
      format: 'cjs',
      strict: true,
      dynamicImportInCjs: false,
      chunkFileNames: `${name}-[name].js`,
      comments: false,
      minify: { mangle: false },
      codeSplitting: name === 'cli' && { groups: COMMAND_CHUNKS },
    },
  })
  output.push(...bundle.output)
}
copyFileSync(
  join(root, 'node_modules/minijinja-js/dist/web/minijinja_js_bg.wasm'),
  join(outdir, 'minijinja.wasm'),
)
writeFileSync(join(outdir, 'package.json'), '{ "type": "commonjs" }\n')
chmodSync(join(outdir, 'cli.js'), 0o755)

function noticeOf(folder) {
  const { name, version, license, repository } = JSON.parse(
    readFileSync(join(root, folder, 'package.json'), 'utf8'),
  )
  const files = readdirSync(join(root, folder)).filter((file) =>
    /^(licen[sc]e|notice|copying)/i.test(file),
  )
  const texts = files.sort().map((file) =>
    readFileSync(join(root, folder, file), 'utf8')
      .trim()
      .replaceAll('\r\n', '\n'),
  )
  const fallback = `The package holds no licence file. Its terms are those of ${license}; see ${repository?.url ?? repository}.`
  return `${name} ${version} (${license})\n\n${texts.join('\n\n') || fallback}\n`
}

const bundled = output.flatMap(({ moduleIds = [] }) =>
  moduleIds.filter(isAbsolute).map((id) => relative(root, id)),
)
const folders = new Set(
  bundled.flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []),
)
const notices = [...folders]
  .filter((folder) => existsSync(join(root, folder, 'package.json')))
  .sort()
  .map(noticeOf)
writeFileSync(
  join(outdir, 'licenses.txt'),
  [readFileSync(join(root, 'NOTICE'), 'utf8'), ...notices].join(`\n${'-'.repeat(80)}\n\n`),
)
