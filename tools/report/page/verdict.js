// What went wrong first, the other findings, and what the verdict does not cover.

const gravity = (found) => ["info", "low", "medium", "high", "critical"].indexOf(found.severity);
const badge = (found) => html("span", { class: `badge ${found.severity}` }, found.severity);

const headline = (found) => [
  `${titleOf(found)} `,
  found.site && ["in ", code(shortened(found.site, 80))],
  found.step && ` at step ${whole(found.step)}`,
];

function echoesOf(found) {
  const sites = found.echo_sites.map((site, i) => [i > 0 ? ", " : ". It reached ", code(site)]);
  return found.echoes > 0 && [
    html("h3", {}, "Echoes"),
    html("p", {}, `${counted(found.echoes, "later probe")} showed the same fault`,
      found.step && `, up to step ${whole(found.last_step)}`, sites, "."),
  ];
}

function causeOf({ cause }) {
  return cause && html("div", { class: "cause" },
    html("h3", {}, "Cause"),
    figures("pairs", [
      ["Mechanism", prose(cause.mechanism)],
      ["Op", cause.op && code(shortened(cause.op, 200))],
      ["Input", cause.input && code(shortened(cause.input, 200))],
      ["Row", cause.row],
      ["Channel", cause.channel],
      ["Slot", cause.slot],
      ["Would fit", cause.scale_exponent && `scaled by 2^${cause.scale_exponent}`],
    ]));
}

/** A row for each site, in the order of their last probes, and a column for each step. */
function historyOf({ history }) {
  const steps = [...new Set(history.map(([step]) => step))];
  const sites = new Map();
  for (const [step, site, role, figure, bad] of history) {
    const key = `${role} ${site}`;
    const row = sites.get(key) ?? { site, role, cells: new Map() };
    row.cells.set(step, bad > 0 ? html("span", { class: "alarm" }, `${whole(bad)} non-finite`)
      : figure === null ? "finite" : number(figure));
    sites.delete(key);
    sites.set(key, row);
  }
  const row = ({ site, role, cells }) => html("tr", {},
    html("td", { class: "text" }, code(shortened(site, 60)), role === "gradient" && " gradient"),
    steps.map((step) => html("td", {}, cells.get(step))));
  return history.some(([, , , figure]) => figure !== null) && html("div", { class: "history" },
    html("h3", {}, "What led up to it, by largest magnitude"),
    html("div", { class: "scroller" }, html("table", {},
      html("thead", {}, html("tr", {}, html("th", { class: "text" }, "Step"),
        steps.map((step) => html("th", { scope: "col" }, whole(step))))),
      html("tbody", {}, [...sites.values()].map(row)))));
}

function account(found, { verdict, timeline }) {
  const row = timeline.tensors.find((each) => each.name === found.site && each.role === found.role);
  const open = row && { href: "#tensors", onclick: () => revealTensor(row) };
  const site = found.site && code(shortened(found.site, 200));
  const exact = (value) => (Number.isSafeInteger(value) ? whole(value) : number(value, 6));
  const time = found.milliseconds && new Date(found.milliseconds).toISOString();
  return [
    html("p", { class: "message" }, site && [`${prose(found.role)} `, site, " "], found.message),
    html("div", { class: "account" },
      html("div", {},
        html("h3", {}, "Where"),
        figures("pairs", [
          ["Site", site && (open ? html("a", open, site.cloneNode(true)) : site.cloneNode(true))],
          ["Role", site && found.role],
          ["Step", found.step && `${whole(found.step)}, in ${found.phase}`],
          ["Index", found.index && `[${found.index.join(", ")}]`],
          ["Request", found.scope && code(found.scope)],
          verdict.ranks[found.run]
            ? ["Rank", !found.joint && verdict.ranks[found.run]
              + (found.other_ranks ? ` and ${whole(found.other_ranks)} more` : "")]
            : ["Start", verdict.runs > 1 && `${found.run + 1} of ${verdict.runs}`],
          ["Time", time && `${time.slice(0, 19).replace("T", " ")} UTC`],
          ["Found", found.from_replay && "on reading the trace"],
          ["Bundle", found.bundle && code(found.bundle)],
        ])),
      causeOf(found),
      found.evidence.length > 0 && html("div", {},
        html("h3", {}, "Evidence"),
        figures("pairs", found.evidence.map(([name, value]) => [name, exact(value)]))),
      html("div", { class: "wide" },
        found.advice && [
          html("h3", {}, "What to try"),
          html("p", { class: "advice" }, found.advice),
        ],
        echoesOf(found)),
      historyOf(found)),
  ];
}

/** The mood, the heading and the text of a run with no first cause. */
function withoutCause({ verdict, timeline }) {
  if (timeline.rows === 0 && verdict.analyses.length > 0) {
    return ["unknown", "No finding above Low", "The trace has only analyses, which are below."];
  }
  if (timeline.rows === 0) {
    return ["unknown", "Nothing was checked", [
      "The trace has no tensor and no scalar, so it says nothing about the run's health. Probe ",
      "the model with ", code("debug.activation(name, tensor)"), " and ", code("debug.loss(value)"),
      ", and see that the program got as far as the first of them."]];
  }
  if (timeline.faults > 0) {
    return ["medium", "Some values were not finite",
      `No finding covers them, but ${counted(timeline.faults, "probe")} had a NaN or an ` +
      "infinity. The curves and the table of tensors show where."];
  }
  const minor = verdict.findings.length;
  return ["healthy", "No problem found",
    `Nothing went wrong in the ${counted(timeline.rows, "probe")} that the trace records.` +
    (minor > 0 ? ` See ${counted(minor, "minor finding")} below.` : "")];
}

function verdictCard(run) {
  const cause = run.verdict.findings[run.verdict.first_cause];
  if (cause) {
    return html("div", { class: `card verdict ${cause.severity}` },
      html("p", { class: "kicker" }, badge(cause), "What went wrong first"),
      html("h1", {}, headline(cause)),
      account(cause, run));
  }
  const [mood, heading, text] = withoutCause(run);
  return html("div", { class: `card verdict ${mood}` },
    html("h1", {}, heading), html("p", { class: "message" }, text));
}

function otherFindings(run) {
  const others = run.verdict.findings.filter((_, index) => index !== run.verdict.first_cause);
  const serious = (found) => found.severity === "high" || found.severity === "critical";
  others.sort((a, b) => serious(b) - serious(a)); // so that none hides behind "Show more"
  const list = html("div", { class: "card findings" });
  const entry = (found) => html("details", { class: found.severity },
    html("summary", {}, badge(found), headline(found),
      found.scope && [" of request ", code(shortened(found.scope, 40))]),
    account(found, run));
  const heading = others.length < run.verdict.findings.length ? "Other findings" : "Findings";
  const more = inBatches(list, others, 6, entry);
  return others.length > 0 && [html("h2", {}, `${heading} (${whole(others.length)})`), list, more];
}

function caveats({ verdict, timeline }) {
  const sentences = [
    ...verdict.caveats,
    timeline.left_out > 0 && `The charts and the table leave out ` +
      `${counted(timeline.left_out, "probe")}, of sites past the page's limit.`,
    timeline.stepless > 0 &&
      `The charts leave out ${counted(timeline.stepless, "probe")} with no step.`,
  ].filter(Boolean);
  return sentences.length > 0 &&
    html("ul", { class: "caveats", "aria-label": "Caveats" },
      sentences.map((text) => html("li", {}, text)));
}

function showVerdict(section, run) {
  const { verdict, timeline } = run;
  const positive = (count) => count > 0 && whole(count);
  fill(section, verdictCard(run), otherFindings(run), caveats(run), figures("facts", [
    ["Steps", positive(verdict.steps)],
    ["Skipped steps", positive(timeline.skipped_steps)],
    ["Sites", whole(verdict.sites)],
    ["Probes", whole(timeline.rows)],
    ["Requests", positive(verdict.requests)],
    [verdict.jobs === 1 ? "Ranks" : "Starts", verdict.runs > 1 && whole(verdict.runs)],
    ...verdict.facts.map(([key, value]) => [shortened(key, 40), shortened(value, 200)]),
  ]));
}
