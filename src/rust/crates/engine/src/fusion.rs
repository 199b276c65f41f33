//! Folds waiting elementwise operations into the map that uses them.
//!
//! Recipes stay unfused, so a replay may fuse in another way; every step rounds on its own, so
//! the result is the same. A waiting node is folded into one consumer. For a second one it is
//! stored, so nothing is computed again without end.

use crate::value::Node;
use crate::warning::Watch;
use ops::{
    Access, Action, Alerts, Element, Fused, Map, Margin, Operation, Product, Sink, Step, Task,
};
use std::rc::Rc;

/// No kernel has more steps, which also bounds its parameters.
pub const MOST_STEPS: usize = 64;
/// From this size on, a node that was folded into sums of rows or columns is folded once more,
/// as in `E / rowSums(E)`: computing it twice is cheaper than a further pass over memory.
const REFOLDED_BYTES: usize = 16 << 20;

pub struct Chain {
    pub map: Map,
    pub inputs: Vec<Rc<Node>>,
    /// Of each node that was folded in.
    pub operations: Vec<Operation>,
    pub watch: Watch,
}

struct Fuser<'a> {
    chain: Chain,
    has_grid: bool,
    /// The step that gives each folded node's result.
    folded: Vec<(*const Node, usize)>,
    /// Steps that unfinished nodes have yet to add.
    promised: usize,
    may_fold: &'a mut dyn FnMut(&Rc<Node>, Operation) -> bool,
}

/// `map` and `inputs` are the recipe of `root`.
pub fn fuse(
    root: &Rc<Node>,
    map: &Map,
    inputs: &[Rc<Node>],
    may_fold: &mut dyn FnMut(&Rc<Node>, Operation) -> bool,
) -> Chain {
    let empty = Map { inputs: Vec::new(), steps: Vec::new(), ..*map };
    let chain = Chain { map: empty, inputs: Vec::new(), operations: Vec::new(), watch: Vec::new() };
    let mut fuser =
        Fuser { chain, has_grid: map.needs_grid(), folded: Vec::new(), promised: 0, may_fold };
    let last = fuser.add(root, map, inputs);
    // A formula's result is its last step, which a shared step need not be.
    if last + 1 != fuser.chain.map.steps.len() {
        let element = fuser.chain.map.steps[last].element;
        fuser.chain.map.steps.push(Step { args: [last; 3], ..Step::new(element, Action::Cast) });
    }
    fuser.chain
}

impl Chain {
    /// The task that also computes a waiting product among the inputs, its inputs, and that
    /// product.
    pub fn with_product(
        &self,
        may_fold: impl Fn(&Rc<Node>) -> bool,
    ) -> Option<(Task, Vec<Rc<Node>>, Rc<Node>)> {
        let map = &self.map;
        self.inputs.iter().enumerate().find_map(|(input, node)| {
            let recipe = node.recipe.borrow();
            let recipe =
                recipe.as_ref().filter(|_| !node.exists() && node.consumer.get().is_none())?;
            let Task::Product(product) = recipe.task else { return None };
            let reads_elsewhere = |step: &Step| match step.action {
                Action::Load { input: read, access } => read == input && access != Access::At,
                action => action == Action::Pick { input },
            };
            let fits = map.sink == Sink::Store
                && (map.element(), map.places()) == (product.element, node.length)
                && (!map.needs_grid() || map.rows == product.m)
                && !map.steps.iter().any(reads_elsewhere);
            (fits && may_fold(node)).then(|| {
                let mut inputs = self.inputs.clone();
                inputs[input] = recipe.inputs[0].clone();
                inputs.push(recipe.inputs[1].clone());
                let product = Product { symmetric: false, ..product };
                (Task::Fused(Fused { product, input, map: map.clone() }), inputs, node.clone())
            })
        })
    }
}

impl Fuser<'_> {
    /// Adds a node's steps, and gives the one that has its result.
    fn add(&mut self, node: &Rc<Node>, map: &Map, inputs: &[Rc<Node>]) -> usize {
        self.chain.operations.push(map.operation());
        self.promised += map.steps.len();
        let warning = node.recipe.borrow().as_ref().and_then(|recipe| recipe.warning.clone());
        let watch = |bit| warning.clone().map(|warning| (bit, warning));
        self.chain.watch.extend(map.sink_alert().and_then(|_| watch(Alerts::SINK)));
        let mut places: Vec<usize> = Vec::with_capacity(map.steps.len());
        for step in &map.steps {
            let folded = match step.action {
                Action::Load { input, access: Access::At } => self.fold(node, &inputs[input]),
                _ => None,
            };
            let place = folded.unwrap_or_else(|| {
                let action = match step.action {
                    Action::Load { input, access } => {
                        Action::Load { input: self.input(&inputs[input]), access }
                    }
                    Action::Pick { input } => Action::Pick { input: self.input(&inputs[input]) },
                    action => action,
                };
                let args =
                    if step.arity() == 0 { [0; 3] } else { step.args.map(|arg| places[arg]) };
                self.push(Step { action, args, ..*step })
            });
            self.chain.watch.extend(map.step_alert(step).and_then(|_| watch(place)));
            self.promised -= 1;
            places.push(place);
        }
        places[places.len() - 1]
    }

    fn push(&mut self, step: Step) -> usize {
        let steps = &mut self.chain.map.steps;
        let is_load = matches!(step.action, Action::Load { .. });
        steps.iter().position(|earlier| is_load && earlier.action == step.action).unwrap_or_else(
            || {
                steps.push(step);
                steps.len() - 1
            },
        )
    }

    fn input(&mut self, node: &Rc<Node>) -> usize {
        let Chain { map, inputs, .. } = &mut self.chain;
        inputs.iter().position(|known| Rc::ptr_eq(known, node)).unwrap_or_else(|| {
            inputs.push(node.clone());
            map.inputs.push((node.element, node.length));
            inputs.len() - 1
        })
    }

    fn fold(&mut self, consumer: &Rc<Node>, node: &Rc<Node>) -> Option<usize> {
        if let Some(&(_, place)) = self.folded.iter().find(|(known, _)| *known == Rc::as_ptr(node))
        {
            return Some(place);
        }
        let recipe = node.recipe.borrow();
        let recipe = recipe.as_ref().filter(|_| !node.exists())?;
        let Task::Map(map @ Map { sink: Sink::Store, .. }) = &recipe.task else { return None };
        let root = &self.chain.map;
        let fits = root.steps.len() + self.promised + map.steps.len() < MOST_STEPS
            && !(self.has_grid
                && map.needs_grid()
                && (map.rows, map.cols) != (root.rows, root.cols));
        // Spreading a value, or casting a stored one, costs nothing however often it is done.
        let is_free = map.steps.iter().all(|step| match step.action {
            Action::Load { input, access: Access::At } => recipe.inputs[input].exists(),
            action => !matches!(action, Action::Apply(_) | Action::Pick { .. }),
        });
        let is_ours = node.consumer.get().is_none_or(|serial| serial == consumer.serial);
        if !fits
            || !(is_free || is_ours || node.refoldable.get())
            || !(self.may_fold)(node, map.operation())
        {
            return None;
        }
        let by_margin =
            matches!(root.sink, Sink::Reduce { margin: Margin::Rows | Margin::Cols, .. });
        // ifelse() counts its test before it uses it.
        let is_counted = node.element == Element::Logical && root.sink != Sink::Store;
        let is_large = node.bytes() >= REFOLDED_BYTES;
        node.refoldable.set(node.consumer.get().is_none() && (by_margin || is_counted) && is_large);
        node.consumer.set(Some(consumer.serial));
        if map.needs_grid() {
            (self.has_grid, self.chain.map.rows, self.chain.map.cols) = (true, map.rows, map.cols);
        }
        let place = self.add(node, map, &recipe.inputs);
        self.folded.push((Rc::as_ptr(node), place));
        Some(place)
    }
}
