mod builders;
mod memory;
mod mock;
mod recovery;
mod recycling;
mod replay;
