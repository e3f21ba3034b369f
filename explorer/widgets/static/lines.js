// A kernel's source with its trace. The kernel sends it as HTML, with the user's text already escaped.

function render({ model, el }) {
  const choose = ({ target }) => {
    const row = target.closest("tr[tabindex]");
    if (!row) return;
    model.set("line", Number(row.dataset.line));
    model.save_changes();
  };
  const onkeydown = (event) => event.key === "Enter" && (event.stopPropagation(), choose(event));
  const root = element("div", { class: "te-lines", "data-lm-suppress-shortcuts": true, onclick: choose, onkeydown });
  const mark = () => {
    for (const row of root.querySelectorAll("tr[tabindex]")) {
      row.setAttribute("aria-current", String(Number(row.dataset.line) === model.get("line")));
    }
  };
  const draw = () => {
    root.innerHTML = model.get("html");
    mark();
  };
  model.on("change:html", draw);
  model.on("change:line", mark);
  // In a long listing, as PTX is, the line that matters is far down. It has no place until the tab shows.
  const shown = new ResizeObserver(() => {
    const row = root.querySelector("[aria-current=true]");
    if (!row || !root.clientHeight) return;
    const below = row.getBoundingClientRect().bottom - root.getBoundingClientRect().bottom;
    if (below > 0) root.scrollTop += below + root.clientHeight / 2;
    shown.disconnect();
  });
  shown.observe(root);
  el.append(root);
  draw();
  return followTheme(root);
}

export default { render };
