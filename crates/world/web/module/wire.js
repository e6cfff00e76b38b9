// The gateway's messages, which `src/web/tab/messages.rs` describes.

import { fault } from "./error.js";

/** Text is sent as UTF-8. @typedef {string | ArrayBuffer | ArrayBufferView} Data */
/** @typedef {Uint8Array<ArrayBuffer>} Bytes */
/** Its other fields depend on its kind. @typedef {{kind: string, [field: string]: any}} Fields */
/** @typedef {{fields: Fields, data: Bytes}} WireRecord */

export const VERSION = 1;
export const NOTHING = new Uint8Array();
const LENGTHS_BYTES = 8;
const MAX_DATA_BYTES = 15 << 20;

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

/** @param {Fields} fields @param {Bytes} data @returns {WireRecord} */
export function record(fields, data = NOTHING) {
  return { fields, data };
}

/** A copy, since it may wait. @param {Data} data @returns {Bytes} */
export function toBytes(data) {
  let bytes;
  if (typeof data === "string") {
    bytes = encoder.encode(data);
  } else if (ArrayBuffer.isView(data)) {
    bytes = new Uint8Array(data.buffer, data.byteOffset, data.byteLength).slice();
  } else if (data instanceof ArrayBuffer) {
    bytes = new Uint8Array(data).slice();
  } else {
    throw new TypeError("data is a string, an ArrayBuffer or a typed array; try JSON.stringify");
  }
  if (bytes.length > MAX_DATA_BYTES) {
    throw fault("overQuota", `data holds 15 MiB, not ${bytes.length} bytes; send it as a file`);
  }
  return bytes;
}

/** @param {Uint8Array} bytes */
export function toText(bytes) {
  return decoder.decode(bytes);
}

/** @param {WireRecord} record @returns {Bytes} */
export function encode({ fields, data }) {
  const json = encoder.encode(JSON.stringify(fields));
  const lengths = new DataView(new ArrayBuffer(LENGTHS_BYTES));
  lengths.setUint32(0, json.length, true);
  lengths.setUint32(4, data.length, true);
  return concat([new Uint8Array(lengths.buffer), json, data]);
}

/** @param {Uint8Array[]} parts @returns {Bytes} */
export function concat(parts) {
  const whole = new Uint8Array(parts.reduce((bytes, part) => bytes + part.length, 0));
  let at = 0;
  for (const part of parts) {
    whole.set(part, at);
    at += part.length;
  }
  return whole;
}

/** @param {ArrayBuffer} message @returns {Generator<WireRecord>} */
export function* decode(message) {
  const [bytes, view] = [new Uint8Array(message), new DataView(message)];
  for (let at = 0; at < bytes.length; ) {
    const dataAt = at + LENGTHS_BYTES + view.getUint32(at, true);
    const end = dataAt + view.getUint32(at + 4, true);
    const fields = JSON.parse(toText(bytes.subarray(at + LENGTHS_BYTES, dataAt)));
    // A buffer of its own is aligned for typed arrays, and keeps no message alive.
    yield { fields, data: end > dataAt ? bytes.slice(dataAt, end) : NOTHING };
    at = end;
  }
}
