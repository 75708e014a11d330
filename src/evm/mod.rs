//! EVM chains as a source.

pub mod decode;
