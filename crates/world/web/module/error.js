/**
 * More may be added.
 *
 * @typedef {"badToken" | "badName" | "badPlace" | "nameTaken" | "replaced" | "notOwner" | "notFound"
 *   | "overQuota" | "denied" | "isolated" | "other"
 *   | "connect" | "timedOut" | "disconnected" | "full" | "closed"
 *   | "failed" | "notRun" | "unknown"} ErrorKind
 */

/** Why a call failed, or a member has ended. */
export class FreshwireError extends Error {
  /**
   * @param {{kind: ErrorKind, message: string}} fault
   * @param {Uint8Array} [data]
   */
  constructor({ kind, message }, data) {
    super(message);
    this.name = "FreshwireError";
    /** @readonly */
    this.kind = kind;
    /** For a command that has `failed`, the handler's error. @readonly */
    this.data = data;
  }
}

/** @param {ErrorKind} kind @param {string} message */
export function fault(kind, message) {
  return new FreshwireError({ kind, message });
}
