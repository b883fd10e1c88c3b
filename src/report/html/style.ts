export const STYLE = `
:root {
  color-scheme: light dark;
  --page: #fff; --text: #1f2328; --soft: #59636e; --panel: #f6f8fa; --line: #d1d9e0;
  --link: #0969da;
  --green: #116329; --yellow: #7d4e00; --red: #b3202c; --added: #dafbe1; --removed: #ffebe9;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #0d1117; --text: #e6edf3; --soft: #9ba4ae; --panel: #161b22; --line: #3d444d;
    --link: #6cb0ff;
    --green: #6fdd8b; --yellow: #e3b341; --red: #ff9189; --added: #12261e; --removed: #2d1518;
  }
}
* { box-sizing: border-box; }
[hidden] { display: none !important; }
:focus-visible { outline: 2px solid var(--link); outline-offset: 1px; }
html { scroll-padding-top: calc(var(--bar, 48px) + 8px); }
body {
  margin: 0; background: var(--page); color: var(--text); font: 14px/1.5 system-ui, sans-serif;
}
a { color: var(--link); }
code, pre {
  font: 12.5px/1.5 ui-monospace, Menlo, Consolas, 'Liberation Mono', monospace;
  overflow-wrap: anywhere;
}
h1 { margin: 0; font-size: 20px; overflow-wrap: anywhere; }
h1 code { font-size: 0.9em; }
h2 { margin: 20px 0 8px; font-size: 15px; }
header { padding: 16px 20px 12px; }
header p { margin: 4px 0 0; overflow-wrap: anywhere; }
header p a { margin-right: 12px; white-space: nowrap; }
footer, small, output { margin: 4px 0 0; color: var(--soft); }
footer { padding: 12px 20px 24px; border-top: 1px solid var(--line); }
small { display: block; font-size: inherit; }

form {
  position: sticky; top: 0; z-index: 1; display: flex; flex-wrap: wrap; gap: 8px 12px;
  align-items: center;
  padding: 8px 20px; border-block: 1px solid var(--line); background: var(--panel);
}
input, select, button {
  padding: 4px 8px; border: 1px solid var(--line); border-radius: 6px; background: var(--page);
  color: inherit; font: inherit;
}
select:disabled { color: var(--soft); }
input { flex: 1 1 220px; }
select { max-width: 240px; }
output { margin: 0; }

.columns {
  display: grid; grid-template-columns: minmax(260px, 28%) minmax(0, 1fr); gap: 24px;
  padding: 0 20px 40px;
}
main { outline: none; overflow-wrap: anywhere; }
nav[hidden] + main { grid-column: 1 / -1; }
nav {
  position: sticky; top: var(--bar, 48px); align-self: start; overflow: auto; font-size: 13px;
  max-height: calc(100vh - var(--bar, 48px)); overflow-wrap: anywhere;
}
nav ul { margin: 0; padding: 0 2px; list-style: none; }
nav ul ul { margin-left: 5px; padding: 0 0 0 6px; border-left: 1px solid var(--line); }
nav a {
  position: relative; display: block; padding-left: 28px; text-indent: -12px; color: var(--text);
  text-decoration: none; cursor: pointer;
}
nav a[href]:hover { text-decoration: underline; }
nav a:not([href]), nav a.out { color: var(--soft); }
nav a[aria-current] { background: var(--panel); font-weight: bold; }
nav a[aria-expanded='false'] + ul { display: none; }
nav i {
  position: absolute; inset: 0 auto 0 0; width: 16px; text-indent: 0; color: var(--soft);
  font-style: normal;
}
nav i::before { content: '▾'; }
nav [aria-expanded='false'] > i::before { content: '▸'; }
nav span { font-weight: bold; }
summary { cursor: pointer; }
.created { color: var(--green); }
.drifted { color: var(--yellow); }
.deleted { color: var(--red); }

.item, .finding {
  margin: 6px 0; padding: 6px 10px; border: 1px solid var(--line); border-left-width: 4px;
  border-radius: 6px;
}
.item ul, .finding ul { margin: 4px 0; padding-left: 20px; }
.item ul { columns: 440px; column-gap: 32px; }
.item li { break-inside: avoid; }
.item li > a:not(:hover) { color: inherit; text-decoration-color: var(--soft); }
.item li small { display: inline; }
.verified ul { margin: 6px 0; padding: 0; list-style: none; }
.verified li + li { margin: 4px 0 0 24px; }
.alone, .finding > [hidden] + details > summary { display: none; }
.finding > [hidden] + details .alone { display: block; }

.object { display: none; padding-top: 16px; }
.object.current, body:not(.scripted) .object:has(:target) { display: block; }
main:has(.current) #plan, body:not(.scripted) main:has(.object :target) #plan { display: none; }
.object h2 { font-size: 17px; }
.object h2 code { font-size: 0.95em; }
.object ul { padding-left: 20px; }
.is-created { border-left-color: var(--green); }
.is-drifted, .is-warnings { border-left-color: var(--yellow); }
.is-deleted, .is-errors { border-left-color: var(--red); }
pre {
  margin: 8px 0; padding: 6px 0; border-radius: 6px; background: var(--panel);
  white-space: pre-wrap;
}
pre > * {
  display: block; padding: 0 10px 0 calc(10px + 2ch); text-indent: -2ch; text-decoration: none;
}
pre b { color: var(--link); }
pre ins { background: var(--added); color: var(--green); }
pre del { background: var(--removed); color: var(--red); }
pre mark { background: none; color: var(--yellow); }
.table { overflow-x: auto; }
td:not(:first-child) code { display: inline-block; min-width: min(12ch, 18vw); }
table { border-collapse: collapse; }
th, td { padding: 4px 12px; border: 1px solid var(--line); text-align: left; }

@media (max-width: 800px) {
  html { scroll-padding-top: 8px; }
  h1 { font-size: 17px; }
  header, form, footer { padding-inline: 12px; }
  form { position: static; gap: 6px; }
  input { flex-basis: 100%; }
  select { flex: 1 1 30%; min-width: 0; }
  th, td { padding: 4px 6px; }
  .columns { display: flex; flex-direction: column-reverse; gap: 0; padding-inline: 12px; }
  nav { position: static; align-self: stretch; max-height: none; }
}
`
