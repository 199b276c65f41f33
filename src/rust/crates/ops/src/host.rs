//! What an operation's host answer works with.

use crate::{HostBuffer, Interrupt, Scalar, WarningFlags};

pub struct HostCall<'a> {
    pub inputs: &'a [&'a HostBuffer],
    /// They start as zeros, unless the task works in place.
    pub outputs: &'a mut [HostBuffer],
    pub interrupt: Interrupt<'a>,
    /// For the task to raise.
    pub flags: WarningFlags,
}

impl<'a> HostCall<'a> {
    pub fn new(
        inputs: &'a [&HostBuffer],
        outputs: &'a mut [HostBuffer],
        interrupt: Interrupt<'a>,
    ) -> Self {
        Self { inputs, outputs, interrupt, flags: WarningFlags::default() }
    }

    pub fn input<T: Scalar>(&self, index: usize) -> &'a [T] {
        self.inputs[index].elements()
    }

    /// The first output.
    pub fn output<T: Scalar>(&mut self) -> &mut [T] {
        self.outputs[0].elements_mut()
    }
}
