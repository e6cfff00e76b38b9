// Files on their way to and from a member.

import { record } from "./wire.js";

/** @import { Inbox } from "./inbox.js" */
/** @import { Outbox } from "./outbox.js" */
/** @import { WireRecord } from "./wire.js" */

/**
 * A file on its way, as it was at one moment.
 *
 * @typedef {object} Transfer
 * @property {number} id The same at both ends.
 * @property {string} member The other member.
 * @property {boolean} isIncoming
 * @property {string} name It has no path in it.
 * @property {number} size
 * @property {number} received The bytes that its receiver has.
 * @property {"offered" | "moving" | "done" | "failed"} state
 * @property {string | null} sha256 In hexadecimal, once it is done.
 * @property {string | null} reason Why it has failed.
 * @property {File | null} file An incoming file, once it is done.
 */

/**
 * @typedef {object} Open
 * @property {Transfer} transfer
 * @property {Blob} blob All of an outgoing file, or the start of an incoming one.
 * @property {BlobPart[]} chunks What has come since.
 * @property {number} sent
 * @property {boolean} isSending
 */

const CHUNK_BYTES = 32 << 10;
const WINDOW_BYTES = 1 << 20;
/** So many chunks are then moved into the blob, which the browser can keep on disk. */
const CHUNKS_IN_MEMORY = 128;

export class Files {
  /** @type {Map<number, Open>} */
  #open = new Map();
  #inbox;
  #outbox;

  /** @param {Inbox} inbox @param {Outbox} outbox */
  constructor(inbox, outbox) {
    this.#inbox = inbox;
    this.#outbox = outbox;
  }

  /** @param {string} to @param {string} name @param {Blob} blob */
  async offer(to, name, blob) {
    const id = Number(crypto.getRandomValues(new BigUint64Array(1))[0] >> 11n);
    const { size } = blob;
    await this.#outbox.push(record({ kind: "sendFile", id, to, name, size }));
    const about = { id, member: to, isIncoming: false, name, size, received: 0 };
    this.#begin({ ...about, state: "offered", sha256: null, reason: null, file: null }, blob);
    return id;
  }

  /** @param {WireRecord} heard */
  hear({ fields: { kind, ...news }, data }) {
    const open = this.#open.get(news.id);
    if (kind === "file") {
      this.#advance(/** @type {Transfer} */ ({ ...news, file: null }));
    } else if (kind === "whole") {
      this.#outbox.push(record({ kind: "stored", id: news.id })).catch(() => {});
    } else if (open && open.chunks.push(data) >= CHUNKS_IN_MEMORY) {
      open.blob = new Blob([open.blob, ...open.chunks.splice(0)]);
    }
  }

  /** @param {string} reason */
  failAll(reason) {
    for (const { transfer } of this.#open.values()) {
      this.#advance({ ...transfer, state: "failed", reason });
    }
  }

  /** @param {Transfer} transfer @param {Blob} blob */
  #begin(transfer, blob) {
    this.#open.set(transfer.id, { transfer, blob, chunks: [], sent: 0, isSending: false });
  }

  /** @param {Transfer} transfer */
  #advance(transfer) {
    const { id, state, isIncoming, name } = transfer;
    if (state === "offered") this.#begin(transfer, new Blob());
    const open = this.#open.get(id);
    if (!open) return;
    open.transfer = transfer;
    if (state === "done" && isIncoming) transfer.file = new File([open.blob, ...open.chunks], name);
    if (state === "done" || state === "failed") this.#open.delete(id);
    if (state === "moving" && !isIncoming && !open.isSending) this.#send(id, open);
    this.#inbox.push({ kind: "file", transfer });
  }

  /** One chunk at a time, so that no move waits for long. @param {number} id @param {Open} open */
  async #send(id, open) {
    open.isSending = true;
    try {
      const limit = () => Math.min(open.blob.size, open.transfer.received + WINDOW_BYTES);
      while (this.#open.has(id) && open.sent < limit()) {
        const chunk = await open.blob.slice(open.sent, open.sent + CHUNK_BYTES).arrayBuffer();
        await this.#outbox.push(record({ kind: "chunk", id }, new Uint8Array(chunk)));
        open.sent += CHUNK_BYTES;
      }
      open.isSending = false;
    } catch (error) {
      // The gateway has ended it, and will say why.
      if (error instanceof Error && error.name === "FreshwireError") return;
      this.#advance({ ...open.transfer, state: "failed", reason: `it cannot be read: ${error}` });
      this.#outbox.push(record({ kind: "cancelFile", id })).catch(() => {});
    }
  }
}
