// The page. Its fragment may hold `token`, `name`, `at` (a room) and `everyone`.

import { Member } from "../freshwire.js";
import { listenToForm, showLine, showNotice } from "./chat.js";
import { Controls } from "./controls.js";
import { fill, find } from "./dom.js";
import { showStats, showStatus, showTraffic, showView } from "./panels.js";
import { Plan } from "./plan.js";
import { Walker } from "./walk.js";

/** @import { Update } from "../freshwire.js" */

/** @type {Partial<Record<Update["kind"], string>>} */
const STATUS = {
  connected: "Live",
  reachable: "Live",
  rejoined: "Live",
  disconnected: "Reconnecting…",
  unreachable: "No answer…",
  isolated: "This site is cut off",
};
const VIEW_INTERVAL_MS = 250;
const STATS_INTERVAL_MS = 1000;
/** A page that has been hidden does not make up for lost time. */
const MAX_FRAME_SECONDS = 0.1;

const fragment = new URLSearchParams(location.hash.slice(1));
const canvas = find("plan", HTMLCanvasElement);
const door = find("door", HTMLDialogElement);
const nameField = find("name", HTMLInputElement);
const tokenField = find("token", HTMLInputElement);
const enter = find("enter", HTMLButtonElement);
const everyone = find("everyone", HTMLInputElement);
const plan = new Plan(canvas);
const controls = new Controls(canvas, plan);

/** @type {{member: Member, token: string, walker?: Walker} | undefined} */
let visit;
/** It watches every room, to show those whom the member cannot see. @type {Member | undefined} */
let observer;
/** @type {number[]} */
let agesMs = [];

/** Stays in the world until the member ends. */
async function join() {
  // A whole ticket or link will do.
  const token = tokenField.value.trim().replace(/^.*[?&#]token=([^&]*).*$/, "$1");
  enter.disabled = true;
  showStatus("Joining…");
  try {
    const at = fragment.get("at") ?? undefined;
    const member = await Member.join(".", nameField.value.trim(), { token, at });
    visit = { member, token };
    door.close();
    canvas.focus();
    listenToForm(member, (text) => plan.say(member.name, text));
    observe();
    for await (const update of member) take(update);
  } catch (error) {
    const { kind, message } = /** @type {import("../freshwire.js").FreshwireError} */ (error);
    if (kind === "badToken") find("invitation", HTMLElement).hidden = false;
    fill("problem", `${message.replace(/^./, (first) => first.toUpperCase())}.`);
  }
  visit = undefined;
  observe();
  enter.disabled = false;
  showStatus("Not joined");
  door.showModal();
}

/** @param {Update} update */
function take(update) {
  const status = STATUS[update.kind];
  if (status) showStatus(status);
  if (update.kind === "changed") {
    agesMs.push(update.object.ageMs);
  } else if (update.kind === "event" && update.event.topic === "chat") {
    const { sender, audience, text } = update.event;
    showLine(sender, audience, text);
    if (sender !== null) plan.say(sender, text);
  } else if (update.kind === "connected" && visit) {
    const avatar = visit.member.object(`@${visit.member.name}`);
    visit.walker = avatar && new Walker(visit.member.map, avatar.room, avatar.position);
  } else if (update.kind === "disconnected" && visit) {
    showNotice("The connection was lost. Some chat may be missing.");
  } else if (update.kind === "refused") {
    showNotice(`Refused: ${update.error.message}.`);
  } else if (update.kind === "file" && update.transfer.state === "offered") {
    visit?.member.cancelFile(update.transfer.id).catch(() => {});
  } else if (update.kind === "command") {
    update.command.decline().catch(() => {});
  }
}

/** Ends the observer, and starts one if it is wanted. */
async function observe() {
  observer?.close().catch(() => {});
  observer = undefined;
  if (!visit || !everyone.checked) return;
  everyone.disabled = true;
  try {
    const name = `observer-${Math.random().toString(36).slice(2, 10)}`;
    const watcher = await Member.join(".", name, { token: visit.token, observer: true });
    [observer, everyone.disabled] = [watcher, false];
    await watcher.watch(watcher.map.rooms.map((room) => room.name));
    for await (const _ of watcher); // only its view is wanted
  } catch (error) {
    [observer, everyone.checked, everyone.disabled] = [undefined, false, false];
    showNotice(`Cannot watch every room: ${/** @type {Error} */ (error).message}.`);
  }
}

/** @param {number} last @param {number} now */
function frame(last, now) {
  requestAnimationFrame((next) => frame(now, next));
  if (!visit?.walker) return;
  const { member, walker } = visit;
  const seconds = Math.min((now - last) / 1000, MAX_FRAME_SECONDS);
  const [east, south] = controls.heading(walker.position);
  if (walker.walk(east, south, seconds)) {
    member.moveTo(walker.position).catch((error) => showNotice(`Cannot move: ${error.message}.`));
  }
  plan.draw(member, walker.position, observer?.visible() ?? [], seconds);
}

/** @param {number} last */
async function measure(last) {
  const now = performance.now();
  showTraffic(agesMs, Math.max(now - last, 1) / 1000);
  agesMs = [];
  if (!document.hidden) await showStats();
  setTimeout(measure, STATS_INTERVAL_MS, now);
}

/** The one name that an invitation admits, if it names one. @param {string} token */
function invitedName(token) {
  try {
    const claims = atob(token.split(".")[1].replaceAll("-", "+").replaceAll("_", "/"));
    const bytes = Uint8Array.from(claims, (character) => character.charCodeAt(0));
    return /** @type {{sub?: string}} */ (JSON.parse(new TextDecoder().decode(bytes))).sub;
  } catch {
    return undefined;
  }
}

tokenField.value = fragment.get("token") ?? "";
const givenName = invitedName(tokenField.value) ?? fragment.get("name");
nameField.value = givenName ?? `guest-${Math.floor(100 + 900 * Math.random())}`;
find("invitation", HTMLElement).hidden = tokenField.value !== "";
everyone.checked = fragment.has("everyone");
everyone.onchange = observe;
find("join", HTMLFormElement).onsubmit = (submit) => {
  submit.preventDefault();
  join();
};
addEventListener("hashchange", () => location.reload());
setInterval(() => visit && !document.hidden && showView(visit.member), VIEW_INTERVAL_MS);
measure(0);
frame(0, 0);
if (givenName && tokenField.value) {
  join();
} else {
  door.showModal();
  nameField.select();
}
