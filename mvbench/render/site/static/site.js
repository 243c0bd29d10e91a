// Sorting, filtering and pairwise comparison. All state is in the URL, so every view has a link.
"use strict";

const filters = document.getElementById("filters");
const search = document.getElementById("search");
const queryAll = (selector, root = document) => [...root.querySelectorAll(selector)];
const getSortableTables = (root) => queryAll(".ranking, .heat, .sorted", root);
const initialRows = new Map(getSortableTables().map((table) => [table, [...table.tBodies[0].rows]]));

function selectOption(state, name) {
  const inputs = queryAll(`input[name=${name}]`, filters);
  const input = inputs.find(({ value }) => value === state.get(name)) ?? inputs[0];
  input.checked = true;
  return input.value;
}

function getCellValue(row, column) {
  const cells = [...row.cells].flatMap((cell) => Array(cell.colSpan).fill(cell));
  return cells[column].dataset.value;
}

function sortTable(table, key, order) {
  const headers = [...table.tHead.rows[0].cells];
  const column = headers.findIndex((header) => header.dataset.sort === key);
  const rows = [...initialRows.get(table)];
  headers.forEach((header) => header.removeAttribute("aria-sort"));
  if (column >= 0) {
    headers[column].setAttribute("aria-sort", order);
    const sign = order === "ascending" ? 1 : -1;
    const isText = headers[column].classList.contains("text");
    rows.sort((first, second) => {
      const [a, b] = [getCellValue(first, column), getCellValue(second, column)];
      // Rows without a value come last in either order.
      if (a === undefined || b === undefined) return (a === undefined) - (b === undefined);
      return sign * (isText ? a.localeCompare(b) : a - b);
    });
  }
  table.tBodies[0].append(...rows);
}

// If a chart's URL has the fragment #`kind`, its CSS fades the methods of all other kinds.
function fadeCharts(panel, kind) {
  for (const element of queryAll("picture > *", panel)) {
    const attribute = element.hasAttribute("srcset") ? "srcset" : "src";
    const file = element.getAttribute(attribute).split("#")[0];
    element.setAttribute(attribute, kind === "all" ? file : `${file}#${kind}`);
  }
}

function addRow(section, tag, texts) {
  const row = section.insertRow();
  for (const text of texts) row.appendChild(document.createElement(tag)).textContent = text;
  row.cells[0].className = "text";
  return row;
}

function showPairwiseComparison(panel, state) {
  const container = panel.querySelector(".pairwise");
  if (!container) return;
  const selects = queryAll("select", container);
  const [a, b] = selects.map((select, side) => {
    const index = [...select.options].findIndex(({ value }) => value === state.get(select.name));
    return (select.selectedIndex = index < 0 ? side : index);
  });
  const names = selects.map((select) => select.selectedOptions[0].text);
  const { outcomes, p, groups } = JSON.parse(container.dataset.pairs);
  const letters = [...(outcomes?.[a].split(",")[b] ?? "")];
  const [heatmap, table] = [panel.querySelector(".heat"), container.querySelector("table")];
  const [headers, ...scores] = [heatmap.tHead.rows[0], ...[a, b].map((index) => initialRows.get(heatmap)[index])];

  table.replaceChildren();
  addRow(table.createTHead(), "th", ["Dataset", ...names, "Lead"]);
  const body = table.createTBody();
  [...headers.cells].slice(1).forEach((header, d) => {
    const cells = scores.map((row) => row.cells[d + 1]);
    const difference = 100 * (cells[0].dataset.value - cells[1].dataset.value);
    const differenceText = difference.toLocaleString("en", { signDisplay: "exceptZero", minimumFractionDigits: 1, maximumFractionDigits: 1 });
    const row = addRow(body, "td", [header, ...cells].map((cell) => cell.textContent).concat(differenceText));
    row.cells[3].className = { w: "best", l: "best", t: "quiet" }[letters[d]] ?? "";
  });

  const countOutcomes = (letter) => letters.filter((outcome) => outcome === letter).length;
  const [minIndex, maxIndex] = [Math.min(a, b), Math.max(a, b)];
  const isTied = groups.some(([first, last]) => first <= minIndex && maxIndex <= last);
  const pValueText = p ? ` (p ${p[a].split(",")[b].replace(/^(?!<)/, "= ")})` : "";
  const overall = isTied ? "Overall they cannot be told apart" : `Overall ${names[+(b < a)]} is clearly ahead`;
  const countsText = `${names[0]} wins on ${countOutcomes("w")}, ties on ${countOutcomes("t")} and loses on ${countOutcomes("l")}; a lead in bold is beyond the seeds’ noise. `;
  container.querySelector(".outcome").textContent =
    a === b ? "Pick two different methods." : outcomes || p ? `${outcomes ? countsText : ""}${overall}${pValueText}.` : "One seed cannot tell a lead from noise.";
  container.hidden = false;
}

function showRankings(state, applySort) {
  const [metric, suite, kind] = ["metric", "suite", "kind"].map((name) => selectOption(state, name));
  queryAll("[data-kind]").forEach((element) => (element.hidden = kind !== "all" && element.dataset.kind !== kind));
  for (const section of queryAll(".ranking-section")) {
    section.hidden = suite !== "all" && section.id !== suite;
    const panels = queryAll(".panel", section);
    const activePanel = panels.find((panel) => panel.dataset.metric === metric) ?? panels[0];
    panels.forEach((panel) => (panel.hidden = panel !== activePanel));
    activePanel.querySelector(".none").hidden = queryAll("tr[data-kind]", activePanel).some((row) => !row.hidden);
    getSortableTables(activePanel).forEach((table) => applySort(table, "place"));
    fadeCharts(activePanel, kind);
    showPairwiseComparison(activePanel, state);
  }
}

function showDatasets(state, applySort) {
  const [table] = getSortableTables();
  const query = (search.querySelector("input").value = state.get("find") ?? "");
  const words = query.toLowerCase().split(/\s+/);
  const rows = initialRows.get(table);
  rows.forEach((row) => (row.hidden = !words.every((word) => row.textContent.toLowerCase().includes(word))));
  document.querySelector(".none").hidden = rows.some((row) => !row.hidden);
  applySort(table, "name");
}

function renderPage() {
  const state = new URLSearchParams(location.search);
  const order = state.get("order") === "descending" ? "descending" : "ascending";
  const applySort = (table, defaultKey) => sortTable(table, state.get("sort") ?? defaultKey, order);
  (filters ? showRankings : showDatasets)(state, applySort);
}

function updateUrl(values, historyMethod = "pushState") {
  const url = new URL(location.href);
  Object.entries(values).forEach(([name, value]) => url.searchParams.set(name, value));
  history[historyMethod](null, "", url);
  renderPage();
}

if (filters || search) {
  (filters ?? search).hidden = false;
  filters?.parentElement.addEventListener("change", ({ target }) => updateUrl({ [target.name]: target.value }));
  search?.addEventListener("input", ({ target }) => updateUrl({ find: target.value }, "replaceState"));
  for (const header of queryAll("th[data-sort]")) {
    header.querySelector("button").addEventListener("click", () => {
      const oppositeOrder = { ascending: "descending", descending: "ascending" };
      const order = oppositeOrder[header.getAttribute("aria-sort")] ?? header.dataset.first;
      updateUrl({ sort: header.dataset.sort, order });
    });
  }
  addEventListener("popstate", renderPage);
  renderPage();
}

for (const code of queryAll("pre code")) {
  const button = Object.assign(document.createElement("button"), { className: "copy", textContent: "Copy" });
  button.addEventListener("blur", () => (button.textContent = "Copy"));
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(code.textContent);
      button.textContent = "Copied";
    } catch {
      // Browsers deny clipboard access to pages that are served without HTTPS.
      getSelection().selectAllChildren(code);
      button.textContent = "Selected";
    }
  });
  code.before(button);
}
