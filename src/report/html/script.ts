// The page's script, in three parts. Without the script the page still shows everything.

/** The anchors in the objects' views hold each change's facts. Other elements list numbers. */
const FILTERS = `
const form = document.querySelector('form')
const textOf = (element) => element?.textContent.toLowerCase() ?? ''
const changes = new Map()
for (const view of all('.object')) {
  const [title, diff] = ['h2', 'pre'].map((tag) => textOf(view.querySelector(tag)))
  const places = all('li', view).map(textOf)
  for (const { dataset } of all('[data-number]', view)) {
    const { action, cluster, place } = dataset
    const risks = JSON.parse(dataset.risks)
    const facts = [title, places[place], risks.join()]
    changes.set(dataset.number, { action, cluster, risks, facts, texts: [...facts, diff] })
  }
}
const changesIn = ({ dataset }) =>
  dataset.changes.split(' ').flatMap((each) => changes.get(each) ?? [])
const collapsibles = all('#plan details:not(.item)').map((each) => [each, each.open])

function filter() {
  const { search = '', action, risk, cluster } = Object.fromEntries(new FormData(form))
  const words = search.toLowerCase().split(/\\s+/).filter(Boolean)
  const isFiltered = words.length > 0 || Boolean(action || risk || cluster)
  const holdsWords = (texts) => words.every((word) => texts.some((text) => text.includes(word)))
  const passes = (change) =>
    (!action || change.action === action) &&
    (!cluster || change.cluster === cluster) &&
    (!risk || change.risks.includes(risk))
  const matches = (change, ...texts) => passes(change) && holdsWords([...change.texts, ...texts])
  const shown = new Set([...changes.values()].filter((each) => matches(each)))
  const noteMatches = (note, ...texts) => {
    const clusters = JSON.parse(note.dataset.clusters)
    return (
      (!cluster || clusters.includes(cluster)) &&
      (!(action || risk) || changesIn(note).some(passes)) &&
      holdsWords([textOf(note), clusters.join().toLowerCase(), ...texts])
    )
  }

  // An object that is found by a value shows in the diffs that hold the value, if any does.
  const hits = new Map(all('.item').map((item) => {
    const diff = textOf(item.querySelector('pre'))
    return [item, new Set(changesIn(item).filter((each) => holdsWords([...each.facts, diff])))]
  }))
  const withHit = new Set([...hits.values()].flatMap((hit) => [...hit]))
  for (const [item, hit] of hits) {
    const belongs = (each) => shown.has(each) && (hit.has(each) || !withHit.has(each))
    for (const part of [item, ...all('li', item)]) part.hidden = !changesIn(part).some(belongs)
  }
  const found = words.length > 0 ? all('.item:not([hidden])') : []
  if (found.length <= 10) for (const item of found) item.open = true
  for (const row of all('tr[data-changes]'))
    row.hidden = !changesIn(row).some((each) => matches(each, textOf(row)))
  for (const note of all('.note')) note.hidden = !noteMatches(note)
  for (const [each, startsOpen] of collapsibles) each.open = startsOpen || words.length > 0
  for (const finding of all('.finding')) {
    const [first, ...repeats] = all('[data-clusters]', finding)
    for (const note of [first, ...repeats]) note.hidden = !noteMatches(note, finding.dataset.code)
    finding.hidden = first.hidden && repeats.every((repeat) => repeat.hidden)
    if (first.hidden && !finding.hidden) finding.querySelector('details').open = true
  }
  for (const holder of all('#plan section, #plan details:not(.item)'))
    holder.hidden = !holder.querySelector('[data-changes]:not([hidden])')
  for (const link of all('header a')) link.hidden = document.querySelector(link.hash).hidden
  const showsSomething = all('#plan section').some((section) => !section.hidden)
  document.querySelector('#nothing').hidden = !isFiltered || showsSomething
  filterTree((number) => shown.has(changes.get(number)), isFiltered)
  const noun = changes.size === 1 ? ' change' : ' changes'
  form.elements.count.value = (isFiltered ? shown.size + ' of ' : '') + changes.size + noun
}

function refilter() {
  if (document.querySelector('.current')) {
    history.pushState(null, '', '#plan')
    showView()
  }
  filter()
}

form.addEventListener('input', refilter)
form.addEventListener('submit', (event) => event.preventDefault())
form.elements.expand.addEventListener('click', () => {
  const visible = all('.item:not([hidden])')
  const open = visible.some((item) => !item.open)
  for (const item of visible) item.open = open
})
document.addEventListener('keydown', (event) => {
  if (event.key === 'Escape') {
    form.reset()
    refilter()
  } else if (event.key === '/' && event.target !== form.elements.search) {
    event.preventDefault()
    form.elements.search.focus()
  }
})
// After Back, a browser restores the controls only once the page has loaded, and fires no event.
addEventListener('pageshow', () => setTimeout(filter))
const measureBar = () =>
  document.documentElement.style.setProperty('--bar', form.offsetHeight + 'px')
new ResizeObserver(measureBar).observe(form)
`

/** The tree is one stop for Tab, and follows the keys of the WAI-ARIA tree view pattern. */
const TREE = `
const tree = document.querySelector('nav')
const rows = all('a', tree)
const parentOf = (row) => row.closest('[role=group]')?.previousElementSibling
const isBranch = (row) => row.hasAttribute('aria-expanded')
const isOpen = (row) => row.getAttribute('aria-expanded') === 'true'
const setOpen = (row, open) => isBranch(row) && row.setAttribute('aria-expanded', open)
const shownRows = () => rows.filter((row) => !row.closest('[hidden], [aria-expanded=false] + ul'))
const makeTabStop = (stop) => rows.forEach((row) => (row.tabIndex = row === stop ? 0 : -1))

function filterTree(isShown, isFiltered) {
  for (const row of rows) {
    row.classList.toggle('out', !isShown(row.dataset.number))
    setOpen(row, isFiltered || row.dataset.open === 'true')
  }
  for (const row of rows) row.parentElement.hidden = !row.parentElement.querySelector('a:not(.out)')
  markCurrentRow()
}

function markCurrentRow() {
  const current = rows.find((row) => row.hash && row.hash === location.hash)
  for (const row of rows) row.ariaCurrent = row === current ? 'true' : null
  for (let row = current && parentOf(current); row; row = parentOf(row)) setOpen(row, true)
  const shown = shownRows()
  makeTabStop(shown.includes(current) ? current : shown[0])
}

tree.addEventListener('focusin', ({ target }) => rows.includes(target) && makeTabStop(target))
tree.addEventListener('click', (event) => {
  const row = event.target.closest('a')
  if (!row || event.ctrlKey || event.metaKey || event.shiftKey) return
  event.preventDefault()
  if (row.hash && !event.target.matches('i')) location.hash = row.hash
  else setOpen(row, !isOpen(row))
  row.focus({ preventScroll: true })
})
tree.addEventListener('keydown', (event) => {
  const row = event.target
  const shown = shownRows()
  const next = (step) => shown[shown.indexOf(row) + step]
  const moves = {
    ArrowDown: () => next(1)?.focus(),
    ArrowUp: () => next(-1)?.focus(),
    ArrowRight: () => (isOpen(row) ? next(1)?.focus() : setOpen(row, true)),
    ArrowLeft: () => (isOpen(row) ? setOpen(row, false) : parentOf(row)?.focus()),
    Home: () => shown[0].focus(),
    End: () => shown.at(-1).focus(),
    Enter: () => row.click(),
  }
  const isShortcut = event.altKey || event.ctrlKey || event.metaKey
  if (!rows.includes(row) || isShortcut || !moves[event.key]) return
  event.preventDefault()
  moves[event.key]()
})
`

/** The address says whether the whole plan shows, or one object. */
const VIEWS = `
function showView() {
  document.querySelector('.current')?.classList.remove('current')
  document.getElementById(location.hash.slice(1))?.closest('.object')?.classList.add('current')
  markCurrentRow()
  const row = tree.querySelector('[aria-current]')
  const half = tree.clientHeight / 2
  const isOutOfSight = row && Math.abs(row.offsetTop - tree.scrollTop - half) > half
  if (isOutOfSight) tree.scrollTop = row.offsetTop - half
}

// This event comes before the browser scrolls to the address, or back to where the reader was.
addEventListener('popstate', showView)
`

export const SCRIPT = `
const all = (selector, root = document) => [...root.querySelectorAll(selector)]
${TREE}${VIEWS}${FILTERS}
document.body.classList.add('scripted')
form.hidden = false
filter()
showView()
`
