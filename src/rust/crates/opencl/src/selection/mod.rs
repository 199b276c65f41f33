//! The positions that a packed mask selects.

use crate::runtime::{self, *};
use ops::selection::{BLOCK_WORDS, CountSelected, Positions, WORD_LENGTH};
use ops::{Element, Result, Task};

struct Selector {
    items: usize,
}

pub fn prepare<T: 'static>(compiler: &mut dyn Compiler, plan: fn(&T) -> Plan) -> Result<Prepared> {
    runtime::prepare(compiler, GROUP_SIZES.map(|items| Selector { items }), move |_, task| {
        plan(task)
    })
}

fn launch(kernel: &'static str, mask: &CountSelected, more: Args) -> Plan {
    let CountSelected { words, keeps_missing } = *mask;
    let args = args![words, keeps_missing, mask: Input(0), out: Output(0); more];
    Launch::new(kernel, mask.blocks(), 256.0 * words as f64, args).into()
}

pub fn count(task: &CountSelected) -> Plan {
    launch("count_selected", task, Args::new())
}

pub fn positions(task: &Positions) -> Plan {
    launch("positions", &task.mask, args![ends: Input(1)])
}

impl Routine for Selector {
    fn program(&self) -> Program {
        let local_bytes = 4 * self.items + 2 * BLOCK_WORDS * WORD_LENGTH;
        Program::new("selection".into(), Needs::new(Element::Integer, self.items, local_bytes))
            .define("BLOCK_WORDS", BLOCK_WORDS)
            .define("WORD_LENGTH", WORD_LENGTH)
            .append(include_str!("selection.cl"))
    }

    fn trials(&self) -> Vec<(Task, Plan)> {
        let trials = |keeps_missing| {
            let mask = CountSelected { words: BLOCK_WORDS + 9, keeps_missing };
            let selected = mask.trial_positions();
            [(mask.into(), count(&mask)), (selected.into(), positions(&selected))]
        };
        [false, true].into_iter().flat_map(trials).collect()
    }
}
