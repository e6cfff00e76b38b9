// What waits for the page, and its view. The gateway gets credit only as the page takes updates.

import { FreshwireError } from "./error.js";
import { WorldObject } from "./holdings.js";
import { toText } from "./wire.js";

/** @import { Command } from "./commands.js" */
/** @import { Transfer } from "./files.js" */
/** @import { WireRecord } from "./wire.js" */

/**
 * @typedef {"everyone" | "hub" | {room: string} | {group: string} | {members: string[]}} Audience
 */

/**
 * More kinds may be added.
 *
 * @typedef {{kind: "entered" | "changed" | "left" | "granted" | "revoked", object: WorldObject}
 *   | {kind: "event", event: WorldEvent}
 *   | {kind: "command", sender: string | null, command: Command}
 *   | {kind: "file", transfer: Transfer}
 *   | {kind: "refused", error: FreshwireError}
 *   | {kind: "rejoined", missedEvents: boolean}
 *   | {kind: "synced" | "connected" | "disconnected" | "unreachable" | "reachable" | "isolated"}
 * } Update
 */

const MAX_SENDERS = 4096;
/** A serial that is behind by more than this belongs to another run of its sender. */
const MAX_SERIAL_LAG = 2 ** 32;

/** A message that is received once. At that moment its sender's objects are as it was sent. */
export class WorldEvent {
  #born;

  /** @param {WireRecord} record */
  constructor({ fields, data }) {
    /** It cannot be forged, and is `null` for the hub. @readonly @type {string | null} */
    this.sender = fields.sender;
    /** @readonly @type {Audience} */
    this.audience = fields.audience;
    /** @readonly @type {string} */
    this.topic = fields.topic;
    /** @readonly */
    this.data = data;
    this.#born = fields.born;
  }

  /** Its data, read as UTF-8. */
  get text() {
    return toText(this.data);
  }

  /** The time since it was sent. */
  get ageMs() {
    return Math.max(0, performance.now() - this.#born);
  }
}

export class Inbox {
  /** @type {Map<string, WorldObject>} */
  #view = new Map();
  /** The updates that made the first snapshot, last first. @type {Update[]} */
  #early = [];
  /** The view as those build it again, since an event among them pins. @type {Map<string, WorldObject>} */
  #earlyView = new Map();
  #isAtEarlyEvent = false;
  /** A function is a credit to grant. @type {(Update | {kind: "hidden", id: string} | (() => void))[]} */
  #queue = [];
  /** An event can come through a relay, and again after a fall back. @type {Map<string | null, number>} */
  #serials = new Map();
  /** @type {PromiseWithResolvers<void> | undefined} */
  #arrival;
  /** @type {FreshwireError | undefined} */
  #ended;

  /** @param {Update | {kind: "hidden", id: string} | (() => void)} item */
  push(item) {
    this.#queue.push(item);
    this.#wake();
  }

  /** Ignores kinds that it does not know. @param {WireRecord} record */
  hear(record) {
    const { fields, data } = record;
    const { kind } = fields;
    if (kind === "entered" || kind === "changed") {
      this.push({ kind, object: new WorldObject(fields, data) });
    } else if (kind === "left") {
      this.push({ kind: "hidden", id: fields.id });
    } else if (kind === "event" && this.#isNew(fields.sender, fields.serial)) {
      this.push({ kind, event: new WorldEvent(record) });
    } else if (kind === "refused") {
      this.push({ kind, error: new FreshwireError(fields.error) });
    } else if (kind === "rejoined") {
      this.push({ kind, missedEvents: fields.missedEvents });
    } else if (
      kind === "synced" ||
      kind === "isolated" ||
      kind === "unreachable" ||
      kind === "reachable"
    ) {
      this.push({ kind });
    }
  }

  /** @param {FreshwireError} error */
  end(error) {
    this.#ended ??= error;
    this.#wake();
  }

  /** The others' objects, as of the last update taken or the first snapshot. */
  get view() {
    return this.#isAtEarlyEvent ? this.#earlyView : this.#view;
  }

  /** Takes the first snapshot into view, and keeps its updates for the page. */
  async catchUp() {
    /** @type {Update[]} */
    const early = [];
    while (early.at(-1)?.kind !== "synced") {
      const update = this.take();
      if (update) early.push(update);
      else await this.arrival();
    }
    this.#early = early.reverse();
  }

  /** @returns {Update | undefined} */
  take() {
    const early = this.#early.pop();
    if (early) return this.#replay(early);
    for (let item = this.#queue.shift(); item; item = this.#queue.shift()) {
      if (typeof item === "function") {
        item();
      } else if (item.kind === "hidden") {
        const object = this.#view.get(item.id);
        this.#view.delete(item.id);
        if (object) return { kind: "left", object };
      } else if (item.kind === "command" && item.command.isCancelled) {
        item.command.decline().catch(() => {});
      } else {
        this.#apply(item);
        return item;
      }
    }
    if (this.#ended) throw this.#ended;
    return undefined;
  }

  /** Settles once `take` may give something. */
  arrival() {
    this.#arrival ??= Promise.withResolvers();
    return this.#arrival.promise;
  }

  /** @param {Update} update */
  #replay(update) {
    if (update.kind === "entered" || update.kind === "changed") {
      this.#earlyView.set(update.object.id, update.object);
    } else if (update.kind === "left") {
      this.#earlyView.delete(update.object.id);
    } else if (update.kind === "synced") {
      this.#earlyView.clear();
    }
    this.#isAtEarlyEvent = update.kind === "event" || update.kind === "command";
    return update;
  }

  /** @param {Update} update */
  #apply(update) {
    if (update.kind === "entered" || update.kind === "changed") {
      this.#view.set(update.object.id, update.object);
    } else if (update.kind === "disconnected") {
      const gone = [...this.#view.keys()].map(
        (id) => /** @type {const} */ ({ kind: "hidden", id }),
      );
      this.#queue = [...gone, ...this.#queue];
    }
  }

  /** @param {string | null} sender @param {number} serial */
  #isNew(sender, serial) {
    const lag = (this.#serials.get(sender) ?? -1) - serial;
    if (lag >= 0 && lag <= MAX_SERIAL_LAG) return false;
    this.#serials.delete(sender);
    this.#serials.set(sender, serial);
    if (this.#serials.size > MAX_SENDERS) {
      const [quietest] = this.#serials.keys();
      this.#serials.delete(quietest);
    }
    return true;
  }

  #wake() {
    this.#arrival?.resolve();
    this.#arrival = undefined;
  }
}
