/** Round numbers from 0 to at most `limit`, about `count` of them. */
function ticks(limit, count) {
  const power = 10 ** Math.floor(Math.log10(Math.max(1, limit / count)));
  const gap = power * [1, 2, 5, 10].find((factor) => factor * power >= limit / count);
  return Array.from({ length: Math.floor(limit / gap) + 1 }, (_, place) => place * gap);
}

/** Calls are evenly spaced, as on the slider, and the axis names their steps. Calls are numbered from 1. */
class Chart {
  static margin = { left: 46, right: 12, top: 18, bottom: 24 };

  constructor(element, { calls, compressions, managed }) {
    Object.assign(this, { element, calls, compressions, managed });
    this.stretches = [];
    this.largest = calls.reduce((most, call) => Math.max(most, call.tokens, call.budget), 1);
    this.largestFull = Math.max(this.largest, calls.at(-1).full);
    [this.behind, this.found, this.inFront] = [svg("g", {}), svg("g", {}), svg("g", { class: "selection" })];
  }

  x(call) {
    const { left, right } = Chart.margin;
    return left + ((call - 1) / Math.max(1, this.calls.length - 1)) * (this.width - left - right);
  }

  y(tokens) {
    const { top, bottom } = Chart.margin;
    return top + (1 - tokens / this.ceiling) * (this.height - top - bottom);
  }

  callAt(x) {
    const share = (x - this.x(1)) / (this.x(this.calls.length) - this.x(1) || 1);
    return 1 + Math.round(Math.min(1, Math.max(0, share)) * (this.calls.length - 1));
  }

  /** The call at whose prompt a compression is marked: the last one before it. */
  callBefore(compression) {
    return Math.max(1, compression.nextCall - 1);
  }

  draw(zoomed) {
    ({ width: this.width, height: this.height } = this.element.getBoundingClientRect());
    this.ceiling = zoomed ? this.largest * 1.15 : this.largestFull * 1.02;
    const line = (key) =>
      "M" + this.calls.map((call, place) => `${this.x(place + 1).toFixed(1)} ${this.y(call[key]).toFixed(1)}`).join("L");
    this.element.replaceChildren();
    fill(this.element, {}, [
      this.behind,
      svg("path", { class: "area", d: `${line("tokens")}V${this.y(0)}H${this.x(1)}Z` }),
      this.axes(),
      this.managed && svg("path", { class: "full", d: line("full") }),
      this.calls[0].budget > 0 && svg("path", { class: "budget", d: line("budget") }),
      svg("path", { class: "sent", d: line("tokens") }),
      this.calls.map((call, place) => call.refused && this.glyph(place + 1, "m-4-4l8 8m0-8l-8 8", { class: "refused" })),
      this.compressions.map((compression, place) => this.mark(compression, place + 1)),
      this.found,
      this.inFront,
    ]);
    this.markStretches(this.stretches);
  }

  axes() {
    const short = new Intl.NumberFormat("en-US", { notation: "compact", maximumFractionDigits: 1 });
    const levels = ticks(this.ceiling, 5).flatMap((tokens) => [
      svg("path", { class: "grid", d: `M${this.x(1)} ${this.y(tokens)}H${this.width - Chart.margin.right}` }),
      svg("text", { x: this.x(1) - 8, y: this.y(tokens) + 4, "text-anchor": "end" }, short.format(tokens)),
    ]);
    const steps = new Set(ticks(this.calls.at(-1).step, this.width / 80).map((step) => step || 1));
    const labels = [...steps].filter((step) => callOfStep.has(step)).map((step) => {
      const place = { x: this.x(callOfStep.get(step)), y: this.height - 6, "text-anchor": "middle" };
      return svg("text", place, step === 1 ? "step 1" : String(step));
    });
    return [...levels, ...labels];
  }

  glyph(call, shape, attributes) {
    return svg("path", { ...attributes, d: `M${this.x(call)} ${this.y(this.calls[call - 1].tokens)}${shape}` });
  }

  mark(compression, ordinal) {
    const r = this.compressions.length * 16 > this.width ? 4 : 7;
    const kind = compression.trigger === "forced" ? "mark forced" : "mark";
    const diamond = `m0 ${-r}l${r} ${r}l${-r} ${r}l${-r} ${-r}z`;
    return this.glyph(this.callBefore(compression), diamond, { class: kind, "data-compression": ordinal });
  }

  /** Underlines the stretches of calls, each as [first, last], whose prompts held a text. */
  markStretches(stretches) {
    this.stretches = stretches;
    const line = ([first, last]) => svg("path", { class: "found", d: `M${this.x(first)} ${this.y(0)}H${this.x(last)}` });
    this.found.replaceChildren(...stretches.map(line));
  }

  selectNothing() {
    this.behind.replaceChildren();
    this.inFront.replaceChildren();
  }

  selectCall(call) {
    const [x, y] = [this.x(call), this.y(this.calls[call - 1].tokens)];
    this.behind.replaceChildren();
    this.inFront.replaceChildren(
      svg("path", { class: "cursor", d: `M${x} ${Chart.margin.top}V${this.y(0)}` }),
      svg("circle", { class: "dot", cx: x, cy: y, r: 5.5 }),
    );
  }

  selectSpan(compression) {
    const [from, to] = [compression.first, compression.last + 1].map((step) =>
      this.x(Math.min(callOfStep.get(step) ?? Infinity, this.callBefore(compression))),
    );
    const [top, call] = [Chart.margin.top, this.callBefore(compression)];
    this.behind.replaceChildren(svg("path", { class: "span", d: `M${from} ${top}H${to}V${this.y(0)}H${from}Z` }));
    this.inFront.replaceChildren(
      svg("path", { class: "bracket", d: `M${from} ${top}H${to}` }),
      svg("circle", { class: "ring", cx: this.x(call), cy: this.y(this.calls[call - 1].tokens), r: 10 }),
    );
  }
}
