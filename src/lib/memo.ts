import { availableParallelism } from 'node:os'

export type Limiter = <T>(work: () => Promise<T>) => Promise<T>

/** Lets at most `width` pieces of work run at once, in the order asked. */
export function createLimiter(width: number): Limiter {
  const waiting: (() => void)[] = []
  let running = 0
  return async (work) => {
    if (running < width) running++
    else await new Promise<void>((resume) => waiting.push(resume))
    try {
      return await work()
    } finally {
      const next = waiting.shift()
      if (next) next()
      else running--
    }
  }
}

/** Shared by every build. The extra slot keeps the cores busy while this process prepares the next one. */
export const withCore: Limiter = createLimiter(availableParallelism() + 1)

interface Store<K, V> {
  get(key: K): V | undefined
  has(key: K): boolean
  set(key: K, value: V): unknown
}

/** The stored value for a key, computed on first use. Storing promises makes equal work run once. */
export function cached<K, V>(store: Store<K, V>, key: K, compute: () => V): V {
  if (store.has(key)) return store.get(key) as V
  const value = compute()
  store.set(key, value)
  return value
}

export function once<V>(compute: () => V): () => V {
  const store = new Map<null, V>()
  return () => cached(store, null, compute)
}
