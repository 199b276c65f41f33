//! Writes a formula as OpenCL C. Only the operations that it uses appear in the source, and its
//! numbers and sizes are parameters.

use crate::runtime::{Arg, Args, c_type};
use ops::map::{Action, Broadcast, MOST_STEPS, Map, Missing, Op, Sink, Step, translation};
use ops::{Array, Element};
use std::collections::BTreeMap;
use std::sync::LazyLock;

pub const PRELUDE: &str = include_str!("formula.cl");

/// A parameter's name. Each launch needs many, so they are made once.
fn name_of(letter: u8, index: usize) -> &'static str {
    const LETTERS: &[u8] = b"xnpq";
    static NAMES: LazyLock<Vec<String>> = LazyLock::new(|| {
        let names =
            |index| LETTERS.iter().map(move |&letter| format!("{}{index}", char::from(letter)));
        (0..=MOST_STEPS).flat_map(names).collect()
    });
    let place = LETTERS.iter().position(|&known| known == letter).expect("it is one of them");
    &NAMES[index * LETTERS.len() + place]
}

/// Hands `each` the type, the name and the argument of every parameter. Input `i` has `x<i>` and
/// its length `n<i>`, and step `i` its numbers `p<i>` and `q<i>`.
fn parameters(map: &Map, mut each: impl FnMut(&'static str, &'static str, Arg)) {
    for (index, input) in map.inputs.iter().enumerate() {
        let pointer = match input.element {
            Element::Double => "global const double *restrict",
            Element::Float => "global const float *restrict",
            _ => "global const int *restrict",
        };
        each(pointer, name_of(b'x', index), Arg::Input(index));
        each("ulong", name_of(b'n', index), input.length().into());
    }
    for (index, &Step { element, action, numbers: [p, q], .. }) in map.steps.iter().enumerate() {
        match action {
            Action::Constant => each(c_type(element), name_of(b'p', index), Arg::Number(p)),
            Action::Sequence(_) => {
                each(c_type(element), name_of(b'p', index), Arg::Number(p));
                each(c_type(element), name_of(b'q', index), Arg::Number(q));
            }
            Action::Gather { .. } => each("ulong", name_of(b'p', index), Arg::Size(p as usize)),
            _ => {}
        }
    }
    if let Sink::Scatter { height, .. } = map.sink {
        each("ulong", "target_height", height.into());
    }
}

pub fn arguments(map: &Map) -> Args {
    let mut args = Args::new();
    parameters(map, |_, name, arg| args.push((name.into(), arg)));
    args
}

/// The same formula on a small grid, with every size made to fit it.
pub fn resized(like: &Map, rows: usize, cols: usize) -> Map {
    let mut map = Map { rows, cols, ..like.clone() };
    for (index, input) in map.inputs.iter_mut().enumerate() {
        let loads = like.steps.iter().filter_map(|step| match step.action {
            Action::Load { input, broadcast } if input == index => Some(broadcast),
            _ => None,
        });
        let is_recycled = Vec::from_iter(loads) == [Broadcast::Recycled];
        *input = Array::vector(input.element, if is_recycled { 5 } else { rows * cols });
    }
    for step in &mut map.steps {
        match step.action {
            Action::Sequence(_) => step.numbers = [1.0, 1.0],
            Action::Gather { .. } => step.numbers[0] = rows as f64,
            _ => {}
        }
    }
    // So that no two rows and columns name one element.
    if let Sink::Scatter { height, length, .. } = &mut map.sink {
        (*height, *length) = (rows * cols, (rows * cols).pow(2))
    }
    map
}

/// The formula's operations, as the user is shown them.
pub fn operations(map: &Map) -> String {
    let names = map.steps.iter().filter_map(|step| match step.action {
        Action::Apply(op) => Some(op.row().name),
        Action::Gather { .. } => Some("["),
        _ => None,
    });
    Vec::from_iter(names.map(|name| format!(" {name}"))).concat()
}

/// The element of the input `given` is not loaded, but passed after the parameters.
pub fn source(map: &Map, given: Option<usize>) -> String {
    let (mut declared, mut passed) = (Vec::new(), Vec::new());
    parameters(map, |c_type, name, _| {
        declared.push(format!("{c_type} {name}"));
        passed.push(name);
    });
    let (mut functions, mut body) = (BTreeMap::new(), String::new());
    for (index, step) in map.steps.iter().enumerate() {
        let expression = match step.action {
            Action::Load { input, .. } if Some(input) == given => "given".into(),
            _ => expression(map, index, step, &mut functions),
        };
        body += &format!("  const {} v{index} = {expression};\n", c_type(step.element));
        if map.step_warning(step).is_some() {
            body += &format!("  RAISE({index});\n");
        }
    }
    if let Sink::Scatter { at: [row, col], .. } = map.sink {
        body += &format!("  *target = index_of(v{row}, v{col}, target_height);\n");
    }
    format!(
        "#define value {}\n{}#define PARAMETERS {}\n#define ARGUMENTS {}\n{}\
         value formula({}, {}ulong at, uint row, uint col, ulong *flags, ulong *target) {{\n\
         \x20 int warns = 0;\n{body}  return v{};\n}}\n",
        c_type(map.element()),
        PRELUDE,
        declared.join(", "),
        passed.join(", "),
        functions.into_values().collect::<String>(),
        // Oclgrind cannot run what `restrict` leaves behind in an inlined function.
        declared.join(", ").replace("restrict", ""),
        if given.is_some() { "value given, " } else { "" },
        map.steps.len() - 1
    )
}

/// The text of each function that a formula calls, under a key that puts it before its callers.
pub type Functions = BTreeMap<(usize, String), String>;

fn expression(map: &Map, index: usize, step: &Step, functions: &mut Functions) -> String {
    let index_by = |broadcast, input| match broadcast {
        Broadcast::Elementwise => "at".into(),
        Broadcast::ByRow => "row".into(),
        Broadcast::ByCol => "col".into(),
        Broadcast::Scalar => "0".into(),
        Broadcast::Recycled => format!("at % n{input}"),
    };
    let ([x, y, _], to) = (step.args, c_type(step.element));
    match step.action {
        Action::Load { input, broadcast } => format!("x{input}[{}]", index_by(broadcast, input)),
        Action::Constant => format!("p{index}"),
        Action::Sequence(broadcast) => {
            format!("p{index} + q{index} * (int){}", index_by(broadcast, 0))
        }
        Action::Gather { input } => {
            let at = format!("index_of(v{x}, v{y}, p{index})");
            format!("{at} < n{input} ? x{input}[{at}] : NA_{to}")
        }
        Action::Cast => cast(map.steps[x].element, step.element, &format!("v{x}")),
        Action::Apply(op) => {
            let args = &step.args[..step.arity()];
            let types: Vec<_> = args.iter().map(|&arg| map.steps[arg].element).collect();
            call(op, &types, step.element, args.iter().map(|arg| format!("v{arg}")), functions)
        }
    }
}

/// An operation on `operands`, which have these `types`. Its text is added to `functions`.
pub fn call(
    op: Op,
    types: &[Element],
    result: Element,
    operands: impl Iterator<Item = String>,
    functions: &mut Functions,
) -> String {
    let working = c_type(types[types.len() - 1]);
    let name = format!("{op:?}_{working}");
    let typed = |text| format!("#define real {working}\n{text}#undef real\n");
    for (number, text) in translation::needed_by(op.row().real, &format!("_{working}")) {
        functions.insert((number, working.into()), typed(text));
    }
    functions.insert((usize::MAX, name.clone()), typed(function(&name, op, types, result)));
    format!("{name}({}&warns)", String::from_iter(operands.map(|operand| operand + ", ")))
}

pub fn cast(from: Element, to: Element, x: &str) -> String {
    let (source, target) = (c_type(from), c_type(to));
    match to {
        Element::Logical => format!("MISSING_{source}({x}) ? NA_int : {x} != 0"),
        Element::Integer if from.is_real() => {
            format!("fabs({x}) < 2147483648.0f ? (int){x} : (warns = !isnan({x}), NA_int)")
        }
        _ => format!("IS_NA_{source}({x}) ? NA_{target} : ({target}){x}"),
    }
}

fn function(name: &str, op: Op, operands: &[Element], result: Element) -> String {
    let (row, working, to) = (op.row(), operands[operands.len() - 1], c_type(result));
    let text = if working.is_real() || row.integer.is_empty() { row.real } else { row.integer };
    let text = translation::with_suffix(text, &format!("_{}", c_type(working)));
    let body = if text.contains("return") { text } else { format!("return {text};") };
    let names = &["x", "y", "z"][..operands.len()];
    let declare = |(name, &element)| format!("{} {name}, ", c_type(element));
    let declared = String::from_iter(names.iter().zip(operands).map(declare));
    let call = format!("{name}_itself({}, warns)", names.join(", "));
    let first = ["x", "MISSING(x) ? x : y", "MISSING(x) ? x : MISSING(y) ? y : z"][names.len() - 1];
    let guarded = match row.missing {
        Missing::Own => format!("return {call};"),
        _ if !result.is_real() => {
            format!("const real first = {first};\n  return MISSING(first) ? NA_int : {call};")
        }
        missing => format!(
            "const real first = {first}, made = {call};\n  \
             if ({} && isnan(made) && !isnan(first)) *warns = 1;\n  \
             return isnan(first) ? first : made;",
            u8::from(missing == Missing::Warn)
        ),
    };
    format!(
        "// {}\n{to} {name}_itself({declared}int *warns) {{ {body}\n}}\n\
         {to} {name}({declared}int *warns) {{\n  {guarded}\n}}\n",
        row.name
    )
}
