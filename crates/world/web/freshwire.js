/**
 * Makes a browser tab a member of a Freshwire world.
 *
 * @example
 * const member = await Member.join(location.href, "ada");
 * await member.send("everyone", "chat", "hello");
 * for await (const update of member) console.log(update);
 *
 * @module
 */

export { FreshwireError } from "./module/error.js";
export { Member } from "./module/member.js";

/** @typedef {import("./module/commands.js").Command} Command */
/** @typedef {import("./module/error.js").ErrorKind} ErrorKind */
/** @typedef {import("./module/files.js").Transfer} Transfer */
/** @typedef {import("./module/inbox.js").Audience} Audience */
/** @typedef {import("./module/inbox.js").Update} Update */
/** @typedef {import("./module/inbox.js").WorldEvent} WorldEvent */
/** @typedef {import("./module/holdings.js").WorldObject} WorldObject */
/** @typedef {import("./module/map.js").Door} Door */
/** @typedef {import("./module/map.js").Place} Place */
/** @typedef {import("./module/map.js").Position} Position */
/** @typedef {import("./module/map.js").Room} Room */
/** @typedef {import("./module/map.js").WorldMap} WorldMap */
/** @typedef {import("./module/member.js").JoinOptions} JoinOptions */
/** @typedef {import("./module/wire.js").Data} Data */
