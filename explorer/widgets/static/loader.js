// Never shown: it only carries plotly.js to the page.

export default { initialize: ({ model }) => void installPlotly(model.get("gzipped")) };
