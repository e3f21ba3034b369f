// One figure.

function render({ model, el }) {
  ensurePlotly(model);
  const canvas = new Canvas((point) => model.send({ kind: "click", point }));
  const show = () => canvas.show(model.get("figure_json"));
  el.style.minWidth = "0";
  el.append(canvas.node);
  model.on("change:figure_json", show);
  show();
  return () => canvas.remove();
}

export default { render };
