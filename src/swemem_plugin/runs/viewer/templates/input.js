/** What the pointer and the keyboard do. */

/** Returns a function that moves to a call or a compression. A drag or a held key makes one entry for Back. */
function mover(viewer) {
  let [pressed, moved] = [false, false];
  for (const type of ["pointerdown", "pointerup", "pointercancel", "keydown", "keyup"]) {
    addEventListener(type, ({ repeat }) => repeat || ([pressed, moved] = [type.endsWith("down"), false]), true);
  }
  return (kind, ordinal) => {
    const { names, state } = viewer.views[kind];
    if (!names[ordinal - 1]) return;
    viewer.go({ ...state(Number(ordinal)), find: viewer.search.text }, moved);
    moved = pressed;
  };
}

function wireChart({ chart }, move) {
  const tip = byId("tip");
  const pointed = (event) => event.clientX - chart.element.getBoundingClientRect().left;
  chart.element.onclick = (event) => {
    const marked = event.target.dataset.compression;
    move(marked ? "compression" : "call", marked ?? chart.callAt(pointed(event)));
  };
  chart.element.onpointermove = (event) => {
    const [x, marked] = [pointed(event), data.compressions[event.target.dataset.compression - 1]];
    tip.hidden = false;
    tip.textContent = marked
      ? `${span(marked)} compressed\n${number(marked.spanTokens)} → ${number(marked.summaryTokens)} tokens`
      : readout(chart.callAt(x));
    const left = x > chart.width / 2 ? x - tip.offsetWidth - 14 : x + 14;
    tip.style.left = `${Math.max(0, Math.min(left, chart.width - tip.offsetWidth))}px`;
  };
  chart.element.onpointerleave = () => (tip.hidden = true);
}

function wireSearch(viewer) {
  const query = byId("query");
  let searchedFrom = {};
  query.oninput = () => {
    const searching = viewer.kind === "search";
    if (!searching) searchedFrom = viewer.view.state(viewer.ordinal);
    viewer.go({ ...(query.value.trim() ? {} : searchedFrom), find: query.value }, searching);
  };
  query.onkeydown = ({ key }) => {
    if (key === "Enter" && viewer.search.pattern) follow(viewer, { find: query.value });
  };
}

function follow(viewer, state) {
  viewer.address.push(state);
  viewer.arrive(state);
}

function onKey(event, viewer, move) {
  const { target, key } = event;
  if (target.matches("#query, select") || event.ctrlKey || event.metaKey || event.altKey) return;
  const step = !target.matches("input") && !event.shiftKey && { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (step) {
    move(viewer.kind, viewer.ordinal + step);
    if (!target.isConnected) byId("panel").querySelector("h2").focus({ preventScroll: true });
  } else if (key === "/") {
    byId("query").focus();
    byId("query").select();
  } else return;
  event.preventDefault();
}

function onClick(event, viewer) {
  const anchor = event.target.closest("a[href^='#']");
  if (!anchor || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  anchor.closest("nav") ? viewer.go(stateOf(anchor.hash)) : follow(viewer, stateOf(anchor.hash));
}

function start() {
  const viewer = new Viewer();
  const [move, { chart }] = [mover(viewer), viewer];
  wireChart(viewer, move);
  wireSearch(viewer);
  byId("slider").oninput = () => move("call", byId("slider").value);
  byId("chooser").onchange = () => move(viewer.kind, byId("chooser").value);
  byId("previous").onclick = () => move(viewer.kind, viewer.ordinal - 1);
  byId("next").onclick = () => move(viewer.kind, viewer.ordinal + 1);
  Object.assign(byId("zoom") ?? {}, { checked: chart.largestFull > 5 * chart.largest, onchange: () => viewer.draw() });
  addEventListener("keydown", (event) => onKey(event, viewer, move));
  addEventListener("click", (event) => onClick(event, viewer));
  addEventListener("resize", () => viewer.draw());
  viewer.draw();
  viewer.arrive(viewer.address.read());
}

if (data.calls.length) start();
