import type { Answer } from '../../cluster/client.ts'
import type { KubeObject } from '../../manifest/object.ts'
import { ClusterError } from '../../system/errors.ts'
import type { Payload } from './payload.ts'
import { causesIn, isImmutable, messageOfAnswer, type StatusCause } from './status-causes.ts'

export type DryRunResult =
  | { type: 'accepted'; result: KubeObject }
  | { type: 'refused'; answer: Answer; causes: StatusCause[] }
  /** The server takes no stand-in that we can think of, which says nothing about the real value. */
  | { type: 'inconclusive' }

const ROUNDS = 60
// The server also answers 500 to some faults of the object itself.
const ABOUT_THE_OBJECT = /typed|convert|decod|unmarshal|webhook|merge|field|prune/i

/** Sends an object until the answer is about the object itself: not about a field that Flux drops, nor about a stand-in. */
export async function submit(
  payload: Payload,
  send: (object: KubeObject) => Promise<Answer>,
  dropsUnknownFields: (object: KubeObject) => boolean,
): Promise<DryRunResult> {
  let unplacedMessage: string | undefined
  for (let round = 0; round < ROUNDS; round++) {
    const { object } = payload
    const answer = await send(object)
    if (answer.status < 300) return { type: 'accepted', result: answer.body as KubeObject }
    if (answer.status >= 500 && !ABOUT_THE_OBJECT.test(messageOfAnswer(answer))) {
      throw new ClusterError(
        `The API server answered a dry-run with ${answer.status}. Run again when it has recovered.`,
      )
    }
    const causes = causesIn(answer, object)
    const unknown = causes.flatMap(({ detail, pointer }) =>
      pointer && detail.includes('field not declared in schema') ? [pointer] : [],
    )
    if (dropsUnknownFields(object) && unknown.length > 0) {
      payload.dropped.push(...unknown)
      continue
    }
    const isAboutAccess =
      answer.status === 404 ||
      /is forbidden: (User|user|unable to create)/.test(messageOfAnswer(answer))
    const certain = causes.filter(
      (cause) =>
        isImmutable(cause) ||
        /not declared/.test(cause.detail) ||
        (cause.pointer ? payload.standInsAt(cause.pointer) : payload.standIns).length === 0,
    )
    if (isAboutAccess || certain.length > 0)
      return { type: 'refused', answer, causes: isAboutAccess ? causes : certain }
    const isUnplaced = causes.every(({ pointer }) => pointer === undefined)
    if (isUnplaced) unplacedMessage ??= messageOfAnswer(answer)
    if (payload.tryOthers(causes.flatMap(({ pointer }) => payload.standInsAt(pointer)))) continue
    // A cause that no stand-in altered is not about any of them.
    return isUnplaced && unplacedMessage === messageOfAnswer(answer) && round > 0
      ? { type: 'refused', answer, causes }
      : { type: 'inconclusive' }
  }
  return { type: 'inconclusive' }
}
