// Events on the topic `chat`.

import { find, itemOf, make } from "./dom.js";

/** @import { Audience, Member } from "../freshwire.js" */

const MAX_LINES = 200;
const MAX_CHARACTERS = 500;

const log = find("chat", HTMLElement);

/** @param {string | null} sender @param {Audience} audience @param {string} text */
export function showLine(sender, audience, text) {
  const words = make("bdi", text.slice(0, MAX_CHARACTERS));
  const reach = typeof audience === "string" ? [] : [make("small", describe(audience))];
  // A member can be named "hub", but cannot speak in this style.
  if (sender === null) showNotice(text.slice(0, MAX_CHARACTERS));
  else append(itemOf(sender, ...reach, words));
}

/** @param {string} text */
export function showNotice(text) {
  append(Object.assign(make("li", text), { className: "notice" }));
}

/** @param {Member} member @param {(text: string) => void} onSaid */
export function listenToForm(member, onSaid) {
  const line = find("line", HTMLInputElement);
  find("say", HTMLFormElement).onsubmit = async (submit) => {
    submit.preventDefault();
    const text = line.value.trim();
    const room = member.map.rooms[member.object(`@${member.name}`)?.room ?? 0].name;
    const audience = find("audience", HTMLSelectElement).value === "room" ? { room } : "everyone";
    line.value = "";
    line.blur();
    if (!text) return;
    try {
      await member.send(audience, "chat", text);
      showLine(member.name, audience, text);
      onSaid(text);
    } catch (error) {
      line.value ||= text;
      showNotice(`Not sent: ${/** @type {Error} */ (error).message}.`);
    }
  };
}

/** @param {Exclude<Audience, string>} audience */
function describe(audience) {
  if ("room" in audience) return `in ${audience.room}`;
  return "group" in audience ? `to ${audience.group}` : "to you";
}

/** @param {HTMLElement} item */
function append(item) {
  const isAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 30;
  log.append(item);
  if (log.childElementCount > MAX_LINES) log.firstElementChild?.remove();
  if (isAtEnd) log.scrollTop = log.scrollHeight;
}
