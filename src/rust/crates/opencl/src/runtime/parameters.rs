//! Reads kernels' parameters from their source, and binds arguments to them by name. OpenCL takes
//! arguments by position, checks only their sizes, and cannot tell the names in version 1.1.

use super::plan::{Arg, Args};
use ops::Scalar;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Type {
    Pointer { is_const: bool },
    Int,
    Uint,
    Long,
    Ulong,
    Float,
    Double,
}

/// Those of one kernel, after the prelude's `LAUNCH`.
pub struct Parameters {
    pub kernel: String,
    list: Vec<(String, Type)>,
}

/// An argument as the driver takes it.
#[derive(Debug, PartialEq)]
pub enum Bound {
    Buffer(Arg),
    Bits32(u32),
    Bits64(u64),
}

/// Replaces the macros that stand for several parameters. Their names are in capitals, and each
/// has one definition.
fn expand(text: &str, source: &str) -> String {
    let expand_word = |word: &str| {
        if !word.starts_with(char::is_uppercase) || word.contains(char::is_lowercase) {
            return format!("{word} ");
        }
        let (_, rest) = source.split_once(&format!("#define {word} ")).expect("it is defined");
        expand(rest.lines().next().unwrap_or_default(), source)
    };
    text.replace(',', " , ").replace('*', " * ").split_whitespace().map(expand_word).collect()
}

fn parameter(declaration: &str) -> (String, Type) {
    let words = Vec::from_iter(declaration.split_whitespace());
    let declared = match words[..] {
        _ if words.contains(&"*") => Type::Pointer { is_const: words.contains(&"const") },
        ["int", _] => Type::Int,
        ["uint", _] => Type::Uint,
        ["long", _] => Type::Long,
        ["ulong", _] => Type::Ulong,
        ["float", _] => Type::Float,
        ["double", _] => Type::Double,
        _ => panic!("the type of `{declaration}` is not one that a plan can pass"),
    };
    (words[words.len() - 1].into(), declared)
}

impl Parameters {
    /// Of each `KERNEL name(LAUNCH, ...)` that starts a line.
    pub fn of_kernels(source: &str) -> Vec<Self> {
        let source = source.replace("\\\n", " ");
        let read = |text: &str| {
            let (kernel, rest) = text.split_once("(LAUNCH,").expect("LAUNCH comes first");
            let list = expand(rest.split(')').next().unwrap_or_default(), &source);
            Self { kernel: kernel.into(), list: list.split(',').map(parameter).collect() }
        };
        source.split("\nKERNEL ").skip(1).map(read).collect()
    }

    /// The arguments in the kernel's order and types. It is a bug if one is missing, left over, of
    /// another type or out of range, or if the kernel could write to an input.
    pub fn bind(&self, args: &Args) -> Vec<Bound> {
        let kernel = &self.kernel;
        assert_eq!(args.len(), self.list.len(), "{kernel} takes {:?}, not {args:?}", self.list);
        let bind = |(index, (name, declared)): (usize, &(String, Type))| {
            // Most plans keep to the kernel's order.
            let found = args[index..].iter().chain(args).find(|(given, _)| given == name);
            let arg = found.unwrap_or_else(|| panic!("{kernel} is given no {name}")).1;
            convert(arg, *declared)
                .unwrap_or_else(|| panic!("{name} of {kernel} cannot be {arg:?}"))
        };
        self.list.iter().enumerate().map(bind).collect()
    }
}

fn convert(arg: Arg, declared: Type) -> Option<Bound> {
    Some(match (arg, declared) {
        (Arg::Input(_), Type::Pointer { is_const: true })
        | (Arg::Output(_) | Arg::Workspace(_), Type::Pointer { .. }) => Bound::Buffer(arg),
        (Arg::Size(size), Type::Uint) => Bound::Bits32(size.try_into().ok()?),
        (Arg::Size(size), Type::Ulong) => Bound::Bits64(size as u64),
        (Arg::Signed(number), Type::Int) => Bound::Bits32(i32::try_from(number).ok()? as u32),
        (Arg::Signed(number), Type::Long) => Bound::Bits64(number as u64),
        (Arg::Number(number), Type::Int) => Bound::Bits32(i32::from_double(number) as u32),
        (Arg::Number(number), Type::Float) => Bound::Bits32(f32::from_double(number).to_bits()),
        (Arg::Number(number), Type::Double) => Bound::Bits64(number.to_bits()),
        _ => return None,
    })
}
