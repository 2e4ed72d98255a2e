// The table of tensors, a page at a time, and the history of the selected one.

const pageSize = 15;
const byText = new Intl.Collator("en", { numeric: true }).compare;
const tally = (count) => (count === undefined ? "–" : whole(count));

const tensorColumns = [
  { key: "order", title: "#", about: "The order of first appearance", show: whole },
  { key: "name", title: "Name", text: true },
  { key: "role", title: "Role", text: true },
  { key: "type", title: "Type", text: true },
  { key: "probes", title: "Probes", show: whole },
  { key: "faults", title: "Not finite", about: "Probes with unexpected values", show: tally },
  { key: "min", title: "Min", about: "Over the run" },
  { key: "max", title: "Max", about: "Over the run" },
  { key: "mean", title: "Mean", about: "As last measured" },
  { key: "stddev", title: "Std", about: "As last measured" },
  { key: "norm", title: "Norm", about: "As last measured" },
  {
    key: "zeros",
    title: "Zeros",
    about: "As last measured",
    show: (share) => (share === null ? "–" : `${number(100 * share)}%`),
  },
];

/** What was not measured comes last, in either direction. */
function sortedBy(tensors, { key, text }, direction) {
  const absent = (tensor) => (tensor[key] ?? null) === null;
  const compare = text ? byText : (a, b) => Number(a) - Number(b);
  return tensors.toSorted((a, b) => absent(a) - absent(b) || direction * compare(a[key], b[key]));
}

function tensorHistory(tensor, { verdict }) {
  const linesOf = (figure) => tensor.phases
    .map((each) => ({ label: each.phase, ...bandOf(unpackTrack(each[figure]).values) }))
    .filter((line) => line.highs.length > 0);
  const spansOf = (kind) => tensor.phases.flatMap((each) => unpackTrack(each.range)[kind]);
  const [ranges, norms] = [linesOf("range"), linesOf("norm")];
  const [faults, expected] = [spansOf("faults"), spansOf("expected")];
  const snapshots = unpackHistograms(tensor.histograms);
  const findings = verdict.findings.filter((found) =>
    found.step && found.site === tensor.name && found.role === tensor.role);
  const over = (title, lines) => chart(title, { lines, faults, expected, findings });
  const charts = [
    ranges.length > 0 && over("Range", ranges),
    ranges.length === 0 && faults.length + expected.length > 0 && over("Non-finite steps", []),
    norms.length > 0 && over("L2 norm", norms),
    snapshots.length > 0 && histogramChart(snapshots),
  ];
  const missing = [ranges.length === 0 && "range", snapshots.length === 0 && "histogram"];
  return [
    html("h3", { class: "subject" }, `${prose(tensor.role)} `, code(tensor.name)),
    tensor.expected > 0 &&
      note(`${counted(tensor.expected, "probe")} had non-finite values that were expected.`),
    html("div", { class: "grid" }, charts),
    missing.some(Boolean) && hint(
      `The trace has no ${missing.filter(Boolean).join(" or ")} of this tensor at any step. ` +
      "A trace has what the rest of the pipeline measures: add ",
      code("tv::collect::measure<>"), "."),
  ];
}

function tensorRow(tensor, selected, select) {
  const cell = ({ key, text, show = text ? String : number }) => {
    if (key === "name") {
      const button = { "aria-pressed": selected, title: tensor.name };
      return html("th", { scope: "row" }, html("button", button, html("bdi", {}, tensor.name)));
    }
    const alarm = key === "faults" && tensor.faults > 0 ? "alarm" : undefined;
    return html("td", { class: text ? "text" : alarm }, show(tensor[key]));
  };
  return html("tr", { onclick: select }, tensorColumns.map(cell));
}

/** Turns the table to a tensor, and selects it. */
const revealTensor = (tensor) => dispatchEvent(new CustomEvent("reveal", { detail: tensor }));

function showTensors(section, run) {
  const { tensors } = run.timeline;
  if (tensors.length === 0) {
    section.append(hint("No tensor was recorded. Call ", code("debug.activation(name, tensor)"),
      ", ", code("debug.gradient"), " or ", code("debug.parameter"), "."));
    return;
  }
  tensors.forEach((tensor, index) => {
    tensor.order = index + 1;
    tensor.type = shortened(`${tensor.dtype} ${tensor.shape ?? ""}`.trim(), 40) || "–";
    tensor.words = `${tensor.name} ${tensor.role} ${tensor.dtype}`.toLowerCase();
  });
  let [sorting, direction] = [tensorColumns[0], 1];
  let [matches, page, selected] = [tensors, 0, null];

  const body = html("tbody");
  const status = html("output");
  const history = html("div", { id: "history" });
  const select = (tensor) => {
    selected = tensor;
    body.querySelectorAll("button").forEach((button, row) =>
      button.setAttribute("aria-pressed", matches[page * pageSize + row] === tensor));
    fill(history, tensorHistory(tensor, run));
  };
  const turnTo = (wanted) => {
    const last = Math.max(0, Math.ceil(matches.length / pageSize) - 1);
    page = clamp(wanted, 0, last);
    const rows = matches.slice(page * pageSize, (page + 1) * pageSize);
    fill(body, rows.map((tensor) => tensorRow(tensor, tensor === selected, () => select(tensor))));
    status.textContent = rows.length === 0 ? "No match"
      : `${whole(page * pageSize + 1)}–${whole(page * pageSize + rows.length)} of ` +
        whole(matches.length);
    previous.setAttribute("aria-disabled", page === 0); // `disabled` would drop the focus
    next.setAttribute("aria-disabled", page === last);
  };
  const refresh = () => {
    const words = search.value.toLowerCase().split(/\s+/);
    const found = tensors.filter((tensor) => words.every((word) => tensor.words.includes(word)));
    matches = sortedBy(found, sorting, direction);
    const order = direction > 0 ? "ascending" : "descending";
    headings.forEach((heading, i) =>
      heading.setAttribute("aria-sort", tensorColumns[i] === sorting ? order : "none"));
    turnTo(0);
  };
  const headings = tensorColumns.map((column) => {
    const onclick = () => {
      const usual = column.text || ["order", "min"].includes(column.key) ? 1 : -1;
      [sorting, direction] = [column, column === sorting ? -direction : usual];
      refresh();
    };
    return html("th", { scope: "col", class: column.text && "text" },
      html("button", { onclick, title: column.about }, column.title));
  });
  const search = html("input", {
    type: "search",
    placeholder: "Search by name, role or type",
    "aria-label": "Search tensors",
    oninput: refresh,
  });
  const previous = html("button", { onclick: () => turnTo(page - 1) }, "Previous");
  const next = html("button", { onclick: () => turnTo(page + 1) }, "Next");

  furnish(section, {}, [
    note("Figures cover the finite values. Min and max are over the run, and the later columns " +
      "are as last measured."),
    html("div", { class: "card" },
      html("div", { class: "controls" }, search, status,
        tensors.length > pageSize && html("span", { class: "choice" }, previous, next)),
      html("div", { class: "scroller" },
        html("table", {}, html("thead", {}, html("tr", {}, headings)), body))),
    history,
  ]);

  addEventListener("reveal", ({ detail: tensor }) => {
    search.value = "";
    refresh();
    turnTo(Math.floor(matches.indexOf(tensor) / pageSize));
    select(tensor);
  });
  const cause = run.verdict.findings[run.verdict.first_cause];
  const culprit = tensors.find(({ name, role }) => name === cause?.site && role === cause?.role);
  revealTensor(culprit ?? tensors[0]);
}
