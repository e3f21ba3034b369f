// The page around a widget: its theme, and making elements.

function isDark() {
  const { jpThemeLight, vscodeThemeKind } = document.body.dataset;
  if (jpThemeLight) return jpThemeLight === "false";
  if (vscodeThemeKind) return !vscodeThemeKind.includes("light");
  const isColabDark = document.documentElement.getAttribute("theme") === "dark";
  return isColabDark || document.body.classList.contains("theme-dark");
}

// Gives `node` the palette's CSS variables and keeps them in step. Returns a function that stops it.
function followTheme(node, onChange = () => {}) {
  node.classList.add("te");
  node.classList.toggle("te-dark", isDark());
  const observer = new MutationObserver(() => {
    if (node.classList.contains("te-dark") === isDark()) return;
    node.classList.toggle("te-dark");
    onChange();
  });
  for (const root of [document.body, document.documentElement]) observer.observe(root, { attributes: true });
  return () => observer.disconnect();
}

// Children that are strings become text nodes, so nothing a user typed is ever read as HTML.
function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...children.flat().filter((child) => child));
  return node;
}
