//! Entry points that make values, ask about them and read them.

use crate::attributes::{Attributes, Inherited};
use crate::operand::{self, Operand, value_of};
use crate::promotion::{self, Claim};
use crate::r::{self, NewVector, Protected};
use crate::session::{call, operate, outcome};
use crate::{copies, decode::FromR, holder};
use engine::{Engine, Error, ErrorKind, Origin, Result, Target, Value, maps, transfer};
use extendr_api::prelude::*;
use ops::Element;

fn check_room(length: usize, element: Element) -> Result<()> {
    ops::memory::check_room(length.saturating_mul(r::stored_size(element))).map_err(|fault| {
        let message = format!("{length} elements are too many for R to hold: {fault}.");
        Error::new(ErrorKind::Memory, message)
    })
}

/// An ordinary vector with runs of `length` elements, one from each of `starts`. The user is told
/// the value's warnings.
pub fn read(
    engine: &mut Engine,
    value: &Value,
    starts: &[usize],
    length: usize,
) -> Result<NewVector> {
    check_room(starts.len() * length, value.element)?;
    let mut vector = NewVector::new(value.element, starts.len() * length)?;
    copies::read(engine, value, starts, length, vector.bytes_mut())?;
    engine.tell_warnings(value);
    Ok(vector)
}

/// What an operation returns: a value on the device, unless it is one number.
pub fn result(engine: &mut Engine, value: Value, attributes: Attributes) -> Result<Protected> {
    match value.length {
        1 => attributes.give_to(read(engine, &value, &[0], 1)?),
        _ => holder::object(value, attributes),
    }
}

/// An ordinary `x` is stored as `element` already, unless that is float or double. If it is a
/// temporary, its memory is taken over. `dim` is integers, or NULL. The default is its own type.
pub fn make(x: &Robj, element: Option<Element>, dim: &Robj, is_temporary: bool) -> Protected {
    operate(|engine| {
        let operand = Operand::new(engine, x)?;
        let element = element.unwrap_or(operand.element);
        let value_of = if is_temporary { Operand::borrowed } else { Operand::value };
        let value = value_of(&operand, engine, element)?;
        if operand.is_ordinary() {
            transfer::upload(engine, &value)?;
        }
        let attributes = Attributes::shaped(dim.as_integer_slice().unwrap_or_default());
        holder::object(maps::cast(engine, &value, element)?, attributes)
    })
}

pub fn bare(x: &Robj, element: Element) -> Protected {
    operate(|engine| {
        let operand = Operand::new(engine, x)?;
        // R sees floats as doubles already.
        let element = match (operand.element, element) {
            (Element::Float, Element::Double) => Element::Float,
            _ => promotion::narrowed(engine, element, &[operand.claim()])?,
        };
        let value = operand.own_value(engine)?;
        holder::bare(maps::cast(engine, &value, element)?)
    })
}

pub fn inherit(result: &Robj, x: &Robj, inherited: Inherited) -> Protected {
    outcome(Attributes { dim: &[], operands: &[x], inherited }.give_to_copy_of(result), &[])
}

pub fn has_device_class(x: &Robj) -> Protected {
    r::flag(r::classes(x).any(|class| holder::element_of_class(class).is_some()))
}

pub fn is_plain(x: &Robj) -> Protected {
    r::flag(operand::is_plain(x))
}

/// Whether `x` stands for a value that is known to have neither NA nor NaN.
pub fn is_known_complete(x: &Robj) -> Protected {
    operate(|engine| {
        let value = holder::value(engine, x, holder::declared(x))?;
        Ok(r::flag(value.is_some_and(|value| value.is_known_complete)))
    })
}

/// The value behind a numeric vector that has lost our class, as a vector in it; NULL if none is.
pub fn hidden_value(x: &Robj) -> Protected {
    operate(|engine| match holder::value(engine, x, None)? {
        Some(value) => holder::object(value, Attributes::default()),
        None => Ok(r::null()),
    })
}

/// Of a variable, since passing its value here would share it.
pub fn is_unshared(name: &Robj, frame: &Robj) -> Protected {
    r::flag(r::is_unshared(name, frame))
}

/// Of those among `values` that are numeric or logical.
pub fn common_type(values: &[Robj]) -> Protected {
    operate(|engine| {
        let mut claims = Vec::new();
        for (x, element) in values.iter().filter_map(|x| Some((x, r::storage(x)?))) {
            // Looking at a value may cost a pass over it, and R mostly sees all that matters.
            let declared = holder::declared(x);
            let is_hidden = declared == Some(Element::Float)
                || (declared.is_some() && !element.is_real() && engine.lacks_doubles()?);
            claims.push(match is_hidden {
                true => Operand::new(engine, x)?.claim(),
                false => Claim { element, origin: declared.map(|_| Origin::of_data(element)) },
            });
        }
        r::string(promotion::common_type(engine, &claims)?.name())
    })
}

pub fn download(x: &Robj) -> Protected {
    operate(|engine| {
        let value = value_of(engine, x)?;
        Ok(read(engine, &value, &[0], value.length)?.finish())
    })
}

/// Runs of `length` elements, one from each offset.
pub fn read_runs(x: &Robj, offsets: &Robj, length: usize) -> Protected {
    operate(|engine| {
        let offsets = offsets.as_real_slice().unwrap_or_default();
        let starts = Vec::from_iter(offsets.iter().map(|&at| at as usize));
        let value = value_of(engine, x)?;
        Ok(read(engine, &value, &starts, length)?.finish())
    })
}

/// The values of those objects that have our class.
fn values_among(engine: &mut Engine, objects: &[Robj]) -> Result<Vec<Value>> {
    let ours = objects.iter().filter(|x| r::storage(x).is_some() && holder::declared(x).is_some());
    ours.map(|x| value_of(engine, x)).collect()
}

pub fn synchronize(x: &Robj, wait: &Robj) -> Protected {
    operate(|engine| {
        let objects = if x.is_list() { r::elements(x) } else { std::slice::from_ref(x) };
        let values = values_among(engine, objects)?;
        values.iter().try_for_each(|value| engine.queue(value))?;
        if wait.as_bool() != Some(false) {
            engine.synchronize(&values)?;
            values.iter().for_each(|value| engine.tell_warnings(value));
        }
        Ok(r::null())
    })
}

pub fn checkpoint(objects: &[Robj]) -> Protected {
    operate(|engine| {
        let values = values_among(engine, objects)?;
        engine.checkpoint(&values).map(|()| r::null())
    })
}

pub fn end_top_level_call(is_interactive: bool) -> Protected {
    operate(|engine| {
        engine.tell_postponed_warnings(None);
        if is_interactive {
            engine.collect_before_prompt();
        }
        Ok(r::null())
    })
}

#[extendr]
fn rust_check_room(length: f64, element: Robj) -> Robj {
    call(|_| check_room(length as usize, Element::from_r(&element)))
}

#[extendr]
fn rust_device_of(x: Robj) -> Robj {
    call(|engine| {
        let target = value_of(engine, &x)?.device().map_or(Target::Host, Target::Device);
        Ok(target.name(&engine.devices).to_string())
    })
}

extendr_module! {
    mod values;
    fn rust_check_room;
    fn rust_device_of;
}
