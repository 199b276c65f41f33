//! The three steps of the symmetric eigenproblem, which share a program.

use crate::runtime::{self, *};
use ops::eigen::{Bisect, InverseIteration, Tridiagonalize};
use ops::{Element, Result, Task};

/// The columns that a work-group updates.
const COLUMNS: usize = 8;
/// The work-items that search for one eigenvalue.
const LANES: usize = 8;

pub struct Eigen {
    element: Element,
    items: usize,
}

pub fn prepare<T: 'static>(
    element: Element,
    compiler: &mut dyn Compiler,
    plan: fn(&Eigen, &T) -> Plan,
) -> Result<Prepared> {
    runtime::prepare(compiler, GROUP_SIZES.map(|items| Eigen { element, items }), plan)
}

pub fn tridiagonalize(routine: &Eigen, &Tridiagonalize { element, n }: &Tridiagonalize) -> Plan {
    let buffers = || args![a: Workspace(0), y: Workspace(1), vectors: Output(0)];
    let start =
        Launch::over("symmetrize", n * n, routine.items, args![n, from: Input(0); buffers()]);
    let steps = (0..n).map(|step| {
        let (groups, work) = ((n - step - 1).div_ceil(COLUMNS).max(1), 128 * (n - step).pow(2));
        Launch::new("reflect", groups, work as f64, args![n, step, band: Output(1); buffers()])
    });
    let workspace = vec![n * n * element.size(), 2 * n * element.size()];
    Plan::new(workspace, [start].into_iter().chain(steps).collect())
}

pub fn bisect(routine: &Eigen, &Bisect { n, .. }: &Bisect) -> Plan {
    let (groups, work) = ((n * LANES).div_ceil(routine.items), (4096 * n * n) as f64);
    Launch::new("bisect", groups, work, args![n, band: Input(0), values: Output(0)]).into()
}

pub fn iterate(routine: &Eigen, task: &InverseIteration) -> Plan {
    let InverseIteration { element, n, random_start } = *task;
    let args = args![
        n, random_start, band: Input(0), shifts: Input(1),
        starts: Input(if random_start { 0 } else { 2 }),
        diagonals: Workspace(0), uppers: Workspace(1), x: Output(0)
    ];
    let launch = Launch::new("iterate", n.div_ceil(routine.items), (512 * n * n) as f64, args);
    Plan::new(vec![n * n * element.size(); 2], vec![launch])
}

impl Routine for Eigen {
    fn program(&self) -> Program {
        let Self { element, items } = *self;
        let needs = Needs::new(element, items, (COLUMNS + 1) * (items + 1) * element.size());
        let epsilon = if element == Element::Double { "DBL_EPSILON" } else { "FLT_EPSILON" };
        Program::new(format!("eigen {}", element.name()), needs)
            .define("real", c_type(element))
            .define("COLUMNS", format!("{COLUMNS}u"))
            .define("LANES", format!("{LANES}u"))
            .define("EPSILON", epsilon)
            .append(include_str!("eigen.cl"))
    }

    fn trials(&self) -> Vec<(Task, Plan)> {
        let (element, n) = (self.element, 11);
        let (first, second) = (Tridiagonalize { element, n }, Bisect { element, n });
        let third = InverseIteration { element, n, random_start: false };
        vec![
            (first.into(), tridiagonalize(self, &first)),
            (second.into(), bisect(self, &second)),
            (third.into(), iterate(self, &third)),
        ]
    }
}
