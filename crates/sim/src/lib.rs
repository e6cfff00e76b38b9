//! Link models and a virtual clock for testing Freshwire.
