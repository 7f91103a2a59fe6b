"use strict";
// Everything from an episode reaches the page as a text node, never as markup.
const byId = (id) => document.getElementById(id);
const episodes = JSON.parse(byId("episodes").textContent);
const images = new Map(Object.entries(JSON.parse(byId("images").textContent)));
const TRAINING = "all training steps";
const LISTED = 300;
const isTraining = (episode) => episode.source.startsWith("step ");
const firsts = new Map([...episodes].reverse().map((episode) => [`${episode.source}/${episode.task}`, episode]));
const twin = (episode, source) => firsts.get(`${source}/${episode.task}`);
const figure = (value) => (value === null ? "none" : String(Number(value.toPrecision(3))));

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

function pictures(names) {
  const picture = (name) => images.has(name)
    ? Object.assign(document.createElement("img"), { src: images.get(name), alt: `image ${name}`, title: name })
    : element("small", "", `(image ${name}, left out to keep this page small)`);
  return names.length && element("div", "images", ...names.map(picture));
}

function fill(id, values) {
  byId(id).append(...[...new Set(values)].map((value) => new Option(value, value)));
}

function hasOutcome(episode, wanted) {
  if (wanted !== "won" && wanted !== "lost") return !wanted || episode.outcome === wanted;
  const [before, after] = wanted === "won" ? ["failure", "success"] : ["success", "failure"];
  return episode.outcome === after && twin(episode, "sft")?.outcome === before;
}

function matching() {
  const [source, outcome, stop, tag, least, most, text] = ["source", "outcome", "stop", "tag", "least", "most", "text"]
    .map((id) => (byId(id).disabled ? "" : byId(id).value));
  const words = (e) => [e.id, e.question, ...e.turns.flatMap((turn) => [turn.reply, turn.observation])].join("\n");
  return episodes.filter((e) =>
    (source === TRAINING ? isTraining(e) : e.source === source) &&
    hasOutcome(e, outcome) &&
    (!stop || e.stop === stop) &&
    (!tag || e.tags.includes(tag)) &&
    (least === "" || (e.reward !== null && e.reward >= Number(least))) &&
    (most === "" || (e.reward !== null && e.reward <= Number(most))) &&
    (!text || words(e).toLowerCase().includes(text.toLowerCase())));
}

function summary(episode) {
  const reward = isTraining(episode) ? `, reward ${figure(episode.reward)}` : "";
  return [`${episode.source}: `, element("b", episode.outcome, episode.outcome), `, ${[episode.stop, ...episode.notes].join(", ")}${reward}`];
}

function transcript(episode) {
  const turns = episode.turns.flatMap((turn, index) => {
    const notes = [`Turn ${index + 1}${turn.role === "agent" ? "" : `, ${turn.role}`}`, `${turn.tokens} tokens`];
    notes.push(...Object.entries(turn.signals).map((signal) => signal.join(" ")));
    if (isTraining(episode)) {
      notes.push(...Object.entries(turn.rewards).map(([name, value]) => `reward/${name} ${figure(value)}`));
      notes.push(`advantage ${figure(turn.advantage)}`);
    }
    return [
      element("small", "notes", notes.join(" · ")),
      element("pre", "reply", turn.reply),
      pictures(turn.images),
      turn.observation && element("pre", "observation", turn.observation),
    ];
  });
  const parts = Object.entries(episode.parts).map(([name, value]) => `${name} ${figure(value)}`).join(" · ");
  return element("section", "", element("h3", "", ...summary(episode)), ...turns,
    parts && element("small", "", `Before weighting: ${parts}`), episode.error && element("pre", "", episode.error));
}

function show(episode, button) {
  byId("list").querySelector("[aria-current]")?.removeAttribute("aria-current");
  button.setAttribute("aria-current", "true");
  const pair = episode.source === "sft" || episode.source === "base" ? [episode, twin(episode, "rl")] : [twin(episode, "sft"), episode];
  byId("detail").replaceChildren(element("div", "",
    element("h3", "", episode.question),
    pictures(episode.images),
    episode.reference && element("pre", "", `Reference: ${episode.reference}`),
    element("details", "", element("summary", "", `The prompt of ${episode.id}`), element("pre", "", episode.opening)),
    element("div", "pair", ...pair.filter(Boolean).map(transcript))));
}

function refresh() {
  const source = byId("source").value;
  byId("least").disabled = byId("most").disabled = source !== TRAINING && !source.startsWith("step ");
  const found = matching();
  const buttons = found.slice(0, LISTED).map((episode) => {
    const button = element("button", "", element("small", "", ...summary(episode)), episode.question.slice(0, 160));
    button.addEventListener("click", () => show(episode, button));
    return button;
  });
  byId("count").textContent = `${found.length} match${found.length > LISTED ? `, and the first ${LISTED} are listed` : ""}.`;
  byId("list").replaceChildren(...buttons);
  if (found.length) show(found[0], buttons[0]);
  else byId("detail").replaceChildren();
}

const sources = (training) => episodes.filter((e) => isTraining(e) === training).map((e) => e.source);
fill("source", ["rl", ...sources(false), TRAINING, ...sources(true)]);
fill("stop", episodes.map((episode) => episode.stop).sort());
fill("tag", episodes.flatMap((episode) => episode.tags).sort());
byId("filters").addEventListener("input", refresh);
byId("filters").addEventListener("submit", (event) => event.preventDefault());
refresh();
