// Builds elements. A string only ever becomes a text node, so no name can become markup.

/** Spells out the characters that would reverse the text after them. */
const inOrder = (text) =>
  text.replace(/[\u202a-\u202e\u2066-\u2069]/g, (mark) => `\\u${mark.charCodeAt(0).toString(16)}`);

function furnish(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) {
      node.addEventListener(name.slice(2), value);
    } else if (name === "style") {
      Object.assign(node.style, value); // the page's policy forbids the attribute
    } else if (value !== undefined) {
      node.setAttribute(name, value);
    }
  }
  for (const child of children.flat(Infinity)) {
    if (child) {
      node.append(typeof child === "string" ? inOrder(child) : child);
    }
  }
  return node;
}

/** Children may be nested in arrays, and falsy ones are left out. */
const html = (tag, attributes = {}, ...children) =>
  furnish(document.createElement(tag), attributes, children);

const svg = (tag, attributes = {}, ...children) =>
  furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function fill(node, ...children) {
  node.replaceChildren();
  return furnish(node, {}, children);
}

const code = (text) => html("code", {}, text);
const note = (...text) => html("p", { class: "note" }, text);
/** Stands where the trace has nothing to show. */
const hint = (...text) => html("p", { class: "hint" }, text);

/** Names and values, without those whose value is falsy. */
function figures(kind, pairs) {
  const item = ([name, value]) =>
    value && html("div", {}, html("dt", {}, name), html("dd", {}, value));
  return html("dl", { class: kind }, pairs.map(item));
}

/** Buttons of which one is pressed. */
function choice(label, options, pressed, choose) {
  const press = (chosen) => {
    buttons.forEach((button, i) => button.setAttribute("aria-pressed", options[i] === chosen));
  };
  const buttons = options.map((option) => {
    const onclick = () => {
      press(option);
      choose(option);
    };
    return html("button", { onclick }, option);
  });
  press(pressed);
  return html("span", { class: "choice", role: "group", "aria-label": label }, buttons);
}

/** Appends `batch` items to `list`, and gives a button that appends more. */
function inBatches(list, items, batch, render) {
  let shown = 0;
  const extend = (count) => {
    furnish(list, {}, items.slice(shown, shown + count).map(render));
    shown += count;
    more.hidden = shown >= items.length;
    more.textContent = `Show more (${whole(items.length - shown)} left)`;
  };
  const more = html("button", { class: "more", onclick: () => extend(4 * batch) });
  extend(batch);
  return more;
}

/** Calls `draw` once the node is laid out, and whenever its width changes. */
function onWidth(node, draw) {
  let width = 0;
  new ResizeObserver(() => {
    if (node.clientWidth > 0 && node.clientWidth !== width) {
      width = node.clientWidth;
      requestAnimationFrame(draw);
    }
  }).observe(node);
}

const tip = document.body.appendChild(html("div", { id: "tip", role: "status", hidden: "" }));

/** Shows the read-out beside a point of the window. */
function showTip(x, y, ...lines) {
  fill(tip, lines).hidden = false;
  const left = x + 14 + tip.offsetWidth < innerWidth ? x + 14 : x - 14 - tip.offsetWidth;
  tip.style.left = `${Math.max(4, left)}px`;
  tip.style.top = `${clamp(y + 14, 4, innerHeight - tip.offsetHeight - 4)}px`;
}

function hideTip() {
  tip.hidden = true;
}

addEventListener("scroll", hideTip, { capture: true, passive: true });
