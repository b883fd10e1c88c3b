"use strict";let node_crypto=require("node:crypto");const require_diff_title=require("./cli-diff-title.js"),require_links=require("./cli-links.js"),require_cli=require("./cli.js");function escapeHtml(text){return require_cli.hn(text).replace(/[&<>"']/g,character=>`&#${character.charCodeAt(0)};`)}const link=(url,html)=>`<a href="${escapeHtml(url)}" rel="noreferrer">${html}</a>`,code=text=>`<code>${escapeHtml(text)}</code>`;function htmlPrinter(plan,repositoryUrl){return{words:escapeHtml,strong:text=>`<b>${escapeHtml(text)}</b>`,name:code,message:escapeHtml,source:source=>{let url=require_links.t(source,plan,repositoryUrl),label=code(require_diff_title.H(source));return url?link(url,label):label}}}const LINE_TAGS={"@":`b`,"+":`ins`,"-":`del`,"!":`mark`," ":`span`};function diffLine({mark,text}){return`<${LINE_TAGS[mark]}>${escapeHtml(mark===`@`?text:`${mark} ${text}`)}</${LINE_TAGS[mark]}>`}var Items=class{#plan;#repositoryUrl;#printer;#numbers;#homes=new Map;#count=0;constructor(plan,repositoryUrl){this.#plan=plan,this.#repositoryUrl=repositoryUrl,this.#printer=htmlPrinter(plan,repositoryUrl),this.#numbers=new Map(plan.changes.map((change,index)=>[change,index]))}get changes(){return this.#plan.changes.filter(change=>this.#homes.has(change))}locate=change=>({number:this.#numbers.get(change)??0,item:this.#homes.get(change)??``});print(phrase){return require_diff_title.G(phrase,this.#printer)}#small(phrase){return phrase.length>0?`<small>${this.print(phrase)}</small>`:``}#standsFor(changes){return`data-changes="${changes.map(change=>this.#numbers.get(change)).join(` `)}"`}#list(members){let entries=members.map(({changes,phrase})=>{let source=changes[0]?.source,url=source&&require_links.t(source,this.#plan,this.#repositoryUrl),label=url?link(url,this.print(phrase)):this.print(phrase);return`<li ${this.#standsFor(changes)} title="${escapeHtml(source?require_diff_title.H(source):``)}">${label}</li>`});return entries.length>0?`<ul>${entries.join(``)}</ul>`:``}#newItem(homeOf){let id=`item-${this.#count++}`;for(let change of homeOf)this.#homes.has(change)||this.#homes.set(change,id);return id}finding(finding,look){let{first,others}=finding,subject=require_diff_title.C(first.problem),clusters=JSON.stringify([...new Set([first,...others].flatMap(group=>group.clusters))]),repeats=others.map(other=>`<li>${this.print(require_diff_title.b(this.#plan,other))}</li>`),open=others.length>3?``:` open`;return[`<div class="finding is-${look}" data-clusters="${escapeHtml(clusters)}">`,subject?`<b>${this.print([{name:subject}])}</b>: `:``,escapeHtml(require_diff_title.v(first.problem)),this.#small(require_diff_title.m(this.#plan,first)),others.length>0?`<details${open}><summary>${require_diff_title.h(finding)}</summary><ul>${repeats.join(``)}</ul></details>`:``,`</div>`].join(``)}loss(loss){let byId=require_cli.pi(loss.changes,({id})=>id),members=loss.others.map(change=>({changes:byId.get(change.id)??[],phrase:[{name:change.id},...require_diff_title.z(change)?[` `,...require_diff_title.d]:[]]}));return[`<details open id="${this.#newItem(loss.changes)}" class="item is-deleted" ${this.#standsFor(loss.changes)}>`,`<summary>${this.print(require_diff_title._(this.#plan,loss))}</summary>`,this.#small(require_diff_title.g(loss)),this.#list(members),`</details>`].join(``)}diff(diff,isOpen){let{members,noted,blocks}=diff,id=this.#newItem(noted.flatMap(({changes})=>changes)),standsFor=this.#standsFor(members.flatMap(({changes})=>changes)),phrases=require_diff_title.i(diff)?require_diff_title.r(this.#plan,diff):[],lines=require_diff_title.Z(blocks).map(diffLine);return[`<details${isOpen?` open`:``} id="${id}" class="item is-${require_diff_title.t(diff)}" ${standsFor}>`,`<summary>${this.print(require_diff_title.n(this.#plan,diff,isOpen))}</summary>`,lines.length>0?`<pre>${lines.join(``)}</pre>`:``,this.#small(require_diff_title.f(diff)),this.#list(phrases.map((phrase,index)=>({phrase,changes:members[index]?.changes??[]}))),`</details>`].join(``)}table(columns){let row=cells=>`<tr>${cells.join(``)}</tr>`,rows=(columns[0]?.cells??[]).map((_,index)=>row(columns.map(({cells})=>`<td>${this.print(cells[index]??[])}</td>`))),header=row(columns.map(({title})=>`<th scope="col">${title}</th>`));return rows.length>0?[`<table>${header}${rows.join(`
`)}</table>`]:[]}};const SIGNS={created:`+`,drifted:`~`,deleted:`−`},emptyNode=()=>({changes:[],children:new Map});function ownerTree(changes,locate){let root=emptyNode();for(let change of changes){let owners=require_diff_title.q(change).filter(owner=>owner!==change.id),own=change.destination?`${change.id} on ${change.destination}`:change.id;[change.cluster,...owners.slice(-50),own].reduce((node,label)=>require_cli._i(node.children,label,emptyNode),root).changes.push(change)}let link=(label,change)=>{let{number,item}=locate(change),facts={number:String(number),action:change.action,cluster:change.cluster,risks:JSON.stringify(change.risks),words:[change.id,change.source?.file,...require_diff_title.q(change)].join(` `)},attributes=Object.entries(facts).map(([name,value])=>`data-${name}="${escapeHtml(value)}"`),sign=`<span class="${change.action}" role="img" aria-label="${change.action}">${SIGNS[change.action]}</span>`;return`<a href="#${item}" ${attributes.join(` `)}>${sign} ${breakable(label)}</a>`},list=({children},depth)=>`<ul>${[...children].map(([label,node])=>{let links=node.changes.map(change=>link(label,change)).join(` `);return node.children.size===0?`<li>${links}</li>`:`<li><details${depth===0||children.size===1||changes.length<=40?` open`:``}><summary>${links||breakable(label)}</summary>${list(node,depth+1)}</details></li>`}).join(`
`)}</ul>`;return list(root,0)}const breakable=label=>escapeHtml(label).replaceAll(`/`,`/<wbr>`),SCRIPT=`
const all = (selector, root = document) => [...root.querySelectorAll(selector)]
const form = document.querySelector('form')
const links = all('nav a')
const changes = new Map(links.map((link) => [link.dataset.number, link.dataset]))
const numbersOf = (element) => element.dataset.changes.split(' ')
const ownText = (item) => (item.querySelector('pre') ?? item.firstElementChild).textContent.toLowerCase()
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
    const text = finding.textContent.toLowerCase()
    const isElsewhere = Boolean(cluster) && clusters.length > 0 && !clusters.includes(cluster)
    finding.hidden = isElsewhere || !words.every((word) => text.includes(word))
  }
  for (const link of links) link.classList.toggle('out', !shown.has(link.dataset.number))
  for (const entry of all('nav li')) entry.hidden = !entry.querySelector('a:not(.out)')
  if (isFiltered) for (const branch of all('nav details')) branch.open = true
  for (const section of all('main section'))
    section.hidden = isFiltered && !section.querySelector('.item:not([hidden]), .finding:not([hidden])')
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
`,STYLE=`
:root {
  color-scheme: light dark;
  --page: #fff; --text: #1f2328; --soft: #59636e; --panel: #f6f8fa; --line: #d1d9e0; --link: #0969da;
  --green: #116329; --yellow: #7d4e00; --red: #b3202c; --added: #dafbe1; --removed: #ffebe9;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #0d1117; --text: #e6edf3; --soft: #9ba4ae; --panel: #161b22; --line: #3d444d; --link: #6cb0ff;
    --green: #6fdd8b; --yellow: #e3b341; --red: #ff9189; --added: #12261e; --removed: #2d1518;
  }
}
* { box-sizing: border-box; }
[hidden] { display: none !important; }
:focus-visible { outline: 2px solid var(--link); outline-offset: 1px; }
body { margin: 0; background: var(--page); color: var(--text); font: 14px/1.5 system-ui, sans-serif; }
a { color: var(--link); }
code, pre { font: 12.5px/1.5 ui-monospace, Menlo, Consolas, 'Liberation Mono', monospace; overflow-wrap: anywhere; }
h1 { margin: 0; font-size: 20px; }
h1 code { font-size: 0.9em; }
h2 { margin: 20px 0 8px; font-size: 15px; }
header { padding: 16px 20px 12px; }
header p, small, output { margin: 4px 0 0; color: var(--soft); }
small { display: block; font-size: inherit; }
.skip:not(:focus) { position: absolute; left: -999px; }

form {
  position: sticky; top: 0; z-index: 1; display: flex; flex-wrap: wrap; gap: 8px 12px; align-items: center;
  padding: 8px 20px; border-block: 1px solid var(--line); background: var(--panel);
}
input, select, button {
  padding: 4px 8px; border: 1px solid var(--line); border-radius: 6px; background: var(--page); color: inherit; font: inherit;
}
input { flex: 1 1 220px; }
select { max-width: 240px; }
output { margin: 0; }

.columns { display: grid; grid-template-columns: minmax(260px, 28%) minmax(0, 1fr); gap: 24px; padding: 0 20px 40px; }
main { outline: none; }
nav[hidden] + main { grid-column: 1 / -1; }
nav { position: sticky; top: 48px; align-self: start; max-height: calc(100vh - 48px); overflow: auto; font-size: 13px; }
nav ul { margin: 0; padding: 0 2px; list-style: none; }
nav ul ul { margin-left: 4px; padding-left: 10px; border-left: 1px solid var(--line); }
nav li > a { display: block; padding-left: 26px; text-indent: -13px; }
nav summary { padding-left: 13px; text-indent: -13px; color: var(--soft); }
nav a { color: var(--text); text-decoration: none; }
nav a:hover { text-decoration: underline; }
nav a.out { color: var(--soft); }
nav span { font-weight: bold; }
summary { cursor: pointer; }
.created { color: var(--green); }
.drifted { color: var(--yellow); }
.deleted { color: var(--red); }

.item, .finding {
  margin: 6px 0; padding: 6px 10px; border: 1px solid var(--line); border-left-width: 4px; border-radius: 6px;
  scroll-margin-top: 60px; overflow-wrap: anywhere;
}
.item ul, .finding ul { margin: 4px 0; padding-left: 20px; }
.item ul { columns: 340px; column-gap: 32px; }
.item li { break-inside: avoid; }
.item li a:not(:hover) { color: inherit; text-decoration-color: var(--line); }
.is-created { border-left-color: var(--green); }
.is-drifted, .is-warnings { border-left-color: var(--yellow); }
.is-deleted, .is-errors { border-left-color: var(--red); }
pre { margin: 8px 0; padding: 6px 0; border-radius: 6px; background: var(--panel); white-space: pre-wrap; }
pre > * { display: block; padding: 0 10px 0 calc(10px + 2ch); text-indent: -2ch; text-decoration: none; }
pre b { color: var(--link); }
pre ins { background: var(--added); color: var(--green); }
pre del { background: var(--removed); color: var(--red); }
pre mark { background: none; color: var(--yellow); }
table { border-collapse: collapse; }
th, td { padding: 4px 12px; border: 1px solid var(--line); text-align: left; }

@media (max-width: 800px) {
  .columns { display: block; }
  form, nav { position: static; }
  nav { max-height: 40vh; }
}
`,FATE_NAMES={planned:`is planned`,"no-effect":`is read, and changes nothing`,unread:`is read by nothing`,unknown:`may be read by something that could not be planned`};function section(title,parts){return parts.length>0?`<section><h2>${title}</h2>
${parts.join(`
`)}</section>`:``}function sections(plan,outline,items){let findings=(list,look)=>list.map(each=>items.finding(each,look)),collapsed=(title,parts)=>parts.length>0?[`<details><summary>${items.print(title)}</summary>${parts.join(`
`)}</details>`]:[],standing=(title,problems)=>collapsed(title,findings(require_diff_title.u(problems),`standing`)),paragraph=(isWanted,phrase)=>isWanted?[`<p>${items.print(phrase)}</p>`]:[],line=phrase=>`<div>${items.print(phrase)}</div>`,{unknownFiles,losses,diffs,existingFaults,randomValues}=outline,untouched=plan.untouched.map(({id,cluster,reason})=>line([{name:id},...require_diff_title.M(plan,[cluster]),`: ${require_diff_title.L(reason)}`])),files=plan.files.map(({path,fate})=>line([{name:path},` ${FATE_NAMES[fate]}`]));return[section(`❌ Errors`,findings(outline.errors,`errors`)),section(`❔ Unchecked`,[...findings(outline.unchecked,`unchecked`),...paragraph(unknownFiles.length>0,require_diff_title.w(unknownFiles))]),section(`🔴 Destructive changes`,[...losses.map(loss=>items.loss(loss)),...paragraph(losses.some(({changes})=>changes[0]?.race),[require_diff_title.D])]),section(`⚠️ Warnings`,findings(outline.warnings,`warnings`)),section(`Versions`,items.table(require_links.r(plan,outline.versions))),section(`Diffs`,[...paragraph(diffs.length>0&&plan.changes.some(({blocked})=>blocked),[require_diff_title.E]),...diffs.map(diff=>items.diff(diff,diffs.length<=10))]),section(`Existing drift, not caused by this change`,outline.existingDrift.map(diff=>items.diff(diff,!1))),section(`Also`,[...standing(require_diff_title.p(existingFaults),existingFaults),...standing(require_diff_title.y(randomValues),randomValues),...collapsed([`Changed in Git, and left alone by Flux`],untouched),...collapsed([`What becomes of each changed file`],files)])]}function select(name,values,labelOf=String){return`<select name="${name}" aria-label="Filter by ${name}"><option value="">Any ${name}</option>${[...new Set(values)].map(value=>`<option value="${escapeHtml(value)}">${escapeHtml(labelOf(value))}</option>`).join(``)}</select>`}exports.renderHtml=function(plan,{repositoryUrl}={}){let outline=require_diff_title.o(plan),items=new Items(plan,repositoryUrl),main=sections(plan,outline,items).filter(Boolean).join(`
`),{changes}=items,about=require_diff_title.B([require_diff_title.O(plan),require_diff_title.F(plan)],`. `);return`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${function(){let hashOf=text=>`'sha256-${(0,node_crypto.createHash)(`sha256`).update(text).digest(`base64`)}'`;return`default-src 'none'; img-src data:; style-src ${hashOf(STYLE)}; script-src ${hashOf(SCRIPT)}; base-uri 'none'; form-action 'none'`}()}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>Flux plan: ${escapeHtml(require_diff_title.W(outline.headline))}</title>
<style>${STYLE}</style>
</head>
<body>
<header>
<h1>${require_diff_title.c[outline.verdict]} Flux plan: ${items.print(outline.headline)}</h1>
<p>${items.print(about)}</p>
</header>
${function(plan,changes){let risks=changes.flatMap(change=>change.risks),clusters=[...changes,...plan.errors,...plan.unchecked,...plan.warnings].flatMap(({cluster})=>cluster??[]);return`<form role="search" hidden>
<input type="search" name="search" aria-label="Search" placeholder="Search names, files and diffs ( / )">
${select(`action`,require_diff_title.s)}${select(`risk`,risks,require_diff_title.R)}${select(`cluster`,clusters)}
<button type="button" name="expand">Open or close all</button><output name="count"></output>
</form>`}(plan,changes)}
<a class="skip" href="#plan">Skip the tree of owners</a>
<div class="columns">
<nav aria-label="Owners"${changes.length>0?``:` hidden`}><h2>Owners</h2>${ownerTree(changes,items.locate)}</nav>
<main id="plan" tabindex="-1">
${main}
</main>
</div>
<script>${SCRIPT}<\/script>
</body>
</html>
`};