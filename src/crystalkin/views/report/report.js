// The table of queries. Only one page of rows is in the document, so its speed does not depend on their number.

const PAGE = 100;
const byId = (id) => document.getElementById(id);
const { queries, groups, verdicts } = JSON.parse(byId("data").textContent);
const verdictNames = new Map(verdicts);
const verdictRanks = new Map(verdicts.map(([verdict], rank) => [verdict, rank]));
const collator = new Intl.Collator("en", { numeric: true });
const headings = [...document.querySelectorAll("#queries th")];

for (const query of queries) {
  const texts = [query.id, query.formula, query.label, query.match, query.relation];
  query.searched = texts.join("\n").toLowerCase();
}

let sorted = queries;
let kept = queries;
let start = 0;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function unfold(query, row, button) {
  const open = button.ariaExpanded !== "true";
  button.ariaExpanded = open;
  // The details were escaped when the report was written.
  const details = element("td", { colSpan: headings.length }, element("div", { innerHTML: query.details }));
  if (open) row.after(element("tr", { className: "details" }, details));
  else row.nextElementSibling.remove();
}

function rowOf(query) {
  const button = element("button", { ariaExpanded: false, title: "Show the evidence" }, query.id);
  const formula = (query.formula ?? "").split(/([\d.]+)/);
  const row = element(
    "tr",
    {},
    element("td", {}, button),
    element("td", {}, element("span", { className: `verdict ${query.verdict}` }, verdictNames.get(query.verdict))),
    element("td", {}, ...formula.map((text, n) => (n % 2 ? element("sub", {}, text) : text))),
    element("td", { innerHTML: groups[query.group] ?? "" }),
    ...[query.set, query.match, query.relation].map((text) => element("td", {}, text ?? "")),
    ...[query.index, query.shift?.toFixed(2)].map((text) => element("td", { className: "number" }, text ?? "")),
  );
  button.addEventListener("click", () => unfold(query, row, button));
  return row;
}

function show(first) {
  start = first;
  const page = kept.slice(start, start + PAGE);
  document.querySelector("#queries tbody").replaceChildren(...page.map(rowOf));
  const [from, to, total] = [start + 1, start + page.length, kept.length].map((n) => n.toLocaleString("en"));
  byId("shown").textContent = kept.length ? `${from} to ${to} of ${total}` : "No query fits the filter.";
  byId("previous").disabled = start === 0;
  byId("next").disabled = start + PAGE >= kept.length;
}

function filter() {
  const words = byId("filter").value.toLowerCase().split(/\s+/);
  const [set, verdict] = [byId("set").value, byId("verdict").value];
  kept = sorted.filter(
    (query) =>
      (!set || query.set === set) &&
      (!verdict || query.verdict === verdict) &&
      words.every((word) => query.searched.includes(word)),
  );
  show(0);
}

// Empty cells go last in both directions.
function sortBy(heading) {
  const column = heading.dataset.column;
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of headings) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const key = column === "verdict" ? (query) => verdictRanks.get(query.verdict) : (query) => query[column];
  sorted = queries.slice().sort((first, second) => {
    const [a, b] = [key(first), key(second)];
    if (a === null || b === null) return (a === null) - (b === null);
    return sign * (typeof a === "number" ? a - b : collator.compare(a, b));
  });
  filter();
}

function turn(pages) {
  show(start + pages * PAGE);
  byId("filter").scrollIntoView();
}

for (const heading of headings) heading.addEventListener("click", () => sortBy(heading));
for (const id of ["filter", "set", "verdict"]) byId(id).addEventListener("input", filter);
byId("previous").addEventListener("click", () => turn(-1));
byId("next").addEventListener("click", () => turn(1));
filter();
