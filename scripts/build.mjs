// Bundles src/ into dist/, or into the directory that is given.
import { chmodSync, copyFileSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { build } from 'esbuild'

const root = join(import.meta.dirname, '..')
const outdir = process.argv[2] ?? join(root, 'dist')

rmSync(outdir, { recursive: true, force: true })
const { metafile } = await build({
  absWorkingDir: root,
  entryPoints: {
    cli: 'src/cli.ts',
    index: 'src/action.ts',
    post: 'src/post.ts',
    'template-worker': 'src/build/nmanifest/template-worker.ts',
  },
  outdir,
  bundle: true,
  // Separate chunks keep the Kubernetes and GitHub clients from loading in runs that do not use them.
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20.20',
  mainFields: ['module', 'main'],
  legalComments: 'none',
  metafile: true,
  // Some dependencies are CommonJS, and require Node's own modules.
  banner: {
    js: "import { createRequire as __createRequire } from 'node:module'; const require = __createRequire(import.meta.url);",
  },
})
copyFileSync(join(root, 'node_modules/minijinja-js/dist/web/minijinja_js_bg.wasm'), join(outdir, 'minijinja.wasm'))
writeFileSync(join(outdir, 'package.json'), '{ "type": "module" }\n')
chmodSync(join(outdir, 'cli.js'), 0o755)

function noticeOf(folder) {
  const { name, version, license, repository } = JSON.parse(readFileSync(join(root, folder, 'package.json'), 'utf8'))
  const files = readdirSync(join(root, folder)).filter((file) => /^(licen[sc]e|notice|copying)/i.test(file))
  const texts = files.sort().map((file) =>
    readFileSync(join(root, folder, file), 'utf8')
      .trim()
      .replaceAll('\r\n', '\n'),
  )
  const fallback = `The package holds no licence file. Its terms are those of ${license}; see ${repository?.url ?? repository}.`
  return `${name} ${version} (${license})\n\n${texts.join('\n\n') || fallback}\n`
}

const bundled = Object.values(metafile.outputs).flatMap(({ inputs }) => Object.keys(inputs))
const folders = new Set(bundled.flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []))
const notices = [...folders]
  .filter((folder) => existsSync(join(root, folder, 'package.json')))
  .sort()
  .map(noticeOf)
writeFileSync(
  join(outdir, 'licenses.txt'),
  [readFileSync(join(root, 'NOTICE'), 'utf8'), ...notices].join(`\n${'-'.repeat(80)}\n\n`),
)
