//! Tasks that have one way to run and no tuning.

use super::Arg::{self, Input, Output, Uint, Ulong, Workspace};
use super::{Launch, Plan, Routine};
use crate::program::{Needs, Program, c_type};
use ops::{DeviceInfo, Element, Product, Task};

/// The side of a transposed tile.
const SIDE: usize = 32;
/// The elements that a work-item searches for NA.
const SHARE: usize = 32;

pub struct Simple {
    /// Any task of the operation and types that the program is for.
    pub like: Task,
    pub items: usize,
}

impl Simple {
    /// The operands are searched only if the start of `witness` has a NaN, or there is no witness.
    fn restore_na(&self, product: &Product, witness: Option<Arg>) -> Plan {
        let Product { m, n, k, transpose_a, transpose_b, .. } = *product;
        let over = |kernel, length: usize, args| {
            Launch::over(kernel, length.div_ceil(SHARE), self.items, args)
        };
        let flag = |input, lines: usize, along: bool, first| {
            let step = Uint(if along { k } else { 1 });
            over(
                "flag_lines",
                lines * k,
                vec![Ulong(lines * k), step, Uint(lines), Uint(first), Input(input), Workspace(0)],
            )
        };
        let mut launches = vec![over(
            "clear_flags",
            2 + m + n,
            vec![Uint(m + n), Uint(witness.is_none().into()), Workspace(0)],
        )];
        launches.extend(
            witness
                .map(|witness| over("find_nan", m * n, vec![Ulong(m * n), witness, Workspace(0)])),
        );
        launches.extend([
            flag(0, m, transpose_a, 0),
            flag(1, n, !transpose_b, m),
            over("restore_na", m * n, vec![Uint(m), Uint(n), Workspace(0), Output]),
        ]);
        Plan::new(vec![4 * (2 + m + n)], launches)
    }
}

fn transpose(task: &Task) -> Plan {
    let (cols, rows) = task.output_shape();
    let (groups, args) =
        (rows.div_ceil(SIDE) * cols.div_ceil(SIDE), vec![Uint(rows), Uint(cols), Input(0), Output]);
    Plan::new(
        Vec::new(),
        vec![Launch { program: 0, kernel: "transpose", groups, work: task.work(), args }],
    )
}

impl Routine for Simple {
    fn program(&self) -> Program {
        let element = self.like.operation().element;
        let needs =
            Needs { double: element == Element::Double, items: self.items, ..Needs::default() };
        match self.like {
            Task::Transpose { .. } => {
                let local_bytes = SIDE * (SIDE + 1) * element.size();
                Program::new(
                    format!("transpose {}-byte", element.size()),
                    Needs { local_bytes, ..needs },
                )
                .define("real", if element.size() == 8 { "ulong" } else { "uint" })
                .define("SIDE", SIDE)
                .include("transpose", &["transpose"])
            }
            _ => Program::new(format!("restore_na {}", element.name()), needs)
                .define("real", c_type(element))
                .define("SHARE", SHARE)
                .include("restore_na", &["clear_flags", "find_nan", "flag_lines", "restore_na"]),
        }
    }

    fn plan(&self, task: &Task, _: &DeviceInfo) -> Plan {
        match task {
            Task::RestoreNa(p) => {
                self.restore_na(p, (2 * p.m * p.n < (p.m + p.n) * p.k).then_some(Output))
            }
            _ => transpose(task),
        }
    }

    fn trials(&self) -> Vec<(Task, Plan)> {
        let element = self.like.operation().element;
        if let Task::Transpose { .. } = self.like {
            let task = Task::Transpose { element, rows: 37, cols: 70 };
            return vec![(task.clone(), transpose(&task))];
        }
        // A trial's output starts poisoned, so A stands in for it.
        let product = Product::new(element, 19, 23, 23);
        vec![(Task::RestoreNa(product), self.restore_na(&product, Some(Input(0))))]
    }
}
