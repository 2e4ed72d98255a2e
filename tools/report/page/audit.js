// The runtime summary, and the lists behind its counts.

const clipped = (text) => code(shortened(text, 200));
const parameterName = ({ root, key }) => clipped(root ? `${root}/${key}` : key);

const auditLists = {
  non_finite_gradients: parameterName,
  missing_gradients: parameterName,
  zero_gradients: parameterName,
  tensor_conflicts: ({ static_id, kind, values }) =>
    [clipped(static_id), ` has more than one ${kind}: ${shortened(values.join(", "), 400)}`],
  gradient_conflicts: ({ identity, states, event_ids }) => [parameterName(identity),
    ` is ${states.join(" and ")}, in events ${shortened(event_ids.join(", "), 400)}`],
  identity_mismatches: ({ field, expected, observed }) =>
    [`${field} is `, clipped(observed), ", not ", clipped(expected)],
  saturating_activations: ({ key }) => clipped(key),
};

function auditList(name, items) {
  const list = html("ul");
  const more = inBatches(list, items, 8, (item) => html("li", {}, auditLists[name](item)));
  return items.length > 0 && html("div", {}, html("h3", {}, prose(name)), list, more);
}

function edgeTable(edges) {
  const body = html("tbody");
  const row = ({ from, to, timing }) => html("tr", {},
    [from, to].map((name) => html("td", { class: "text" }, code(shortened(name, 60)))),
    html("td", {}, whole(timing.samples)),
    [timing.avg_ns, timing.min_ns, timing.max_ns].map((ns) => html("td", {}, duration(ns))));
  const heading = (title, i) => html("th", { scope: "col", class: i < 2 ? "text" : "" }, title);
  const slowest = edges.toSorted((a, b) => b.timing.avg_ns - a.timing.avg_ns);
  const headings = ["From", "To", "Samples", "Mean", "Min", "Max"].map(heading);
  return html("div", { class: "card" },
    html("h3", {}, "Edge timings, slowest first"),
    html("div", { class: "scroller" },
      html("table", {}, html("thead", {}, html("tr", {}, headings)), body)),
    inBatches(body, slowest, 10, row));
}

function showAudit(section, { checks: { runtime, audit } }) {
  const names = Object.keys(auditLists);
  const observations = ["tensor", "value", "gradient", "operation"].map((kind) =>
    [`${prose(kind)} records`, runtime[`${kind}_observations`]]);
  const count = (name) => html("span", { class: runtime[name] > 0 ? "alarm" : "" },
    whole(runtime[name]));
  const given = (value, show) => value !== undefined && value !== null && show(value);
  furnish(section, {}, [
    note("A gradient counts by its latest state."),
    html("div", { class: "card" },
      observations.some(([, records]) => records > 0)
        ? figures("tiles", names.map((name) => [prose(name), count(name)]))
        : hint("The trace has no tensor and no op to audit."),
      html("div", { class: "grid lists" }, names.map((name) => auditList(name, audit[name]))),
      audit.unaudited > 0 &&
        note(`Not audited, past the limit on names: ${counted(audit.unaudited, "record")}.`),
      figures("facts", [
        ["Schema", runtime.trace_schema],
        ["Entry point", given(runtime.entrypoint, clipped)],
        ["Profile", given(runtime.profile, clipped)],
        ["Phase", runtime.execution_phase],
        ...observations.map(([name, records]) => [name, whole(records)]),
        ["First non-finite step", given(runtime.first_non_finite_step, whole)],
        ["Mean op duration", given(runtime.avg_operation_duration_ns, duration)],
      ])),
    runtime.edge_timings.length > 0 ? edgeTable(runtime.edge_timings)
      : hint("No edge was timed. Keep the result of ", code("debug.time_edge(from, to)"),
        " in scope while the work between two tensors runs."),
  ]);
}
