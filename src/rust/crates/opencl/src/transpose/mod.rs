//! The transpose, in square tiles.

use crate::runtime::{self, *};
use ops::transpose::Transpose;
use ops::{Element, Result, Task};

/// The side of a tile.
const SIDE: usize = 32;

struct Tiles {
    element: Element,
    items: usize,
}

pub fn prepare(task: &Transpose, compiler: &mut dyn Compiler) -> Result<Prepared> {
    let candidates = GROUP_SIZES.map(|items| Tiles { element: task.element, items });
    runtime::prepare(compiler, candidates, |_, task| plan(task))
}

fn plan(&Transpose { rows, cols, .. }: &Transpose) -> Plan {
    let (tiles, work) = (rows.div_ceil(SIDE) * cols.div_ceil(SIDE), 128.0 * (rows * cols) as f64);
    Launch::new("transpose", tiles, work, args![rows, cols, from: Input(0), to: Output(0)]).into()
}

impl Routine for Tiles {
    fn program(&self) -> Program {
        let size = self.element.size();
        let needs = Needs::new(self.element, self.items, SIDE * (SIDE + 1) * size);
        Program::new(format!("transpose {size}-byte"), needs)
            .define("real", if size == 8 { "ulong" } else { "uint" })
            .define("SIDE", SIDE)
            .append(include_str!("transpose.cl"))
    }

    fn trials(&self) -> Vec<(Task, Plan)> {
        let task = Transpose { element: self.element, rows: 37, cols: 70 };
        vec![(task.into(), plan(&task))]
    }
}
