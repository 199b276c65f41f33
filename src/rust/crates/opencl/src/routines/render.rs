//! Writes a formula as OpenCL C. Only the operations that it uses appear in the source, and its
//! numbers and sizes are parameters.

use super::Arg;
use crate::program::c_type;
use ops::{Access, Action, Element, Map, Missing, Op, Sink, Step};
use std::collections::BTreeMap;

/// The declarations of the formula's parameters, and their values for this map.
pub fn parameters(map: &Map) -> impl Iterator<Item = (&'static str, char, usize, Arg)> {
    let inputs = map.inputs.iter().enumerate().flat_map(|(index, &(element, length))| {
        let pointer = match element {
            Element::Double => "global const double *restrict",
            Element::Float => "global const float *restrict",
            _ => "global const int *restrict",
        };
        [(pointer, 'x', index, Arg::Input(index)), ("ulong", 'n', index, Arg::Ulong(length))]
    });
    let numbers = map.steps.iter().enumerate().flat_map(|(index, step)| {
        let number = |name, which: usize| {
            (c_type(step.element), name, index, Arg::number(step.element, step.numbers[which]))
        };
        match step.action {
            Action::Constant => [Some(number('p', 0)), None],
            Action::Sequence(_) => [Some(number('p', 0)), Some(number('q', 1))],
            Action::Pick { .. } => {
                [Some(("ulong", 'p', index, Arg::Ulong(step.numbers[0] as usize))), None]
            }
            _ => [None, None],
        }
    });
    let height = match map.sink {
        Sink::Scatter { height, .. } => Some(("ulong", 'h', 0, Arg::Ulong(height))),
        _ => None,
    };
    inputs.chain(numbers.flatten()).chain(height).chain([("uint", 'w', 0, Arg::Alerts)])
}

/// The formula's operations, as the user is shown them.
pub fn operations(map: &Map) -> String {
    let names = map.steps.iter().filter_map(|step| match step.action {
        Action::Apply(op) => Some(op.row().name),
        Action::Pick { .. } => Some("["),
        _ => None,
    });
    Vec::from_iter(names.map(|name| format!(" {name}"))).concat()
}

/// The element of the input `given` is not loaded, but passed after the parameters.
pub fn formula(map: &Map, given: Option<usize>) -> String {
    let declared: Vec<_> =
        parameters(map).map(|(kind, name, index, _)| format!("{kind} {name}{index}")).collect();
    let passed: Vec<_> =
        parameters(map).map(|(_, name, index, _)| format!("{name}{index}")).collect();
    let (mut functions, mut body) = (BTreeMap::new(), String::new());
    for (index, step) in map.steps.iter().enumerate() {
        let expression = match step.action {
            Action::Load { input, .. } if Some(input) == given => "given".into(),
            _ => expression(map, index, step, &mut functions),
        };
        body += &format!("  const {} v{index} = {expression};\n", c_type(step.element));
        if map.step_alert(step).is_some() {
            body += &format!("  RAISE({index});\n");
        }
    }
    if let Sink::Scatter { at: [row, col], .. } = map.sink {
        body += &format!("  *target = index_of(v{row}, v{col}, h0);\n");
    }
    format!(
        "#define PARAMETERS {}\n#define ARGUMENTS {}\n{}\
         value formula({}, {}ulong at, uint row, uint col, ulong *alerts, ulong *target) {{\n\
         \x20 int warns = 0;\n{body}  return v{};\n}}\n",
        declared.join(", "),
        passed.join(", "),
        functions.into_values().collect::<String>(),
        // Oclgrind cannot run what `restrict` leaves behind in an inlined function.
        declared.join(", ").replace("restrict", ""),
        if given.is_some() { "value given, " } else { "" },
        map.steps.len() - 1
    )
}

fn expression(
    map: &Map,
    index: usize,
    step: &Step,
    functions: &mut BTreeMap<String, String>,
) -> String {
    let position = |access, input| match access {
        Access::At => "at".into(),
        Access::Row => "row".into(),
        Access::Col => "col".into(),
        Access::First => "0".into(),
        Access::Cycle => format!("at % n{input}"),
    };
    let ([x, y, _], to) = (step.args, c_type(step.element));
    match step.action {
        Action::Load { input, access } => format!("x{input}[{}]", position(access, input)),
        Action::Constant => format!("p{index}"),
        Action::Sequence(access) => format!("p{index} + q{index} * (int){}", position(access, 0)),
        Action::Pick { input } => {
            let at = format!("index_of(v{x}, v{y}, p{index})");
            format!("{at} < n{input} ? x{input}[{at}] : NA_{to}")
        }
        Action::Cast => cast(map.steps[x].element, step.element, &format!("v{x}")),
        Action::Apply(op) => {
            let args = &step.args[..step.arity()];
            let types: Vec<_> = args.iter().map(|&arg| map.steps[arg].element).collect();
            let working = c_type(types[types.len() - 1]);
            let name = format!(
                "op{}_{working}",
                Op::all().position(|known| known == op).unwrap_or_default()
            );
            functions
                .entry(name.clone())
                .or_insert_with(|| function(&name, op, &types, step.element));
            format!(
                "{name}({}&warns)",
                args.iter().map(|arg| format!("v{arg}, ")).collect::<Vec<_>>().concat()
            )
        }
    }
}

fn cast(from: Element, to: Element, x: &str) -> String {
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
    let body = if text.contains("return") { text.into() } else { format!("return {text};") };
    let names = &["x", "y", "z"][..operands.len()];
    let declared = names
        .iter()
        .zip(operands)
        .map(|(name, &element)| format!("{} {name}, ", c_type(element)))
        .collect::<Vec<_>>()
        .concat();
    let call = format!("{name}_itself({}, warns)", names.join(", "));
    let first = if names.len() == 1 { "x" } else { "MISSING(x) ? x : y" };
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
        "// {}\n#define real {}\n{to} {name}_itself({declared}int *warns) {{ {body}\n}}\n\
         {to} {name}({declared}int *warns) {{\n  {guarded}\n}}\n#undef real\n",
        row.name,
        c_type(working)
    )
}
