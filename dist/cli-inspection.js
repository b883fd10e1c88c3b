import{t as toYaml}from"./cli-print.js";import{l as inertJson,u as inline}from"./cli.js";import{i as fenced,t as cell}from"./cli-markup.js";function renderManifests({items,...problems},format){if(format===`json`)return inertJson({objects:items,...problems});let yaml=items.map(({cluster,kustomization,manifest})=>`---
# ${inline(`${cluster} › ${kustomization}`)}
${function(value){let yaml=toYaml(value);return yaml.split(`
`).every(line=>inline(line)===line)?yaml:inertJson(value)}(manifest)}`).join(``);return format===`markdown`?`${fenced(yaml.trimEnd(),`yaml`)}
`:yaml}function columnsOf({name,path,source,foreign,destination,reasons}){return[destination?`${name} → ${destination}`:name,`${source??`this repository`}${foreign?` (elsewhere)`:``}`,path,reasons.join(`; `)||`-`]}function renderListing({items,...problems},format){if(format===`json`)return inertJson({clusters:items,...problems});let header=[`KUSTOMIZATION`,`SOURCE`,`PATH`,`AFFECTED BECAUSE`];return items.map(({path,affected,kustomizations})=>{let rows=kustomizations.map(columnsOf);if(format===`markdown`)return[`### ${cell(path)}
`,...[header,header.map(()=>`---`),...rows.map(row=>row.map(cell))].map(row=>`| ${row.join(` | `)} |`)];let widths=header.map((title,column)=>rows.reduce((widest,row)=>Math.max(widest,row[column]?.length??0),title.length)),aligned=[header,...rows].map(row=>`  ${row.map((text,column)=>text.padEnd(widths[column]??0)).join(`  `)}`.trimEnd());return[`${path}${affected?` (affected)`:``}`,...aligned].map(inline)}).map(lines=>`${lines.join(`
`)}
`).join(`
`)}export{renderListing,renderManifests};