// SPDX-License-Identifier: MIT OR Apache-2.0
// Names reach the page only through textContent and title, never as markup.
"use strict";

const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const { frames, node_frames: nodeFrames, node_depths: depths } = data;
const nodeCount = nodeFrames.length;
const PAGE = 100; // rows that a table grows by
const LEVEL = 18; // pixels a level of the flame graph
const HUES = [210, 130, 270, 180, 55, 235, 90, 0];

const view = {
  only: data.facets.map(() => -1), // the one value of each facet to keep
  search: "",
  sort: data.unit ? "self" : "calls",
  reverse: false,
  rows: PAGE,
  chosen: -1, // a frame
  zoom: -1, // a node
};

// The nodes below node n are those from n + 1 up to ends[n].
const parents = new Int32Array(nodeCount);
const ends = new Int32Array(nodeCount).fill(nodeCount);
const open = [];
for (let n = 0; n < nodeCount; n++) {
  while (open.length > depths[n]) ends[open.pop()] = n;
  parents[n] = open.at(-1) ?? -1;
  open.push(n);
}

const calls = new Float64Array(frames.length);
for (const [, callee, count] of data.calls ?? []) calls[callee] += count;
const allCalls = calls.reduce((a, b) => a + b, 0);
const texts = frames.map(([name, image]) => `${name} ${data.images[image]}`.toLowerCase());

let levels = 1; // the most that the flame graph has shown
let nodeTotals, selves, totals, whole, facetSums, matches;

// Adds up the samples that the facets keep. A facet's own sums ignore its own choice.
function count() {
  nodeTotals = new Float64Array(nodeCount);
  selves = new Float64Array(frames.length);
  totals = new Float64Array(frames.length);
  facetSums = data.facets.map((facet) => new Float64Array(facet.labels.length));
  whole = 0;
  data.sample_weights.forEach((weight, s) => {
    const misses = (facet, f) => view.only[f] >= 0 && facet.values[s] !== view.only[f];
    const first = data.facets.findIndex(misses);
    if (first !== data.facets.findLastIndex(misses)) return;
    data.facets.forEach((facet, f) => {
      if (first < 0 || first === f) facetSums[f][facet.values[s]] += weight;
    });
    if (first >= 0) return;
    const node = data.sample_nodes[s];
    nodeTotals[node] += weight;
    selves[nodeFrames[node]] += weight;
    whole += weight;
  });
  for (let n = nodeCount - 1; n >= 0; n--) {
    if (parents[n] >= 0) nodeTotals[parents[n]] += nodeTotals[n];
  }
  // A recursive function counts only where it is outermost.
  const counted = new Int32Array(frames.length);
  for (let n = 0; n < nodeCount; n++) {
    if (n < counted[nodeFrames[n]]) continue;
    counted[nodeFrames[n]] = ends[n];
    totals[nodeFrames[n]] += nodeTotals[n];
  }
  if (view.zoom >= 0 && !nodeTotals[view.zoom]) view.zoom = -1;
}

function search() {
  const words = view.search.toLowerCase().split(/\s+/);
  matches = texts.map((text) => words.every((word) => text.includes(word)));
}

function add(parent, tag, text = "", className = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  element.className = className;
  return element;
}

const integers = new Intl.NumberFormat("en");
const amount = (n) => (data.unit?.startsWith("ms") ? (n / 1e6).toFixed(3) : integers.format(n));
const percent = (part, all) => `${((100 * part) / (all || 1)).toFixed(2)}%`;

// A row of numbers, an image if one is given, and a name over a bar.
function addRow(body, { numbers, image, name, share, chosen, click }) {
  const row = add(body, "tr", "", chosen ? "chosen" : "");
  for (const number of numbers) add(row, "td", number, "number");
  if (image !== undefined) add(row, "td", image, "image quiet").title = image;
  const cell = add(row, "td", "", "name");
  cell.style.setProperty("--share", share);
  add(cell, "button", name).title = name;
  row.onclick = click;
}

function addFrameRow(body, frame, numbers, share) {
  const [name, image] = frames[frame];
  const click = () => change({ chosen: frame });
  addRow(body, { numbers, image: data.images[image], name, share, chosen: frame === view.chosen, click });
}

function drawFacets() {
  data.facets.forEach((facet, f) => {
    const section = $(`facet-${facet.name}`);
    const sums = facetSums[f];
    const all = sums.reduce((a, b) => a + b, 0);
    const order = [...sums.keys()].filter((v) => sums[v] > 0 || v === view.only[f]);
    order.sort((a, b) => sums[b] - sums[a]);
    const shown = order.filter((v, rank) => rank < 10 * PAGE || v === view.only[f]);
    section.querySelector("small").textContent =
      view.only[f] >= 0 ? "click it again for all"
      : shown.length < order.length ? `the top ${shown.length} of ${order.length}` : "click to filter";
    const body = section.querySelector("tbody");
    body.replaceChildren();
    for (const v of shown) {
      const share = percent(sums[v], all);
      const chosen = v === view.only[f];
      const click = () => change({ only: view.only.with(f, chosen ? -1 : v) });
      addRow(body, { numbers: [amount(sums[v]), share], name: facet.labels[v], share, chosen, click });
    }
  });
}

function drawTable() {
  const columns = [
    data.unit && { key: "self", values: selves, all: whole, show: amount },
    data.stacks && { key: "total", values: totals, all: whole, show: amount },
    data.calls && { key: "calls", values: calls, all: allCalls, show: integers.format },
  ].filter(Boolean);
  const sorted = columns.find((column) => column.key === view.sort);
  const text = (f) => (view.sort === "image" ? data.images[frames[f][1]] : texts[f]);
  const order = sorted
    ? (a, b) => sorted.values[b] - sorted.values[a] || totals[b] - totals[a]
    : (a, b) => (text(a) > text(b)) - (text(a) < text(b)) || selves[b] - selves[a];
  const rows = [...frames.keys()].filter((f) => matches[f] && (totals[f] || calls[f]));
  rows.sort(view.reverse ? (a, b) => order(b, a) : order);
  if (view.chosen < 0) view.chosen = rows[0] ?? -1;

  $("table").replaceChildren();
  const head = add(add($("table"), "thead"), "tr");
  for (const key of [...columns.map((column) => column.key), "image", "symbol"]) {
    const isNumber = key !== "image" && key !== "symbol";
    const cell = add(head, "th", "", isNumber ? "number" : "");
    add(cell, "button", key);
    cell.colSpan = isNumber ? 2 : 1;
    cell.id = `sort-${key}`;
    if (key === view.sort) cell.ariaSort = isNumber === view.reverse ? "ascending" : "descending";
    cell.onclick = () => change({ sort: key, reverse: key === view.sort && !view.reverse });
  }
  const body = add($("table"), "tbody");
  const bar = sorted ?? columns[0];
  for (const f of rows.slice(0, view.rows)) {
    const numbers = columns.flatMap((c) => [c.show(c.values[f]), percent(c.values[f], c.all)]);
    addFrameRow(body, f, numbers, percent(bar.values[f], bar.all));
  }
  const own = rows.reduce((sum, f) => sum + selves[f], 0);
  $("table-note").textContent =
    integers.format(rows.length) + (data.unit ? `, with ${amount(own)} ${data.unit}` : "");
  $("more").hidden = rows.length <= view.rows;
}

// The chosen function's callers and callees, each with what passed through that call.
function neighbours() {
  const sides = [new Map(), new Map()];
  const credit = (side, frame, n) => n && sides[side].set(frame, (sides[side].get(frame) ?? 0) + n);
  for (const [caller, callee, count] of data.calls ?? []) {
    if (callee === view.chosen && caller !== null) credit(0, caller, count);
    if (caller === view.chosen) credit(1, callee, count);
  }
  const counted = sides.map(() => new Int32Array(frames.length));
  const once = (side, frame, n) => {
    if (n < counted[side][frame]) return;
    counted[side][frame] = ends[n];
    credit(side, frame, nodeTotals[n]);
  };
  for (let n = 0; n < nodeCount; n++) {
    if (parents[n] < 0) continue;
    const caller = nodeFrames[parents[n]];
    if (nodeFrames[n] === view.chosen) once(0, caller, n);
    if (caller === view.chosen) once(1, nodeFrames[n], n);
  }
  return sides.map((side) => [...side].sort((a, b) => b[1] - a[1]));
}

function drawDetail() {
  const f = view.chosen;
  $("detail").hidden = f < 0;
  if (f < 0) return;
  const hasCallers = data.stacks || Boolean(data.calls?.some(([caller]) => caller !== null));
  $("chosen").textContent = frames[f][0];
  $("chosen-note").textContent = [
    data.images[frames[f][1]],
    data.unit && `self ${amount(selves[f])} ${data.unit}`,
    data.stacks && `total ${amount(totals[f])}`,
    data.calls && `${integers.format(calls[f])} calls`,
    !hasCallers && "record with -g for callers and callees",
  ].filter(Boolean).join(" \u00b7 ");
  neighbours().forEach((entries, side) => {
    const table = $(["callers", "callees"][side]);
    table.replaceChildren();
    table.hidden = !hasCallers;
    const head = add(add(table, "thead"), "tr");
    add(head, "th", data.calls ? "calls" : data.unit, "number").colSpan = 2;
    add(head, "th", entries.length ? table.id : `no ${table.id}`).colSpan = 2;
    const body = add(table, "tbody");
    const all = data.calls ? entries.reduce((sum, [, n]) => sum + n, 0) : totals[f];
    for (const [frame, n] of entries) {
      const share = percent(n, all);
      addFrameRow(body, frame, [data.calls ? integers.format(n) : amount(n), share], share);
    }
  });
}

function hue(image) {
  const name = data.images[image];
  return name === "vmlinux" ? "28 80%" : name === "[unknown]" ? "0 0%" : `${HUES[(image + 3) % HUES.length]} 55%`;
}

// Only the frames that are wide enough to see become elements.
function drawFlame() {
  const flame = $("flame");
  if (!data.stacks) {
    $("flame-note").textContent = "this capture has no stacks; record with -g";
    return;
  }
  const span = view.zoom < 0 ? whole : nodeTotals[view.zoom];
  const least = (2 * span) / flame.clientWidth;
  const searching = view.search.trim() !== "";
  const boxes = document.createDocumentFragment();
  const box = (n, start, weight, above) => {
    const level = n < 0 ? 0 : depths[n] + 1;
    levels = Math.max(levels, level + 1);
    const frame = nodeFrames[n];
    const [name, image] = n < 0 ? ["all", 0] : frames[frame];
    const total = n < 0 ? whole : nodeTotals[n];
    const element = add(boxes, "div", weight > 12 * least ? name : "");
    element.classList.toggle("above", above);
    element.classList.toggle("chosen", frame === view.chosen);
    element.classList.toggle("match", searching && n >= 0 && matches[frame]);
    element.title = `${name}\n${n < 0 ? "" : `${data.images[image]}: `}${amount(total)} ${data.unit}, ${percent(total, whole)}`;
    element.style.cssText = `left:${(100 * start) / span}%;width:${(100 * weight) / span}%;` +
      `top:${LEVEL * level}px;--hue:${hue(image)};--shade:${22 + (((frame ?? 0) * 7) % 9)}%`;
    element.onclick = () => change({ zoom: n, chosen: frame ?? view.chosen });
  };
  const below = (parent, start) => {
    for (let n = parent + 1; n < (parent < 0 ? nodeCount : ends[parent]); n = ends[n]) {
      if (nodeTotals[n] > least) {
        box(n, start, nodeTotals[n], false);
        below(n, start);
      }
      start += nodeTotals[n];
    }
  };
  for (let n = view.zoom; ; n = parents[n]) {
    box(n, 0, span, n !== view.zoom);
    if (n < 0) break;
  }
  below(view.zoom, 0);
  // It never shrinks, so that the page does not move under the pointer.
  flame.style.height = `${LEVEL * levels}px`;
  flame.replaceChildren(boxes);

  let matched = 0;
  for (let n = 0; searching && n < nodeCount; n = matches[nodeFrames[n]] ? ends[n] : n + 1) {
    if (matches[nodeFrames[n]]) matched += nodeTotals[n];
  }
  $("flame-note").textContent = searching
    ? `${percent(matched, whole)} is in or under a match`
    : "callers are above; click a frame to zoom in, and one above it to zoom out";
}

function change(changes) {
  Object.assign(view, changes);
  if ("only" in changes) {
    count();
    drawFacets();
  }
  if ("search" in changes) search();
  drawTable();
  drawDetail();
  drawFlame();
}

document.title = $("title").textContent = data.title;
for (const [name, text] of data.facts) {
  const pair = add($("facts"), "div");
  add(pair, "dt", name);
  add(pair, "dd", name === "Started" ? new Date(Number(text)).toUTCString() : text);
}
for (const warning of data.warnings) add($("warnings"), "li", warning);
for (const facet of data.facets) {
  const section = add($("facets"), "section");
  section.id = `facet-${facet.name}`;
  add(add(section, "h2", facet.name), "small");
  add(add(add(section, "div"), "table"), "tbody");
}
$("search").oninput = () => change({ search: $("search").value, rows: PAGE });
$("more").onclick = () => change({ rows: view.rows * 4 });
$("theme").onclick = () => {
  const style = document.documentElement.style;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
};
onkeydown = (event) => {
  if (event.key === "Escape") change({ zoom: -1 });
  if (event.key === "/" && event.target !== $("search")) {
    event.preventDefault();
    $("search").focus();
  }
};
onresize = drawFlame;
change({ only: view.only, search: "" });
