//! Distances between rows.

pub mod nearest;

use crate::runtime::{self, *};
use ops::distance::{Distances, Metric};
use ops::{Element, Operation, Result, Task};

/// The columns of the result that a work-group takes.
const COLUMNS: usize = 8;

struct Pairwise {
    /// Any task that the program is for.
    like: Distances,
    items: usize,
}

pub fn prepare(&like: &Distances, compiler: &mut dyn Compiler) -> Result<Prepared> {
    runtime::prepare(compiler, GROUP_SIZES.map(|items| Pairwise { like, items }), Pairwise::plan)
}

fn with_metric(kernel: &str, form: (Element, Metric, bool), items: usize) -> Program {
    let (element, metric, uses_products) = form;
    let way = if uses_products { " from products" } else { "" };
    let name = format!("{kernel} {} {metric:?}{way}", element.name()).to_lowercase();
    Program::new(name, Needs::new(element, items, 0))
        .define("real", c_type(element))
        .define("COLUMNS", format!("{COLUMNS}u"))
        .define(&format!("METRIC_{metric:?}"), 1)
        .define("USES_PRODUCTS", u8::from(uses_products))
        .define("OPTIONAL_INPUTS", if uses_products { "PRODUCTS_AND_LENGTHS," } else { "" })
        .define("TRUSTED_SHARE", format!("{}f", Distances::TRUSTED_SHARE))
        .append(include_str!("metric.cl"))
}

impl Pairwise {
    fn plan(&self, task: &Distances) -> Plan {
        let Distances { m, n, k, packed, uses_products, .. } = *task;
        let mut args = args![m, n, k, packed, x: Input(0), y: Input(1), out: Output(0)];
        if uses_products {
            args.extend(args![products: Input(2), x_lengths: Input(3), y_lengths: Input(4)]);
        }
        let groups = m.div_ceil(self.items) * n.div_ceil(COLUMNS);
        Launch::new("distances", groups, task.signature().work, args).into()
    }
}

impl Routine for Pairwise {
    fn program(&self) -> Program {
        let Distances { metric, element, uses_products, .. } = self.like;
        with_metric("distances", (element, metric, uses_products), self.items)
            .append(include_str!("distances.cl"))
    }

    fn trials(&self) -> Vec<(Task, Plan)> {
        let task = |m, n, packed| Distances { m, n, k: 5, packed, ..self.like };
        [task(19, 11, false), task(13, 13, true)].map(|task| (task.into(), self.plan(&task))).into()
    }
}
