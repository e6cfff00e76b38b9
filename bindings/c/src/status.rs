//! Status codes. A number is never changed or used again; each group has room to grow.

/// What a call returns. Treat a code that you do not know as a failure.
pub type Status = i32;

/// Success.
pub const OK: Status = 0;
/// Nothing came, or not everything was confirmed, within the timeout.
pub const TIMED_OUT: Status = 1;
/// The queue had no room within the timeout. Nothing was sent.
pub const FULL: Status = 2;
/// The channel, listener, publisher, lane or member has ended.
pub const CLOSED: Status = 3;
/// There is no such service, value, subscriber, sample, member, object or room.
pub const NOT_FOUND: Status = 4;
/// The key's last value has expired.
pub const STALE: Status = 5;

/// A handle is null, freed, or of the wrong type.
pub const BAD_HANDLE: Status = 20;
/// Another argument or an option is null, malformed or out of range.
pub const BAD_ARGUMENT: Status = 21;
/// The buffer is too small. The size needed was written, and nothing is lost.
pub const SHORT_BUFFER: Status = 22;
/// A message, key, frame or metadata is larger than allowed.
pub const TOO_LARGE: Status = 23;
/// A limit on keys, state, lanes, memory, buffers or held frames is reached.
pub const LIMIT: Status = 24;
/// The operating system refused something.
pub const SYSTEM: Status = 25;
/// A bug in the library. Free the handle, and please report the error text.
pub const INTERNAL: Status = 26;

/// The name or the port is taken.
pub const IN_USE: Status = 40;
/// The ticket is malformed, or lacks what this connection needs.
pub const BAD_TICKET: Status = 41;
/// The service is of another type.
pub const WRONG_TYPE: Status = 42;
/// The listener's key or certificate is not the one expected.
pub const UNTRUSTED: Status = 43;
/// The listener does not let this client in, or a world refuses for a reason that has no code.
pub const REFUSED: Status = 44;
/// The listener has all the peers that it takes.
pub const BUSY: Status = 45;
/// The identity file, certificate, key or authorities cannot be used.
pub const BAD_IDENTITY: Status = 46;

/// The command's handler answered with an error.
pub const COMMAND_FAILED: Status = 60;
/// The command was not run, and never will be.
pub const COMMAND_NOT_RUN: Status = 61;
/// The command may have run, or may still be running.
pub const COMMAND_UNKNOWN: Status = 62;

/// The producer has closed the stream, and all of it has been handed over.
pub const STREAM_FINISHED: Status = 80;
/// The stream has ended otherwise: it was refused, its reader left, or its channel ended.
pub const STREAM_ENDED: Status = 81;

/// A sample holds a NaN or an infinity, is no rotation, or cannot be decoded.
pub const BAD_SAMPLE: Status = 100;

/// The member is between two connections. Keep receiving, and try again once it is back.
pub const DISCONNECTED: Status = 120;
/// The token is forged or expired, or does not allow this.
pub const BAD_TOKEN: Status = 121;
/// A name, id or topic is malformed.
pub const BAD_NAME: Status = 122;
/// A position is no number or lies in no room, or there is no such room.
pub const BAD_PLACE: Status = 123;
/// Another member has the name.
pub const NAME_TAKEN: Status = 124;
/// The same member has logged in elsewhere.
pub const REPLACED: Status = 125;
/// The object or the name is another's.
pub const NOT_OWNER: Status = 126;
/// The member's quota is used up.
pub const OVER_QUOTA: Status = 127;
/// The hub's application said no.
pub const DENIED: Status = 128;
/// It needs the hub, and the relay is cut off from that.
pub const ISOLATED: Status = 129;
