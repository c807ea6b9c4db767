/** Messages, and the rows that fold them away. `search` marks its matches, and `at` is the place that a link names. */

function body({ kind, label = "", text }, search) {
  const scrolls = text.length > 500 || text.split("\n").length > 12;
  const attributes = { class: joined(" ", "body", kind, text.trimEnd().includes("\n") && "lines"), "data-label": label, ...(scrolls && { tabindex: 0 }) };
  return html("pre", attributes, kind === "changes" && !search.inText(text) ? diffLines(text) : search.marked(text));
}

const DIFF_MARKS = { "--- ": "b", "-": "del", "+": "ins" };
const diffLines = (text) =>
  text.split(/(?<=\n)/).map((line) => {
    const tag = DIFF_MARKS[/^(--- |[-+])/.exec(line)?.[0]];
    return tag ? html(tag, {}, line) : line;
  });

/** A message as the model saw it. Switches show its exact JSON, and the original of one that was changed. */
function messageView(message, search) {
  const original = message.change && recorded[message.place];
  const parts = html("div", { class: "parts" });
  const shows = { original: Boolean(original) && search.inMessage(original) && !search.inMessage(message) };
  const shown = () => (shows.original ? original : message).parts;
  shows.exact = shown().some((part) => search.inPart(part) && !search.inReadable(part));

  const draw = () =>
    parts.replaceChildren(...(shows.exact ? shown() : shown().flatMap(readable)).map((part) => body(part, search)));
  const toggle = (name, text) => {
    const press = ({ target }) => {
      target.ariaPressed = shows[name] = !shows[name];
      draw();
    };
    return button(text, press, { "aria-pressed": shows[name] });
  };
  draw();
  const isWrapped = message.parts.some((part) => readable(part)[0] !== part);
  const controls = [
    original && pill(message.change, "bad"),
    message.place !== null && message.role !== "assistant" && !firstSent.has(message.place) && pill("in no prompt"),
    isWrapped && toggle("exact", "Exact JSON"),
    original && toggle("original", "Original"),
  ];
  const top = html("div", { class: "top" }, html("span", { class: "role" }, message.role), controls);
  return html("div", { class: "message", "data-place": message.place, tabindex: -1 }, top, parts);
}

/** A row's content is built when it is opened or when the page is idle, so a prompt of any length appears at once. */
function row({ name, headline, pills = [], tokens, content, open = false }) {
  const title = [html("b", {}, name), html("code", {}, headline.trim().slice(0, 200))];
  const summary = html("summary", {}, title, html("span", { class: "pills" }, pills), tokens && muted(number(tokens)));
  const details = html("details", { class: "row" }, summary);
  details.build = () => details.children.length === 1 && details.append(html("div", {}, content()));
  details.addEventListener("toggle", details.build);
  if (open) details.build();
  details.open = open;
  return details;
}

const rows = (id, ...children) => html("div", { class: "rows", id }, children);

/** One step's messages, the demonstration's, or one message that belongs to neither. */
function messagesRow(group, { search, at }, open = false) {
  const [{ role, step, parts }] = group;
  const additions = group.flatMap((one) => one.parts.filter((part) => isAddition(part) && part.kind !== "tag"));
  return row({
    name: groupName(group[0]) ?? role,
    headline: data.headlines[step] ?? (role === "tools" ? parts.map(({ label }) => label).join(", ") : (parts[0]?.text ?? "")),
    pills: [
      group.some((one) => search.inMessage(one)) && pill("match", "found"),
      [...new Set(additions.map((part) => part.label))].map((label) => pill(label, "memory")),
      [...new Set(group.map((one) => one.change))].map((change) => change && pill(change, "bad")),
    ],
    tokens: group.reduce((sum, one) => sum + one.tokens, 0),
    content: () => group.map((one) => messageView(one, search)),
    open: open || group.some((one) => one.place === at),
  });
}

const groupName = ({ step, place }) => (step ? `Step ${step}` : data.demos.includes(place) ? "demonstration" : null);

function bySteps(prompt) {
  const groups = [];
  for (const one of prompt) {
    if (groups.length && groupName(one) && groupName(one) === groupName(groups.at(-1)[0])) groups.at(-1).push(one);
    else groups.push([one]);
  }
  return groups;
}

/** The browser's own search opens a closed row, but only one whose content is built. */
function buildWhenIdle(waiting) {
  setTimeout(() => {
    if (!waiting[0]?.isConnected) return;
    for (const one of waiting.splice(0, 100)) one.build();
    buildWhenIdle(waiting);
  }, 50);
}
