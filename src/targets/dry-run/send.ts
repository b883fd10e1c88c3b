import type { Answer } from '../../cluster/client.ts'
import { sortBy } from '../../lib/collections.ts'
import type { KubeObject } from '../../manifest/object.ts'
import { ClusterError } from '../../system/errors.ts'
import type { Payload } from './payload.ts'
import { causesIn, isImmutable, messageOfAnswer, type StatusCause } from './status-causes.ts'

export type DryRunResult =
  | { type: 'accepted'; result: KubeObject; warnings: string[] }
  | { type: 'refused'; answer: Answer; causes: StatusCause[] }
  /** The server takes no stand-in that we can think of, which says nothing about the real value. */
  | { type: 'inconclusive' }

const ROUNDS = 60
// The server also answers 500 to some faults of the object itself.
const ABOUT_THE_OBJECT = /typed|convert|decod|unmarshal|webhook|merge|field|prune/i

const isUndeclared = ({ detail }: StatusCause): boolean =>
  detail.includes('field not declared in schema')

/** Sends an object until the answer is about the object itself, and not about a stand-in. */
async function submitStandIns(
  payload: Payload,
  send: (object: KubeObject) => Promise<Answer>,
  onUnknownFields: (unknown: StatusCause[], answer: Answer) => void,
): Promise<DryRunResult> {
  let unplacedMessage: string | undefined
  for (let round = 0; round < ROUNDS; round++) {
    const { object } = payload
    const answer = await send(object)
    if (answer.status < 300)
      return { type: 'accepted', result: answer.body as KubeObject, warnings: answer.warnings }
    if (answer.status >= 500 && !ABOUT_THE_OBJECT.test(messageOfAnswer(answer))) {
      throw new ClusterError(
        `The API server answered a dry-run with ${answer.status}. Run again when it has recovered.`,
      )
    }
    const causes = causesIn(answer, object)
    const unknown = causes.filter((cause) => cause.pointer && isUndeclared(cause))
    if (unknown.length > 0) {
      onUnknownFields(unknown, answer)
      payload.dropped.push(...unknown.map(({ pointer = [] }) => pointer))
      continue
    }
    const isAboutAccess =
      answer.status === 404 ||
      /is forbidden: (User|user|unable to create)/.test(messageOfAnswer(answer))
    const certain = causes.filter(
      (cause) =>
        isImmutable(cause) ||
        isUndeclared(cause) ||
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

/**
 * Sends an object. Its unknown fields are dropped as Flux drops them, or else are all named: the
 * server names only one in each map, and picks that one at random.
 */
export async function submit(
  payload: Payload,
  send: (object: KubeObject) => Promise<Answer>,
  dropsUnknownFields: (object: KubeObject) => boolean,
): Promise<DryRunResult> {
  const droppedBefore = payload.dropped.length
  const refused: StatusCause[] = []
  let firstAnswer: Answer | undefined
  const outcome = await submitStandIns(payload, send, (unknown, answer) => {
    if (dropsUnknownFields(payload.object)) return
    firstAnswer ??= answer
    refused.push(...unknown)
  })
  if (!firstAnswer) return outcome
  payload.dropped.length = droppedBefore
  // A field that seems to be missing is most often the misspelled one.
  const others = (outcome.type === 'refused' ? outcome.causes : []).filter(({ detail }) =>
    /^(expected|duplicate) /.test(detail),
  )
  const causes = sortBy([...refused, ...others], ({ field }) => field)
  return { type: 'refused', answer: firstAnswer, causes }
}
