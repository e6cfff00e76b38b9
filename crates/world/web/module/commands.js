// The commands that a member has sent, and those that it has yet to answer.

import { FreshwireError, fault } from "./error.js";
import { record, toBytes, toText } from "./wire.js";

/** @import { Outbox } from "./outbox.js" */
/** @import { Bytes, Data, WireRecord } from "./wire.js" */

/** The time for the gateway's verdict at a deadline to get here, since it knows more than we do. */
const GRACE_MS = 1000;
/** The longest that a timer can wait. */
const MAX_TIMER_MS = 2 ** 31 - 1;

/** An event that wants an answer. It can be answered later, and in any order. */
export class Command {
  #born;
  #deadline;
  #answer;
  #isOpen;

  /**
   * @param {WireRecord} record
   * @param {(verdict: string, data: Data) => Promise<void>} answer
   * @param {() => boolean} isOpen
   */
  constructor({ fields, data }, answer, isOpen) {
    /** @readonly */
    this.data = data;
    this.#born = fields.born;
    this.#deadline = fields.deadline;
    this.#answer = answer;
    this.#isOpen = isOpen;
  }

  /** Its data, read as UTF-8. */
  get text() {
    return toText(this.data);
  }

  /** The time since the caller made it. */
  get ageMs() {
    return Math.max(0, performance.now() - this.#born);
  }

  /** The time left until its deadline. */
  get remainingMs() {
    return Math.max(0, this.#deadline - performance.now());
  }

  /** Whether the caller no longer waits. A long task checks this now and then. */
  get isCancelled() {
    return this.remainingMs === 0 || !this.#isOpen();
  }

  /** Answering a caller that has given up is no error. @param {Data} data */
  reply(data = "") {
    return this.#answer("reply", data);
  }

  /** Answers it with an error. @param {Data} data */
  fail(data) {
    return this.#answer("fail", data);
  }

  /** Tells the caller that it was not run, and is safe to send again. */
  decline() {
    return this.#answer("decline", "");
  }
}

export class Commands {
  #outbox;
  #lastId = 0;
  /** @type {Map<number, PromiseWithResolvers<Bytes>>} */
  #calls = new Map();
  /** A new set for each connection, whose numbers begin anew. @type {Set<number>} */
  #unanswered = new Set();

  /** @param {Outbox} outbox */
  constructor(outbox) {
    this.#outbox = outbox;
  }

  /**
   * @param {{to: string | null, deadline: number}} fields
   * @param {Bytes} data
   * @param {number} timeoutMs
   * @param {AbortSignal} [signal]
   */
  async call(fields, data, timeoutMs, signal) {
    if (signal?.aborted) throw fault("notRun", "the command was not run, as it was cancelled");
    const id = ++this.#lastId;
    /** @type {PromiseWithResolvers<Bytes>} */
    const call = Promise.withResolvers();
    this.#calls.set(id, call);
    const cancel = () => this.#outbox.push(record({ kind: "cancelCommand", id })).catch(() => {});
    const giveUp = () => call.reject(unknown("its deadline passed"));
    const timer = setTimeout(giveUp, Math.min(timeoutMs + GRACE_MS, MAX_TIMER_MS));
    signal?.addEventListener("abort", cancel);
    this.#outbox.push(record({ kind: "command", id, ...fields }, data)).catch(call.reject);
    try {
      return await call.promise;
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", cancel);
      this.#calls.delete(id);
    }
  }

  /** @param {WireRecord} outcome */
  settle({ fields: { id, error }, data }) {
    if (error) this.#calls.get(id)?.reject(new FreshwireError(error, data));
    else this.#calls.get(id)?.resolve(data);
  }

  /** @param {WireRecord} request */
  open(request) {
    const [{ id }, unanswered] = [request.fields, this.#unanswered.add(request.fields.id)];
    /** @param {string} verdict @param {Data} data */
    const answer = async (verdict, data) => {
      if (!unanswered.has(id)) return;
      await this.#outbox.push(record({ kind: "answer", id, verdict }, toBytes(data)));
      unanswered.delete(id);
    };
    return new Command(request, answer, () => unanswered.has(id));
  }

  /** @param {number} id */
  cancelled(id) {
    this.#unanswered.delete(id);
  }

  abandonAll() {
    for (const call of this.#calls.values()) call.reject(unknown("the connection was lost"));
    this.#unanswered.clear();
    this.#unanswered = new Set();
  }
}

/** @param {string} cause */
function unknown(cause) {
  const text = `the command may or may not have run, as ${cause}; check before sending it again`;
  return fault("unknown", text);
}
