//! Cholesky, LU and triangular solves, blocked so that nearly all their work is products.
//!
//! The output starts as a copy of the input and is changed in place. `factor.cl` has the other
//! steps, each on a leaf of up to 128 columns. Halving, or panels of leaves for LU,
//! gives the products between them a long inner dimension.

use super::Arg::{self, Input, Output, Uint, Ulong, Workspace};
use super::tiled::{Corner, Tiled, Triangle, Update};
use super::{Launch, Plan, Routine, Toolbox};
use crate::program::{Needs, Program, c_type};
use ops::{DeviceInfo, Element, Factor, Method, Product, Task, cut};
use std::ops::Range;

/// The columns whose pivots are chosen together.
const PIVOTS: usize = 32;
/// The leaves in a panel without pivots.
const PANEL: usize = 4;
/// Results from this size on take the larger of the two tiles.
const LARGE_RESULT: usize = 1 << 21;

pub struct Factoring {
    like: Factor,
    items: usize,
    /// The side of a work-group, and of a leaf.
    side: usize,
    leaf: usize,
    on_cpu: bool,
    /// The products' routines: for small results, and then for large ones.
    helpers: Vec<Tiled>,
}

struct Script<'a> {
    routine: &'a Factoring,
    /// Of the output, and of a triangle.
    height: usize,
    launches: Vec<Launch>,
}

/// A triangle in the buffer `source`, and the columns of the output that it is solved for.
struct System {
    source: Arg,
    upper: bool,
    transposed: bool,
    unit: bool,
    cols: Range<usize>,
}

fn signed(step: isize) -> Arg {
    Ulong(step as usize)
}

impl Script<'_> {
    fn launch(&mut self, kernel: &'static str, items: usize, args: Vec<Arg>) {
        if items > 0 {
            self.launches.push(Launch::over(kernel, items, self.routine.items, args));
        }
    }

    fn corner(&self, buffer: Arg, row: usize, col: usize) -> Corner {
        Corner { buffer, offset: row + col * self.height, height: self.height }
    }

    /// output[rows, cols] -= a[rows, depths] * output[depths, cols], where `a` may be transposed.
    fn subtract(
        &mut self,
        a: Arg,
        transpose_a: bool,
        [rows, cols, depths]: [Range<usize>; 3],
        triangle: Triangle,
    ) {
        if rows.is_empty() || cols.is_empty() {
            return;
        }
        let Factoring { like, helpers, .. } = self.routine;
        let plain = Product::new(like.element, rows.len(), cols.len(), depths.len());
        let update = Update {
            product: Product { transpose_a, symmetric: triangle != Triangle::Both, ..plain },
            a: if transpose_a {
                self.corner(a, depths.start, rows.start)
            } else {
                self.corner(a, rows.start, depths.start)
            },
            b: self.corner(Output, depths.start, cols.start),
            c: self.corner(Output, rows.start, cols.start),
        };
        let is_large = rows.len() * cols.len() >= LARGE_RESULT
            && rows.len().min(cols.len()).min(depths.len()) >= 128;
        let helper = usize::from(is_large).min(helpers.len() - 1);
        let launches = helpers[helper].subtraction(&update).into_iter();
        self.launches.extend(launches.map(|launch| Launch { program: 1 + helper, ..launch }));
    }

    /// Halves the unknowns until they are one leaf.
    fn solve(&mut self, system: &System, rows: Range<usize>) {
        let forward = system.upper == system.transposed;
        if rows.len() > self.routine.leaf {
            let middle = rows.start + (rows.len() / 2).next_multiple_of(self.routine.leaf);
            let (top, bottom) = (rows.start..middle, middle..rows.end);
            let (first, second) = if forward { (top, bottom) } else { (bottom, top) };
            self.solve(system, first.clone());
            self.subtract(
                system.source,
                system.transposed,
                [second.clone(), system.cols.clone(), first],
                Triangle::Both,
            );
            return self.solve(system, second);
        }
        let (start, step) = if forward { (rows.start, 1) } else { (rows.end - 1, -1) };
        let across = step * self.height as isize;
        let [equation, unknown] = if system.transposed { [across, step] } else { [step, across] };
        let places = [start * (self.height + 1), start + system.cols.start * self.height];
        self.substitute(
            [rows.len(), system.cols.len()],
            system.unit,
            system.source,
            places,
            [equation, unknown, step, self.height as isize],
        );
    }

    fn substitute(
        &mut self,
        [size, lines]: [usize; 2],
        unit: bool,
        source: Arg,
        [t_at, x_at]: [usize; 2],
        steps: [isize; 4],
    ) {
        let [equation, unknown, x_step, line_step] = steps.map(signed);
        let args = vec![
            Uint(size),
            Uint(lines),
            Uint(unit.into()),
            Ulong(t_at),
            equation,
            unknown,
            Ulong(x_at),
            x_step,
            line_step,
            source,
            Output,
        ];
        self.launch("substitute", lines.div_ceil(self.routine.side) * self.routine.items, args);
    }

    fn factor_block(&mut self, leaf: &Range<usize>, method: usize) {
        self.launch(
            if leaf.len() <= PIVOTS { "factor_pivots" } else { "factor_block" },
            1,
            vec![Uint(self.height), Uint(leaf.start), Uint(leaf.len()), Uint(method), Output],
        );
    }

    fn fill(&mut self, from: Arg, cols: usize, all_cols: usize, upper: bool) {
        let items = self.height.next_multiple_of(self.routine.items) * all_cols;
        self.launch(
            "fill",
            items,
            vec![Uint(self.height), Uint(cols), Uint(upper.into()), from, Output],
        );
    }

    /// Finishes some rows of R, from which all earlier rows have been taken off.
    fn cholesky_rows(&mut self, rows: Range<usize>) {
        let (n, leaf) = (self.height, self.routine.leaf);
        if rows.len() <= leaf {
            self.factor_block(&rows, 0);
            return self.solve(
                &System {
                    source: Output,
                    upper: true,
                    transposed: true,
                    unit: false,
                    cols: rows.end..n,
                },
                rows,
            );
        }
        let middle = rows.start + (rows.len() / 2).next_multiple_of(leaf);
        let (top, bottom) = (rows.start..middle, middle..rows.end);
        self.cholesky_rows(top.clone());
        // A small square is updated whole, with what lies beside it, which saves a launch.
        let beside = if bottom.len() > PANEL * leaf { rows.end } else { middle };
        self.subtract(Output, true, [middle..beside, middle..beside, top.clone()], Triangle::Upper);
        self.subtract(Output, true, [bottom.clone(), beside..n, top], Triangle::Both);
        self.cholesky_rows(bottom);
    }

    fn cholesky(&mut self) {
        let n = self.height;
        self.fill(Input(0), n, n, true);
        self.cholesky_rows(0..n);
        self.fill(Output, n, n, true);
    }

    /// Chooses a leaf's pivot rows in rounds, between two lists of rows, and brings them up.
    fn pivot(&mut self, leaf: &Range<usize>, all_cols: usize) {
        let (items, sizes) =
            (self.routine.items, [Uint(self.height), Uint(leaf.start), Uint(leaf.len())]);
        let mut count = self.height - leaf.start;
        for round in 0.. {
            let lists = [Workspace((round + 1) % 2), Workspace(round % 2)];
            let args = sizes
                .into_iter()
                .chain([Uint(count), Uint((round == 0).into()), Output])
                .chain(lists);
            self.launch("choose_pivots", count, args.collect());
            if count <= items {
                let args = vec![sizes[0], Uint(all_cols), sizes[1], sizes[2], lists[1], Output];
                return self.launch("swap_rows", all_cols * PIVOTS, args);
            }
            count = count.div_ceil(items) * PIVOTS;
        }
    }

    fn lu(&mut self, cols: usize, pivoted: bool) {
        let (rows, all_cols) = (self.height, cols + usize::from(pivoted));
        self.fill(Input(0), cols, all_cols, false);
        let eliminate = |script: &mut Self, done: Range<usize>, end: usize| {
            script.solve(
                &System {
                    source: Output,
                    upper: false,
                    transposed: false,
                    unit: true,
                    cols: done.end..end,
                },
                done.clone(),
            );
            script.subtract(Output, false, [done.end..rows, done.end..end, done], Triangle::Both);
        };
        let (leaf, panel) =
            if pivoted { (PIVOTS, 256) } else { (self.routine.leaf, PANEL * self.routine.leaf) };
        for panel in cut(0..cols, panel) {
            for leaf in cut(panel.clone(), leaf) {
                if pivoted {
                    self.pivot(&leaf, all_cols);
                }
                self.factor_block(&leaf, if pivoted { 1 } else { 2 });
                // The rows below, each solved against the block's U.
                let (places, across) =
                    ([leaf.start * (rows + 1), leaf.end + leaf.start * rows], rows as isize);
                self.substitute(
                    [leaf.len(), rows - leaf.end],
                    false,
                    Output,
                    places,
                    [across, 1, across, 1],
                );
                eliminate(self, leaf, panel.end);
            }
            eliminate(self, panel, cols);
        }
    }
}

impl Factoring {
    pub fn new(like: &Factor, items: usize, device: &DeviceInfo) -> Self {
        let (side, on_cpu) = (items.isqrt(), device.emulates_groups);
        Self { like: *like, items, side, leaf: 8 * side, on_cpu, helpers: Vec::new() }
    }

    fn launches(&self, &Factor { method, rows, cols, .. }: &Factor) -> Plan {
        let mut script = Script { routine: self, height: rows, launches: Vec::new() };
        let mut workspace = Vec::new();
        match method {
            Method::Cholesky => script.cholesky(),
            Method::Solve { upper, transposed, unit, .. } => {
                script.launch("copy", rows * cols, vec![Ulong(rows * cols), Input(1), Output]);
                script.solve(
                    &System { source: Input(0), upper, transposed, unit, cols: 0..cols },
                    0..rows,
                );
            }
            _ => {
                script.lu(cols, method == Method::PivotedLu);
                workspace = vec![4 * PIVOTS * rows.div_ceil(self.items); 2];
            }
        }
        Plan::new(workspace, script.launches)
    }
}

impl Routine for Factoring {
    fn program(&self) -> Program {
        let element = self.like.element;
        let local_bytes = (self.side + 4) * (self.leaf + 1) * element.size();
        let needs = Needs {
            double: element == Element::Double,
            items: self.items,
            local_bytes,
            ..Needs::default()
        };
        Program::new(format!("factor {}", element.name()), needs)
            .define("real", c_type(element))
            .define("SIDE", self.side)
            // Unrolling loops that have barriers takes a CPU's compiler very long.
            .define("UNROLL_ON_GPU", if self.on_cpu { "" } else { "_Pragma(\"unroll\")" })
            .include(
                "factor",
                &[
                    "fill",
                    "copy",
                    "factor_block",
                    "factor_pivots",
                    "substitute",
                    "choose_pivots",
                    "swap_rows",
                ],
            )
    }

    fn helpers(&self, toolbox: &Toolbox) -> Vec<Vec<Tiled>> {
        let Factor { method, element, rows, cols } = self.like;
        let transpose_a =
            matches!(method, Method::Cholesky | Method::Solve { transposed: true, .. });
        let like = Product { transpose_a, ..Product::new(element, rows, cols, rows) };
        let sides = [64, 128].into_iter().take(1 + usize::from(rows * cols >= LARGE_RESULT));
        sides.map(|side| Tiled::squares(side, &like, toolbox)).collect()
    }

    fn adopt(&mut self, helpers: Vec<Tiled>) {
        self.helpers = helpers;
    }

    fn plan(&self, _: &Task, _: &DeviceInfo) -> Plan {
        self.launches(&self.like)
    }

    /// One leaf of each method, which needs no product.
    fn trials(&self) -> Vec<(Task, Plan)> {
        let solve = |upper, transposed| {
            (Method::Solve { upper, transposed, unit: transposed, stored: 21 * 21 }, 21, 9)
        };
        let tall = self.items + 9;
        let shapes = [
            (Method::Cholesky, 37, 37),
            (Method::PivotedLu, tall, 7),
            (Method::SignedLu, 40, 7),
            solve(true, false),
            solve(true, true),
        ];
        let factors = shapes.map(|(method, rows, cols)| Factor { method, rows, cols, ..self.like });
        factors.map(|factor| (Task::Factor(factor), self.launches(&factor))).into()
    }
}
