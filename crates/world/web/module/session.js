// A member's life from one connection to the next, and what it hears on each.

import { Commands } from "./commands.js";
import { Connection } from "./connection.js";
import { FreshwireError, fault } from "./error.js";
import { Files } from "./files.js";
import { Holdings, WorldObject } from "./holdings.js";
import { Inbox } from "./inbox.js";
import { WorldMap } from "./map.js";
import { Outbox } from "./outbox.js";
import { concat, NOTHING, record, toBytes, VERSION } from "./wire.js";

/** @import { JoinOptions } from "./member.js" */
/** @import { Fields, WireRecord } from "./wire.js" */

const FIRST_PAUSE_MS = 100;
const MAX_PAUSE_MS = 4000;
/** A larger payload follows the login. */
const LOGIN_PAYLOAD_BYTES = 32 << 10;
/** A gateway that has lost a tab without notice holds its name for half a minute. */
const NAME_PATIENCE_MS = 45_000;

export class Session {
  holdings = new Holdings();
  inbox = new Inbox();
  outbox = new Outbox((request, done) => this.holdings.confirm(request, done));
  commands = new Commands(this.outbox);
  files = new Files(this.inbox, this.outbox);
  map = new WorldMap([], [], 0);
  /** @type {Connection | undefined} */
  connection;
  isConnected = false;

  #ways;
  #login;
  #credential;
  #firstPayload;
  #visit = crypto.getRandomValues(new Uint32Array(4)).join("-").padEnd(16, "-");
  #way = 0;
  #failures = 0;
  #hasEnded = false;
  /** Whether this connection has been admitted. */
  #isAttached = false;
  /** The login's own `synced` comes before the state is back, and another follows that. */
  #isSyncedEarly = false;
  #isPlaceGone = false;
  /** @type {number | undefined} */
  #lastConnected;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #redial;

  /** @param {(string | URL)[]} links @param {string} name @param {JoinOptions} options */
  constructor(links, name, { token, at, observer, credential = NOTHING, payload = NOTHING }) {
    this.name = name;
    this.#ways = links.map((link) => parseLink(link));
    for (const way of this.#ways) way.token = way.token || token || this.#ways[0].token;
    this.#login = { kind: "login", version: VERSION, name, at, observer };
    this.#credential = toBytes(credential);
    this.#firstPayload = toBytes(payload);
    this.#dial();
  }

  /** @param {FreshwireError} error */
  end(error) {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    this.isConnected = false;
    clearTimeout(this.#redial);
    this.connection?.close();
    this.commands.abandonAll();
    this.files.failAll("the member has left");
    this.outbox.detach(error);
    this.inbox.end(error);
  }

  get #avatar() {
    return this.holdings.objects.get(`@${this.name}`);
  }

  #dial() {
    const { url, token } = this.#ways[this.#way % this.#ways.length];
    const payload = this.#avatar?.payload ?? this.#firstPayload;
    const fields = {
      ...this.#login,
      token,
      visit: this.#visit,
      at: this.#isPlaceGone ? null : (this.#avatar?.position ?? this.#login.at),
      credentialBytes: this.#credential.length,
    };
    const data = [this.#credential, payload.length > LOGIN_PAYLOAD_BYTES ? NOTHING : payload];
    this.connection = new Connection(url, record(fields, concat(data)), {
      hear: (heard) => this.#hasEnded || this.#hear(heard),
      owe: (grant) => this.inbox.push(grant),
      lose: () => this.#lose(),
    });
  }

  #lose() {
    this.connection?.close();
    this.commands.abandonAll();
    this.#disconnect();
    this.outbox.detach();
    this.#isAttached = false;
    this.#way += 1;
    // At random within the pause, so that a crowd does not return in step.
    const pause = Math.min(FIRST_PAUSE_MS * 2 ** this.#failures++, MAX_PAUSE_MS);
    this.#redial = setTimeout(() => this.#dial(), (pause * (1 + Math.random())) / 2);
  }

  #disconnect() {
    if (!this.isConnected) return;
    [this.isConnected, this.#isSyncedEarly] = [false, false];
    this.#lastConnected = performance.now();
    this.inbox.push({ kind: "disconnected" });
    this.files.failAll("the connection was lost; send it again");
  }

  /** @param {WireRecord} heard */
  #hear(heard) {
    const { fields, data } = heard;
    switch (fields.kind) {
      case "done":
        return this.outbox.answer(fields);
      case "connected":
        return this.#settleIn(fields);
      case "disconnected":
        return this.#disconnect();
      case "ended":
        return this.#takeEnding(new FreshwireError(fields.error));
      case "granted":
        return this.inbox.push({ kind: "granted", object: this.holdings.set(fields, data) });
      case "revoked":
        this.holdings.remove(fields.id);
        return this.inbox.push({ kind: "revoked", object: new WorldObject(fields, data) });
      case "command": {
        const command = this.commands.open(heard);
        return this.inbox.push({ kind: "command", sender: fields.sender, command });
      }
      case "outcome":
        return this.commands.settle(heard);
      case "cancelled":
        return this.commands.cancelled(fields.id);
      case "file":
      case "chunk":
      case "whole":
        return this.files.hear(heard);
      case "unreachable":
      case "reachable":
        return this.isConnected && this.inbox.hear(heard);
      case "synced":
        if (!this.#isSyncedEarly) return this.inbox.hear(heard);
        this.#isSyncedEarly = false;
        return;
      default:
        return this.inbox.hear(heard);
    }
  }

  /** @param {Fields} connected */
  #settleIn({ rooms, doors, reach, owned }) {
    this.map = new WorldMap(rooms, doors, reach);
    const firstPayload = this.#avatar ? undefined : this.#firstPayload;
    for (const object of owned) this.holdings.set(object, firstPayload);
    [this.isConnected, this.#isPlaceGone, this.#failures] = [true, false, 0];
    this.inbox.push({ kind: "connected" });
    // If only the gateway's own link was lost, it has sent the state again itself.
    if (this.#isAttached) return;
    this.#isAttached = true;
    this.outbox.attach(
      (message) => this.connection?.send(message),
      () => this.#restore(),
    );
  }

  #restore() {
    const requests = this.holdings.restoration();
    this.#isSyncedEarly = requests.length > 0;
    const payload = this.#avatar?.payload ?? NOTHING;
    if (payload.length > LOGIN_PAYLOAD_BYTES) {
      requests.unshift(record({ kind: "avatar", hasPayload: true }, payload));
    }
    for (const request of requests) {
      this.outbox.push(request).catch((error) => this.#giveUp(request.fields, error));
    }
  }

  /** Something cannot be brought back. @param {Fields} request @param {FreshwireError} error */
  #giveUp({ kind, id }, error) {
    if (!this.isConnected) return;
    this.inbox.push({ kind: "refused", error });
    const object = this.holdings.objects.get(id);
    if (kind === "put" && object) {
      this.holdings.remove(id);
      this.inbox.push({ kind: "revoked", object });
    } else if (kind === "watch" || kind === "sync") {
      this.inbox.push({ kind: "synced" });
    }
  }

  /** @param {FreshwireError} error */
  #takeEnding(error) {
    const { kind } = error;
    const awayMs = performance.now() - (this.#lastConnected ?? Number.NEGATIVE_INFINITY);
    // The hub may have come back with another map.
    const needsNewPlace = kind === "badPlace" && this.#avatar && !this.#isPlaceGone;
    if (needsNewPlace) this.#isPlaceGone = true;
    const isOwnName = kind === "nameTaken" && awayMs < NAME_PATIENCE_MS;
    if (needsNewPlace || isOwnName || kind === "connect" || kind === "timedOut") this.#lose();
    else this.end(error);
  }
}

/** The WebSocket beside a page, and the token in its fragment. @param {string | URL} link */
function parseLink(link) {
  const base = globalThis.location?.href;
  const page = URL.canParse(link, base) && new URL(link, base);
  if (!page || !/^(http|ws)s?:$/.test(page.protocol)) {
    throw fault("connect", "a browser joins through a gateway; give its http:// or https:// link");
  }
  const url = new URL("world", page);
  url.protocol = url.protocol.replace("http", "ws");
  return { url, token: new URLSearchParams(page.hash.slice(1)).get("token") ?? "" };
}
