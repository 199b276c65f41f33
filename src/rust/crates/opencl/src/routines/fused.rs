//! A product whose elements go through a formula on their way out.

use super::mapped::small;
use super::{Arg, Plan, Routine, Tiled, Toolbox, render};
use crate::program::{Program, c_type};
use ops::{DeviceInfo, Element, Fused, Task};

struct Finishing {
    tiled: Tiled,
    /// Any task of the structure that the program is for.
    like: Fused,
}

pub fn candidates(task: &Fused, toolbox: &Toolbox) -> Vec<Box<dyn Routine>> {
    // The formula of one group overlaps the products of others, so several must fit a compute unit.
    let tiles = Tiled::ranked(&task.product, toolbox)
        .into_iter()
        .filter(|tiled| tiled.tile.rows * tiled.tile.cols <= 64 * 64);
    tiles.map(|tiled| Box::new(Finishing { tiled, like: task.clone() }) as _).collect()
}

impl Finishing {
    fn launches(&self, Fused { product, input, map }: &Fused) -> Plan {
        let mut plan = self.tiled.unsliced(product);
        let [launch] = &mut plan.launches[..] else {
            unreachable!("only shallow products are fused")
        };
        for arg in &mut launch.args {
            if let Arg::Input(operand) = arg {
                *operand = [*input, map.inputs.len()][*operand];
            }
        }
        launch.args.extend(render::parameters(map).map(|(.., arg)| arg));
        launch.work += map.work();
        plan
    }
}

impl Routine for Finishing {
    fn program(&self) -> Program {
        let Fused { input, map, .. } = &self.like;
        let mut program = self.tiled.program_with(map.widest() == Element::Double, |program| {
            program
                .define("FUSED", 1)
                .define("value", c_type(map.element()))
                .include("formula", &[])
                .append(&render::formula(map, Some(*input)))
        });
        program.name += &format!(" then{}", render::operations(map));
        program
    }

    fn plan(&self, task: &Task, _: &DeviceInfo) -> Plan {
        let Task::Fused(task) = task else {
            unreachable!("only fused products are given to this routine")
        };
        self.launches(task)
    }

    fn trials(&self) -> Vec<(Task, Plan)> {
        let product = ops::Product { n: 12, ..self.tiled.overhanging() };
        let task = Fused { product, map: small(&self.like.map, product.m, product.n), ..self.like };
        let plan = self.launches(&task);
        vec![(Task::Fused(task), plan)]
    }
}
