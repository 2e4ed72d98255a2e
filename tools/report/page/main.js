const element = (id) => document.getElementById(id);
const recorded = JSON.parse(element("run").textContent);

const { files } = recorded.verdict;
const source = (files[0] ?? "").split("/").at(-1) +
  (files.length > 1 ? ` and ${counted(files.length - 1, "more file")}` : "");
furnish(element("source"), { title: files.join("\n") }, [source]);

// A finding may be of a step that sampling left out.
const flagged = recorded.verdict.findings.map((found) => Number(found.step));
zoom.all = extent([...(recorded.timeline.steps ?? []), ...flagged]);

showVerdict(element("verdict"), recorded);
showAnalyses(element("analyses"), recorded);
document.title = `${document.querySelector("h1").textContent} · ${source} · tensorvigil`;

// The verdict is painted before the rest is built.
await new Promise((resume) => requestAnimationFrame(() => setTimeout(resume)));
showCurves(element("curves"), recorded);
showFlow(element("flow"), recorded);
showTensors(element("tensors"), recorded);
showAudit(element("audit"), recorded);
