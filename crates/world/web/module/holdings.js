// What a member has and wants, as the gateway has confirmed it. A new connection is told it all.

import { NOTHING, record, toText } from "./wire.js";

/** @import { Position } from "./map.js" */
/** @import { Bytes, Fields, WireRecord } from "./wire.js" */

/** An object as it was at one moment. An avatar's id is `@` and its member's name. */
export class WorldObject {
  #born;

  /** @param {Omit<Fields, "kind">} fields @param {Bytes} payload */
  constructor({ id, owner, stays, room, position, born }, payload) {
    /** @readonly @type {string} */
    this.id = id;
    /** The member who owns it, or `null` for the hub. @readonly @type {string | null} */
    this.owner = owner;
    /** Whether it stays when its owner leaves. @readonly @type {boolean} */
    this.stays = stays;
    /** The index of its room in the map's `rooms`. @readonly @type {number} */
    this.room = room;
    /** @readonly @type {Position} */
    this.position = position;
    /** @readonly */
    this.payload = payload;
    /** @type {number} */
    this.#born = born;
  }

  /** Whether it stands for its owner. */
  get isAvatar() {
    return this.id.startsWith("@");
  }

  /** Its payload, read as UTF-8. */
  get text() {
    return toText(this.payload);
  }

  /** The time since its owner set this position and payload. */
  get ageMs() {
    return Math.max(0, performance.now() - this.#born);
  }
}

export class Holdings {
  /** @type {Map<string, WorldObject>} */
  objects = new Map();
  /** @type {Set<string>} */
  #carried = new Set();
  /** @type {Set<string>} */
  #groups = new Set();
  /** @type {string[]} */
  #watched = [];

  /** Notes a request that has succeeded. @param {WireRecord} request @param {Fields} done */
  confirm({ fields, data }, { object }) {
    const { kind, id } = fields;
    if (object) this.set(object, kind === "put" || fields.hasPayload ? data : undefined);
    if (kind === "avatar" && fields.place) {
      const { room, position, born } = object;
      for (const id of this.#carried) this.set({ ...this.objects.get(id), room, position, born });
    } else if (kind === "put") {
      setMembership(this.#carried, id, !fields.place);
    } else if (kind === "remove") {
      this.remove(id);
    } else if (kind === "group") {
      setMembership(this.#groups, fields.group, fields.isIn);
    } else if (kind === "watch") {
      this.#watched = fields.rooms;
    }
  }

  /** @param {Omit<Fields, "kind">} fields @param {Bytes} [payload] Default: as it was. */
  set(fields, payload = this.objects.get(fields.id)?.payload ?? NOTHING) {
    const object = new WorldObject(fields, payload);
    this.objects.set(object.id, object);
    return object;
  }

  /** @param {string} id */
  remove(id) {
    this.objects.delete(id);
    this.#carried.delete(id);
  }

  /** The requests that bring back all but the avatar. If there are any, a `synced` follows them. */
  restoration() {
    const requests = [];
    for (const { id, isAvatar, position, payload, stays } of this.objects.values()) {
      if (isAvatar) continue;
      const place = this.#carried.has(id) ? null : position;
      requests.push(record({ kind: "put", id, place }, payload));
      if (stays) requests.push(record({ kind: "setStays", id, stays }));
    }
    for (const group of this.#groups) requests.push(record({ kind: "group", group, isIn: true }));
    if (this.#watched.length > 0) requests.push(record({ kind: "watch", rooms: this.#watched }));
    else if (requests.length > 0) requests.push(record({ kind: "sync" }));
    return requests;
  }
}

/** @param {Set<string>} set @param {string} item @param {boolean} isIn */
function setMembership(set, item, isIn) {
  if (isIn) set.add(item);
  else set.delete(item);
}
