//! The three steps of the symmetric eigenproblem in `eigen.cl`.

use super::Arg::{Input, Output, Uint, Workspace};
use super::{Launch, Plan, Routine};
use crate::program::{Needs, Program, c_type};
use ops::{DeviceInfo, Element, Factor, Method, Task};

/// As in `eigen.cl`.
const COLUMNS: usize = 8;
const LANES: usize = 8;

pub struct Eigen {
    pub like: Factor,
    pub items: usize,
}

impl Eigen {
    fn launches(&self, &Factor { method, element, rows: n, .. }: &Factor) -> Plan {
        let (items, square) = (self.items, n * n * element.size());
        let launch = |kernel, count, work: usize, args| Launch {
            work: work as f64,
            ..Launch::over(kernel, count, items, args)
        };
        match method {
            Method::Tridiagonal => {
                let start = launch(
                    "symmetrize",
                    n * n,
                    128 * n * n,
                    vec![Uint(n), Input(0), Workspace(0), Workspace(1), Output],
                );
                let step = |step: usize| {
                    let args = vec![Uint(n), Uint(step), Workspace(0), Workspace(1), Output];
                    launch(
                        "reflect",
                        (n - step - 1).div_ceil(COLUMNS).max(1) * items,
                        128 * (n - step).pow(2),
                        args,
                    )
                };
                Plan::new(
                    vec![square, 2 * n * element.size()],
                    [start].into_iter().chain((0..n).map(step)).collect(),
                )
            }
            Method::InverseIteration { fresh } => {
                let from = Input(if fresh { 0 } else { 2 });
                let args = vec![
                    Uint(n),
                    Uint(fresh.into()),
                    Input(0),
                    Input(1),
                    from,
                    Workspace(0),
                    Workspace(1),
                    Output,
                ];
                Plan::new(vec![square; 2], vec![launch("iterate", n, 512 * n * n, args)])
            }
            _ => Plan::new(
                Vec::new(),
                vec![launch("bisect", n * LANES, 4096 * n * n, vec![Uint(n), Input(0), Output])],
            ),
        }
    }
}

impl Routine for Eigen {
    fn program(&self) -> Program {
        let (element, double) = (self.like.element, self.like.element == Element::Double);
        let local_bytes = (COLUMNS + 1) * (self.items + 1) * element.size();
        Program::new(
            format!("eigen {}", element.name()),
            Needs { double, items: self.items, local_bytes, ..Needs::default() },
        )
        .define("real", c_type(element))
        .define("EPSILON", if double { "DBL_EPSILON" } else { "FLT_EPSILON" })
        .include("eigen", &["symmetrize", "reflect", "bisect", "iterate"])
    }

    fn plan(&self, _: &Task, _: &DeviceInfo) -> Plan {
        self.launches(&self.like)
    }

    fn trials(&self) -> Vec<(Task, Plan)> {
        let methods =
            [Method::Tridiagonal, Method::Eigenvalues, Method::InverseIteration { fresh: false }];
        let factors = methods.map(|method| Factor { method, rows: 11, cols: 11, ..self.like });
        factors.map(|factor| (Task::Factor(factor), self.launches(&factor))).into()
    }
}
