/** Shows the view that the address names, and keeps the chart and the controls in step with it. */
class Viewer {
  chart = new Chart(byId("chart"), data);
  address = new Address(() => this.arrive(this.address.read()));
  search = new Search();
  hits = [];
  kind = null;
  ordinal = 0;

  views = {
    call: {
      names: data.calls.map((call) =>
        joined(": ", callName(call), call.outcome === "step" && data.headlines[call.step].slice(0, 60)),
      ),
      render: promptView,
      state: atCall,
      call: (ordinal) => ordinal,
      select: (ordinal) => this.chart.selectCall(ordinal),
    },
    compression: {
      names: data.compressions.map((one, at, all) => `${at + 1} of ${all.length}: ${span(one).toLowerCase()}`),
      render: compressionView,
      state: (compression) => ({ compression }),
      call: (ordinal) => this.chart.callBefore(data.compressions[ordinal - 1]),
      select: (ordinal) => this.chart.selectSpan(data.compressions[ordinal - 1]),
    },
    search: {
      names: [],
      render: () => searchView(this.search, this.hits),
      call: () => Number(byId("slider").value),
      select: () => this.chart.selectNothing(),
    },
  };

  get view() {
    return this.views[this.kind];
  }

  draw() {
    this.chart.draw(byId("zoom")?.checked);
    this.view?.select(this.ordinal);
  }

  /** Shows a view, and gives it an address. One that is `continuing` a drag or a word makes no new entry for Back. */
  go(state, continuing = false) {
    continuing ? this.address.replace(state) : this.address.push(state);
    this.#show(state);
  }

  /** Shows a view, and brings the screen and the keyboard to the message that it names, or else to its heading. */
  arrive(state) {
    this.#show(state);
    if (!Object.keys(state).length) return;
    const named = [...byId("panel").querySelectorAll(".message")].find((one) => one.dataset.place === state.at);
    const title = byId("panel").querySelector("h2");
    (named ?? title).focus({ preventScroll: true });
    const { top } = title.getBoundingClientRect();
    if (named) (named.querySelector("mark") ?? named).scrollIntoView({ block: "center" });
    else if (top < 0 || top > innerHeight * 0.75) byId("detail").scrollIntoView();
  }

  #show(state) {
    const { find = "", at } = state;
    if (find !== this.search.text) {
      this.search = new Search((byId("query").value = find));
      this.hits = this.search.pattern ? this.search.hits() : [];
      this.chart.markStretches(stretches(this.hits));
    }
    const before = this.kind;
    [this.kind, this.ordinal] = this.#named(state);
    const { view, ordinal, search } = this;
    if (this.kind !== before) byId("chooser").replaceChildren(...view.names.map((name, n) => new Option(name, n + 1)));
    byId("panel").replaceChildren(html("div", {}, view.render(ordinal, { search, at: Number(at) })));
    buildWhenIdle([...byId("panel").querySelectorAll(".row")]);
    view.select(ordinal);
    this.#setControls();
  }

  /** The view that an address names, or the first one to see if it names none of this run's. */
  #named({ step, call = callOfStep.get(Number(step)), compression }) {
    if (data.calls[call - 1]) return ["call", Number(call)];
    if (data.compressions[compression - 1]) return ["compression", Number(compression)];
    if (this.search.pattern) return ["search", 0];
    return data.compressions.length ? ["compression", 1] : ["call", data.calls.length];
  }

  #setControls() {
    const { kind, view, ordinal, search } = this;
    const call = view.call(ordinal);
    Object.assign(byId("slider"), { value: call, ariaValueText: readout(call) });
    byId("chooser").value = ordinal;
    byId("stepper").hidden = kind === "search";
    byId("previous").ariaDisabled = ordinal === 1;
    byId("next").ariaDisabled = ordinal === view.names.length;
    byId("tab-search").hidden = byId("key-found").hidden = !search.pattern;
    byId("found").textContent = search.pattern ? `Found in ${counted(this.hits.length, "place")}` : "";
    const latest = data.compressions.findLastIndex((one) => this.chart.callBefore(one) <= call) + 1 || 1;
    const compression = kind === "compression" ? ordinal : latest;
    for (const [name, state] of Object.entries({ call: atCall(call), compression: { compression }, search: {} })) {
      const href = hashOf({ ...state, find: search.text });
      Object.assign(byId(`tab-${name}`) ?? {}, { href, ariaCurrent: name === kind });
    }
  }
}

function readout(ordinal) {
  const call = data.calls[ordinal - 1];
  const full = data.managed && `${number(call.full)} with the full history`;
  return joined("\n", callName(call), `${number(call.tokens)} tokens`, full);
}
