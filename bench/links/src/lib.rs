//! Two network namespaces with an emulated link between them, for this package's benchmarks.

pub mod emulator;
pub mod sys;
pub mod times;
