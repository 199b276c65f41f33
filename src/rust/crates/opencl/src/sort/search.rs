//! Binary searches.

use super::with_keys;
use crate::runtime::{self, *};
use ops::sort::Search;
use ops::{Element, Result, Task};

struct Searcher {
    element: Element,
    items: usize,
}

pub fn prepare(task: &Search, compiler: &mut dyn Compiler) -> Result<Prepared> {
    let candidates = GROUP_SIZES.map(|items| Searcher { element: task.element, items });
    runtime::prepare(compiler, candidates, Searcher::plan)
}

impl Searcher {
    fn plan(&self, &Search { length, breaks, left_open, .. }: &Search) -> Plan {
        let buffers = args![x: Input(0), breaks: Input(1), out: Output(0)];
        Launch::over("search", length, self.items, args![length, count: breaks, left_open; buffers])
            .into()
    }
}

impl Routine for Searcher {
    fn program(&self) -> Program {
        let name = format!("search {}", self.element.name());
        let program = Program::new(name, Needs::new(self.element, self.items, 0));
        with_keys(program, self.element, true).append(include_str!("search.cl"))
    }

    fn trials(&self) -> Vec<(Task, Plan)> {
        let task = |left_open| Search { element: self.element, length: 70, breaks: 45, left_open };
        [false, true].map(task).map(|task| (task.into(), self.plan(&task))).into()
    }
}
