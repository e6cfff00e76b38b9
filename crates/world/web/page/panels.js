// The figures and lists around the floor plan.

import { fill, find, isBot, itemOf, make } from "./dom.js";

/** @import { Member, WorldObject } from "../freshwire.js" */

/**
 * @typedef {object} Relay
 * @property {string} name
 * @property {number} members
 * @property {number} hubBytesPerSecond
 * @property {number} siteBytesPerSecond
 * @property {number} saving
 */

const MAX_LISTED = 100;

/** @param {string} text */
export function showStatus(text) {
  fill("status", text);
  find("status", HTMLElement).classList.toggle("live", text === "Live");
}

/** Where the member is and whom it sees: people first, and then by room. @param {Member} member */
export function showView(member) {
  const { rooms, reach } = member.map;
  const here = member.object(`@${member.name}`)?.room ?? 0;
  const avatars = member.visible().filter((object) => object.isAvatar);
  /** @param {WorldObject} object */
  const rank = ({ id, room }) => (isBot(id) ? rooms.length + 1 : 0) + (room === here ? -1 : room);
  avatars.sort((a, b) => rank(a) - rank(b) || a.id.localeCompare(b.id, "en", { numeric: true }));
  const items = avatars
    .slice(0, MAX_LISTED)
    .map(({ id, room }) => itemOf(id.slice(1), make("small", rooms[room]?.name ?? "")));
  fill("visible", ...items);
  fill("count", `${avatars.length}`);
  fill("whereabouts", make("bdi", member.name), " in ", make("bdi", rooms[here]?.name ?? ""));
  fill("rule", `You see the lit rooms: those within ${count(reach, "door")}`);
}

/** @param {number[]} agesMs Of the updates that came in the last `seconds`. @param {number} seconds */
export function showTraffic(agesMs, seconds) {
  const median = agesMs.sort((a, b) => a - b).at(agesMs.length >> 1);
  fill("rate", Math.round(agesMs.length / seconds).toLocaleString("en"));
  fill("age", median === undefined ? "–" : `${median.toFixed(median < 10 ? 1 : 0)} ms`);
}

export async function showStats() {
  /** @type {{members: number, relays: Relay[]} | undefined} */
  const stats = await fetch("stats", { signal: AbortSignal.timeout(5000) })
    .then((response) => response.json())
    .catch(() => undefined);
  const none = make("li", make("small", "None yet. Start one with freshwire relay TICKET."));
  fill("members", stats?.members.toLocaleString("en") ?? "–");
  fill("relays", ...(stats?.relays.length === 0 ? [none] : (stats?.relays.map(relayItem) ?? [])));
}

/** @param {Relay} relay */
function relayItem({ name, members, hubBytesPerSecond, siteBytesPerSecond, saving }) {
  const percent = `${Math.round(100 * saving)}%`;
  const bar = Object.assign(make("div"), { className: "bar" });
  bar.appendChild(make("div")).style.width = percent;
  const traffic = `${rate(siteBytesPerSecond)} on site, ${rate(hubBytesPerSecond)} to the hub`;
  const about = make("small", `${count(members, "member")} · ${traffic}`);
  return make("li", make("p", make("bdi", name), about), make("strong", percent), bar);
}

/** @param {number} bytes */
function rate(bytes) {
  return bytes < 1e6 ? `${Math.round(bytes / 1e3)} kB/s` : `${(bytes / 1e6).toFixed(1)} MB/s`;
}

/** @param {number} number @param {string} thing */
function count(number, thing) {
  return `${number} ${thing}${number === 1 ? "" : "s"}`;
}
