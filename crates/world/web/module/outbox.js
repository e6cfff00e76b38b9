// A member's requests. Few are on their way at once, so the rest wait here, where a newer value
// replaces an older, and not in TCP.

import { FreshwireError, fault } from "./error.js";
import { concat, encode } from "./wire.js";

/** @import { Bytes, Fields, WireRecord } from "./wire.js" */

/**
 * @typedef {object} Entry
 * @property {WireRecord} request
 * @property {Bytes} bytes
 * @property {string | undefined} key
 * @property {PromiseWithResolvers<void>} outcome
 */

const WINDOW_MESSAGES = 4;
const WINDOW_BYTES = 16 << 10;
const MAX_WAITING = 4096;
/** These change state, so they can wait for the next connection, and be sent twice. */
const LASTING = new Set(["avatar", "put", "setStays", "remove", "watch", "group"]);

export class Outbox {
  /** @type {Set<Entry>} */
  #waiting = new Set();
  /** The waiting values that no other request has pinned. @type {Map<string, Entry>} */
  #replaceable = new Map();
  /** The unanswered requests of each message on its way. @type {Entry[][]} */
  #sent = [];
  #sentBytes = 0;
  /** @type {((message: Bytes) => void) | undefined} */
  #send;
  /** @type {FreshwireError | undefined} */
  #ended;
  #isFlushDue = false;
  #onDone;

  /** @param {(request: WireRecord, done: Fields) => void} onDone Is told of each success. */
  constructor(onDone) {
    this.#onDone = onDone;
  }

  /**
   * @param {WireRecord} request
   * @param {string} [key] It replaces a waiting request of this key, and shares its outcome.
   */
  push(request, key) {
    const bytes = encode(request);
    const older = key === undefined ? undefined : this.#replaceable.get(key);
    if (this.#ended) return Promise.reject(this.#ended);
    if (!this.#send && !LASTING.has(request.fields.kind)) {
      const advice = "try again once it is";
      return Promise.reject(fault("disconnected", `the member is not connected; ${advice}`));
    }
    if (key === undefined && this.#waiting.size >= MAX_WAITING) {
      return Promise.reject(fault("full", "the queue is full; await earlier calls first"));
    }
    const entry = { request, bytes, key, outcome: older?.outcome ?? Promise.withResolvers() };
    if (older) this.#waiting.delete(older);
    this.#waiting.add(entry);
    if (key !== undefined) this.#replaceable.set(key, entry);
    else if (request.fields.kind !== "chunk") this.#replaceable.clear();
    this.#flushSoon();
    return entry.outcome.promise;
  }

  /** Takes the answer to the oldest request. @param {Fields} done */
  answer(done) {
    const entry = this.#sent[0]?.shift();
    if (!entry) return;
    if (this.#sent[0].length === 0) this.#sent.shift();
    this.#sentBytes -= entry.bytes.length;
    if (done.error) {
      entry.outcome.reject(new FreshwireError(done.error));
    } else {
      this.#onDone(entry.request, done);
      entry.outcome.resolve();
    }
    this.#flushSoon();
  }

  /**
   * @param {(message: Bytes) => void} send
   * @param {() => void} restore What it pushes goes before all that has waited.
   */
  attach(send, restore) {
    const waited = this.#waiting;
    [this.#send, this.#waiting] = [send, new Set()];
    restore();
    this.#waiting = new Set([...this.#waiting, ...waited]);
    this.#flushSoon();
  }

  /** @param {FreshwireError} [ended] The member's end, after which nothing lasts. */
  detach(ended) {
    const [sent, waiting] = [this.#sent.flat(), [...this.#waiting]];
    [this.#send, this.#sent, this.#sentBytes, this.#ended] = [undefined, [], 0, ended];
    this.#waiting.clear();
    this.#replaceable.clear();
    for (const [index, entry] of [...sent, ...waiting].entries()) {
      const fate = index < sent.length ? "may or may not have been" : "was not";
      if (ended || !LASTING.has(entry.request.fields.kind)) {
        const lost = `the connection was lost, and this ${fate} sent; check, and try again`;
        entry.outcome.reject(ended ?? fault("disconnected", lost));
      } else {
        this.#waiting.add(entry);
      }
    }
  }

  /** Calls that are made together then share a message. */
  #flushSoon() {
    if (this.#isFlushDue) return;
    this.#isFlushDue = true;
    queueMicrotask(() => {
      this.#isFlushDue = false;
      while (this.#waiting.size > 0 && this.#send && this.#hasRoom()) this.#send(this.#fill());
    });
  }

  #hasRoom() {
    return this.#sent.length < WINDOW_MESSAGES && this.#sentBytes < WINDOW_BYTES;
  }

  #fill() {
    const entries = [];
    let bytes = 0;
    for (const entry of this.#waiting) {
      if (bytes >= WINDOW_BYTES) break;
      bytes += entry.bytes.length;
      entries.push(entry);
      this.#waiting.delete(entry);
      if (entry.key !== undefined && this.#replaceable.get(entry.key) === entry) {
        this.#replaceable.delete(entry.key);
      }
    }
    this.#sent.push(entries);
    this.#sentBytes += bytes;
    return concat(entries.map((entry) => entry.bytes));
  }
}
