mod memory;
mod mock;
mod recovery;
mod replay;
