//! A few order statistics of each column, without a sort.

use super::with_keys;
use crate::runtime::{self, *};
use ops::sort::OrderStatistics;
use ops::{DeviceKind, Element, Result, Task};

struct Selector {
    element: Element,
    items: usize,
    in_flight: usize,
}

pub fn prepare(element: Element, compiler: &mut dyn Compiler) -> Result<Prepared> {
    let in_flight = if compiler.hardware().info.kind == DeviceKind::Cpu { 2 } else { 8 };
    let candidates = GROUP_SIZES.map(|items| Selector { element, items, in_flight });
    runtime::prepare(compiler, candidates, |_, task| plan(task))
}

fn plan(&OrderStatistics { rows, cols, count, skip_missing, .. }: &OrderStatistics) -> Plan {
    let buffers = args![x: Input(0), positions: Input(1), out: Output(0)];
    let args = args![rows, cols, count, skip_missing; buffers];
    Launch::new("select_by_digits", count * cols, 256.0 * (rows * cols * count) as f64, args).into()
}

impl Routine for Selector {
    fn program(&self) -> Program {
        let needs = Needs::new(self.element, self.items, (8 << 10) + 13 * self.items + 32);
        let program = Program::new(format!("select_by_digits {}", self.element.name()), needs);
        with_keys(program, self.element, false)
            .define("IN_FLIGHT", self.in_flight)
            .append(include_str!("select.cl"))
    }

    /// The first has so many ties that they outnumber the work-items.
    fn trials(&self) -> Vec<(Task, Plan)> {
        let trial = |(rows, cols, skip_missing)| {
            let task =
                OrderStatistics { element: self.element, rows, cols, count: 4, skip_missing };
            (task.into(), plan(&task))
        };
        [(15 * self.items, 1, true), (40, 2, false)].map(trial).into()
    }
}
