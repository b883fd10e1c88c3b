/**
 * Search and filters. The links of the tree hold each change's facts, and an item lists its changes by number.
 * Without this the page still shows everything.
 */
export const SCRIPT = `
const all = (selector, root = document) => [...root.querySelectorAll(selector)]
const form = document.querySelector('form')
const links = all('nav a')
const changes = new Map(links.map((link) => [link.dataset.number, link.dataset]))
const numbersOf = (element) => element.dataset.changes.split(' ')
const textOf = (element) => element.textContent.toLowerCase()
const ownText = (item) => textOf(item.querySelector('pre') ?? item.firstElementChild)
const branches = all('nav details, main details:not(.item)').map((branch) => [branch, branch.open])
const items = all('.item').map((item) => ({ item, numbers: numbersOf(item), text: ownText(item) }))

function filter() {
  const { search = '', action, risk, cluster } = Object.fromEntries(new FormData(form))
  const words = search.toLowerCase().split(/\\s+/).filter(Boolean)
  const isFiltered = words.length > 0 || Boolean(action || risk || cluster)
  const passes = (change) =>
    (!action || change.action === action) &&
    (!cluster || change.cluster === cluster) &&
    (!risk || JSON.parse(change.risks).includes(risk))
  const shown = new Set()
  for (const { item, numbers, text } of items) {
    const missing = words.filter((word) => !text.includes(word))
    const isNamed = (change) => missing.every((word) => change.words.toLowerCase().includes(word))
    const matching = new Set(numbers.filter((number) => passes(changes.get(number)) && isNamed(changes.get(number))))
    item.hidden = matching.size === 0
    for (const member of all('[data-changes]', item)) member.hidden = !numbersOf(member).some((each) => matching.has(each))
    for (const number of matching) shown.add(number)
  }
  for (const finding of all('.finding')) {
    const clusters = JSON.parse(finding.dataset.clusters)
    const isElsewhere = Boolean(cluster) && clusters.length > 0 && !clusters.includes(cluster)
    const missing = words.filter((word) => !textOf(finding.firstElementChild).includes(word))
    const repeats = all('li', finding)
    for (const repeat of repeats) repeat.hidden = !missing.every((word) => textOf(repeat).includes(word))
    finding.hidden = isElsewhere || (missing.length > 0 && repeats.every((repeat) => repeat.hidden))
  }
  for (const link of links) link.classList.toggle('out', !shown.has(link.dataset.number))
  for (const entry of all('nav li')) entry.hidden = !entry.querySelector('a:not(.out)')
  for (const [branch, startsOpen] of branches) branch.open = isFiltered || startsOpen
  for (const section of all('main section'))
    section.hidden = isFiltered && !section.querySelector('.item:not([hidden]), .finding:not([hidden])')
  document.querySelector('#nothing').hidden = !isFiltered || document.querySelector('main section:not([hidden])') !== null
  form.elements.count.value = (isFiltered ? shown.size + ' of ' : '') + changes.size + (changes.size === 1 ? ' change' : ' changes')
}

form.addEventListener('input', filter)
form.addEventListener('submit', (event) => event.preventDefault())
form.elements.expand.addEventListener('click', () => {
  const visible = all('main details.item:not([hidden])')
  const open = visible.some((item) => !item.open)
  for (const item of visible) item.open = open
})
document.querySelector('nav').addEventListener('click', (event) => {
  const link = event.target.closest('a')
  if (!link) return
  event.preventDefault()
  const item = document.getElementById(link.hash.slice(1))
  item.hidden = item.closest('section').hidden = false
  item.open = true
  item.firstElementChild.focus({ preventScroll: true })
  item.scrollIntoView()
})
document.addEventListener('keydown', (event) => {
  if (event.key === 'Escape') {
    form.reset()
    filter()
  } else if (event.key === '/' && event.target !== form.elements.search) {
    event.preventDefault()
    form.elements.search.focus()
  }
})
form.hidden = false
filter()
`
