//! Writes NA into a product where its operands have one.

use crate::runtime::{self, *};
use ops::gemm::{Gemm, RestoreNa};
use ops::{Element, Result, Task};

/// The elements that a work-item searches.
const SHARE: usize = 32;

struct Search {
    element: Element,
    items: usize,
}

pub fn prepare(task: &RestoreNa, compiler: &mut dyn Compiler) -> Result<Prepared> {
    let candidates = GROUP_SIZES.map(|items| Search { element: task.0.element, items });
    runtime::prepare(compiler, candidates, |search, RestoreNa(gemm)| {
        let is_small = 2 * gemm.m * gemm.n < (gemm.m + gemm.n) * gemm.k;
        search.plan(gemm, is_small.then_some(Output(0)))
    })
}

impl Search {
    /// If a `product` is given, the operands are searched only if it has a NaN.
    fn plan(&self, gemm: &Gemm, product: Option<Arg>) -> Plan {
        let Gemm { m, n, k, .. } = *gemm;
        let over = |kernel, length: usize, others| {
            let args = args![length, found: Workspace(0); others];
            Launch::over(kernel, length.div_ceil(SHARE), self.items, args)
        };
        let search = |input: usize, outers: usize, first: usize| {
            let stride = if gemm.k_major()[input] { k } else { 1 };
            over("find_na", outers * k, args![stride, outers, first, operand: Input(input)])
        };
        let mut launches = vec![over("clear_found", 2 + m + n, args![searches: product.is_none()])];
        launches.extend(product.map(|product| over("find_nan", m * n, args![product])));
        launches.extend([search(0, m, 0), search(1, n, m)]);
        launches.push(over("restore_na", m * n, args![m, product: Output(0)]));
        Plan::new(vec![4 * (2 + m + n)], launches)
    }
}

impl Routine for Search {
    fn program(&self) -> Program {
        let needs = Needs::new(self.element, self.items, 0);
        Program::new(format!("restore_na {}", self.element.name()), needs)
            .define("real", c_type(self.element))
            .define("SHARE", SHARE)
            .append(include_str!("restore_na.cl"))
    }

    fn trials(&self) -> Vec<(Task, Plan)> {
        // A trial's output starts poisoned, so A stands in for the product.
        let gemm = Gemm::new(self.element, 19, 23, 23);
        vec![(RestoreNa(gemm).into(), self.plan(&gemm, Some(Input(0))))]
    }
}
