//! One program for all short formulas without library functions: `interpreter.cl`.

use super::formula::{self, Functions};
use crate::runtime::{self, *};
use ops::map::{Action, Broadcast, Map, Op, Sink, Step};
use ops::provisional::Provisional;
use ops::{Element, Operation, Result, Scalar, Task};

const IN_FLIGHT: usize = 2;
const INPUTS: [&str; Provisional::MOST_INPUTS] = [
    "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14",
    "x15",
];

struct Interpreter {
    /// The formula that it is tried on.
    like: Map,
    real: Element,
    items: usize,
}

pub fn prepare(map: &Map, compiler: &mut dyn Compiler) -> Result<Prepared> {
    let has_double = compiler.hardware().info.has_double();
    let real = match map.widest() {
        real @ (Element::Float | Element::Double) => real,
        _ if has_double => Element::Double,
        _ => Element::Float,
    };
    let candidates = GROUP_SIZES.map(|items| Interpreter { like: map.clone(), real, items });
    runtime::prepare(compiler, candidates, Interpreter::plan)
}

/// The `case` for an operation on integers or on reals.
fn operation_number(op: Op, takes_reals: bool) -> usize {
    2 * op as usize + usize::from(takes_reals)
}

fn cast_number(from: Element, to: Element) -> usize {
    2 * (Op::ALL.len() + to as usize) + usize::from(from.is_real())
}

fn number_bits(element: Element, number: f64) -> u64 {
    match element {
        Element::Double => number.to_bits(),
        Element::Float => f32::from_double(number).to_bits().into(),
        _ => (i32::from_double(number) as u32).into(),
    }
}

/// A step's three numbers in the table.
fn encode(map: &Map, step: &Step) -> [u64; 3] {
    let Step { element, action, args, numbers: [p, q] } = *step;
    let operand = |place: usize| map.steps[args[place]].element;
    let (action, input, along, number) = match action {
        Action::Constant => (0, None, Broadcast::Scalar, number_bits(element, p)),
        Action::Sequence(along) => {
            (1, None, along, number_bits(element, p) | number_bits(element, q) << 32)
        }
        Action::Load { input, broadcast } => (2, Some(input), broadcast, 0),
        Action::Gather { input } => (3, Some(input), Broadcast::Scalar, p as u64),
        Action::Cast => (4, None, Broadcast::Scalar, cast_number(operand(0), element) as u64),
        Action::Apply(op) => (
            4,
            None,
            Broadcast::Scalar,
            operation_number(op, operand(op.row().arity - 1).is_real()) as u64,
        ),
    };
    let [x, y, z] = args;
    let bytes = [action, x, y, z, input.unwrap_or(0), along as usize, element.is_real().into(), 0];
    let extent = input.map_or(1, |input| map.inputs[input].length());
    [u64::from_le_bytes(bytes.map(|byte| byte as u8)), number, extent as u64]
}

impl Interpreter {
    fn plan(&self, map: &Map) -> Plan {
        let table = Vec::from_iter(map.steps.iter().flat_map(|step| encode(map, step)));
        let (scatters, [row_step, col_step], target_height) = match map.sink {
            Sink::Scatter { at, height, .. } => (true, at, height),
            _ => (false, [0; 2], 0),
        };
        // The table stands in for the inputs that a formula does not have.
        let input = |(index, &name): (usize, &&'static str)| {
            (name.into(), if index < map.inputs.len() { Input(index) } else { Workspace(0) })
        };
        let args = args![
            positions: map.positions(), length: map.output().length(), count: map.steps.len(),
            scatters, row_step, col_step, target_height, gives_reals: map.element().is_real(),
            table: Workspace(0), out: Output(0);
            super::grid(map).into_iter().chain(INPUTS.iter().enumerate().map(input))
        ];
        let groups = map.positions().div_ceil(self.items * IN_FLIGHT);
        let launch = Launch::new("interpret", groups, 2.0 * map.work(), args);
        Plan { workspace: vec![8 * 3 * Provisional::MOST_STEPS], table, ..launch.into() }
    }

    /// The cases of the kernel's `switch`, and the functions that they call.
    fn operations(&self) -> (String, Functions) {
        let (mut cases, mut functions) = (String::new(), Functions::new());
        let type_of = |element: Element| if element.is_real() { "real" } else { "int" };
        let mut add = |number: usize, result: Element, text: String| {
            cases += &format!("case {number}: made = word_of_{}({text}); break; ", type_of(result));
        };
        for from in [Element::Integer, self.real] {
            for &op in Op::ALL.iter().filter(|op| !op.calls_library()) {
                let (types, result) = op.types(from);
                let types = &types[..op.row().arity];
                // An operation works on integers or on reals if it does not convert them first.
                if types[types.len() - 1].is_real() == from.is_real() {
                    let operand = |(name, &element)| format!("{}_of({name})", type_of(element));
                    let operands = ["x", "y", "z"].into_iter().zip(types).map(operand);
                    let text = formula::call(op, types, result, operands, &mut functions);
                    add(operation_number(op, from.is_real()), result, text);
                }
            }
            for to in [Element::Logical, Element::Integer, self.real] {
                add(
                    cast_number(from, to),
                    to,
                    formula::cast(from, to, &format!("{}_of(x)", type_of(from))),
                );
            }
        }
        (cases, functions)
    }
}

impl Routine for Interpreter {
    fn program(&self) -> Program {
        let (cases, functions) = self.operations();
        let choice = |(index, name)| format!("case {index}: input = {name}; break; ");
        Program::new(
            format!("interpret {}", self.real.name()),
            Needs::new(self.real, self.items, 0),
        )
        .append(formula::PRELUDE)
        .append(&String::from_iter(functions.into_values()))
        .define("real", c_type(self.real))
        .define("word", if self.real == Element::Double { "ulong" } else { "uint" })
        .define("IN_FLIGHT", IN_FLIGHT)
        .define("MOST_STEPS", Provisional::MOST_STEPS)
        .define("INPUTS", INPUTS.map(|name| format!("global const int *{name}")).join(", "))
        .define("CHOICES_OF_INPUT", String::from_iter(INPUTS.into_iter().enumerate().map(choice)))
        .define("OPERATIONS", cases)
        .append(include_str!("interpreter.cl"))
    }

    /// Those that the formula's own program would have.
    fn trials(&self) -> Vec<(Task, Plan)> {
        let is_store = self.like.sink == Sink::Store;
        let (rows, cols) = if is_store { (self.items / 3, 4 * IN_FLIGHT) } else { (7, 5) };
        let map = formula::resized(&self.like, rows, cols);
        vec![(map.clone().into(), self.plan(&map))]
    }

    fn variant(&self) -> u64 {
        self.like.program_key()
    }
}
