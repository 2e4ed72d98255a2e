// The loss, the gradient norm and the other scalars.

function curveChart(title, curves, { verdict }) {
  const tracks = curves.map((curve) => unpackTrack(curve.track));
  const label = (curve) => [
    curve.name || "all gradients",
    curve.phase !== "training" && !curve.validation && curve.phase,
    verdict.runs > 1 && runName(verdict, curve.run) + (curve.and_later ? " and later" : ""),
  ].filter(Boolean).join(", ");
  return chart(title, {
    lines: curves.map((curve, i) => ({ label: label(curve), ...bandOf(tracks[i].values) })),
    faults: tracks.flatMap((track) => track.faults),
    expected: tracks.flatMap((track) => track.expected),
    findings: verdict.findings.filter((found) => found.step),
  });
}

function otherScalars(byName, run) {
  const results = html("div");
  const show = (query) => {
    const grid = html("div", { class: "grid" });
    const matches = byName.filter(([name]) => name.toLowerCase().includes(query.toLowerCase()));
    fill(results, grid, matches.length === 0 && hint("No scalar has such a name."),
      inBatches(grid, matches, 3, ([name, curves]) => curveChart(name, curves, run)));
  };
  show("");
  const search = html("input", {
    type: "search",
    placeholder: `Search ${counted(byName.length, "scalar")}`,
    "aria-label": "Search scalars",
    oninput: () => show(search.value),
  });
  return byName.length > 0 &&
    [byName.length > 3 && html("div", { class: "controls" }, search), results];
}

function showCurves(section, run) {
  const { losses, gradients } = run.timeline;
  const charts = [
    losses.length > 0 && curveChart("Loss", losses, run),
    gradients.total.some((curve) => curve.track.values) &&
      curveChart("Gradient norm", gradients.total, run),
  ];
  const byName = [...Map.groupBy(run.timeline.scalars, (curve) => curve.name)];
  if (byName.length === 1) { // alone, it would have a whole row
    charts.push(curveChart(...byName.pop(), run));
  }
  const scalars = otherScalars(byName, run);
  furnish(section, {}, [
    (charts.some(Boolean) || scalars) && note(
      "Drag to zoom. Where steps are merged, a band spans their least and greatest value.",
      run.verdict.requests > 0 && " Requests lie over each other, each from its own step 0; " +
        "memory and the other gauges go by the steps of all."),
    html("div", { class: "grid" }, charts),
    scalars,
    !charts[0] && hint("No loss was recorded. Call ", code("debug.loss(value)"), " in each step."),
    !charts[1] && noGradientNorms(run),
    gradients.split && note("The trace has many gradients out of step order, so the norm of a " +
      "step may be that of only some of them."),
  ]);
}

function noGradientNorms({ timeline }) {
  const gradients = timeline.tensors.filter((each) => each.role === "gradient");
  if (gradients.length === 0) {
    return hint("No gradient was recorded. Call ", code("debug.gradient(name, tensor)"),
      " after the backward pass.");
  }
  const measured = gradients.some((each) => each.norm !== null);
  if (measured && timeline.stepless > 0) {
    return hint("The gradients have no step. Give each record one, to see them over time.");
  }
  if (measured || gradients.every((each) => each.faults + each.expected === each.probes)) {
    return hint("There is no norm to draw: in every step, some gradient was not finite.");
  }
  return hint("The gradients' norms were not measured. Add ", code("tv::preset::training"), " or ",
    code("tv::collect::measure<>"), " to the pipeline.");
}
