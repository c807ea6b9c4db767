/** The address holds the state, as #call=N or #compression=N, so that any view can be linked to. */
function start() {
  const chart = new Chart(byId("chart"), data);
  const [slider, chooser, zoom, tip] = ["slider", "chooser", "zoom", "tip"].map(byId);
  const views = {
    call: {
      names: data.calls.map((call) =>
        joined(": ", callName(call), call.outcome === "step" && data.steps[call.step].headline.slice(0, 60)),
      ),
      render: promptView,
      call: (ordinal) => ordinal,
      select: (ordinal) => chart.selectCall(ordinal),
    },
    compression: {
      names: data.compressions.map((one, place, all) => `${place + 1} of ${all.length}: ${span(one).toLowerCase()}`),
      render: compressionView,
      call: (ordinal) => chart.callBefore(data.compressions[ordinal - 1]),
      select: (ordinal) => chart.selectSpan(data.compressions[ordinal - 1]),
    },
  };
  let kind, ordinal, pendingAddress;
  const exists = (newKind, newOrdinal) => views[newKind].names[newOrdinal - 1];

  function follow() {
    const asked = /^#(call|compression)=(\d+)$/.exec(location.hash)?.slice(1);
    const first = data.compressions.length ? ["compression", 1] : ["call", data.calls.length];
    show(...(asked && exists(...asked) ? asked : first));
  }

  function show(newKind, newOrdinal) {
    const view = views[newKind];
    clearTimeout(pendingAddress);
    if (newKind !== kind) chooser.replaceChildren(...view.names.map((name, place) => new Option(name, place + 1)));
    [kind, ordinal] = [newKind, Number(newOrdinal)];
    chooser.value = ordinal;
    slider.value = view.call(ordinal);
    slider.setAttribute("aria-valuetext", readout(view.call(ordinal)));
    byId("previous").setAttribute("aria-disabled", ordinal === 1);
    byId("next").setAttribute("aria-disabled", ordinal === view.names.length);
    for (const tab of document.querySelectorAll("nav a")) tab.setAttribute("aria-current", tab.id === `tab-${kind}`);
    byId("tab-call").href = `#call=${view.call(ordinal)}`;
    byId(`tab-${kind}`).href = `#${kind}=${ordinal}`;
    byId("panel").replaceChildren(html("div", {}, ...view.render(ordinal)));
    view.select(ordinal);
  }

  function go(newKind, newOrdinal) {
    if (!exists(newKind, newOrdinal)) return;
    show(newKind, newOrdinal);
    // Browsers refuse addresses that change as fast as a dragged slider.
    pendingAddress = setTimeout(() => history.replaceState(null, "", `#${kind}=${ordinal}`), 150);
  }

  function readout(ordinal) {
    const call = data.calls[ordinal - 1];
    const full = call.budget && `${number(call.full)} with the full history`;
    return joined("\n", callName(call), `${number(call.tokens)} tokens`, full);
  }

  function draw() {
    chart.draw(zoom?.checked);
    if (kind) views[kind].select(ordinal);
  }

  const pointed = (event) => event.clientX - chart.element.getBoundingClientRect().left;
  chart.element.onclick = (event) => {
    const marked = event.target.dataset.compression;
    go(marked ? "compression" : "call", marked ?? chart.callAt(pointed(event)));
  };
  chart.element.onpointermove = (event) => {
    const [x, marked] = [pointed(event), data.compressions[event.target.dataset.compression - 1]];
    tip.hidden = false;
    tip.textContent = marked
      ? `${span(marked)} compressed\n${number(marked.spanTokens)} → ${number(marked.summaryTokens)} tokens`
      : readout(chart.callAt(x));
    tip.style.left = `${Math.max(0, x > chart.width / 2 ? x - tip.offsetWidth - 14 : x + 14)}px`;
  };
  chart.element.onpointerleave = () => (tip.hidden = true);
  slider.oninput = () => go("call", slider.value);
  chooser.onchange = () => go(kind, chooser.value);
  byId("previous").onclick = () => go(kind, ordinal - 1);
  byId("next").onclick = () => go(kind, ordinal + 1);
  if (zoom) Object.assign(zoom, { checked: chart.largestFull > 5 * chart.largest, onchange: draw });
  addEventListener("popstate", follow);
  addEventListener("resize", draw);
  draw();
  follow();
}

if (data.calls.length) start();
