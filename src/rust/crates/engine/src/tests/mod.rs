mod memory;
mod mock;
mod recovery;
