export const STYLE = `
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
select:disabled { color: var(--soft); }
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
`
