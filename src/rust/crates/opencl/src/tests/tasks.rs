//! Tasks that together reach every program.

use ops::Element::{self, Double, Float, Integer, Logical};
use ops::distance::{Distances, Metric, Nearest};
use ops::factor::{Lu, Pivoting};
use ops::gemm::{FusedGemm, Gemm};
use ops::groups::{ReduceGroups, Rowsum, Tabulate};
use ops::map::{Action, Broadcast, Map, Margin, Op, Reduce, Reduction, Sink, Step};
use ops::provisional::Provisional;
use ops::random::Draw;
use ops::selection::CountSelected;
use ops::sort::{OrderStatistics, Outcome, Search, Sort};
use ops::{Array, Task};

/// The report's examples, and a task for each other program.
pub fn one_of_each() -> Vec<Task> {
    let mut tasks = Task::examples();
    tasks.extend(Element::ALL.map(|to| Map::cast(Double, to, 1).into()));
    for (turn, reduction) in Reduction::ALL.into_iter().enumerate() {
        let margin = [Margin::All, Margin::Rows, Margin::Cols][turn % 3];
        let sink = Sink::Reduce(Reduce { reduction, margin, skip_missing: false });
        tasks.push(Map { sink, ..Map::cast(Float, Double, 1) }.into());
    }
    for (sink, element) in [
        (Sink::Scan(Reduction::Sum, Margin::All), Logical),
        (Sink::Scan(Reduction::Sum, Margin::Rows), Double),
        (Sink::Scan(Reduction::Max, Margin::Cols), Float),
        (Sink::Pack, Logical),
    ] {
        tasks.push(Map { sink, ..Map::cast(element, element, 1) }.into());
    }
    for (element, gives) in
        [(Double, Outcome::Values), (Float, Outcome::AverageRank), (Integer, Outcome::Order)]
    {
        tasks.push(Sort::new(element, 1, 1, gives).into());
    }
    for (element, reduction) in [(Double, Reduction::Mean), (Integer, Reduction::Min)] {
        let [rows, cols, groups] = [1; 3];
        tasks.push(
            ReduceGroups { element, reduction, skip_missing: false, rows, cols, groups }.into(),
        );
        tasks.push(Rowsum { element, skip_missing: false, rows, cols, groups }.into());
    }
    tasks.push(
        OrderStatistics { element: Double, rows: 999, cols: 1, count: 1, skip_missing: true }
            .into(),
    );
    tasks.push(Search { element: Double, length: 1, breaks: 1, left_open: false }.into());
    tasks.push(Tabulate { length: 1, bins: 1 }.into());
    tasks.push(CountSelected { words: 1, keeps_missing: false }.into());
    tasks.push(Draw::new(1, false).into());
    tasks.push(Lu { element: Double, rows: 1, cols: 1, pivoting: Pivoting::Rows }.into());
    tasks.push(ops::eigen::Bisect { element: Double, n: 1 }.into());
    for (metric, uses_products) in
        [(Metric::Euclidean, true), (Metric::Euclidean, false), (Metric::Maximum, false)]
    {
        let [m, n, k] = [1; 3];
        tasks.push(
            Distances { metric, element: Float, m, n, k, packed: false, uses_products }.into(),
        );
        let [count, start, width, own_row] = [1; 4];
        let element = if uses_products { Double } else { Float };
        tasks.push(
            Nearest { element, metric, m, n, k, count, start, width, own_row, uses_products }
                .into(),
        );
    }
    tasks
}

pub fn products(shapes: &[(usize, usize, usize)]) -> Vec<Task> {
    let mut tasks = Vec::new();
    for element in [Double, Float] {
        for &(m, n, k) in shapes {
            for (transpose_a, transpose_b) in
                [(false, false), (true, false), (false, true), (true, true)]
            {
                tasks.push(Task::Gemm(Gemm {
                    transpose_a,
                    transpose_b,
                    ..Gemm::new(element, m, n, k)
                }));
            }
        }
    }
    tasks
}

pub fn fused_products() -> Vec<Task> {
    let fused = |element| {
        let load = |input, broadcast| Step::new(element, Action::Load { input, broadcast });
        let sum = Step { args: [0, 1, 1], ..Step::new(element, Action::Apply(Op::Add)) };
        let steps = vec![load(0, Broadcast::ByCol), load(1, Broadcast::Elementwise), sum];
        let map = Map {
            rows: 63,
            cols: 63,
            inputs: vec![Array::vector(element, 63), Array::vector(element, 63 * 63)],
            steps,
            sink: Sink::Store,
        };
        FusedGemm { gemm: Gemm::new(element, 63, 63, 63), product: 1, epilogue: map }.into()
    };
    [Double, Float].map(fused).into()
}

pub fn rows_of_the_table() -> Vec<Task> {
    let mut tasks = Vec::new();
    for (op, common) in
        Op::ALL.iter().flat_map(|&op| [Integer, Float, Double].map(|common| (op, common)))
    {
        let ((types, result), arity) = (op.types(common), op.row().arity);
        let load = |(input, &element)| {
            Step::new(element, Action::Load { input, broadcast: Broadcast::Elementwise })
        };
        let mut steps: Vec<_> = types[..arity].iter().enumerate().map(load).collect();
        steps.push(Step {
            args: [0, 1, 2].map(|arg| arg.min(arity - 1)),
            ..Step::new(result, Action::Apply(op))
        });
        let inputs = types[..arity].iter().map(|&element| Array::vector(element, 1)).collect();
        tasks.push(Task::Map(Map { rows: 1, cols: 1, inputs, steps, sink: Sink::Store }));
    }
    tasks
}

/// Every operation, cast and kind of load that the interpreter has.
pub fn interpreted() -> Vec<Task> {
    let mut tasks = rows_of_the_table();
    for from in Element::ALL {
        tasks.extend(Element::ALL.map(|to| Task::from(Map::cast(from, to, 1))));
        for broadcast in
            [Broadcast::ByRow, Broadcast::ByCol, Broadcast::Scalar, Broadcast::Recycled]
        {
            let steps = vec![Step::new(from, Action::Load { input: 0, broadcast })];
            tasks.push(Map { steps, ..Map::cast(from, from, 1) }.into());
        }
        let [row, col] = [Broadcast::ByRow, Broadcast::ByCol]
            .map(|along| Step::new(Integer, Action::Sequence(along)));
        let gather = Step { args: [1, 0, 0], ..Step::new(from, Action::Gather { input: 0 }) };
        let copy = Map::cast(from, from, 1);
        tasks.push(Map { steps: vec![row, col, gather], ..copy.clone() }.into());
        let (steps, sink) =
            (vec![row, col, copy.steps[0]], Sink::Scatter { at: [0, 1], height: 1, length: 1 });
        tasks.push(Map { steps, sink, ..copy }.into());
    }
    tasks.retain(Provisional::suits);
    tasks.into_iter().map(|task| Provisional(Box::new(task)).into()).collect()
}
