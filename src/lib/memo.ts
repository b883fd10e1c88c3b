interface Store<K, V> {
  get(key: K): V | undefined
  has(key: K): boolean
  set(key: K, value: V): unknown
}

/**
 * The stored value for a key, computed on first use. Storing promises makes equal work run once.
 */
export function cached<K, V>(store: Store<K, V>, key: K, compute: () => V): V {
  const known = store.get(key)
  if (known !== undefined || store.has(key)) return known as V
  const value = compute()
  store.set(key, value)
  return value
}

export function once<V>(compute: () => V): () => V {
  let known: { value: V } | undefined
  return () => {
    known ??= { value: compute() }
    return known.value
  }
}
