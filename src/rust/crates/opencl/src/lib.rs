//! The back end on OpenCL. A task becomes a [`routines::Plan`]; its program passes the [`gate`];
//! its launches go to the [`queue`]; and its results are sampled by [`probes`].

mod api;
mod backend;
mod describe;
mod estimate;
mod foreign;
mod gate;
mod oracle;
mod pages;
mod pool;
mod probes;
mod program;
mod queue;
mod residuals;
mod routines;
mod spectra;
mod tally;
#[cfg(test)]
mod tests;
mod timing;
mod trials;

use link::Shared;
use ops::cache::Cache;
use ops::{Device, Platform, Result};
use std::rc::Rc;

pub struct OpenCl;

impl link::Driver for OpenCl {
    fn list(&self) -> Result<Option<Vec<Platform>>> {
        describe::platforms()
    }

    fn open(
        &self,
        platform: usize,
        device: usize,
        cache: Cache,
        shared: Rc<Shared>,
    ) -> Result<Box<dyn Device>> {
        let context = api::Context::open(platform, device)?;
        let ring = shared.ring();
        let queue = queue::Queue::new(context, Rc::new(move |stage| shared.beat(stage)))?;
        Ok(Box::new(backend::OpenClDevice::new(queue, Some(cache), Some(ring))))
    }
}
