//! The back end on the CPU: the last resort, and the reference that devices are checked against.

pub mod distances;
mod factor;
pub mod fold;
pub mod formula;
mod map;
mod product;
mod rearrange;

use ops::{
    Alerts, Attendant, Backend, Block, Element, Fused, HostBackend, Result, Stage, Task,
    Unattended, with_real, with_scalar,
};
use std::rc::Rc;

pub use rearrange::convert;

pub struct Host {
    attendant: Rc<dyn Attendant>,
    alerts: Vec<Alerts>,
}

impl Host {
    pub fn new(attendant: Rc<dyn Attendant>) -> Self {
        Self { attendant, alerts: Vec::new() }
    }
}

impl Backend for Host {
    type Buffer = Block;

    fn run(&mut self, task: &Task, inputs: &[&Block], output: &mut Block) -> Result<()> {
        let attend = || self.attendant.attend("the host", Stage::Computing);
        match *task {
            Task::Product(ref shape) => with_real!(shape.element, T => {
                let (a, b) = (inputs[0].elements(), inputs[1].elements());
                product::multiply::<T>(shape, a, b, output.elements_mut(), &attend)?
            }),
            Task::RestoreNa(ref shape) => with_real!(shape.element, T => {
                product::restore_na::<T>(shape, inputs[0].elements(), inputs[1].elements(), output.elements_mut())
            }),
            Task::Transpose { element, rows, cols } => with_scalar!(element, T => {
                let from = inputs[0].elements();
                rearrange::transpose::<T>(rows, cols, from, output.elements_mut(), &attend)?
            }),
            Task::Factor(ref factor) => with_real!(factor.element, T => {
                let inputs = Vec::from_iter(inputs.iter().map(|input| input.elements::<T>()));
                factor::run(factor, &inputs, output.elements_mut(), &attend)?
            }),
            Task::Distances(ref shape) => with_real!(shape.element, T => {
                let inputs = Vec::from_iter(inputs.iter().map(|input| input.elements::<T>()));
                distances::run(shape, &inputs, output.elements_mut(), &attend)?
            }),
            Task::Fused(Fused { product, input, ref map }) => {
                let (b, others) = inputs.split_last().expect("B is the last input");
                let (task, mut inputs) = (Task::Product(product), others.to_vec());
                let mut stored = Block::zeroed(task.output_bytes())?;
                self.run(&task, &[inputs[input], b], &mut stored)?;
                inputs[input] = &stored;
                self.run(&Task::Map(map.clone()), &inputs, output)?
            }
            Task::Map(ref map) => {
                let alerts = map::run(map, inputs, output, &attend)?;
                self.alerts.extend((task.alert_bits() > 0).then_some(alerts));
            }
        }
        Ok(())
    }

    fn take_alerts(&mut self) -> Vec<Alerts> {
        std::mem::take(&mut self.alerts)
    }
}

impl HostBackend for Host {
    fn mirror(&self, element: Element, side: usize, matrix: &mut Block) {
        with_real!(element, T => product::mirror(rearrange::view_mut(matrix.elements_mut::<T>(), side, side)));
    }
}

/// The host's answer to a task.
pub fn reference(task: &Task, inputs: &[Block]) -> Result<Block> {
    let mut output = Block::zeroed(task.output_bytes())?;
    Host::new(Rc::new(Unattended)).run(task, &inputs.iter().collect::<Vec<_>>(), &mut output)?;
    Ok(output)
}
