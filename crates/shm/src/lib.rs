//! Freshwire's lock-free queues in shared memory.
