//! What runs while a job's own program is being built.

use super::Planner;
use crate::error::DeviceId;
use crate::fusion::Chain;
use crate::graph::Node;
use ops::provisional::Provisional;
use ops::{Operation, Signature, Task};

const LONGEST_PROVISIONAL_SECONDS: f64 = 0.05;

impl Planner<'_> {
    /// Storing what a chain would fuse must take less time than a build, and little memory.
    pub(super) fn has_provisional_form(
        &self,
        id: DeviceId,
        chain: &Chain,
        signature: &Signature,
    ) -> bool {
        let stored: usize = chain.fused.iter().map(|(node, _)| node.outputs[0].bytes()).sum();
        self.devices.builds_in_background(id)
            && (!chain.fused.is_empty() || Provisional::suits(&chain.task))
            && signature.work
                < LONGEST_PROVISIONAL_SECONDS * self.devices.known[id].info.nominal_speed()
            && stored <= self.devices.capacity(id) / 2
    }

    /// What programs that serve many tasks can do of a chain. Exactly rounded steps are
    /// interpreted together. Any other map runs alone, by its one program for stored operands.
    pub(super) fn provisional_chain(&self, id: DeviceId, node: &Node, chain: Chain) -> Chain {
        let recipe = node.recipe().expect("a node without data has a recipe");
        let is_interpretable = |node: &Node| {
            node.recipe().is_some_and(
                |recipe| matches!(&recipe.task, Task::Map(map) if map.is_interpretable()),
            )
        };
        let fusible = |node: &Node, kind| {
            self.usage(node).filter(|_| self.may_fuse(kind) && is_interpretable(node))
        };
        let Task::Map(map) = &recipe.task else { return self.made_provisional(id, chain) };
        let interpreted = (!chain.fused.is_empty() && map.is_interpretable())
            .then(|| Chain::of_maps(node, &recipe, map, Provisional::MOST_STEPS, &fusible))
            .filter(|chain| Provisional::suits(&chain.task));
        self.made_provisional(id, interpreted.unwrap_or_else(|| Chain::unfused(&recipe)))
    }

    /// It stays as it is, and waits for its program, if the device is not trusted with the other.
    fn made_provisional(&self, id: DeviceId, chain: Chain) -> Chain {
        let (task, health) =
            (Task::from(Provisional(Box::new(chain.task.clone()))), &self.devices.known[id].health);
        let is_trusted = || {
            health.verdict(task.signature().kind).is_none() && !health.has_failed_as_chain(&task)
        };
        if Provisional::suits(&chain.task) && is_trusted() {
            Chain { task, ..chain }
        } else {
            chain
        }
    }
}
