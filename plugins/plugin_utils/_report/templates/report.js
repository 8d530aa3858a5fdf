const search = document.getElementById("search");
const filters = [...document.querySelectorAll("[data-filter]")];
const nodes = [...document.querySelectorAll(".tile")].map((tile) => {
  const details = document.getElementById(tile.dataset.node);
  return { tile, details, status: details.dataset.status, words: details.dataset.words.toLowerCase() };
});
const others = [...document.querySelectorAll(".others")].map((panel) => {
  return { panel, ...panel.dataset, names: panel.querySelector(".body").textContent.split(", ") };
});

function applyFilters() {
  const status = filters.find((button) => button.ariaPressed === "true")?.dataset.filter;
  const text = search.value.trim().toLowerCase();
  for (const node of nodes) {
    node.tile.hidden = node.details.hidden = (status && node.status !== status) || !node.words.includes(text);
  }
  for (const { panel, ...group } of others) {
    const names = group.words.includes(text) ? group.names : group.names.filter((name) => name.toLowerCase().includes(text));
    panel.hidden = (status && group.status !== status) || !names.length;
    panel.open = names.length < Math.min(group.names.length, 200);
    panel.querySelector("b").textContent = names.length;
    panel.querySelector(".body").textContent = names.join(", ");
  }
  document.getElementById("no-match").hidden = Boolean(document.querySelector(":is(.tile, .others):not([hidden])"));
}

function reveal(hash) {
  const target = document.getElementById(hash.slice(1));
  if (target?.tagName === "DETAILS") {
    target.hidden = false;
    target.open = true;
  }
}

search.addEventListener("input", applyFilters);
for (const button of filters) {
  button.addEventListener("click", () => {
    for (const other of filters) other.ariaPressed = String(other === button && other.ariaPressed !== "true");
    applyFilters();
  });
}
document.addEventListener("click", (event) => reveal(event.target.closest("a")?.hash ?? ""));
reveal(location.hash);

for (const block of navigator.clipboard ? document.querySelectorAll("pre.commands") : []) {
  const text = [...block.children].map((line) => line.textContent).join("\n");
  const button = block.appendChild(document.createElement("button"));
  button.textContent = "Copy";
  button.addEventListener("click", () => navigator.clipboard.writeText(text).then(() => (button.textContent = "Copied")));
}
