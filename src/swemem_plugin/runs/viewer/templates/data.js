/** The run as run_page.py wrote it. Calls and compressions are numbered from 1, and a place is a history index. */
const data = JSON.parse(byId("data").textContent);

const OUTCOMES = { compress: "compress call", requeried: "asked again", refused: "refused", unanswered: "no reply" };

const span = ({ first, last }) => (first === last ? `Step ${first}` : `Steps ${first}–${last}`);
const callName = (call) => joined(", ", `Step ${call.step}`, OUTCOMES[call.outcome]);

/** A step can take several calls. Its own is the last. */
const callOfStep = new Map(data.calls.map((call, at) => [call.step, at + 1]));

/** The call whose reply or result stands at a place in the history. */
const callBehind = (place) => data.calls.findLastIndex((call) => (call.reply ?? call.results[0]) <= place) + 1 || 1;

const messages = data.messages.map(([role, step, tokens, place, change, pieces]) => ({
  role, step, tokens, place, change,
  parts: pieces.map(([kind, label, id]) => ({ kind, label, id, text: data.texts[id] })),
}));
const recorded = data.recorded.map((id) => messages[id]);
const messagesOf = (ids) => ids.map((id) => messages[id]);

/** The tool schemas, as a message of their own. */
const toolsOf = (call) => (call.tools === null ? [] : [messages[call.tools]]);

/** Whether the plugin put this part into the message that holds it. */
const isAddition = (part) => ["summary", "note", "changes", "guidance", "tag"].includes(part.kind);

/** Each message of the history, as it was in the first prompt that held it. */
const firstSent = new Map(data.calls.flatMap((call) => messagesOf(call.added)).reverse().map((one) => [one.place, one]));

/** Each call says how many messages it keeps from the one before, and which it adds. */
function promptOf(ordinal) {
  const ids = [];
  for (const call of data.calls.slice(0, ordinal)) ids.splice(call.kept, Infinity, ...call.added);
  return messagesOf(ids);
}

/** mini-swe-agent wraps a command's output in JSON. It is not parsed as JSON, since clipping leaves it malformed. */
function unwrapped(part) {
  if (part.kind !== "text" || !/^\{\s*"returncode": /.test(part.text)) return [part];
  const [, ...cut] = part.text.replace(/\s*\}\s*$/, "").split(/,?\s*"(\w+)": /);
  return cut.flatMap((label, at) =>
    at % 2 ? [] : { kind: "field", label, text: unescaped(cut[at + 1].replace(/^"|"$/g, "")) },
  );
}

/** Control characters stay escapes, as they are everywhere else on the page. */
const unescaped = (text) =>
  text.replace(/\\r(?=\\n)|\\(["\\/nt]|u[\da-f]{4})/g, (escape, code) => {
    const character = code ? JSON.parse(`"${escape}"`) : "";
    return /[^\P{Cc}\n\t]|\p{Bidi_Control}/u.test(character) ? escape : character;
  });

const readable = (part) => (part.readable ??= unwrapped(part));
