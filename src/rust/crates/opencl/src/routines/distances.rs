//! Distances between rows: `distances.cl`.

use super::Arg::{Input, Output, Uint};
use super::{Launch, Plan, Routine};
use crate::program::{Needs, Program, c_type};
use ops::{DeviceInfo, Distances, Element, Task};

/// As in `distances.cl`.
const COLUMNS: usize = 8;

pub struct Measuring {
    pub like: Distances,
    pub items: usize,
}

impl Measuring {
    fn launches(&self, shape: &Distances) -> Plan {
        let Distances { m, n, k, packed, .. } = *shape;
        let inputs = (0..shape.input_lengths().len()).map(Input);
        let args =
            [m, n, k, packed.into()].map(Uint).into_iter().chain(inputs).chain([Output]).collect();
        let count = m.next_multiple_of(self.items) * n.div_ceil(COLUMNS);
        let launch = Launch {
            work: Task::Distances(*shape).work(),
            ..Launch::over("distances", count, self.items, args)
        };
        Plan::new(Vec::new(), vec![launch])
    }
}

impl Routine for Measuring {
    fn program(&self) -> Program {
        let Distances { metric, element, uses_products, .. } = self.like;
        let way = if uses_products { " from products" } else { "" };
        let needs =
            Needs { double: element == Element::Double, items: self.items, ..Needs::default() };
        let program = Program::new(
            format!("distances {} {metric:?}{way}", element.name()).to_lowercase(),
            needs,
        )
        .define("real", c_type(element))
        .define(&format!("METRIC_{metric:?}"), 1);
        let program = match uses_products {
            true => program.define("TRUSTED_SHARE", format!("{}f", Distances::TRUSTED_SHARE)),
            false => program,
        };
        program.include("distances", &["distances"])
    }

    fn plan(&self, _: &Task, _: &DeviceInfo) -> Plan {
        self.launches(&self.like)
    }

    fn trials(&self) -> Vec<(Task, Plan)> {
        let shapes = [(19, 11, false), (13, 13, true)].map(|(m, n, packed)| Distances {
            m,
            n,
            k: 5,
            packed,
            ..self.like
        });
        shapes.map(|shape| (Task::Distances(shape), self.launches(&shape))).into()
    }
}
