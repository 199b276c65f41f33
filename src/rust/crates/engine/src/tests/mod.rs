mod builders;
mod head_start;
mod memory;
mod mock;
mod recovery;
mod recycling;
mod replay;
