import { FreshwireError, fault } from "./error.js";
import { Session } from "./session.js";
import { record, toBytes } from "./wire.js";

/** @import { WorldObject } from "./holdings.js" */
/** @import { Audience, Update } from "./inbox.js" */
/** @import { Place } from "./map.js" */
/** @import { Data, Fields } from "./wire.js" */

/**
 * @typedef {object} JoinOptions
 * @property {string} [token] For a link that has none in its fragment.
 * @property {(string | URL)[]} [fallbacks] Further gateways of the same world.
 * @property {Place} [at] Where the avatar starts. Default: in the map's first room.
 * @property {Data} [payload] The avatar's first payload.
 * @property {boolean} [observer] Join with no avatar, to `watch` rooms.
 * @property {Data} [credential] Up to 4 KiB for the hub's application, such as a password.
 * @property {number} [timeoutMs] For joining. Later logins have no limit. Default: 10,000.
 */

/** Enough for any deadline, and still a number in JSON. */
const MAX_TIMEOUT_MS = 2 ** 40;
const CLOSE_TIMEOUT_MS = 3000;

/**
 * One participant in a world. It reconnects by itself, and then sends its state again.
 *
 * A call's promise settles when the gateway has checked it, and need not be awaited before the
 * next call. While the member is disconnected, changes to its state wait, and other calls fail.
 */
export class Member {
  #session;

  /**
   * Connects, logs in, and waits until all that is around it is in view.
   *
   * @param {string | URL} link The gateway's address, with `#token=…`.
   * @param {string} name 1 to 64 bytes, and unique in the world.
   * @param {JoinOptions} options
   */
  static async join(link, name, options = {}) {
    const { fallbacks = [], timeoutMs = 10_000 } = options;
    const at = options.at && plain(options.at);
    const session = new Session([link, ...fallbacks], name, { ...options, at });
    const silence =
      "no gateway let this page in; check its address, and that it allows this origin";
    const giveUp = () => session.end(fault("connect", silence));
    const timer = timeoutMs < 2 ** 31 ? setTimeout(giveUp, timeoutMs) : undefined;
    await session.inbox.catchUp().finally(() => clearTimeout(timer));
    return new Member(session);
  }

  /** @private @param {Session} session */
  constructor(session) {
    this.#session = session;
  }

  get name() {
    return this.#session.name;
  }

  /** The world's map, as of the last login. */
  get map() {
    return this.#session.map;
  }

  /** An object that it owns, or one in view as of the last update received. @param {string} id */
  object(id) {
    return this.#session.holdings.objects.get(id) ?? this.#session.inbox.view.get(id);
  }

  /** The others' objects in view, as of the last update received. @returns {WorldObject[]} */
  visible() {
    return [...this.#session.inbox.view.values()];
  }

  /** The objects that it owns, with its avatar. @returns {WorldObject[]} */
  owned() {
    return [...this.#session.holdings.objects.values()];
  }

  /** Moves the avatar, and its view with it. @param {Place} place */
  moveTo(place) {
    return this.#set("@place", { kind: "avatar", place: plain(place), hasPayload: false });
  }

  /** Moves the avatar and sets its payload, as one value. @param {Place} place @param {Data} payload */
  moveWith(place, payload) {
    return this.#set("@both", { kind: "avatar", place: plain(place), hasPayload: true }, payload);
  }

  /** Sets the avatar's payload. @param {Data} payload */
  setPayload(payload) {
    return this.#set("@payload", { kind: "avatar", hasPayload: true }, payload);
  }

  /**
   * Makes an object, or changes one that it owns. A newer value replaces one that still waits.
   *
   * @param {string} id
   * @param {Place | null} place With `null`, the avatar carries it.
   * @param {Data} payload
   */
  put(id, place, payload = "") {
    return this.#set(`#${id}`, { kind: "put", id, place: place && plain(place) }, payload);
  }

  /** Marks an object to stay when this member leaves. @param {string} id @param {boolean} stays */
  setStays(id, stays) {
    return this.#ask({ kind: "setStays", id, stays });
  }

  /**
   * Asks the hub to give an object to a member. The answer is a `revoked` or `refused` update.
   *
   * @param {string} id
   * @param {string | null} to With `null`, the hub keeps it.
   */
  handOver(id, to) {
    return this.#ask({ kind: "handOver", id, to });
  }

  /** Removes an object that it owns. @param {string} id */
  remove(id) {
    return this.#ask({ kind: "remove", id });
  }

  /** Sets the rooms that an observer sees. `synced` follows. @param {Iterable<string>} rooms */
  watch(rooms) {
    return this.#ask({ kind: "watch", rooms: typeof rooms === "string" ? [rooms] : [...rooms] });
  }

  /** Joins a group, to get its events. @param {string} group */
  joinGroup(group) {
    return this.#ask({ kind: "group", group, isIn: true });
  }

  /** @param {string} group */
  leaveGroup(group) {
    return this.#ask({ kind: "group", group, isIn: false });
  }

  /** Asks for a `synced` once the hub has taken all that this member has done so far. */
  sync() {
    return this.#ask({ kind: "sync" });
  }

  /**
   * Sends an event. It is received once and in order, with this member's objects as they are now.
   *
   * @param {Audience} to
   * @param {string} topic
   * @param {Data} data
   */
  send(to, topic, data = "") {
    return this.#ask({ kind: "send", to, topic }, data);
  }

  /**
   * Sends a command, which runs at most once. It gives the reply, or throws an error of the kind
   * `failed`, `notRun` or `unknown`.
   *
   * @param {string | null} to A member, or `null` for the hub's application.
   * @param {Data} data
   * @param {number} timeoutMs
   * @param {{signal?: AbortSignal}} options Aborting the signal cancels it.
   */
  async command(to, data, timeoutMs, { signal } = {}) {
    if (!(timeoutMs >= 0))
      throw new TypeError("a command needs a timeout; give it in milliseconds");
    const due = performance.now() + Math.min(timeoutMs, MAX_TIMEOUT_MS);
    const deadline = this.#session.connection?.toGateway(due) ?? 0;
    return this.#session.commands.call({ to, deadline }, toBytes(data), timeoutMs, signal);
  }

  /**
   * Offers a member a file, and gives the transfer's id. Receiving drives it on at both ends, and
   * tells of it in `file` updates.
   *
   * @param {string} to
   * @param {string} name
   * @param {Blob} file
   */
  sendFile(to, name, file) {
    return this.#session.files.offer(to, name, file);
  }

  /** Accepts an offered file. The update that says `done` holds it. @param {number} id */
  acceptFile(id) {
    return this.#ask({ kind: "acceptFile", id });
  }

  /** Declines an offered file, or ends a transfer in either direction. @param {number} id */
  cancelFile(id) {
    return this.#ask({ kind: "cancelFile", id });
  }

  /** The next update, if one waits. It throws once the member has ended. */
  tryRecv() {
    return this.#session.inbox.take();
  }

  /** Waits for the next update. It throws once the member has ended. @returns {Promise<Update>} */
  async recv() {
    for (;;) {
      const update = this.tryRecv();
      if (update) return update;
      await this.#session.inbox.arrival();
    }
  }

  /** Gives each update, until the member is closed. Any other end is thrown. */
  async *[Symbol.asyncIterator]() {
    try {
      for (;;) yield await this.recv();
    } catch (error) {
      if (!(error instanceof FreshwireError && error.kind === "closed")) throw error;
    }
  }

  /** Logs out. Success means that the hub or relay has all that was sent. */
  async close() {
    const session = this.#session;
    const closed = fault("closed", "the member has left the world; join again");
    const timer = setTimeout(() => session.end(closed), CLOSE_TIMEOUT_MS);
    try {
      await this.#ask({ kind: "close" });
    } finally {
      clearTimeout(timer);
      session.end(closed);
    }
  }

  /** @param {Fields} fields @param {Data} data @param {string} [key] */
  #ask(fields, data = "", key = undefined) {
    try {
      return this.#session.outbox.push(record(fields, toBytes(data)), key);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** A value that will be refused replaces none. @param {string} key @param {Fields} fields @param {Data} [data] */
  #set(key, fields, data) {
    const [{ place }, { map }] = [fields, this];
    const room = typeof place === "string" ? map.roomNamed(place) : place && map.roomAt(place);
    return this.#ask(fields, data, place && room === undefined ? undefined : key);
  }
}

/** A copy that JSON can hold, also of a typed array. @param {Place} place @returns {Place} */
function plain(place) {
  return typeof place === "string" ? place : [place[0], place[1], place[2]];
}
