//! Fuses waiting elementwise operations, and a waiting product, into the map that uses them.
//!
//! Recipes stay unfused, so a replay may fuse in another way. Every step rounds on its own, so the
//! result is the same. A waiting node is fused into one consumer and stored for a second, so that
//! nothing is computed again without end.

use crate::graph::{Edge, Fusion, Node, Recipe};
use crate::warning::Watched;
use ops::gemm::{FusedGemm, Gemm};
use ops::map::{Action, Broadcast, Map, Margin, Reduce, Sink, Step};
use ops::{Array, Element, Kind, Task, WarningFlags};
use std::rc::Rc;

/// From this size on, a node that was fused into sums of rows or columns is fused once more, as in
/// `E / rowSums(E)`: computing it twice is cheaper than a further pass over memory.
const REPEATED_BYTES: usize = 16 << 20;

/// What has been done with a node that has no data, or will be by the jobs planned so far.
#[derive(Clone, Copy)]
pub enum Usage {
    Unused,
    Fused(Fusion),
    /// It was stored, and has been lost.
    Stored,
}

/// Gives a node's usage, or `None` if it must not be fused.
pub type Fusible<'a> = &'a dyn Fn(&Node, Kind) -> Option<Usage>;

/// One task that stands for one or more nodes.
#[derive(Clone)]
pub struct Chain {
    pub task: Task,
    pub inputs: Vec<Edge>,
    /// The nodes that are computed on the way.
    pub fused: Vec<(Rc<Node>, Fusion)>,
    /// Of all that it stands for, if those may be several.
    pub kinds: Vec<Kind>,
    pub watched: Watched,
}

impl Chain {
    fn new(task: Task, inputs: Vec<Edge>) -> Self {
        Self { task, inputs, fused: Vec::new(), kinds: Vec::new(), watched: Vec::new() }
    }

    pub fn unfused(Recipe { task, signature, inputs, warning }: &Recipe) -> Self {
        let watched = warning.clone().map(|warning| (signature.warning_flags - 1, warning));
        Self { watched: Vec::from_iter(watched), ..Self::new(task.clone(), inputs.clone()) }
    }

    /// `root`, which is made by `map`, with all the maps that can be fused into it in `most_steps`.
    pub fn of_maps(
        root: &Node,
        recipe: &Recipe,
        map: &Map,
        most_steps: usize,
        fusible: Fusible,
    ) -> Self {
        let empty = Map { inputs: Vec::new(), steps: Vec::new(), ..*map };
        let (chain, has_grid) = (Self::new(empty.clone().into(), Vec::new()), map.needs_grid());
        let mut fuser = Fuser {
            chain,
            map: empty,
            has_grid,
            results: Vec::new(),
            promised: 0,
            most_steps,
            fusible,
        };
        let (last, steps) = (fuser.add(root, recipe, map), &mut fuser.map.steps);
        // A formula's result is its last step, which a shared step need not be.
        if last + 1 != steps.len() {
            steps.push(Step { args: [last; 3], ..Step::new(steps[last].element, Action::Cast) });
        }
        Self { task: fuser.map.into(), ..fuser.chain }
    }

    /// The same chain as the epilogue of a product that waits among its inputs, if one does.
    pub fn as_epilogue(&self, root: &Node, fusible: Fusible) -> Option<Self> {
        let Task::Map(map @ Map { sink: Sink::Store, .. }) = &self.task else { return None };
        self.inputs.iter().enumerate().find_map(|(product, edge)| {
            let recipe = edge.node.recipe().filter(|_| !edge.exists())?;
            let Task::Gemm(gemm) = recipe.task else { return None };
            let reads_elsewhere = |step: &Step| match step.action {
                Action::Load { broadcast: Broadcast::Elementwise, .. } => false,
                Action::Load { input, .. } | Action::Gather { input } => input == product,
                _ => false,
            };
            let fits = (map.element(), map.positions()) == (gemm.element, edge.length)
                && (!map.needs_grid() || map.rows == gemm.m)
                && !map.steps.iter().any(reads_elsewhere);
            if !fits || !matches!(fusible(&edge.node, recipe.signature.kind)?, Usage::Unused) {
                return None;
            }
            let (gemm, mut chain) = (Gemm { symmetric: false, ..gemm }, self.clone());
            chain.task = FusedGemm { gemm, epilogue: map.clone(), product }.into();
            chain.inputs[product] = recipe.inputs[0].clone();
            chain.inputs.push(recipe.inputs[1].clone());
            chain
                .fused
                .push((edge.node.clone(), Fusion { consumer: root.id, is_repeatable: false }));
            chain.kinds.push(recipe.signature.kind);
            Some(chain)
        })
    }
}

/// A [`Chain`] of maps in the making.
struct Fuser<'a> {
    chain: Chain,
    /// It becomes the chain's task.
    map: Map,
    /// Whether some step depends on the map's rows and columns.
    has_grid: bool,
    /// The id of each fused node, and the step that gives its result.
    results: Vec<(u64, usize)>,
    /// Steps that unfinished nodes have yet to add.
    promised: usize,
    most_steps: usize,
    fusible: Fusible<'a>,
}

impl Fuser<'_> {
    /// Adds a node's steps, and gives the one that has its result.
    fn add(&mut self, node: &Node, recipe: &Recipe, map: &Map) -> usize {
        self.chain.kinds.push(recipe.signature.kind);
        self.promised += map.steps.len();
        let watch = |flag| recipe.warning.clone().map(|warning| (flag, warning));
        self.chain.watched.extend(map.sink_warning().and_then(|_| watch(WarningFlags::SINK)));
        let mut renumbered: Vec<usize> = Vec::with_capacity(map.steps.len());
        for step in &map.steps {
            let fused = match step.action {
                Action::Load { input, broadcast: Broadcast::Elementwise } => {
                    self.fuse(&recipe.inputs[input], node)
                }
                _ => None,
            };
            let index = fused.unwrap_or_else(|| {
                let mut action = step.action;
                if let Action::Load { input, .. } | Action::Gather { input } = &mut action {
                    *input = self.input(&recipe.inputs[*input]);
                }
                let args =
                    if step.arity() == 0 { [0; 3] } else { step.args.map(|arg| renumbered[arg]) };
                self.push(Step { action, args, ..*step })
            });
            self.chain.watched.extend(map.step_warning(step).and_then(|_| watch(index)));
            self.promised -= 1;
            renumbered.push(index);
        }
        renumbered[renumbered.len() - 1]
    }

    fn push(&mut self, step: Step) -> usize {
        let (steps, is_load) = (&mut self.map.steps, matches!(step.action, Action::Load { .. }));
        let earlier = steps.iter().position(|earlier| is_load && earlier.action == step.action);
        steps.extend(earlier.is_none().then_some(step));
        earlier.unwrap_or(steps.len() - 1)
    }

    fn input(&mut self, edge: &Edge) -> usize {
        let inputs = &mut self.chain.inputs;
        inputs.iter().position(|known| known.is(edge)).unwrap_or_else(|| {
            inputs.push(edge.clone());
            self.map.inputs.push(Array::vector(edge.element, edge.length));
            inputs.len() - 1
        })
    }

    /// The step that has an input's result, if it can be fused into its `consumer`.
    fn fuse(&mut self, edge: &Edge, consumer: &Node) -> Option<usize> {
        let (node, root) = (&edge.node, &self.map);
        if let Some(&(_, step)) = self.results.iter().find(|(known, _)| *known == node.id) {
            return Some(step);
        }
        let recipe = node.recipe().filter(|_| !edge.exists())?;
        let Task::Map(map @ Map { sink: Sink::Store, .. }) = &recipe.task else { return None };
        let grids_clash =
            self.has_grid && map.needs_grid() && (map.rows, map.cols) != (root.rows, root.cols);
        if grids_clash || root.steps.len() + self.promised + map.steps.len() >= self.most_steps {
            return None;
        }
        // Broadcasting a value, or casting a stored one, costs nothing however often it is done.
        let is_free = map.steps.iter().all(|step| match step.action {
            Action::Load { input, broadcast: Broadcast::Elementwise } => {
                recipe.inputs[input].exists()
            }
            action => !matches!(action, Action::Apply(_) | Action::Gather { .. }),
        });
        let by_margin =
            matches!(root.sink, Sink::Reduce(Reduce { margin: Margin::Rows | Margin::Cols, .. }));
        // ifelse() counts its test before it uses it.
        let is_counted = edge.element == Element::Logical && root.sink != Sink::Store;
        let is_repeatable = match (self.fusible)(node, recipe.signature.kind)? {
            Usage::Unused => (by_margin || is_counted) && edge.bytes() >= REPEATED_BYTES,
            Usage::Fused(earlier) if earlier.consumer == consumer.id || earlier.is_repeatable => {
                false
            }
            _ if is_free => false,
            _ => return None,
        };
        self.chain.fused.push((node.clone(), Fusion { consumer: consumer.id, is_repeatable }));
        if map.needs_grid() {
            (self.has_grid, self.map.rows, self.map.cols) = (true, map.rows, map.cols);
        }
        let step = self.add(node, &recipe, map);
        self.results.push((node.id, step));
        Some(step)
    }
}
