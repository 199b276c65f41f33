//! Tasks that have one way to run and no tuning.

use super::Arg::{Input, Output, Uint, Ulong, Workspace};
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
    fn launches(&self, task: &Task) -> Plan {
        let over = |kernel, length, args| Launch::over(kernel, length, self.items, args);
        let alone = |launch| Plan::new(Vec::new(), vec![launch]);
        match *task {
            Task::Transpose { rows, cols, .. } => alone(Launch {
                program: 0,
                kernel: "transpose",
                groups: rows.div_ceil(SIDE) * cols.div_ceil(SIDE),
                work: task.work(),
                args: vec![Uint(rows), Uint(cols), Input(0), Output],
            }),
            Task::RestoreNa(Product { m, n, k, transpose_a, transpose_b, .. }) => {
                let flag = |input, lines: usize, along: bool, first| {
                    let step = Uint(if along { k } else { 1 });
                    let args = vec![
                        Ulong(lines * k),
                        step,
                        Uint(lines),
                        Uint(first),
                        Input(input),
                        Workspace(0),
                    ];
                    over("flag_lines", (lines * k).div_ceil(SHARE), args)
                };
                let launches = vec![
                    over("clear_flags", 1 + m + n, vec![Uint(1 + m + n), Workspace(0)]),
                    over("find_nan", m * n, vec![Ulong(m * n), Input(2), Workspace(0)]),
                    flag(0, m, transpose_a, 1),
                    flag(1, n, !transpose_b, 1 + m),
                    over(
                        "restore_na",
                        m * n,
                        vec![Uint(m), Uint(n), Workspace(0), Input(2), Output],
                    ),
                ];
                Plan::new(vec![4 * (1 + m + n)], launches)
            }
            _ => unreachable!("products and maps have routines of their own"),
        }
    }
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
        self.launches(task)
    }

    fn trials(&self) -> Vec<(Task, Plan)> {
        let task = match self.like {
            Task::Transpose { element, .. } => Task::Transpose { element, rows: 37, cols: 70 },
            _ => Task::RestoreNa(Product::new(self.like.operation().element, 19, 23, 17)),
        };
        let plan = self.launches(&task);
        vec![(task, plan)]
    }
}
