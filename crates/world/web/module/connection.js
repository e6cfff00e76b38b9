// One WebSocket to a gateway: its login, its clock, and whether it is alive.

import { decode, encode, record } from "./wire.js";

/** @import { Bytes, WireRecord } from "./wire.js" */

/**
 * @typedef {object} Listener
 * @property {(record: WireRecord) => void} hear Its times are on this page's clock.
 * @property {(grant: () => void) => void} owe A batch has been heard, and wants credit once taken.
 * @property {() => void} lose
 */

// Silence is counted in ticks and not in time, so that a page that thaws blames nobody.
const TICK_MS = 1000;
const UNREACHABLE_TICKS = 3;
const LOST_TICKS = 15;
const CLOCK_SAMPLES = 16;

export class Connection {
  #socket;
  #listener;
  #ticker;
  #silentTicks = 0;
  /** @type {{roundTrip: number, lead: number}[]} */
  #samples = [];
  /** How far this page's clock is ahead of the gateway's. @type {number | undefined} */
  #lead;

  /** @param {URL} url @param {WireRecord} login @param {Listener} listener */
  constructor(url, login, listener) {
    this.#listener = listener;
    this.#socket = new WebSocket(url);
    this.#socket.binaryType = "arraybuffer";
    this.#socket.onopen = () => {
      this.send(encode(login));
      this.#ping();
    };
    this.#socket.onmessage = ({ data }) => this.#take(data);
    this.#socket.onclose = () => this.#lose();
    this.#ticker = setInterval(() => this.#tick(), TICK_MS);
  }

  /** @param {Bytes} message */
  send(message) {
    if (this.#socket.readyState === WebSocket.OPEN) this.#socket.send(message);
  }

  /** A time of this page on the gateway's clock. @param {number} time */
  toGateway(time) {
    return time - (this.#lead ?? 0);
  }

  /** The listener hears nothing more. */
  close() {
    clearInterval(this.#ticker);
    this.#socket.onmessage = this.#socket.onclose = null;
    this.#socket.close();
  }

  /** @param {ArrayBuffer} message */
  #take(message) {
    if (this.#silentTicks >= UNREACHABLE_TICKS) this.#listener.hear(record({ kind: "reachable" }));
    this.#silentTicks = 0;
    const [batch, ...records] = decode(message);
    const { time, needsCredit } = batch.fields;
    this.#lead ??= performance.now() - time;
    for (const heard of records) {
      const { fields } = heard;
      for (const timed of [fields, fields.object, ...(fields.owned ?? [])]) {
        if (timed?.born !== undefined) timed.born += this.#lead;
      }
      if (fields.deadline !== undefined) fields.deadline += this.#lead;
      if (fields.kind === "pong") this.#setClock(fields.sent, time);
      else this.#listener.hear(heard);
    }
    if (needsCredit) this.#listener.owe(() => this.send(encode(record({ kind: "credit" }))));
  }

  /** Trusts the quickest recent round trip. @param {number} sent @param {number} time */
  #setClock(sent, time) {
    const roundTrip = performance.now() - sent;
    this.#samples.push({ roundTrip, lead: sent + roundTrip / 2 - time });
    this.#samples = this.#samples.slice(-CLOCK_SAMPLES);
    this.#lead = this.#samples.reduce((a, b) => (a.roundTrip < b.roundTrip ? a : b)).lead;
  }

  #tick() {
    this.#silentTicks += 1;
    if (this.#silentTicks === UNREACHABLE_TICKS) {
      this.#listener.hear(record({ kind: "unreachable" }));
    }
    if (this.#silentTicks < LOST_TICKS) this.#ping();
    else this.#lose();
  }

  #ping() {
    this.send(encode(record({ kind: "ping", sent: performance.now() })));
  }

  #lose() {
    this.close();
    this.#listener.lose();
  }
}
