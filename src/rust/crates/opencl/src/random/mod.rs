//! R's random stream.

use crate::runtime::{self, *};
use ops::random::{Draw, LEAST_UNIFORM, WORDS};
use ops::{Element, Operation, Result, Task};

/// The work-groups that share a jump, which sums ten thousand states; and the work of each.
const PARTS: usize = 12;
const PART_WORK: f64 = 1e7;

struct Twister {
    items: usize,
}

pub fn prepare(compiler: &mut dyn Compiler) -> Result<Prepared> {
    runtime::prepare(compiler, GROUP_SIZES.map(|items| Twister { items }), plan)
}

fn plan(twister: &Twister, task: &Draw) -> Plan {
    let (streams, common) = (task.streams(), || args![state: Input(0), starts: Workspace(0)]);
    let jump = |doubling: usize| {
        let groups = PARTS * (streams - (1 << doubling)).min(1 << doubling);
        Launch::new(
            "jump",
            groups,
            PART_WORK * groups as f64,
            args![doubling, jumps: Input(1); common()],
        )
    };
    let sizes = args![words: task.words(), stream_length: task.stream_length; common()];
    let args =
        args![is_fine: task.is_fine, least: Arg::Number(LEAST_UNIFORM), out: Output(0); sizes];
    let draw = Launch::new("draw", streams, task.signature().work, args);
    let length = WORDS * streams;
    let clear =
        Launch::over("clear_starts", length, twister.items, args![length, starts: Workspace(0)]);
    let jumps = (streams > 1).then_some(clear).into_iter().chain((0..task.doublings()).map(jump));
    Plan::new(vec![4 * length], jumps.chain([draw]).collect())
}

impl Routine for Twister {
    fn program(&self) -> Program {
        Program::new("random stream".into(), Needs::new(Element::Double, self.items, 8 << 10))
            .define("WORDS", WORDS)
            .define("PARTS", PARTS)
            .append(include_str!("twister.cl"))
    }

    fn trials(&self) -> Vec<(Task, Plan)> {
        let tasks = [Draw { stream_length: 2200, ..Draw::new(1200, true) }, Draw::new(700, false)];
        tasks.map(|task| (task.into(), plan(self, &task))).into()
    }
}
