//! The plans of the factorizations, blocked so that nearly all their work is in products.
//!
//! The output starts as a copy of the input and is changed in place. The family's own kernels work
//! on a *leaf* of up to 128 columns. Cholesky and TRSM halve their matrix until they reach a leaf
//! (Gustavson, "Recursion leads to automatic variable blocking", 1997), and LU takes panels of
//! several leaves. Both ways give the products between the leaves a long inner dimension.

use crate::gemm::{Submatrix, Tiled};
use crate::runtime::*;
use ops::factor::{Cholesky, Lu, Pivoting, Trsm};
use ops::gemm::Gemm;
use ops::{Element, cut};
use std::ops::Range;

/// Results from this size on take the larger of the two tiles.
pub const LARGE_RESULT: usize = 1 << 21;
/// The leaves in a panel without pivots.
const PANEL: usize = 4;
const MATRIX: Arg = Output(0);

pub struct Blocked {
    pub items: usize,
    /// The side of a work-group, and of a leaf.
    pub side: usize,
    pub leaf: usize,
    /// The columns whose pivots are chosen together.
    pub pivots: usize,
    /// The program that factors blocks of more columns than that, where it is not the plan's own.
    pub large_blocks: Option<ProgramId>,
    /// The routines for products: for small results, and then for large ones.
    pub gemms: Vec<(Tiled, ProgramId)>,
}

/// As in [`Trsm`], but the matrix may be any buffer.
#[derive(Clone, Copy)]
struct Triangle {
    buffer: Arg,
    upper: bool,
    transposed: bool,
    unit: bool,
}

impl Blocked {
    /// Work-groups are square, so they may have fewer than `most_items`. One needs a work-item for
    /// each column of a leaf, and must keep no more than half its rows in a round of pivoting.
    pub fn new(most_items: usize) -> Self {
        let side = power_below(most_items.isqrt());
        let items = side * side;
        Self {
            items,
            side,
            leaf: items.min(8 * side),
            pivots: 32.min(items / 2),
            large_blocks: None,
            gemms: Vec::new(),
        }
    }

    fn builder(&self, element: Element, lda: usize) -> Builder<'_> {
        Builder { blocked: self, element, lda, launches: Vec::new() }
    }

    pub fn cholesky(&self, &Cholesky { element, n }: &Cholesky) -> Plan {
        let mut builder = self.builder(element, n);
        builder.copy_upper(Input(0));
        builder.cholesky(0..n);
        builder.copy_upper(MATRIX);
        Plan::new(Vec::new(), builder.launches)
    }

    pub fn trsm(&self, &Trsm { element, n, cols, upper, transposed, unit }: &Trsm) -> Plan {
        let mut builder = self.builder(element, n);
        builder.copy(Input(1), cols);
        builder.trsm(Triangle { buffer: Input(0), upper, transposed, unit }, 0..n, 0..cols);
        Plan::new(Vec::new(), builder.launches)
    }

    pub fn lu(&self, &Lu { element, rows, cols, pivoting }: &Lu) -> Plan {
        let (mut builder, exchanges) = (self.builder(element, rows), pivoting == Pivoting::Rows);
        builder.copy(Input(0), cols);
        if exchanges {
            builder.launch("number_rows", rows, args![rows, pivots: Output(1)]);
        }
        let (leaf, panel) =
            if exchanges { (self.pivots, 256) } else { (self.leaf, PANEL * self.leaf) };
        for panel in cut(0..cols, panel) {
            for leaf in cut(panel.clone(), leaf) {
                if exchanges {
                    builder.exchange_rows(&leaf, cols);
                }
                builder.factor_block(&leaf, args![is_cholesky: false, adds_signs: !exchanges]);
                builder.solve_rows_below(&leaf);
                builder.update_right_of(leaf, panel.end);
            }
            builder.update_right_of(panel, cols);
        }
        Plan::new(vec![4 * self.pivots * rows.div_ceil(self.items); 2], builder.launches)
    }
}

struct Builder<'a> {
    blocked: &'a Blocked,
    element: Element,
    /// The leading dimension, or number of rows, of the output and of a triangle.
    lda: usize,
    launches: Vec<Launch>,
}

impl Builder<'_> {
    fn launch(&mut self, kernel: &'static str, items: usize, args: Args) {
        if items > 0 {
            self.launches.push(Launch::over(kernel, items, self.blocked.items, args));
        }
    }

    fn copy(&mut self, from: Arg, cols: usize) {
        self.launch("copy", self.lda * cols, args![length: self.lda * cols, from, to: MATRIX]);
    }

    fn copy_upper(&mut self, from: Arg) {
        let items = self.lda.next_multiple_of(self.blocked.items) * self.lda;
        self.launch("copy_upper", items, args![n: self.lda, from, to: MATRIX]);
    }

    fn factor_block(&mut self, leaf: &Range<usize>, method: Args) {
        let (lda, first, size) = (self.lda, leaf.start, leaf.len());
        let args = args![lda, first, size, matrix: MATRIX; method];
        let program = self.blocked.large_blocks.filter(|_| size > self.blocked.pivots);
        self.launches
            .push(Launch { program, ..Launch::over("factor_block", 1, self.blocked.items, args) });
    }

    /// output[rows, cols] -= a[rows, depths] * output[depths, cols], where `a` may be transposed.
    /// If that is `symmetric`, only the tiles of its upper triangle change.
    fn subtract(
        &mut self,
        a: Arg,
        transpose_a: bool,
        [rows, cols, depths]: [Range<usize>; 3],
        symmetric: bool,
    ) {
        let (m, n, k) = (rows.len(), cols.len(), depths.len());
        if m * n == 0 {
            return;
        }
        let at = |buffer, rows: &Range<usize>, cols: &Range<usize>| Submatrix {
            buffer,
            offset: rows.start + cols.start * self.lda,
            ld: self.lda,
        };
        let (a_rows, a_cols) = if transpose_a { (&depths, &rows) } else { (&rows, &depths) };
        let matrices =
            [at(a, a_rows, a_cols), at(MATRIX, &depths, &cols), at(MATRIX, &rows, &cols)];
        let (gemms, is_large) =
            (&self.blocked.gemms, m * n >= LARGE_RESULT && m.min(n).min(k) >= 128);
        let (tiled, program) = &gemms[if is_large { gemms.len() - 1 } else { 0 }];
        let gemm = Gemm { transpose_a, symmetric, ..Gemm::new(self.element, m, n, k) };
        let launches = tiled.subtraction(&gemm, matrices).into_iter();
        self.launches.extend(launches.map(|launch| Launch { program: Some(*program), ..launch }));
    }

    fn halves(&self, range: &Range<usize>) -> (Range<usize>, Range<usize>) {
        let middle = range.start + (range.len() / 2).next_multiple_of(self.blocked.leaf);
        (range.start..middle, middle..range.end)
    }

    /// Solves for output[rows, cols] with the triangle's diagonal block at `rows`.
    fn trsm(&mut self, t: Triangle, rows: Range<usize>, cols: Range<usize>) {
        let is_forward = t.upper == t.transposed;
        if rows.len() > self.blocked.leaf {
            let (top, bottom) = self.halves(&rows);
            let (first, second) = if is_forward { (top, bottom) } else { (bottom, top) };
            self.trsm(t, first.clone(), cols.clone());
            self.subtract(t.buffer, t.transposed, [second.clone(), cols.clone(), first], false);
            return self.trsm(t, second, cols);
        }
        let (start, step) = if is_forward { (rows.start, 1) } else { (rows.end - 1, -1) };
        let (down, across) = (Signed(step), Signed(step * self.lda as isize));
        let (equation_stride, unknown_stride) =
            if t.transposed { (across, down) } else { (down, across) };
        let layout = args![
            size: rows.len(), unit: t.unit,
            t: t.buffer, t_offset: start * (self.lda + 1), equation_stride, unknown_stride,
            x_offset: start + cols.start * self.lda, x_stride: down,
            system_stride: Signed(self.lda as isize)
        ];
        self.trsm_block(cols.len(), layout);
    }

    fn trsm_block(&mut self, systems: usize, layout: Args) {
        let items = systems.div_ceil(self.blocked.side) * self.blocked.items;
        self.launch("trsm_block", items, args![systems, x: MATRIX; layout]);
    }

    /// Finishes some rows of R, from which all earlier rows have been taken off.
    fn cholesky(&mut self, rows: Range<usize>) {
        if rows.len() <= self.blocked.leaf {
            self.factor_block(&rows, args![is_cholesky: true, adds_signs: false]);
            let r = Triangle { buffer: MATRIX, upper: true, transposed: true, unit: false };
            return self.trsm(r, rows.clone(), rows.end..self.lda);
        }
        let (top, bottom) = self.halves(&rows);
        self.cholesky(top.clone());
        // A small square is updated whole, with what lies beside it, which saves a launch.
        let is_large = bottom.len() > PANEL * self.blocked.leaf;
        let square = if is_large { bottom.clone() } else { top.end..top.end };
        self.subtract(MATRIX, true, [square.clone(), square.clone(), top.clone()], true);
        self.subtract(MATRIX, true, [bottom.clone(), square.end..self.lda, top], false);
        self.cholesky(bottom);
    }

    /// Chooses a leaf's pivot rows in rounds, which take turns on two lists, and brings them up.
    fn exchange_rows(&mut self, leaf: &Range<usize>, cols: usize) {
        let Blocked { items, pivots, .. } = *self.blocked;
        let (lda, mut count) = (self.lda, self.lda - leaf.start);
        for round in 0.. {
            let (candidates, winners) = (Workspace((round + 1) % 2), Workspace(round % 2));
            let common =
                || args![lda, first: leaf.start, size: leaf.len(), winners, matrix: MATRIX];
            let args = args![count, is_first_round: round == 0, candidates; common()];
            self.launch("choose_pivots", count, args);
            if count <= items {
                let args = args![cols, pivots: Output(1); common()];
                return self.launch("swap_rows", (cols + 1) * pivots, args);
            }
            count = count.div_ceil(items) * pivots;
        }
    }

    /// Finishes a leaf's columns of L: each row below it is solved against the leaf's U.
    fn solve_rows_below(&mut self, leaf: &Range<usize>) {
        let (down, across) = (Signed(1), Signed(self.lda as isize));
        let layout = args![
            size: leaf.len(), unit: false,
            t: MATRIX, t_offset: leaf.start * (self.lda + 1),
            equation_stride: across, unknown_stride: down,
            x_offset: leaf.end + leaf.start * self.lda, x_stride: across, system_stride: down
        ];
        self.trsm_block(self.lda - leaf.end, layout);
    }

    /// Finishes the rows of U beside the columns that are `done`, up to the column `end`, and takes
    /// their product with L off the rows below.
    fn update_right_of(&mut self, done: Range<usize>, end: usize) {
        let l = Triangle { buffer: MATRIX, upper: false, transposed: false, unit: true };
        self.trsm(l, done.clone(), done.end..end);
        self.subtract(MATRIX, false, [done.end..self.lda, done.end..end, done], false);
    }
}
