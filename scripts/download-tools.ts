// Links the named programs into a folder, getting them with the product's own downloader.
import { existsSync, mkdirSync, rmSync, symlinkSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { releasedBinary } from '../src/programs/find.ts'
import { messageOf } from '../src/system/errors.ts'

const RELEASES = {
  kustomize: 'kustomize',
  helm: 'helm',
  'kube-apiserver': 'kube-apiserver',
  etcd: 'etcd',
  kubectl: 'etcd',
} as const

const [folder = '', ...programs] = process.argv.slice(2)
mkdirSync(folder, { recursive: true })
for (const [program, tool] of Object.entries(RELEASES).filter(([name]) =>
  programs.includes(name),
)) {
  try {
    const binary = join(dirname(await releasedBinary(tool, false)), program)
    rmSync(join(folder, program), { force: true })
    if (existsSync(binary)) symlinkSync(binary, join(folder, program))
  } catch (error) {
    console.error(messageOf(error))
  }
}
