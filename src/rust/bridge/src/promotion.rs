//! The type in which operands meet. R code asks here too.

use crate::operand::Operand;
use engine::{Engine, LARGEST_FLOAT_COUNT, Origin, Result};
use ops::Element;
use ops::map::Rule;

/// An operand's say in the type.
#[derive(Clone, Copy)]
pub struct Claim {
    pub element: Element,
    /// `None` unless it has our class.
    pub origin: Option<Origin>,
}

/// The widest type wins, as in base R. But only a double of ours outranks a float, so ordinary
/// numbers do not widen floats.
fn widest(claims: &[Claim]) -> Element {
    let ours = claims.iter().filter(|claim| claim.origin.is_some()).map(|claim| claim.element);
    let float = ours.max().filter(|&element| element == Element::Float);
    float.or(claims.iter().map(|claim| claim.element).max()).unwrap_or(Element::Logical)
}

/// `element`, unless it is double, the device has none, and the operands were made from floats.
pub fn narrowed(engine: &mut Engine, element: Element, claims: &[Claim]) -> Result<Element> {
    let origins = || claims.iter().filter_map(|claim| claim.origin);
    let is_float = element == Element::Double
        && origins().any(|origin| origin.is_from_floats)
        && origins().all(|origin| !origin.needs_all_digits)
        && engine.lacks_doubles()?;
    Ok(if is_float { Element::Float } else { element })
}

pub fn common_type(engine: &mut Engine, claims: &[Claim]) -> Result<Element> {
    narrowed(engine, widest(claims), claims)
}

/// The same for a result that has fractions.
pub fn real_type(engine: &mut Engine, claims: &[Claim]) -> Result<Element> {
    narrowed(engine, widest(claims).real(), claims)
}

/// The same for an elementwise operation.
pub fn working_type(engine: &mut Engine, rule: Rule, operands: &[Operand]) -> Result<Element> {
    let claims = Vec::from_iter(operands.iter().map(Operand::claim));
    match (rule, operands) {
        (Rule::Real, _) => real_type(engine, &claims),
        (Rule::Choice, _) => narrowed(engine, widest(&claims[1..]), &claims),
        (Rule::Test, [x, y]) if widest(&claims) == Element::Double && engine.lacks_doubles()? => {
            let (whole, other) = if x.element.is_real() { (y, x) } else { (x, y) };
            let numbers = other.ordinary_doubles()?.filter(|_| !whole.element.is_real());
            numbers.and_then(compares_exactly).map_or_else(|| common_type(engine, &claims), Ok)
        }
        _ => common_type(engine, &claims),
    }
}

/// A type short of double in which these numbers compare with every integer as they do in double.
fn compares_exactly(numbers: &[f64]) -> Option<Element> {
    let is_integer = |&number: &f64| number.is_nan() || Element::Integer.round(number) == number;
    let has_same_neighbours = |&number: &f64| {
        let float = Element::Float.round(number);
        let is_between = (float.floor(), float.ceil()) == (number.floor(), number.ceil());
        // A device may flush a subnormal number to zero.
        let sizes = f64::from(f32::MIN_POSITIVE)..LARGEST_FLOAT_COUNT as f64;
        !number.is_finite() || number == 0.0 || (is_between && sizes.contains(&float.abs()))
    };
    let float = || numbers.iter().all(has_same_neighbours).then_some(Element::Float);
    numbers.iter().all(is_integer).then_some(Element::Integer).or_else(float)
}
