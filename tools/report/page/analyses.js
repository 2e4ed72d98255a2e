// The results that the run recorded: checks, forecasts and comparisons.

function analysisTable({ columns, rows }) {
  const isText = columns.map((_, i) => rows.some((row) => typeof row[i] === "string"));
  const spelt = (cell) =>
    typeof cell === "string" ? cell : Number.isSafeInteger(cell) ? whole(cell) : number(cell);
  const look = (i) => ({ class: isText[i] ? "text" : "" });
  const body = html("tbody");
  const row = (cells) => html("tr", {}, cells.map((cell, i) => html("td", look(i), spelt(cell))));
  const headings = columns.map((name, i) => html("th", { scope: "col", ...look(i) }, prose(name)));
  return [
    html("div", { class: "scroller" },
      html("table", {}, html("thead", {}, html("tr", {}, headings)), body)),
    inBatches(body, rows, 10, row),
  ];
}

/** The ops of a graph's table that lie on the fault's path, or else on the critical one. */
function pathDrawing({ kind, columns, rows }) {
  const all = rows.map((row) => Object.fromEntries(columns.map((name, i) => [name, row[i]])));
  const faulty = all.some((row) => row.section === "fault_path");
  const ops = all
    .filter((row) => row.section === (faulty ? "fault_path" : "critical_path"))
    .sort((a, b) => a.place - b.place);
  if (kind !== "graph_analysis" || ops.length === 0) {
    return null;
  }
  const items = ops.map(({ op, place, microseconds }, i) => {
    const between = place - (ops[i - 1]?.place ?? 0) - 1;
    return [
      between > 0 && html("li", { class: "gap" }, counted(between, "op")),
      html("li", { class: faulty && i === ops.length - 1 ? "at-fault" : "" },
        code(shortened(String(op), 48)),
        Number.isFinite(microseconds) && html("small", {}, duration(microseconds * 1e3))),
    ];
  });
  return [
    note(faulty ? "The path to the fault:" : "The slowest ops of the critical path, in order:"),
    html("ol", { class: "path" }, items),
  ];
}

function analysisCard(result, { runs, ranks }) {
  const rank = ranks[result.run];
  return html("div", { class: "card analysis" },
    html("h3", {}, result.severity && [html("span", { class: result.severity }, badge(result))],
      `${prose(result.kind)} at step ${whole(result.step)}`,
      result.scope && [" of request ", code(shortened(result.scope, 40))],
      rank ? !result.joint && ` on rank ${rank}`
        : runs > 1 && ` in start ${result.run + 1} of ${runs}`),
    html("p", { class: "message" }, result.headline),
    pathDrawing(result),
    result.notes.map((text) => note(text)),
    result.rows.length > 0 && analysisTable(result),
    result.rows_left_out > 0 && note(`Not shown: ${counted(result.rows_left_out, "more row")}.`),
    result.others > 0 && note(`Not shown: ${whole(result.others)} more of this kind.`));
}

function showAnalyses(section, { verdict }) {
  const { analyses } = verdict;
  if (analyses.length === 0) {
    section.remove();
    document.querySelector('nav [href="#analyses"]').remove();
  }
  furnish(section, {}, analyses.map((result) => analysisCard(result, verdict)));
}
