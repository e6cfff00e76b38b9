//! Messaging for programs that must act on the present.
