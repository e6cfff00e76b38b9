//! Frame streams.

mod config;

mod writer;

mod publish;

mod reader;

mod frame;

mod memory;

pub(crate) use memory::Memory;
pub(crate) use reader::Reader;
pub(crate) use writer::Writer;
