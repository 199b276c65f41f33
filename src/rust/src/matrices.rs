//! Entry points that make values and read them.

use crate::holder::{self, Argument};
use crate::object::Object;
use crate::r::{self, Look};
use crate::session::{call, operate};
use engine::{Engine, Error, ErrorKind, Result, Value};
use extendr_api::prelude::*;
use ops::Element;

/// The value of `x`, in its own type.
pub fn value_of(engine: &mut Engine, x: &Robj) -> Result<Value> {
    let argument = Argument::new(engine, x)?;
    let element = argument.element.unwrap_or(argument.storage());
    let value = argument.value(engine, element)?;
    engine.convert(&value, element)
}

/// The dimensions that R code has passed as integers, or as NULL.
pub fn shaped(dim: &Robj) -> Look<'_> {
    Look::shaped(dim.as_integer_slice().unwrap_or_default())
}

fn check_room(length: usize, element: Element) -> Result<()> {
    ops::memory::check_room(length.saturating_mul(r::stored_size(element))).map_err(|fault| {
        Error::new(
            ErrorKind::Memory,
            format!("{length} elements are too many for R to hold: {fault}."),
        )
    })
}

/// An ordinary vector with all of a value's elements.
pub fn download(engine: &mut Engine, value: &Value) -> Result<Object> {
    check_room(value.length(), value.element())?;
    let mut vector = r::allocate(value.element(), value.length())?;
    holder::fill(engine, value, &[0], value.length(), &mut vector)?;
    Ok(vector)
}

/// What an operation returns: a value on the device, unless it is one number.
pub fn result(engine: &mut Engine, value: Value, look: Look) -> Result<Object> {
    if value.length() != 1 {
        return holder::object(value, look);
    }
    let number = download(engine, &value)?;
    let vector = r::raw(&number);
    r::dress(|| vector, look, None)
}

pub fn element_named(name: &str) -> Element {
    Element::ALL.into_iter().find(|element| element.name() == name).expect("R code checks the type")
}

#[extendr]
fn rust_check_room(length: f64, element: &str) -> Robj {
    call(|_| check_room(length as usize, element_named(element)).map(Robj::from))
}

// An ordinary `x` is stored as `element` already, unless that is float or double. If it is a
// temporary, its memory is taken over.
pub fn rust_make(x: Object, element: &str, dim: Object, is_temporary: bool) -> Object {
    operate(|engine| {
        let (argument, element) = (Argument::new(engine, &x)?, element_named(element));
        let value_of = if is_temporary { Argument::borrowed } else { Argument::value };
        let value = value_of(&argument, engine, element)?;
        if argument.is_ordinary() {
            engine.place(&value)?;
        }
        holder::object(engine.convert(&value, element)?, shaped(&dim))
    })
}

// Of a variable, since passing its value here would share it.
pub fn rust_is_unshared(name: Object, frame: Object) -> Object {
    r::flag(r::is_unshared(&name, &frame))
}

pub fn rust_bare(x: Object, element: &str) -> Object {
    operate(|engine| {
        let (value, element) = (value_of(engine, &x)?, element_named(element));
        // R sees floats as doubles already.
        let is_seen = element == Element::Double && value.element() == Element::Float;
        holder::bare(if is_seen { value } else { engine.convert(&value, element)? })
    })
}

pub fn rust_download(x: Object) -> Object {
    operate(|engine| {
        let value = value_of(engine, &x)?;
        download(engine, &value)
    })
}

// Runs of `run` elements, one from each offset.
pub fn rust_runs(x: Object, offsets: Object, run: usize) -> Object {
    operate(|engine| {
        let value = value_of(engine, &x)?;
        let starts: Vec<usize> =
            offsets.as_real_slice().unwrap_or_default().iter().map(|&at| at as usize).collect();
        let mut runs = r::allocate(value.element(), run * starts.len())?;
        holder::fill(engine, &value, &starts, run, &mut runs)?;
        Ok(runs)
    })
}

#[extendr]
fn rust_describe(x: Robj) -> Robj {
    call(|engine| {
        let value = value_of(engine, &x)?;
        Ok(list!(
            element = value.element().name(),
            device = engine.name_of(engine.place_of(&value))
        )
        .into())
    })
}

pub fn rust_synchronize(x: Object, wait: bool) -> Object {
    operate(|engine| {
        let objects = if x.is_list() { x.elements() } else { vec![x] };
        let ours =
            objects.iter().filter(|x| r::storage(x).is_some() && holder::declared(x).is_some());
        let values = ours.map(|x| value_of(engine, x)).collect::<Result<Vec<_>>>()?;
        for value in &values {
            engine.queue(value.clone())?;
        }
        if wait {
            engine.synchronize(&values)?;
            values.iter().for_each(|value| engine.tell_warnings(value));
        }
        Ok(Object::null())
    })
}

pub fn rust_tell_postponed_warnings() -> Object {
    operate(|engine| {
        engine.tell_postponed_warnings(None);
        Ok(Object::null())
    })
}

extendr_module! {
    mod matrices;
    fn rust_check_room;
    fn rust_describe;
}
