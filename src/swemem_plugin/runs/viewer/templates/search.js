/** A search for one text, in any case and with any white space between its words. */
class Search {
  #verdicts = new Map();

  constructor(text = "") {
    this.text = text;
    const words = text.split(/\s+/).filter(Boolean);
    this.pattern = words.length ? new RegExp(`(${words.map(RegExp.escape).join("\\s+")})`, "i") : null;
  }

  inText(text) {
    return Boolean(this.pattern?.test(text));
  }

  inReadable(part) {
    return readable(part).some(({ text }) => this.inText(text));
  }

  inPart(part) {
    if (!this.pattern) return false;
    if (!this.#verdicts.has(part.id)) this.#verdicts.set(part.id, this.inText(part.text) || this.inReadable(part));
    return this.#verdicts.get(part.id);
  }

  inMessage(message) {
    return message.parts.some((part) => this.inPart(part));
  }

  /** The text as nodes, with its first few hundred matches marked. */
  marked(text) {
    if (!this.pattern) return text;
    const cut = text.split(this.pattern);
    return [cut.slice(0, 600).map((piece, at) => (at % 2 ? html("mark", {}, piece) : piece)), cut.slice(600).join("")];
  }

  excerpt(part) {
    const { text } = [...readable(part), part].find((one) => this.inText(one.text));
    const { index, 0: found } = this.pattern.exec(text);
    const [from, to] = [Math.max(0, index - 60), index + found.length + 120];
    return this.marked(`${from ? "…" : ""}${text.slice(from, to)}${to < text.length ? "…" : ""}`);
  }

  /**
   * Each message and each addition that holds the text, with its stays in the prompt.
   * A stay runs from the call `entered` up to the call `left`, which is missing if it lasts to the end.
   */
  hits() {
    const hits = new Map();
    const hitsIn = (message) => {
      const own = message.place ?? message;
      return message.parts.filter((part) => this.inPart(part)).map((part) => {
        const key = isAddition(part) ? `addition ${part.id}` : own;
        if (!hits.has(key)) hits.set(key, { message, part, stays: [], copies: 0 });
        return hits.get(key);
      });
    };
    let prompt = [];
    data.calls.forEach((call, at) => {
      const gone = prompt.splice(call.kept).flat();
      const come = [...messagesOf([...call.added, ...call.requery]), ...toolsOf(call)].map(hitsIn);
      prompt.push(...come);
      for (const hit of come.flat()) if (hit.copies++ === 0) hit.stays.push({ entered: at + 1 });
      for (const hit of gone) if (--hit.copies === 0) hit.stays.at(-1).left = at + 1;
    });
    recorded.forEach(hitsIn);
    const order = ({ stays, message }) => stays[0]?.entered ?? callBehind(message.place) + 0.5;
    return [...hits.values()].sort((one, other) => order(one) - order(other));
  }
}

/** The stretches of calls whose prompts held any of the hits, as [first, last]. */
function stretches(hits) {
  const merged = [];
  for (const { entered, left } of hits.flatMap((hit) => hit.stays).sort((one, other) => one.entered - other.entered)) {
    const [last, previous] = [left ? left - 1 : data.calls.length, merged.at(-1)];
    if (previous && entered <= previous[1] + 1) previous[1] = Math.max(previous[1], last);
    else merged.push([entered, last]);
  }
  return merged;
}

function hitName({ message, part }) {
  if (isAddition(part)) return part.label;
  if (message.place === null) return message.role === "tools" ? "tools" : "requery";
  if (data.demos.includes(message.place)) return "demonstration";
  if (message.role === "assistant") return joined(", ", message.step && `step ${message.step}`, "reply");
  return message.step ? `step ${message.step}, output` : message.role;
}

function stayView(stay, hit, search) {
  const where = { find: search.text, at: hit.message.place };
  const prompt = (call) => link(callName(data.calls[call - 1]).toLowerCase(), { ...atCall(call), ...where });
  if (!stay.left) return html("p", {}, "Entered at ", prompt(stay.entered), ", and stayed to the end.");
  const compression = 1 + data.compressions.findIndex((one) => one.nextCall === stay.left && displaces(one, hit));
  const cause = compression > 0 && [", with ", link(`compression ${compression}`, { compression, ...where })];
  return html("p", {}, "Entered at ", prompt(stay.entered), ". Left at ", prompt(stay.left), cause, ".");
}

const displaces = ({ first, last }, { message, part }) =>
  isAddition(part) ? part.kind !== "tag" : first <= message.step && message.step <= last;

function hitView(hit, search) {
  const { message, part, stays } = hit;
  const change = firstSent.get(message.place)?.change;
  const origin = { ...atCall(callBehind(message.place)), find: search.text, at: message.place };
  return html(
    "li",
    {},
    html("b", { class: isAddition(part) ? "memory" : "" }, hitName(hit)),
    html("code", {}, search.excerpt(part)),
    stays.map((stay) => stayView(stay, hit, search)),
    !stays.length && html("p", {}, `In no prompt${change ? `: it was ${change}` : ""}. `, link("See it", origin)),
  );
}

function searchView(search, hits) {
  if (!hits.length) return [heading("No message holds this text", [])];
  const held = stretches(hits);
  const spans = held.map((calls) => [...new Set(calls.map((call) => data.calls[call - 1].step))].join("–"));
  const calls = held.reduce((sum, [first, last]) => sum + last - first + 1, 0);
  const when = `In the prompt at ${/^\d+$/.test(spans) ? "step" : "steps"} ${spans.join(", ")}`;
  const facts = calls ? `${when}: ${number(calls)} of ${counted(data.calls.length, "call")}.` : "The model was never sent it.";
  const views = (some) => some.map((hit) => hitView(hit, search));
  const list = html("ol", { class: "hits" }, views(hits.slice(0, 100)));
  const more = button(`Show the other ${number(hits.length - 100)}`, () => {
    fill(list, {}, views(hits.slice(100))).children[100].querySelector("a").focus();
    more.remove();
  });
  return [
    heading(`Found in ${counted(hits.length, "place")}`, []),
    html("p", { class: "muted facts" }, facts),
    list,
    hits.length > 100 && more,
  ];
}
