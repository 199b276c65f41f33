//! The [`Builder`] that forwards to a worker.

use crate::process::Process;
use crate::protocol::Request;
use ops::{Builder, Task};

pub struct BuilderClient {
    pub process: Process,
    pub answered: usize,
}

impl Builder for BuilderClient {
    fn order(&mut self, task: &Task) {
        self.process.queue(&Request::Build(task.clone()));
        self.process.flush_now();
    }

    fn answered(&mut self) -> Option<usize> {
        self.process.flush_now();
        self.answered += self.process.discard_replies()?;
        Some(self.answered)
    }
}
